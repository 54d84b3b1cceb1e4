"""The progress of `ask_each`: a card in a notebook, and lines on stderr anywhere else."""

import sys
import uuid
from typing import Any

from dline_jupyter import forks, interrupts
from dline_jupyter.events import Event, RowsProgress
from dline_jupyter.kernel.tap import has_page
from dline_jupyter.phrases import plural
from dline_jupyter.views.html import blocks, numbers, style
from dline_jupyter.views.html.static import Static, printable
from dline_jupyter.views.html.tags import tag

LINE_SECONDS = 10
FORECAST_SECONDS = 2  # before this, the pace says little


class RowsView:
    """Shows each `RowsProgress`. `shell` is IPython's, if there is one."""

    def __init__(self, shell: Any, theme: str) -> None:
        self._theme = theme
        self._id = uuid.uuid4().hex
        self._is_shown = False
        self._next_line_at = LINE_SECONDS
        is_in_a_cell = has_page(shell) and interrupts.on_main_thread() and not forks.in_fork()
        self._publish = shell.display_pub.publish if is_in_a_cell else None

    def hear(self, event: Event) -> None:
        if not isinstance(event, RowsProgress):
            return
        if self._publish:
            bundle = card(event, self._theme)._repr_mimebundle_()
            self._publish(bundle, transient={"display_id": self._id}, update=self._is_shown)
            self._is_shown = True
        elif event.is_over or event.seconds >= self._next_line_at:
            self._next_line_at += LINE_SECONDS
            print(printable(text(event)), file=sys.stderr, flush=True)


def text(progress: RowsProgress) -> str:
    line = " · ".join(
        [_headline(progress), *(label for _, _, label in _parts(progress) if label), *_facts(progress)]
    )
    causes = [f"{plural(count, 'row')}: {cause}" for cause, count in progress.causes]
    return "\n".join(filter(None, [line, *(causes if progress.is_over else ()), progress.note]))


def card(progress: RowsProgress, theme: str) -> Static:
    parts = _parts(progress)
    legend = [
        tag("span", blocks.swatch(colour), label, style=style.ROW + "gap:5px;")
        for _, colour, label in parts
        if label
    ]
    causes = [
        style.callout(style.RED, "✕", tag("b", plural(count, "row")), f"  {cause}")
        for cause, count in progress.causes
    ]
    html = style.card(
        tag(
            "div",
            tag("span", _headline(progress), style=style.STRONG),
            style.muted(" · ".join(_facts(progress)), title=numbers.ESTIMATE_NOTE),
            style=style.SPREAD + "flex-wrap:wrap;gap:0 16px;",
        ),
        blocks.divided_bar(parts),
        tag("div", legend, style=style.ROW + style.SMALL + "flex-wrap:wrap;gap:0 14px;") if legend else None,
        causes,
        style.callout(style.AMBER, "▲", progress.note) if progress.note else None,
    )
    return Static(text(progress), style.frame(html, theme=theme))


def _headline(progress: RowsProgress) -> str:
    return f"Answered {progress.answered:,} of {plural(progress.total, 'row')}"


def _parts(progress: RowsProgress) -> list[tuple[int, str, str]]:
    """Each kind of row: how many, its colour, and its label. One that needs no label has none."""
    kinds = [
        (progress.stored, style.TEAL, "from an earlier run"),
        (progress.answered - progress.stored, style.ACCENT, "new" if progress.stored else ""),
        (progress.failed, style.RED, "failed"),
        (progress.empty, style.GREY, "empty"),
        (progress.left, style.FILL, "not asked" if progress.is_over else ""),
    ]
    return [(count, colour, name and f"{count:,} {name}") for count, colour, name in kinds if count]


def _facts(progress: RowsProgress) -> list[str]:
    spend = progress.spend
    if not spend.requests:
        return ["no cost"] if progress.is_over else []
    cost = numbers.cost(spend)
    facts = [
        f"{numbers.tokens(spend.usage.prompt_tokens)} in, {numbers.tokens(spend.usage.output_tokens)} out",
        f"cost {cost}" if spend.unpriced_requests else cost,
    ]
    done = progress.answered - progress.stored + progress.failed
    if progress.is_over:
        facts.append(numbers.duration(progress.seconds))
    elif done and progress.seconds >= FORECAST_SECONDS:
        facts.append(f"about {numbers.duration(progress.seconds * progress.left / done)} left")
    return facts
