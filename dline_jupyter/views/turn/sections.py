"""The sections of a turn besides its cards. Each has a live form and three saved ones."""

import re
from dataclasses import dataclass, field
from typing import Protocol

from dline_jupyter import events
from dline_jupyter.phrases import listed
from dline_jupyter.views.html import markdown, style
from dline_jupyter.views.html.markup import Prose
from dline_jupyter.views.html.tags import Html, tag

UNFOUND = "Not found in any output"
UNDONE = "Undone. Delete this cell, or Run All will do it again."
MAX_LISTED_FIGURES = 12


class Section(Protocol):
    def parts(self, live: bool) -> list[Html]: ...
    def markdown(self) -> str: ...
    def text(self) -> str: ...


@dataclass(frozen=True)
class AnswerSection:
    """The model's words to the user."""

    prose: Prose = field(default_factory=Prose)
    unfound: tuple[str, ...] = ()  # its figures that are in no output

    def parts(self, live: bool) -> list[Html]:
        blocks = [block.html(live) for block in self.prose.blocks()]
        if self.unfound:
            note = tag(
                "div", style.coloured(style.AMBER, "▲ "), style.muted(self._note), class_="dline-unfound"
            )
            blocks = [*map(self._marked, blocks), note]
        return blocks if live else [tag("div", blocks, class_="dline-answer")]

    def markdown(self) -> str:
        return markdown.paragraphs([markdown.of(self.prose), self._note and f"*{markdown.line(self._note)}*"])

    def text(self) -> str:
        return markdown.paragraphs([self.prose.text.strip(), self._note])

    @property
    def _note(self) -> str:
        return unfound(self.unfound) if self.unfound else ""

    def _marked(self, html: Html) -> Html:
        figures = "|".join(re.escape(figure) for figure in sorted(self.unfound, key=len, reverse=True))
        # Tags, entities, code and maths are passed over.
        passed = r"<(pre|math)\b.*?</\1>|<[^>]*>|&#?\w+;|\$\$.*?\$\$"
        look = f"border-bottom:2px dotted {style.AMBER};"

        def mark(match: re.Match[str]) -> str:
            return str(tag("span", match[0], title=UNFOUND, style=look)) if match["figure"] else match[0]

        pattern = rf"(?s){passed}|(?<![\d.,])(?P<figure>{figures})(?![.,]?\d)"
        return Html(re.sub(pattern, mark, str(html)))


@dataclass(frozen=True)
class NoteSection:
    """What the user typed while the turn ran."""

    typed: str

    def parts(self, live: bool) -> list[Html]:
        return [prompt(self.typed)]

    def markdown(self) -> str:
        return f"> {markdown.line(self.typed)}"

    def text(self) -> str:
        return f"> {self.typed}"


@dataclass(frozen=True)
class ChangesSection:
    """The line that says what the turn changed."""

    made: events.ChangesMade
    is_undone: bool = False

    def parts(self, live: bool) -> list[Html]:
        struck = style.MUTED + "text-decoration:line-through;" if self.is_undone else ""
        way_back = tag("span", style.mono("/undo"), class_=undo_marker(self.made), style=style.ROW)
        return [
            tag(
                "div",
                tag("span", "Changed", style=style.STRONG),
                tag("span", self.made.line, style=f"flex:1 1 200px;overflow-wrap:anywhere;{struck}"),
                style.muted(UNDONE) if self.is_undone else way_back,
                class_="dline-changes",
                style=f"{style.ROW}flex-wrap:wrap;gap:2px 8px;font-size:13px;padding:5px 12px;margin:8px 0;"
                f"border-radius:6px;background-color:{style.tint(style.VIOLET, 0.1)};",
            )
        ]

    def markdown(self) -> str:
        return f"*{markdown.line(self.text())}*"

    def text(self) -> str:
        return f"Changed {self.made.line}. " + (UNDONE if self.is_undone else "/undo takes that back.")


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


def undo_marker(made: events.ChangesMade) -> str:
    """The classes by which the Lab extension knows where to put an Undo button, and for which turn."""
    return f"dline-undo-{re.sub(r'[^0-9a-z]', '', made.conversation)}-{made.prompt}"


def unfound(figures: tuple[str, ...]) -> str:
    return f"{UNFOUND}: {listed(figures, MAX_LISTED_FIGURES)}"


def prompt(text: str) -> Html:
    """What the user said."""
    look = (
        f"margin:8px 0;padding:6px 12px;border-radius:8px;background-color:{style.tint(style.ACCENT, 0.11)};"
    )
    wrapped = "white-space:pre-wrap;overflow-wrap:break-word;max-height:240px;overflow:auto;"
    return tag("div", text, class_="dline-prompt", style=look + wrapped)


def waiting(text: str) -> Html:
    """What the user has typed, until it is sent."""
    return tag("div", prompt(text), style=style.MUTED, title="Waiting to be sent")


def thinking(text: str) -> Html:
    body = f"white-space:pre-wrap;margin:4px 0 0 4px;padding-left:12px;border-left:{style.LINE};"
    return tag(
        "details",
        tag("summary", "Thinking", style="cursor:pointer;" + style.SMALL),
        tag("div", text.strip(), style=body + "max-height:240px;overflow:auto;"),
        class_="dline-details dline-thinking",
        style=style.MUTED + "font-size:13px;margin:6px 0;",
    )
