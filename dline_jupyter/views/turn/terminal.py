"""A turn as plain text, printed as it arrives."""

from dataclasses import replace
from textwrap import indent
from typing import TextIO

from dline_jupyter import events
from dline_jupyter.phrases import shared_length
from dline_jupyter.settings import Dline
from dline_jupyter.views.html.static import printable
from dline_jupyter.views.turn import summary
from dline_jupyter.views.turn.calls import Card
from dline_jupyter.views.turn.footer import Footer
from dline_jupyter.views.turn.sections import ChangesSection, NoteSection, unfound
from dline_jupyter.views.turn.state import retrying
from dline_jupyter.views.turn.todo import Checklist

RESULT_LINES = 20
PROGRESS_STEPS = 10


class Terminal:
    """Prints a turn's events to a stream."""

    def __init__(self, settings: Dline, stream: TextIO) -> None:
        self._stream = stream
        self._footer = Footer(settings)
        self._cards: dict[str, Card] = {}
        self._mid_line = False
        self._reply: list[str] = []  # the deltas of the present attempt
        self._ahead = ""  # what a failed attempt printed, and this one has yet to reach
        self._step: int | str | None = None

    def apply(self, event: events.Event) -> None:
        match event:
            case events.TurnStarted():
                self._footer.started = event
            case events.TextDelta(text):
                self._say(text)
            case events.Retrying(reason, seconds):
                self._ahead = "".join(self._reply) + self._ahead
                self._reply = []
                self._line(f"[{retrying(reason, seconds)}]")
            case events.Retracted():
                self._line("[That was not the model's answer.]")
            case events.Replied(_, continues):
                self._ahead = ""
                self._reply = []
                if not continues:
                    self.end_line()
            case events.CallStarted(call, title, detail, language):
                self._cards[call.id] = Card(title, detail, language)
            case events.CallFinished(call, outcome, status) if (
                call.id in self._cards and outcome.todo is None
            ):
                self._result(replace(self._cards.pop(call.id), outcome=outcome, status=status))
            case events.TodoChanged(items) if items:
                self._line(Checklist(items).text())
            case events.Notice(text) | events.AnswerWithdrawn(text):
                self._line(text)
            case events.Preparing(text, fraction):
                step = text if fraction is None else int(fraction * PROGRESS_STEPS)
                if text and step != self._step:
                    self._line(text)
                self._step = step
            case events.CompactionStarted():
                self._line(summary.stage(None))
            case events.CompactionProgress():
                self._line(f"  {summary.stage(event)}")
            case events.CompactionFinished():
                self._line(summary.Compacted(event).text())
            case events.CompactionFailed(reason):
                self._line(f"Not compacted. {reason}")
            case events.Verdict("stale", reason):
                self._line(f"Out of date: {reason}.")
            case events.NoteSent(text):
                self._line(NoteSection(text).text())
            case events.FiguresUnfound(figures):
                self._line(unfound(figures))
            case events.ChangesMade(line) if line:
                self._line(ChangesSection(event).text())
            case events.Metered():
                self._footer.metered = event
            case events.TurnFinished():
                self._footer.finished = event
                if footer := self._footer.text():
                    self._line(footer)

    def end_line(self) -> None:
        if self._mid_line:
            self._write("\n")

    def _say(self, text: str) -> None:
        """What is printed can't be taken back, so a retry prints only what it adds."""
        self._reply.append(text)
        same = shared_length(text, self._ahead)
        if same < min(len(text), len(self._ahead)):
            self._line("[The answer starts again.]")
            self._ahead, text = "", "".join(self._reply)
        else:
            self._ahead, text = self._ahead[same:], text[same:]
        self._write(text)

    def _result(self, card: Card) -> None:
        assert card.outcome
        self._line(card.heading)
        if card.source:
            self._line(indent(card.source.rstrip("\n"), "  │ ", lambda _: True))
        if (card.source and not card.outcome.change) or card.outcome.is_error:
            lines = (card.outcome.text + card.outcome.stderr).rstrip("\n").splitlines()
            if (hidden := len(lines) - RESULT_LINES) > 1:
                lines[RESULT_LINES // 2 : -RESULT_LINES // 2] = [f"… {hidden:,} more lines in /history"]
            if lines:
                self._line(indent("\n".join(lines), "  "))

    def _line(self, text: str) -> None:
        self.end_line()
        self._write(text + "\n")

    def _write(self, text: str) -> None:
        if text := printable(text):
            self._mid_line = not text.endswith("\n")
            self._stream.write(text)
            self._stream.flush()
