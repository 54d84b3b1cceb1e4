"""Writes the figures into the docs, each between its marks, and draws the plot."""

import re

import msgspec
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from benchmarks.figures import Figures, table, targets_table
from benchmarks.peers import ROOT

SAVED = ROOT / "benchmarks/figures.json"
PAGE = ROOT / "docs/performance.md"
LISTING = ROOT / "docs/growth.md"
PLOT = ROOT / "docs/images/performance.png"
COLOURS = {"Dline": "#d97757", "LangChain": "#3a6ea5", "Pydantic AI": "#3f9468", "Floor": "#8a8a8a"}


def save(new, order):
    """Measures that were not run keep their last figures."""
    known = msgspec.json.decode(SAVED.read_bytes(), type=dict[str, Figures]) if SAVED.exists() else {}
    known = {name: (known | new)[name] for name in order if name in known | new}
    SAVED.write_bytes(
        b"{\n%b\n}\n" % b",\n".join(msgspec.json.encode({n: f})[1:-1] for n, f in known.items())
    )

    blocks = {name: f"{table(each.rows)}\n\n{each.conditions}" for name, each in known.items()}
    blocks["targets"] = targets_table([target for each in known.values() for target in each.targets])
    versions = {name: version for each in known.values() for name, version in each.versions.items()}
    blocks["versions"] = ", ".join(f"{name} {version}" for name, version in sorted(versions.items())) + "."
    for page in (PAGE, LISTING):
        text = re.sub(
            r"(?s)(<!-- figures: (\w+) -->\n).*?(<!-- end -->)",
            lambda found: f"{found[1]}{blocks.get(found[2], 'Not measured.')}\n{found[3]}",
            page.read_text("utf-8"),
        )
        page.write_text(text, "utf-8")
    if known.keys() >= {"steps", "bill"}:
        draw(known["steps"].series, known["bill"].series)


def draw(steps, bill):
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.set(xscale="log", yscale="log", xlabel="Messages in the conversation", ylabel="Milliseconds")
    right.set(xlabel="Requests", ylabel="US dollars so far")
    panels = (left, "The agent's own time per step", steps), (right, "The bill for one coding session", bill)
    for axes, title, series in panels:
        styles = {name: iter(("-", "--", ":")) for name in COLOURS}
        for label, points in series.items():
            name = label.partition(",")[0]
            style = {"color": COLOURS[name], "linestyle": next(styles[name]), "linewidth": 2}
            axes.plot(*zip(*points, strict=True), label=label, marker="o" * (axes is left), **style)
        axes.set_title(title, loc="left", fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.25)
        axes.legend(frameon=False)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=130)
