"""A tool call's card, and the question that asks for its approval."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

from msgspec.structs import replace as amend

from dline_jupyter.host import Question
from dline_jupyter.messages import CallStatus, Display, Outcome
from dline_jupyter.tools.cutting import cut
from dline_jupyter.views.html import code, markdown, style
from dline_jupyter.views.html.tags import Child, Html, join, tag
from dline_jupyter.views.turn import displays
from dline_jupyter.views.turn.displays import OwnOutput
from dline_jupyter.views.turn.sections import Section

HEADER = style.ROW + "padding:5px 12px;font-size:12px;"
TITLE = style.STRONG + "min-width:0;overflow-wrap:break-word;"
BOX = style.CARD + "margin:8px 0;overflow:hidden;"
SECTION = f"border-top:{style.LINE};"
SOURCE = f"{SECTION}background-color:{style.WASH};"
UNFINISHED_STATES = {"denied": ("⊘", style.AMBER), "stopped": ("■", style.GREY), "not run": ("○", style.GREY)}


SHORT_CHARACTERS = 600  # text that is no longer stays in its card, and so is saved in each of its forms
SAVED_CHARACTERS = 10_000
SAVED_CHARACTERS_A_TURN = 100_000


class TextAllowance:
    """How much more of its calls' text a turn may save. `/history` has the rest."""

    def __init__(self) -> None:
        self._left = SAVED_CHARACTERS_A_TURN

    def cut(self, text: str) -> str:
        kept = cut(text, max(SHORT_CHARACTERS, min(SAVED_CHARACTERS, self._left)))
        self._left -= len(kept)
        return kept


@dataclass(frozen=True)
class Card:
    """One state of a call: its title, its code or diff, and what came of it."""

    title: str
    detail: str = ""
    language: str = "text"
    printed: str = ""  # the latest output, while it runs
    outcome: Outcome | None = None
    status: CallStatus | None = None  # None while it runs
    displays: tuple[Display, ...] = ()

    def parts(self, live: bool) -> list[Html]:
        return [self._html]

    @cached_property
    def live_pieces(self) -> list[Section | OwnOutput]:
        return self._pieces(self.outcome or Outcome(self.printed), str, apart=False)

    def saved_pieces(self, allowance: TextAllowance) -> list[Section | OwnOutput]:
        """Notebooks get shared. They keep what Python showed, and why any call failed or was denied."""
        outcome = self.outcome or Outcome()
        is_failed_command = outcome.is_error and outcome.status  # which gives the exit code
        if self.language == "python" or self.status in ("stopped", "denied") or is_failed_command:
            return self._pieces(outcome, allowance.cut, apart=True)
        return [
            replace(self, outcome=self.outcome and amend(outcome, text="", stderr="", images=(), displays=()))
        ]

    def _pieces(
        self, outcome: Outcome, bounded: Callable[[str], str], *, apart: bool
    ) -> list[Section | OwnOutput]:
        """The card with the first of the text, and then each output. With `apart`, long text is one too."""
        if self.language != "python":
            shown = amend(outcome, text=bounded(outcome.text), stderr=bounded(outcome.stderr))
            return [replace(self, outcome=shown) if self.outcome else self]
        stderr = bounded(outcome.stderr)
        texts = [
            *(each.printed for each in self.displays),
            outcome.text if outcome.tail is None else outcome.tail,
        ]
        texts = list(map(bounded, texts))
        first = "" if apart and len(texts[0]) > SHORT_CHARACTERS else texts[0]
        below: list[Section | OwnOutput] = []
        for text, display in zip_longest([texts[0].removeprefix(first), *texts[1:]], self.displays):
            if text and text.strip():
                below.append(displays.as_text(text))
            if display and display.bundle:
                below.append(OwnOutput(display))
        inside = Outcome(first, outcome.is_error, outcome.status, "" if below else stderr)
        if below and stderr.strip():
            below.append(Errors(Outcome(is_error=outcome.is_error, stderr=stderr)))
        return [replace(self, printed=first, outcome=self.outcome and inside), *below]

    @property
    def state(self) -> tuple[str, str, str]:
        """A glyph, its colour, and a word where the glyph alone would not do."""
        if self.status in UNFINISHED_STATES:
            return *UNFINISHED_STATES[self.status], self.status
        if self.outcome is None:
            return "●", style.ACCENT, ""
        if self.outcome.is_error:
            return "✕", style.RED, self.outcome.status or "failed"
        if change := self.outcome.change:
            return "✓", style.GREEN, f"+{change.added} −{change.removed}"
        return "✓", style.GREEN, ""

    @property
    def heading(self) -> str:
        glyph, _, word = self.state
        return f"{glyph} {self.title}" + (f" · {word}" if word else "")

    @property
    def source(self) -> str:
        """The code or diff. Other details repeat the title."""
        if self.outcome and self.outcome.change:
            return self.outcome.change.diff
        return self.detail if self.language != "text" and self.detail != "{}" else ""

    def markdown(self) -> str:
        source = self.source and code.fenced(self.source, self._language)
        result = self._excerpt and code.fenced(self._excerpt, "text")
        return markdown.paragraphs([f"**{markdown.line(self.heading)}**", source, result])

    def text(self) -> str:
        return "\n".join(part.rstrip("\n") for part in (self.heading, self.source, self._excerpt) if part)

    @property
    def _language(self) -> str:
        return "diff" if self.outcome and self.outcome.change else self.language

    @property
    def _excerpt(self) -> str:
        return _excerpt(self.outcome) if self.outcome and not self.outcome.change else ""

    @cached_property
    def _html(self) -> Html:
        outcome = self.outcome or Outcome(self.printed)
        result = None if outcome.change else displays.result(outcome)
        ran = self.language == "python" and self.status == "finished" and not outcome.is_error
        header = self._header(ran)
        if not self.source:
            return _row(header, result, unfolded=self.status == "denied")
        source = code.in_order(code.block(self.source, self._language, "max-height:420px;overflow:auto;"))
        return tag(
            "div",
            tag("div", header, style=HEADER),
            tag("div", source, style=SOURCE),
            tag("div", result, style=SECTION) if result else None,
            class_="dline-call dline-ran" if ran else "dline-call",
            style=BOX,
        )

    def _header(self, ran: bool) -> Child:
        glyph, colour, word = self.state
        running = self.status is None
        return (
            tag(
                "span",
                glyph,
                style=f"color:{colour};width:12px;flex:none;",
                class_="dline-pulse" if running else None,
            ),
            tag("span", self.title, style=TITLE if self.source else "min-width:0;"),
            style.muted(word) if word else None,
            tag("span", class_="dline-actions", style="margin-left:auto;") if ran else None,
        )


@dataclass(frozen=True)
class Errors:
    """What a call wrote to stderr, where that comes below its outputs."""

    outcome: Outcome

    def parts(self, live: bool) -> list[Html]:
        return [tag("div", displays.result(self.outcome), style=BOX)]

    def markdown(self) -> str:
        return code.fenced(self.text(), "text")

    def text(self) -> str:
        return _excerpt(self.outcome)


def _excerpt(outcome: Outcome) -> str:
    texts = (cut(text, SHORT_CHARACTERS).rstrip("\n") for text in (outcome.text, outcome.stderr))
    return "\n".join(text for text in texts if text.strip())


def _row(header: Child, result: Html | None, *, unfolded: bool) -> Html:
    """A call with no code is one quiet line, which unfolds to its result."""
    line = HEADER + "padding:2px 13px;"
    if not result:
        return tag("div", header, class_="dline-call", style=line)
    summary = tag("summary", header, style.muted("›"), style=line + "cursor:pointer;")
    body = tag("div", result, style=f"{BOX}margin:4px 0 8px;")
    return tag("details", summary, body, class_="dline-call dline-details", open=unfolded)


def question(asked: Question, number: int) -> Html:
    """`number` ties each button to this question, so that a late click can't answer the next."""
    if asked.call_id == asked.tool == "confirm":
        header: Child = tag("span", asked.title, style="white-space:pre-wrap;font-size:13px;")
        choices: Child = (
            style.button("Yes", f"allow {number}", primary=True),
            style.button("No", f"deny {number}"),
        )
    else:
        title = tag("span", code.revealed(join(asked.title)), style=TITLE)
        header = (title, style.muted("needs your approval"))
        choices = _verdicts(asked, number)
    amber = f"background-color:{style.tint(style.AMBER)};"
    return tag(
        "div",
        tag("div", style.coloured(style.AMBER, "◆"), header, style=HEADER + amber),
        tag("div", code.exact(asked.detail, asked.language), style=SOURCE) if asked.detail else None,
        tag("div", style.warning(asked.caveat), style=f"{SECTION}padding:6px 12px;")
        if asked.caveat
        else None,
        tag("div", choices, data_form=True, style=f"{style.ROW}{SECTION}flex-wrap:wrap;padding:8px 12px;"),
        class_="dline-question",
        data_key=f"question {number}",
        data_summon=True,
        role="group",
        tabindex=-1,
        aria_label="Approval",
        style=f"{BOX}border-color:{style.tint(style.AMBER, 0.6)};",
    )


def _verdicts(asked: Question, number: int) -> Child:
    reason = tag(
        "input",
        class_="dline-field",
        data_field="reason",
        placeholder="Reason, or what to do instead",
        aria_label="Reason",
        style="flex:1;",
    )
    deny = style.button("Deny", f"deny {number}", data_submit=True)
    always = f"Don't ask again about {asked.tool} until the kernel restarts or you set the permission mode"
    return (
        style.button("Allow", f"allow {number}", primary=True),
        style.button("Allow for this kernel", f"allow-for-kernel {number}", title=always),
        tag("span", reason, deny, style=style.ROW + "flex:1 1 260px;"),
    )
