"""`/history`: the whole record, with the thinking and results that a saved turn leaves out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from dline_jupyter.agent.record import Shown, argument
from dline_jupyter.agent.session import Session
from dline_jupyter.messages import Call
from dline_jupyter.views import figures, style, summary
from dline_jupyter.views.calls import Card
from dline_jupyter.views.html import Html, join, tag
from dline_jupyter.views.listing import message
from dline_jupyter.views.markup import Prose
from dline_jupyter.views.todo import Checklist
from dline_jupyter.views.turn import thinking
from dline_jupyter.views.view import Static

OPEN_TURNS = 3
EXCERPT_CHARACTERS = 200
LABEL_CHARACTERS = 60  # a prompt this short is whole in its turn's label
SOURCES = {"python": "code", "bash": "command"}  # each of these tools is named after its language
SUBJECTS = {"read": "path", "search": "pattern", "recall": "query"}  # each is one line, as in a live turn


def history(session: Session) -> Static:
    record, theme = session.conversation.record(), session.settings.theme
    if not record:
        return message("This conversation is empty so far.", theme)
    turns = [list(items) for _, items in groupby(record, lambda item: item.turn)]
    facts = style.muted(f"{figures.counted(record[-1].turn, 'turn')} · {session.conversation.id}")
    folds = (_turn(items, unfolded=number >= len(turns) - OPEN_TURNS) for number, items in enumerate(turns))
    return Static(
        "\n\n".join(line for item in record for line in _text(item)),
        style.frame(style.card(style.heading("History", facts), folds), theme=theme),
    )


def prompt(text: str) -> Html:
    """What the user said."""
    look = (
        f"margin:8px 0;padding:6px 12px;border-radius:8px;background-color:{style.tint(style.ACCENT, 0.11)};"
    )
    wrapped = "white-space:pre-wrap;overflow-wrap:break-word;max-height:240px;overflow:auto;"
    return tag("div", text, class_="dline-prompt", style=look + wrapped)


def _turn(items: list[Shown], *, unfolded: bool) -> Html:
    first = items[0]
    asked = first.text if first.kind == "prompt" else ""
    excerpt = "overflow:hidden;white-space:nowrap;text-overflow:ellipsis;min-width:0;font-weight:600;"
    label = tag(
        "summary",
        tag(
            "span", f"Turn {first.turn}" if asked else "Start", style=f"{style.MUTED}{style.SMALL}flex:none;"
        ),
        tag("span", asked[:EXCERPT_CHARACTERS], style=excerpt),
        style.muted("›"),
        style=style.ROW + "align-items:baseline;cursor:pointer;",
    )
    return tag("details", label, _html(items), open=unfolded, style=f"padding:8px 0;border-top:{style.LINE};")


def _html(items: list[Shown]) -> Iterator[Html]:
    waiting: list[Call] = []
    for item in items:
        match item.kind:
            case "prompt":
                if len(item.text) > LABEL_CHARACTERS or "\n" in item.text:
                    yield prompt(item.text)
            case "answer":
                yield from (_card(call).whole() for call in waiting)
                waiting = list(item.calls)
                yield tag("div", thinking(item.thinking) if item.thinking else None, Prose(item.text).html())
            case "result":
                waiting = [call for call in waiting if call != item.call]
                if item.outcome and item.outcome.todo:
                    yield from Checklist(item.outcome.todo).parts(live=False)
                else:
                    yield _result(item)
            case "summary":
                yield summary.folded(Prose(item.text), live=False)
            case _:
                yield _aside(item.text)
    yield from (_card(call).whole() for call in waiting)


def _result(item: Shown) -> Html:
    card = _card(item.call or Call("", item.tool, ""))
    if item.status == "denied":
        return join(replace(card, outcome=item.outcome, status="denied").whole(), _aside(item.text))
    if item.call and item.tool in SUBJECTS and (subject := argument(item.call, SUBJECTS[item.tool])):
        card = Card(item.tool, f"{item.tool.capitalize()} {subject}")
    return replace(card, outcome=item.outcome, status=item.status).whole()


def _aside(text: str) -> Html:
    return tag("div", style.muted(text), style="margin:6px 0;white-space:pre-wrap;")


def _card(call: Call) -> Card:
    if source := call.name in SOURCES and argument(call, SOURCES[call.name]):
        return Card(call.name, call.name.capitalize(), source, call.name, status="stopped")
    title = f"{call.name.capitalize()} {argument(call, 'path')}".strip()
    return Card(call.name, title, call.arguments, "json", status="stopped")


def _text(item: Shown) -> Iterator[str]:
    if item.kind == "prompt":
        yield f"── Turn {item.turn} ──"
    if item.thinking:
        yield f"[{item.id}] thinking\n{item.thinking}"
    if item.text:
        yield f"[{item.id}] {item.tool or item.kind}\n{item.text.rstrip()}"
    for call in item.calls:
        yield f"[{item.id}] calls {call.name}\n{_card(call).source}"
