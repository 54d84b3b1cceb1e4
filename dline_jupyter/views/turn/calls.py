"""A tool call's card, and the question that asks for its approval."""

from dataclasses import dataclass
from functools import cached_property

from dline_jupyter.host import Question
from dline_jupyter.messages import CallStatus, Outcome
from dline_jupyter.views.html import code, markdown, style
from dline_jupyter.views.html.tags import Child, Html, join, tag
from dline_jupyter.views.turn import displays

HEADER = style.ROW + "padding:5px 12px;font-size:12px;"
TITLE = style.STRONG + "min-width:0;overflow-wrap:break-word;"
BOX = style.CARD + "margin:8px 0;overflow:hidden;"
SECTION = f"border-top:{style.LINE};"
SOURCE = f"{SECTION}background-color:{style.WASH};"
UNFINISHED_STATES = {"denied": ("⊘", style.AMBER), "stopped": ("■", style.GREY), "not run": ("○", style.GREY)}


@dataclass(frozen=True)
class Card:
    """One state of a call. A saved card keeps Python's output, a stopped call's, and a change's diff."""

    title: str
    detail: str = ""
    language: str = "text"
    printed: str = ""  # the latest output, while it runs
    outcome: Outcome | None = None
    status: CallStatus | None = None  # None while it runs

    def parts(self, live: bool) -> list[Html]:
        return [self._live if live else self._html(live=False, results=self._keeps_result)]

    def whole(self) -> Html:
        """The saved form, with every result."""
        return self._html(live=False, results=True)

    @cached_property
    def _live(self) -> Html:
        return self._html(live=True, results=True)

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
        pieces = displays.pieces(self._kept, live=False)
        return markdown.paragraphs(
            [f"**{markdown.line(self.heading)}**", source, *(p.markdown for p in pieces)]
        )

    def text(self) -> str:
        parts = self.heading, self.source, self._kept.text, self._kept.stderr
        return "\n".join(part.rstrip("\n") for part in parts if part.strip())

    @property
    def _language(self) -> str:
        return "diff" if self.outcome and self.outcome.change else self.language

    @property
    def _keeps_result(self) -> bool:
        return self.status == "stopped" or (self.language == "python" and self.status != "denied")

    @property
    def _kept(self) -> Outcome:
        return self.outcome if self.outcome and self._keeps_result else Outcome()

    def _html(self, *, live: bool, results: bool) -> Html:
        outcome = self.outcome or Outcome(self.printed if live else "")
        shown = results and not outcome.change and (live or self.status != "denied")
        result = join(piece.html for piece in displays.pieces(outcome, live=live)) if shown else None
        ran = self.language == "python" and self.status == "finished" and not outcome.is_error
        header = self._header(ran)
        if not self.source:
            return _row(header, result)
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


def _row(header: Child, result: Html | None) -> Html:
    """A call with no code is one quiet line, which unfolds to its result."""
    line = HEADER + "padding:2px 13px;"
    if not result:
        return tag("div", header, class_="dline-call", style=line)
    summary = tag("summary", header, style.muted("›"), style=line + "cursor:pointer;")
    body = tag("div", result, style=f"{BOX}margin:4px 0 8px;")
    return tag("details", summary, body, class_="dline-call dline-details")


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
        header, choices = (title, style.muted("needs your approval")), _verdicts(asked, number)
    amber = f"background-color:{style.tint(style.AMBER)};"
    return tag(
        "div",
        tag("div", style.coloured(style.AMBER, "◆"), header, style=HEADER + amber),
        tag("div", code.exact(asked.detail, asked.language), style=SOURCE) if asked.detail else None,
        tag("div", choices, style=f"{style.ROW}{SECTION}flex-wrap:wrap;padding:8px 12px;"),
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
        aria_label="Reason for denying",
        style="flex:1;",
    )
    deny = style.button("Deny", f"deny {number}", data_submit=True)
    always = f"Don't ask again about {asked.tool} until the kernel restarts or you set the permission mode"
    return (
        style.button("Allow", f"allow {number}", primary=True),
        style.button("Allow for this kernel", f"allow-for-kernel {number}", title=always),
        tag("span", reason, deny, data_form=True, style=style.ROW + "flex:1 1 260px;"),
    )
