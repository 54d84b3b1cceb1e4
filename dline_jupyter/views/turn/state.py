"""A turn as its events have told it so far, for both the widget and the saved notebook."""

from dataclasses import replace
from itertools import count

from msgspec.structs import replace as amend

from dline_jupyter import events
from dline_jupyter.host import Question
from dline_jupyter.messages import Display, Frozen
from dline_jupyter.settings import Dline
from dline_jupyter.views.html import numbers, style
from dline_jupyter.views.html.markup import Prose
from dline_jupyter.views.html.tags import Html, tag
from dline_jupyter.views.turn.calls import Card
from dline_jupyter.views.turn.displays import Embed, OwnOutput
from dline_jupyter.views.turn.footer import Footer
from dline_jupyter.views.turn.saved import Saved, saved_outputs
from dline_jupyter.views.turn.sections import (
    AnswerSection,
    ChangesSection,
    NoteSection,
    NoticeSection,
    Section,
    StaleSection,
    ThinkingSection,
)
from dline_jupyter.views.turn.summary import Compacted, Compacting
from dline_jupyter.views.turn.todo import Checklist

RUNNING_OUTPUT_CHARACTERS = 4_000
RUNNING_OUTPUT_LINES = 12

NOT_COMPACTED = "Not compacted."


class TurnState:
    """The sections of a turn, built from its events.

    One thread applies events while another renders, so a section is only replaced or appended to.
    """

    def __init__(self, settings: Dline) -> None:
        self.settings = settings
        self.footer = Footer(settings)
        self.activity: events.Preparing | None = None
        self.version = 0
        self.records: tuple[Frozen, ...] = ()
        self._sections: dict[int, Section] = {}
        self._keys = count()
        self._open: dict[object, int] = {}  # where the next event of a kind, or of a call, belongs
        self._accepted: list[str] = []  # the part of the open answer that a retry leaves standing

    @property
    def sections(self) -> list[Section]:
        return list(self._sections.values())

    @property
    def compacting(self) -> bool:
        return Compacting in self._open

    def cancel_summary(self) -> None:
        """The one that is being written in the background."""
        if isinstance(card := self._get(Compacting), Compacting) and card.started.cancel:
            card.started.cancel()

    def drop_failed_compaction(self) -> None:
        """Call when the run has failed, since its error then says the same."""
        key, last = next(reversed(self._sections.items()), (-1, None))
        if isinstance(last, NoticeSection) and last.text().startswith(NOT_COMPACTED):
            del self._sections[key]

    def apply(self, event: events.Event) -> None:
        match event:
            case (
                events.TextDelta()
                | events.ThinkingDelta()
                | events.Replied()
                | events.Retrying()
                | events.Retracted()
            ):
                self._reply(event)
            case events.CallStarted() | events.CallOutput() | events.CallDisplayed() | events.CallFinished():
                self._call(event)
            case events.TodoChanged(items):
                self._drop(Checklist)
                if items:
                    self._put(Checklist, Checklist(items))
            case events.Notice():
                self._sections[next(self._keys)] = NoticeSection(event)
            case events.NoteSent(text):
                self._sections[next(self._keys)] = NoteSection(text)
            case events.AnswerWithdrawn(reason):
                self._sections[self._last_answer()] = NoticeSection(events.Notice(reason))
            case events.FiguresUnfound(figures):
                self._mark_figures(figures)
            case events.ChangesMade():
                self.footer.changes = event
                if event.line:
                    self._put(ChangesSection, ChangesSection(event))
            case events.Undone() if isinstance(changes := self._get(ChangesSection), ChangesSection):
                self._put(ChangesSection, replace(changes, is_undone=True))
            case events.Preparing(text):
                self.activity = event if text else None
            case events.TurnStarted():
                self.footer.started = event
            case events.Metered():
                self.footer.metered = event
            case events.RecordMade(record):
                self.records = (record,)
            case events.Verdict():
                self.footer.verdict = event
            case events.TurnFinished():
                self.footer.finished = event
                self._finish()
            case _:
                self._compaction(event)
        self.version += 1

    def live(self, embed: Embed, asked: tuple[Question, Html] | None = None) -> list[Html]:
        """A question takes the place of its call's card."""
        waiting = self._get(asked[0].call_id) if asked else None
        parts: list[Html] = []
        for section in (each for each in self.sections if each is not waiting):
            for piece in section.live_pieces if isinstance(section, Card) else [section]:
                parts += [piece.live(embed)] if isinstance(piece, OwnOutput) else piece.parts(True)
        if asked:
            parts.append(asked[1])
        if activity := self.activity:
            gauge = None if activity.fraction is None else style.bar(activity.fraction)
            parts.append(tag("div", style.muted(activity.text), gauge, style="margin:8px 0;"))
        return parts

    def saved(self) -> list[Saved]:
        """The outputs that a notebook keeps."""
        return saved_outputs(self._judged(), self.footer, self.records, self.settings.theme)

    def _judged(self) -> list[Section]:
        """The sections, with what the model said folded away if that no longer holds."""
        sections = self.sections
        verdict = self.footer.verdict
        if verdict.state == "unchecked":
            sections.append(NoticeSection(events.Notice(verdict.reason)))
        if verdict.state != "stale":
            return sections
        said = [section for section in sections if isinstance(section, AnswerSection)]
        prose = Prose("\n\n".join(section.prose.text.strip() for section in said))
        return [
            *(each for each in sections if not isinstance(each, AnswerSection)),
            StaleSection(prose, verdict.reason),
        ]

    def _reply(self, event: events.Event) -> None:
        self.activity = None
        answer = self._get(AnswerSection)
        thought = self._get(ThinkingSection)
        match event:
            case events.TextDelta(text):
                if not isinstance(answer, AnswerSection):
                    self._put(AnswerSection, answer := AnswerSection())
                answer.prose.pieces.append(text)
            case events.ThinkingDelta(text):
                if not isinstance(thought, ThinkingSection):
                    self._put(ThinkingSection, thought := ThinkingSection())
                thought.pieces.append(text)
            case events.Replied(_, continues):
                self._open.pop(ThinkingSection, None)
                self._accepted = (
                    answer.prose.pieces[:] if continues and isinstance(answer, AnswerSection) else []
                )
                if not continues:
                    self._open.pop(AnswerSection, None)
            case events.Retrying(reason, seconds):
                self.activity = events.Preparing(retrying(reason, seconds))
                self._retract()
                if isinstance(card := self._get(Compacting), Compacting) and not card.started.cancel:
                    self._put(Compacting, replace(card, prose=Prose()))
            case events.Retracted():
                self._retract()

    def _retract(self) -> None:
        """Take away what the present reply has shown."""
        self._drop(ThinkingSection)
        if self._accepted:
            self._put(AnswerSection, AnswerSection(Prose("".join(self._accepted))))
        else:
            self._drop(AnswerSection)

    def _call(self, event: events.Event) -> None:
        match event:
            case events.CallStarted(call, title, detail, language):
                self._open.pop(call.id, None)  # some servers give every call the same id
                self._put(call.id, Card(title, detail, language))
            case events.CallOutput(call_id, text) if isinstance(card := self._get(call_id), Card):
                lines = (card.printed + text)[-RUNNING_OUTPUT_CHARACTERS:].split("\n")
                self._put(call_id, replace(card, printed="\n".join(lines[-RUNNING_OUTPUT_LINES:])))
            case events.CallDisplayed(call_id, displays) if isinstance(card := self._get(call_id), Card):
                own = tuple(each for each in displays if not each.is_update)
                # A new output carries the text that came before it.
                printed = card.printed if len(own) == len(card.displays) else ""
                self._put(call_id, replace(card, displays=own, printed=printed))
                for update in (each for each in displays if each.is_update):
                    self._update_earlier(update)
            case events.CallFinished(call, outcome, status) if isinstance(card := self._get(call.id), Card):
                if outcome.todo is None:
                    self._put(call.id, replace(card, outcome=outcome, status=status))
                    del self._open[call.id]
                else:
                    self._drop(call.id)  # the list itself is shown

    def _update_earlier(self, update: Display) -> None:
        for key, card in list(self._sections.items()):
            if isinstance(card, Card) and any(each.id == update.id for each in card.displays):
                displays = (
                    amend(update, printed=each.printed) if each.id == update.id else each
                    for each in card.displays
                )
                self._sections[key] = replace(card, displays=tuple(displays))

    def _mark_figures(self, figures: tuple[str, ...]) -> None:
        if isinstance(section := self._sections.get(key := self._last_answer()), AnswerSection):
            self._sections[key] = replace(section, unfound=figures)

    def _last_answer(self) -> int:
        """Its key, or else a new one."""
        keys = (key for key, each in reversed(self._sections.items()) if isinstance(each, AnswerSection))
        return next(keys, next(self._keys))

    def _compaction(self, event: events.Event) -> None:
        self.activity = None
        card = self._get(Compacting)
        match event:
            case events.CompactionStarted():
                self._put(Compacting, Compacting(event))
            case events.CompactionProgress() if isinstance(card, Compacting):
                self._put(Compacting, Compacting(card.started, event))
            case events.SummaryDelta(text) if isinstance(card, Compacting):
                card.prose.pieces.append(text)
            case events.SummaryWritten() if isinstance(card, Compacting):
                self._put(Compacting, replace(card, is_written=True))
            case events.CompactionFinished():
                self._put(
                    Compacting, Compacted(event, isinstance(card, Compacting) and card.started.automatic)
                )
                del self._open[Compacting]
            case events.CompactionFailed(reason):
                self._put(Compacting, NoticeSection(events.Notice(f"{NOT_COMPACTED} {reason}", "warning")))
                del self._open[Compacting]

    def _finish(self) -> None:
        self.activity = None
        self._drop(Compacting)  # it goes on without the turn
        for name in list(self._open):
            if isinstance(card := self._get(name), Card):
                self._put(name, replace(card, status="stopped"))

    def _get(self, name: object) -> Section | None:
        return self._sections.get(self._open.get(name, -1))

    def _put(self, name: object, section: Section) -> None:
        self._sections[self._open.setdefault(name, next(self._keys))] = section

    def _drop(self, name: object) -> None:
        self._sections.pop(self._open.pop(name, -1), None)


def retrying(reason: str, seconds: float) -> str:
    return f"{reason.rstrip('.')}. Trying again in {numbers.duration(seconds)}…"
