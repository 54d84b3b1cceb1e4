"""`/history`: the whole record, with the thinking and results that a saved turn leaves out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from dline_jupyter.archive.tree import title_of
from dline_jupyter.conversation.history import HistoryItem
from dline_jupyter.errors import SettingError
from dline_jupyter.messages import Call
from dline_jupyter.phrases import plural
from dline_jupyter.session.report import Report
from dline_jupyter.tools.builtin import label as label_of
from dline_jupyter.views.html import style
from dline_jupyter.views.html.markup import Prose
from dline_jupyter.views.html.static import Static
from dline_jupyter.views.html.tags import Html, tag
from dline_jupyter.views.panels.lists import message
from dline_jupyter.views.turn import summary
from dline_jupyter.views.turn.calls import Card
from dline_jupyter.views.turn.sections import prompt, thinking
from dline_jupyter.views.turn.todo import Checklist

OPEN_TURNS = 3
EXCERPT_CHARACTERS = 200
LABEL_CHARACTERS = 60  # a prompt this short is whole in its turn's label


def history(report: Report, page: int | None = None) -> Static:
    """Page 1 is the newest. Only the results on the page are read."""
    pages = report.history_pages()
    theme = report.theme
    if not pages:
        return message("This conversation is empty so far.", theme)
    if (page := page or 1) > len(pages):
        raise SettingError(f"The history has {plural(len(pages), 'page')}, so there is no page {page}.")
    record = report.history(pages[page - 1])
    turns = [list(items) for _, items in groupby(record, lambda item: item.turn)]
    facts = style.muted(f"{plural(len(report.exchanges()), 'turn')} · {report.conversation_id}")
    folds = (_turn(items, unfolded=number >= len(turns) - OPEN_TURNS) for number, items in enumerate(turns))
    paging = f"Page {page} of {len(pages)}. " if len(pages) > 1 else ""
    paging += f"/history {page + 1} goes further back." if page < len(pages) else ""
    return Static(
        "\n\n".join([*filter(None, [paging]), *(line for item in record for line in _text(item))]),
        style.frame(
            style.card(style.heading("History", facts), paging and _aside(paging), folds), theme=theme
        ),
    )


def _turn(items: list[HistoryItem], *, unfolded: bool) -> Html:
    first = items[0]
    asked = first.text if first.kind == "prompt" else ""
    excerpt = "overflow:hidden;white-space:nowrap;text-overflow:ellipsis;min-width:0;font-weight:600;"
    label = tag(
        "summary",
        tag(
            "span",
            f"Turn {first.turn}" if first.turn else "Start",
            style=f"{style.MUTED}{style.SMALL}flex:none;",
        ),
        tag("span", asked[:EXCERPT_CHARACTERS], style=excerpt),
        style.muted("›"),
        style=style.ROW + "align-items:baseline;cursor:pointer;",
    )
    return tag("details", label, _html(items), open=unfolded, style=f"padding:8px 0;border-top:{style.LINE};")


def _html(items: list[HistoryItem]) -> Iterator[Html]:
    waiting: list[Call] = []
    for item in items:
        match item.kind:
            case "prompt":
                if len(item.text) > LABEL_CHARACTERS or "\n" in item.text:
                    yield prompt(item.text)
            case "answer":
                yield from (_card(call).parts(live=False)[0] for call in waiting)
                waiting = list(item.calls)
                yield tag("div", thinking(item.thinking) if item.thinking else None, Prose(item.text).html())
            case "result":
                waiting = [call for call in waiting if call != item.call]
                if item.outcome and item.outcome.todo:
                    yield from Checklist(item.outcome.todo).parts(live=False)
                else:
                    yield _result(item)
            case "typed":
                yield prompt(item.text)
            case "summary":
                yield summary.folded(Prose(item.text), live=False)
            case _:
                yield _aside(item.text)
    yield from (_card(call).parts(live=False)[0] for call in waiting)


def _result(item: HistoryItem) -> Html:
    card = _card(item.call or Call("", "", ""))
    if item.call and card.language == "json" and label_of(item.call).subject:
        card = Card(card.title)  # one line, as in a live turn
    return replace(card, outcome=item.outcome, status=item.status).parts(live=False)[0]


def _aside(text: str) -> Html:
    return tag("div", style.muted(text), style="margin:6px 0;white-space:pre-wrap;")


def _card(call: Call) -> Card:
    name = call.name.capitalize()
    label = label_of(call)
    if label.language:
        return Card(name, label.subject, label.language, status="stopped")
    return Card(f"{name} {title_of(label.subject)}".strip(), call.arguments, "json", status="stopped")


def _text(item: HistoryItem) -> Iterator[str]:
    if item.kind == "prompt":
        yield f"── Turn {item.turn} ──"
    if item.thinking:
        yield f"[{item.id}] thinking\n{item.thinking}"
    if item.text:
        yield f"[{item.id}] {item.call.name if item.call else item.kind}\n{item.text.rstrip()}"
    for call in item.calls:
        yield f"[{item.id}] calls {call.name}\n{_card(call).source}"
