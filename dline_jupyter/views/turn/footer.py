"""The line under a turn. The `status_line` setting chooses its items."""

from dataclasses import dataclass

from dline_jupyter.events import ChangesMade, Metered, Spend, TurnFinished, TurnStarted, Verdict
from dline_jupyter.phrases import plural
from dline_jupyter.settings import Dline
from dline_jupyter.views.html import markdown, numbers, style
from dline_jupyter.views.html.tags import Child, Html, tag
from dline_jupyter.views.turn.sections import undo_marker

REPLAY_NOTE = "An earlier kernel answered this cell from the same history. Run the cell again to ask afresh."


@dataclass
class Footer:
    """What is known so far of a turn's model, context, cost and changes."""

    settings: Dline
    started: TurnStarted | None = None
    metered: Metered | None = None
    finished: TurnFinished | None = None
    changes: ChangesMade | None = None
    verdict: Verdict = Verdict("current")  # noqa: RUF009 (frozen)

    @property
    def warning(self) -> str:
        return self.metered.warning if self.metered else ""

    def html(self, *controls: Child, warning: bool = True) -> Html:
        marks = [style.badge(text, colour, note) for text, colour, note in self._marks()]
        items = [tag("span", text, title=note or None) for text, note in self._items()]
        facts = [part for item in items for part in (" · ", item)][1:]
        # A turn that changed something has its Undo button on the line that says so.
        marker = undo_marker(self.changes) if self.changes and not self.changes.line else ""
        return tag(
            "div",
            marks,
            style.muted(facts),
            style.warning(self.warning) if warning and self.warning else None,
            tag("span", controls, style=style.ROW + "margin-left:auto;") if controls else None,
            class_=f"dline-footer {marker}".strip(),
            style=f"{style.ROW}{style.SMALL}flex-wrap:wrap;gap:4px 10px;margin:8px 0 2px;",
        )

    def parts(self, live: bool) -> list[Html]:
        return [self.html()] if self.text() else []

    def markdown(self) -> str:
        return f"*{markdown.line(text)}*" if (text := self.text()) else ""

    def text(self) -> str:
        parts = [*(mark[0] for mark in self._marks()), *(item[0] for item in self._items()), self.warning]
        return " · ".join(filter(None, parts))

    def _marks(self) -> list[tuple[str, str, str]]:
        marks = []
        if self.finished and self.finished.replayed:
            marks.append(("replayed", style.TEAL, REPLAY_NOTE))
        elif self.started and self.started.replayed:
            marks.append(("partly replayed" if self.finished else "replaying", style.TEAL, REPLAY_NOTE))
        if self.verdict.state == "unchecked":
            marks.append(("unchecked", style.AMBER, self.verdict.reason))
        if self.finished and self.finished.error:
            marks.append(("not finished", style.RED, self.finished.error))
        return marks

    def _items(self) -> list[tuple[str, str]]:
        """Each chosen item that is known so far, with its tooltip."""
        if not self.started:
            return []
        known = {"model": (self.started.model, ""), "effort": (f"{self.settings.effort} effort", "")}
        latest = self.finished or self.metered
        if latest and latest.spend.requests:
            known |= _spent(latest.spend)
        elif self.finished and self.finished.replayed:
            known["cost"] = ("no cost", "")
        if self.metered:
            used = self.metered.used
            window = self.metered.window
            share = f"{100 * used // window or '<1'}%" if window else numbers.tokens(used)
            known["context"] = (f"context {share}", f"{used:,} of {window:,} tokens" if window else "")
        if self.finished:
            known["time"] = (numbers.duration(self.finished.seconds), "")
        return [known[name] for name in self.settings.status_line.split(",") if known.get(name, ("",))[0]]


def _spent(spend: Spend) -> dict[str, tuple[str, str]]:
    usage = spend.usage
    cost = numbers.cost(spend)
    return {
        "tokens": (
            f"{numbers.tokens(usage.prompt_tokens)} in, {numbers.tokens(usage.output_tokens)} out",
            f"Tokens over {plural(spend.requests, 'request')}",
        ),
        "cache": (f"{100 * usage.cache_read_tokens // max(1, usage.prompt_tokens)}% cached", ""),
        "cost": (f"cost {cost}" if spend.unpriced_requests else cost, numbers.ESTIMATE_NOTE),
    }
