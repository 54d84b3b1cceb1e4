"""A turn as its events have told it so far, for both the widget and the saved notebook."""

from dataclasses import dataclass, field, replace
from itertools import count
from typing import Protocol

from dline_jupyter import events
from dline_jupyter.host import Question
from dline_jupyter.messages import Frozen
from dline_jupyter.settings import Dline
from dline_jupyter.views.html import markdown, numbers, style
from dline_jupyter.views.html.markup import Prose
from dline_jupyter.views.html.static import Static
from dline_jupyter.views.html.tags import Html, tag
from dline_jupyter.views.turn.calls import Card
from dline_jupyter.views.turn.footer import Footer
from dline_jupyter.views.turn.summary import Compacted, Compacting
from dline_jupyter.views.turn.todo import Checklist

RUNNING_OUTPUT_CHARACTERS = 4_000
RUNNING_OUTPUT_LINES = 12


class Section(Protocol):
    def parts(self, live: bool) -> list[Html]: ...
    def markdown(self) -> str: ...
    def text(self) -> str: ...


@dataclass(frozen=True)
class AnswerSection:
    prose: Prose = field(default_factory=Prose)

    def parts(self, live: bool) -> list[Html]:
        if live:
            return [block.html(live) for block in self.prose.blocks()]
        return [tag("div", self.prose.html(), class_="dline-answer")]

    def markdown(self) -> str:
        return markdown.of(self.prose)

    def text(self) -> str:
        return self.prose.text.strip()


@dataclass(frozen=True)
class StaleSection:
    """An answer that no longer holds. Forms that can't fold it leave it out."""

    prose: Prose
    reason: str

    def parts(self, live: bool) -> list[Html]:
        old = tag(
            "details",
            tag("summary", "The old answer", style="cursor:pointer;" + style.SMALL),
            tag(
                "div",
                self.prose.html(),
                style=f"margin:4px 0 0 4px;padding-left:12px;border-left:{style.LINE};",
            ),
            class_="dline-details dline-stale",
            style=style.MUTED + "margin:6px 0;",
        )
        return [style.callout(style.AMBER, "▲", tag("strong", "Out of date: "), f"{self.reason}."), old]

    def markdown(self) -> str:
        return f"**Out of date:** {markdown.line(self.reason)}."

    def text(self) -> str:
        return f"Out of date: {self.reason}."


@dataclass(frozen=True)
class ThinkingSection:
    """Never saved: notebooks get shared."""

    pieces: list[str] = field(default_factory=list)

    def parts(self, live: bool) -> list[Html]:
        return [thinking("".join(self.pieces))] if live else []

    def markdown(self) -> str:
        return ""

    def text(self) -> str:
        return ""


@dataclass(frozen=True)
class NoticeSection:
    notice: events.Notice

    def parts(self, live: bool) -> list[Html]:
        if self.notice.level == "warning":
            return [style.callout(style.AMBER, "▲", self.notice.text)]
        return [tag("div", style.muted(self.notice.text), style="margin:6px 0;white-space:pre-wrap;")]

    def markdown(self) -> str:
        return f"*{markdown.line(self.notice.text)}*"

    def text(self) -> str:
        return self.notice.text


def thinking(text: str) -> Html:
    body = f"white-space:pre-wrap;margin:4px 0 0 4px;padding-left:12px;border-left:{style.LINE};"
    return tag(
        "details",
        tag("summary", "Thinking", style="cursor:pointer;" + style.SMALL),
        tag("div", text.strip(), style=body + "max-height:240px;overflow:auto;"),
        class_="dline-details dline-thinking",
        style=style.MUTED + "font-size:13px;margin:6px 0;",
    )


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

    def apply(self, event: events.Event) -> None:
        match event:
            case events.TextDelta() | events.ThinkingDelta() | events.Replied() | events.Retrying():
                self._reply(event)
            case events.CallStarted() | events.CallOutput() | events.CallFinished():
                self._call(event)
            case events.TodoChanged(items):
                self._drop(Checklist)
                if items:
                    self._put(Checklist, Checklist(items))
            case events.Notice():
                self._sections[next(self._keys)] = NoticeSection(event)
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

    def live(self, asked: tuple[Question, Html] | None = None) -> list[Html]:
        """A question takes the place of its call's card."""
        waiting = self._get(asked[0].call_id) if asked else None
        parts = [part for section in self.sections if section is not waiting for part in section.parts(True)]
        if asked:
            parts.append(asked[1])
        if activity := self.activity:
            gauge = None if activity.fraction is None else style.bar(activity.fraction)
            parts.append(tag("div", style.muted(activity.text), gauge, style="margin:8px 0;"))
        return parts

    def static(self) -> Static | None:
        sections, footer = self._judged(), self.footer.text()
        parts = [part for section in sections for part in section.parts(False)]
        if footer:
            parts.append(self.footer.html())
        if not (parts or self.records):
            return None
        return Static(
            markdown.paragraphs([*(section.text() for section in sections), footer]),
            style.frame(tag("div", parts, class_="dline-turn"), theme=self.settings.theme),
            markdown.paragraphs([*(s.markdown() for s in sections), footer and f"*{markdown.line(footer)}*"]),
            self.records,
        )

    def _judged(self) -> list[Section]:
        """The sections, with what the model said folded away if that no longer holds."""
        sections, verdict = self.sections, self.footer.verdict
        if verdict.state == "unchecked":
            sections.append(NoticeSection(events.Notice(verdict.reason)))
        if verdict.state != "stale":
            return sections
        said = [section for section in sections if isinstance(section, AnswerSection)]
        prose = Prose("\n\n".join(section.text() for section in said))
        return [
            *(each for each in sections if not isinstance(each, AnswerSection)),
            StaleSection(prose, verdict.reason),
        ]

    def _reply(self, event: events.Event) -> None:
        self.activity = None
        answer, thought = self._get(AnswerSection), self._get(ThinkingSection)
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
                self._drop(ThinkingSection)
                if self._accepted:
                    self._put(AnswerSection, AnswerSection(Prose("".join(self._accepted))))
                else:
                    self._drop(AnswerSection)
                if isinstance(card := self._get(Compacting), Compacting):
                    self._put(Compacting, replace(card, prose=Prose()))

    def _call(self, event: events.Event) -> None:
        match event:
            case events.CallStarted(call, title, detail, language):
                self._open.pop(call.id, None)  # some servers give every call the same id
                self._put(call.id, Card(title, detail, language))
            case events.CallOutput(call_id, text) if isinstance(card := self._get(call_id), Card):
                lines = (card.printed + text)[-RUNNING_OUTPUT_CHARACTERS:].split("\n")
                self._put(call_id, replace(card, printed="\n".join(lines[-RUNNING_OUTPUT_LINES:])))
            case events.CallFinished(call, outcome, status) if isinstance(card := self._get(call.id), Card):
                if outcome.todo is None:
                    self._put(call.id, replace(card, outcome=outcome, status=status))
                    del self._open[call.id]
                else:
                    self._drop(call.id)  # the list itself is shown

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
            case events.CompactionFinished():
                self._put(
                    Compacting, Compacted(event, isinstance(card, Compacting) and card.started.automatic)
                )
                del self._open[Compacting]
            case events.CompactionFailed(reason):
                self._put(Compacting, NoticeSection(events.Notice(f"Not compacted. {reason}", "warning")))
                del self._open[Compacting]

    def _finish(self) -> None:
        self.activity = None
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
