"""A long answer in real JupyterLab: how far the page trails the provider, and how much it is sent."""

import shutil
from contextlib import ExitStack, closing
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import histories
from benchmarks.figures import Figures, Target, duration, in_turns, under
from benchmarks.kernels import home
from tests.browser.conftest import CHROMIUM_NAMES
from tests.browser.lab import Lab
from tests.browser.server import Server
from tests.scripted import Provider

FAST_MODEL = 2_000  # deltas a second
# Deltas, and their pace. With none, the provider writes as fast as it can.
STREAMS = ((2_000, FAST_MODEL), (20_000, FAST_MODEL), (20_000, 0))
WORDS_PER_SECTION = 100
LAST_WORD = "Finis"
MAX_GROWTH = 12
WATCH = """
    const seen = window.seen = {bytes: 0, whole: 0}, output = cells[1].outputArea.node;
    const count = (_, {msg, direction}) => {
        if (direction === "recv") seen.bytes += JSON.stringify(msg.content).length;
    };
    kernel.anyMessage.connect(count);
    window.unwatch = () => kernel.anyMessage.disconnect(count);
    const look = () => {
        // The timeout runs once the frame has been laid out and painted.
        if (output.textContent.includes(argument)) setTimeout(() => seen.whole = Date.now() / 1000);
        else requestAnimationFrame(look);
    };
    look();
"""


def markdown(words):
    """Headings, paragraphs, lists and code."""
    sections = (
        f"## Part {number}\n\n{histories.prose(70, number)}\n\n"
        f"- **{histories.prose(4, number)}** {histories.prose(6, number)}\n- `units` {histories.prose(6)}\n\n"
        f"```python\ntotal = sales['units'].sum() + {number}\n```\n\n"
        for number in range(words // WORDS_PER_SECTION)
    )
    return "".join(sections)


def run(rounds):
    if not (chromium := next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)):
        raise histories.Unavailable("install Chromium")
    with ExitStack() as stack:
        provider = stack.enter_context(Provider(window=1_000_000))
        folder = Path(stack.enter_context(home(provider))["DLINE_HOME"])
        server = stack.enter_context(closing(Server(folder)))
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=chromium, args=["--disable-background-networking", "--no-proxy-server"]
        )
        lab = stack.enter_context(closing(Lab(server, browser)))
        notebook = lab.open(
            "%load_ext dline_jupyter\n%dline /config max_output_tokens=100000", "%dline Write."
        )
        notebook.run(0)

        def measure(stream):
            deltas, pace = stream
            last = f"{LAST_WORD}{provider.count}"
            provider.say(markdown(deltas) + last, deltas=deltas, pace=pace)
            notebook.evaluate(WATCH, last)
            notebook.start(1)
            notebook.evaluate("while (!seen.whole) await new Promise(go => setTimeout(go, 200))")
            notebook.wait()
            seen = notebook.evaluate("unwatch(); return seen")
            assert provider.requests[-1].reply.stop == "end"
            return seen["whole"] - provider.requests[-1].answered, seen["bytes"]

        measure(STREAMS[0])  # loads the views
        medians = in_turns(rounds, STREAMS, measure)

    rows = [["Deltas", "Pace", "Whole after the last byte", "Sent to the page"]]
    for (deltas, pace), (seconds, size) in medians.items():
        rows.append(
            [
                f"{deltas:,}",
                f"{pace:,} a second" if pace else "all at once",
                duration(seconds),
                f"{size / 1e6:.2f} MB",
            ]
        )
    short, long, burst = medians.values()
    growth = long[1] / short[1]
    targets = [
        under("20,000 deltas in JupyterLab, whole after the last byte", long[0], 0.3),
        under("The same, sent all at once", burst[0], 0.3),
        Target(
            "Bytes to the page for ten times the deltas", f"{growth:.1f}×", "linear", growth <= MAX_GROWTH
        ),
    ]
    return Figures(rows, targets)
