"""`/context`: what fills the window, the largest messages, and the size of each request so far."""

from dline_jupyter.context.reading import Weight
from dline_jupyter.session.report import Report
from dline_jupyter.views.html import blocks, numbers, style
from dline_jupyter.views.html.blocks import Block
from dline_jupyter.views.html.static import Static
from dline_jupyter.views.html.tags import Html, join, tag
from dline_jupyter.views.panels import plots
from dline_jupyter.views.panels.squares import caution, cells
from dline_jupyter.views.widgets.panel import Panel
from dline_jupyter.views.widgets.surface import Gesture

TITLE = "Context Usage"
LARGEST_MESSAGES = 5
TEXT_EXCERPT_CHARACTERS = 50
JSON_FIELDS = ("window", "trigger", "used", "system", "tools", "messages", "reserved", "free")


class Grid(Panel):
    """A picture of one moment, so that two of them in a notebook can be compared."""

    def __init__(self, report: Report) -> None:
        self._model, self._body = _survey(report)
        super().__init__(report)

    def content(self, *, live: bool) -> Block:
        if not live:
            return _card(self._model, self._body)
        return _card(self._model, blocks.stack(self.outcome, self._body), style.button("Refresh", "refresh"))

    def respond(self, action: Gesture) -> None:
        self._model, self._body = _survey(self.report)


def static(report: Report) -> Static:
    return blocks.static(_card(*_survey(report)), report.theme)


def context_json(report: Report) -> dict[str, int | None]:
    reading = report.reading()
    return {name: getattr(reading, name) for name in JSON_FIELDS}


def _card(model: str, body: Block, button: Html | None = None) -> Block:
    return blocks.titled(TITLE, Block(join(style.muted(model), button), model), body)


def _survey(report: Report) -> tuple[str, Block]:
    reading = report.reading()
    largest = report.largest(LARGEST_MESSAGES)
    samples = report.samples()
    timeline = plots.timeline(samples, reading.trigger) if len(samples) > 1 else None
    below = blocks.columns(
        blocks.section("Largest messages", _weights(largest)) if largest else None,
        blocks.section("Context size per request", timeline) if timeline else None,
    )
    return reading.model, blocks.stack(cells(reading), caution(reading), below)


def _weights(weights: list[Weight]) -> Block:
    html = (
        tag(
            "div",
            tag(
                "div",
                tag("span", weight.label, style=blocks.ELLIPSIS + "flex:none;max-width:35%;"),
                tag("span", weight.excerpt, style=blocks.ELLIPSIS + style.MUTED + "flex:1;"),
                tag("span", numbers.tokens(weight.tokens), style=style.STRONG),
                style=style.ROW + style.SMALL + "margin-bottom:2px;",
            ),
            style.bar(weight.tokens / max(weights[0].tokens, 1)),
            title=f"{weight.id}: {weight.excerpt}",
            style="padding:4px 0 5px 0;",
        )
        for weight in weights
    )
    rows = [
        (numbers.tokens(weight.tokens), weight.label, weight.id, weight.excerpt[:TEXT_EXCERPT_CHARACTERS])
        for weight in weights
    ]
    return Block(join(html), blocks.aligned(rows))
