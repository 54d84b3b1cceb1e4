"""The plain views: a message, the help, the to-do list, conversations and checkpoints."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import TYPE_CHECKING

from dline_jupyter.conversation.history import Checkpoint, Listing
from dline_jupyter.errors import DlineError
from dline_jupyter.messages import Task
from dline_jupyter.phrases import plural
from dline_jupyter.session.report import Report
from dline_jupyter.views.html import style
from dline_jupyter.views.html.markup import Prose
from dline_jupyter.views.html.static import Static, View
from dline_jupyter.views.html.tags import Child, Html, tag
from dline_jupyter.views.turn import summary
from dline_jupyter.views.turn.todo import Checklist

if TYPE_CHECKING:
    from dline_jupyter.views.widgets.surface import Gesture

type RunCommand = Callable[[str], object]

LISTED_CONVERSATIONS = 100
TITLE_CHARACTERS = 90
COMMAND = re.compile(r"(?<![^\s(])(/[a-z]+(?: [0-9a-f]*[0-9][0-9a-f]*(?:@[0-9]+)?\b)?)(?![\w/]|\.\w)")
ENTRY = f"padding:8px 0;border-top:{style.LINE};"
RESTORE_NOTE = "The conversation returns to before this compaction. Files and variables stay as they are."


def message(text: str, theme: str = "auto") -> Static:
    return Static(text, style.frame(_sentence(text), theme=theme))


def todo(items: Sequence[Task], theme: str = "auto") -> Static:
    if not items:
        return message("There is no to-do list. The agent keeps one for work of several steps.", theme)
    checklist = Checklist(tuple(items))
    return Static(checklist.text(), style.frame(checklist.parts(False), theme=theme), checklist.markdown())


def help(rows: Iterable[tuple[str, str]], theme: str = "auto") -> Static:
    rows = list(rows)
    cell = f"{style.CELL}border:0;border-top:{style.LINE};padding:6px 16px 6px 0;"
    table = tag(
        "table",
        (
            tag(
                "tr",
                tag("td", _usage(usage), style=f"{cell}{style.MONO}width:36%;line-height:1.6;"),
                tag("td", does, style=cell + "padding-right:0;"),
                style=style.TABLE_ROW,
            )
            for usage, does in rows
        ),
        style=style.TABLE + "width:100%;",
    )
    return Static(
        "\n".join(f"{usage}\n    {does}" for usage, does in rows),
        style.frame(style.card(style.heading("Commands"), table), theme=theme),
    )


class Chooser:
    """A list whose rows run a command. Without a kernel, each row names its command instead."""

    title: str
    empty: str

    def __init__(self, report: Report, run: RunCommand) -> None:
        self._report = report
        self._run = run
        self._result: Html | None = None

    def rows(self, live: bool) -> list[Html]:
        raise NotImplementedError

    def lines(self) -> list[str]:
        raise NotImplementedError

    def act(self, action: "Gesture") -> None:
        raise NotImplementedError

    def aside(self) -> Html | None:
        """A control beside the title."""
        return None

    def view(self) -> View:
        if not self.lines():
            return message(self.empty, self._report.theme)
        from dline_jupyter.views.widgets.surface import Surface

        def act(action: "Gesture") -> None:
            try:
                self.act(action)
            except DlineError as error:
                self._result = style.callout(style.RED, "✕", str(error))
            surface.show(self._html(live=True))

        surface = Surface(self._html(live=True), act, self._static)
        return surface

    def _command(self, line: str) -> None:
        reply = self._run(line)
        text = reply._repr_mimebundle_()["text/plain"] if hasattr(reply, "_repr_mimebundle_") else "Done."
        self._result = style.callout(style.GREEN, "✓", text)

    def _static(self) -> Static:
        return Static("\n".join([self.title, *self.lines()]), self._html(live=False))

    def _html(self, *, live: bool) -> Html:
        rows = tag(
            "div", self.rows(live), style="max-height:440px;overflow:auto;", data_key="rows" if live else None
        )
        card = style.card(
            style.heading(self.title, self.aside() if live else None), rows, self._result if live else None
        )
        return style.frame(card, theme=self._report.theme)


class Conversations(Chooser):
    """The chooser of `/resume`."""

    title = "Conversations"
    empty = "There is no conversation to resume yet."

    def __init__(self, report: Report, run: RunCommand, search: str = "") -> None:
        super().__init__(report, run)
        self._find(search)

    def act(self, action: "Gesture") -> None:
        if action.name == "resume":
            self._command(f"/resume {action.value}")
            self._find(self._search)
        elif action.name == "find":
            self._find(action.value)

    def aside(self) -> Html:
        return tag(
            "input",
            type="text",
            value=self._search,
            placeholder="Search",
            aria_label="Search",
            class_="dline-field",
            style="width:220px;",
            data_action="find",
            data_filter=True,
        )

    def _find(self, search: str) -> None:
        self._search = search
        self._listings = self._report.listings(search.strip())[:LISTED_CONVERSATIONS]
        listed = sum(not listing.branch for listing in self._listings)
        self._unlisted = self._report.count_conversations(search.strip()) - listed

    def rows(self, live: bool) -> list[Html]:
        rows = []
        for listing in self._listings:
            if listing.current:
                choice = style.badge("current", style.GREEN)
            elif live:
                choice = style.button("Resume", "resume", listing.reference)
            else:
                choice = style.mono(f"/resume {listing.reference}")
            name = (self._name(listing), " ", style.badge("branch") if listing.branch else None)
            rows.append(tag("div", _entry(name, self._facts(listing), choice), style=ENTRY))
        return [*rows, *(tag("div", style.muted(line), style=ENTRY) for line in self._older())]

    def lines(self) -> list[str]:
        lines = [
            f"{'*' if each.current else ' '} {self._name(each)}\n"
            f"    {self._facts(each)} · /resume {each.reference}"
            for each in self._listings
        ]
        return lines + self._older()

    def _older(self) -> list[str]:
        if self._search and not self._listings:
            return ["Nothing matches."]
        return [f"And {self._unlisted:,} older. /resume WORDS searches them."] if self._unlisted > 0 else []

    @staticmethod
    def _name(listing: Listing) -> str:
        name = " ".join(listing.title.split()) or "Untitled"
        return name if len(name) <= TITLE_CHARACTERS else name[:TITLE_CHARACTERS] + "…"

    @staticmethod
    def _facts(listing: Listing) -> str:
        facts = (
            _when(listing.updated),
            plural(listing.turns, "turn"),
            PurePath(listing.notebook).name,
        )
        return " · ".join(filter(None, facts))


class Checkpoints(Chooser):
    """The chooser of `/restore`."""

    title = "Compaction checkpoints"
    empty = "There is no checkpoint yet. Each compaction leaves one."

    def __init__(self, report: Report, run: RunCommand) -> None:
        super().__init__(report, run)
        self._conversation = report.conversation_id
        self._checkpoints = [(each, Prose(each.summary)) for each in reversed(report.checkpoints())]
        self._offered = ""

    def act(self, action: "Gesture") -> None:
        if action.name == "offer":
            self._offered = action.value
            self._result = None
        elif action.name == "cancel":
            self._offered = ""
        elif action.name == "restore":
            self._offered = ""
            if self._report.conversation_id != self._conversation:
                raise DlineError(
                    f"These belong to another conversation. Run /resume {self._conversation} first."
                )
            self._command(f"/restore {action.value}")

    def rows(self, live: bool) -> list[Html]:
        rows = []
        for checkpoint, prose in self._checkpoints:
            number = checkpoint.number
            offer = None
            choice = style.button("Restore", "offer", number) if live else style.mono(f"/restore {number}")
            if live and self._offered == str(number):
                choice = Html()
                offer = tag(
                    "div",
                    tag("span", RESTORE_NOTE, style="flex:1 1 240px;"),
                    style.button("Restore Task Only", "restore", number, primary=True, data_focus=True),
                    style.button("Cancel", "cancel"),
                    style=f"{style.ROW}flex-wrap:wrap;font-size:13px;margin-top:8px;padding:8px 12px;"
                    f"border-radius:6px;background-color:{style.tint(style.ACCENT)};",
                    data_reveal=True,
                )
            entry = _entry(f"Compaction checkpoint {number}", self._facts(checkpoint), choice)
            rows.append(tag("div", entry, summary.folded(prose, live), offer, style=ENTRY))
        return rows

    def lines(self) -> list[str]:
        return [f"  /restore {each.number}  {self._facts(each)}" for each, _ in self._checkpoints]

    @staticmethod
    def _facts(checkpoint: Checkpoint) -> str:
        sizes = f"{checkpoint.tokens_before:,} → {checkpoint.tokens_after:,} tokens"
        return f"{_when(checkpoint.at)} · {sizes} · {'automatic' if checkpoint.automatic else 'manual'}"


def _entry(name: Child, facts: str, choice: Html) -> Html:
    words = tag(
        "div", tag("div", name), tag("div", facts, style=style.MUTED + style.SMALL), style="min-width:0;"
    )
    return tag("div", words, tag("span", choice, style="white-space:nowrap;"), style=style.SPREAD)


def _sentence(text: str) -> Html:
    """Text in which commands stand out."""
    parts = (style.mono(part) if index % 2 else part for index, part in enumerate(COMMAND.split(text)))
    return tag("div", parts, style="white-space:pre-wrap;font-size:13px;margin:4px 0;")


def _usage(usage: str) -> Child:
    name, space, arguments = usage.partition(" ")
    # A line would otherwise break at a flag's hyphens.
    words = (tag("span", word, style="white-space:nowrap;") for word in re.split(r" (?!\w+\])", arguments))
    return tag("span", name, style=style.STRONG), space, tag("span", Html(" ").join(words), style=style.MUTED)


def _when(timestamp: float) -> str:
    # Never "5 minutes ago", which a saved notebook would go on saying.
    moment = datetime.fromtimestamp(timestamp)
    return f"{moment.day} {moment:%b %Y, %H:%M}"
