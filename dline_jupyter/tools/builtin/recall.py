"""The `recall` tool: reading back whatever was summarised or cleared."""

import itertools
import re
from collections.abc import Sequence

import msgspec

from dline_jupyter.archive.entries import MessageEntry, Node, Prompt, Reply, Result, Summary, recall_id
from dline_jupyter.archive.tree import Tree
from dline_jupyter.context import tokens
from dline_jupyter.messages import Call, Outcome
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope, ToolError
from dline_jupyter.tools.ranking import Ranking
from dline_jupyter.tools.results.shaping import whole

DESCRIPTION = "Search the earlier messages of this conversation by query, or fetch one by id."
MAX_MATCHES = 20
LEAST_UNSEEN_MATCHES = 10
EXCERPT_CHARACTERS = 300
PAGE_BYTES = 56_000
PAGE_FRAME_TOKENS = 100
LEAST_PAGE_CHARACTERS = 200


class _Arguments(msgspec.Struct):
    query: str = ""
    id: str = ""
    offset: int = 0


def _prepare(arguments: _Arguments, scope: Scope) -> Action:
    def by_id() -> Outcome:
        share = scope.share()
        room = share and share - PAGE_FRAME_TOKENS
        return fetch(scope.tree, arguments.id.strip(), max(0, arguments.offset), room)

    if arguments.id.strip():
        return Action("free", f"Recall {arguments.id}", by_id)
    if arguments.query.strip():
        return Action(
            "free", f"Recall {arguments.query}", lambda: _search(scope.tree, arguments.query, scope.in_view())
        )
    raise ToolError("Give a query to search for, or the id of a message, such as m12.")


def _text(node: Node, stored: Outcome | None) -> str:
    match entry := node.entry:
        case Prompt():
            return entry.text
        case Result():
            return whole(stored or entry.outcome)
        case MessageEntry(message=message):
            return _reply(message.text, message.calls)
        case Summary():
            return entry.text
    return ""


def _reply(text: str, calls: Sequence[Call]) -> str:
    lines = [f"[call to {call.name}] {call.arguments}" for call in calls]
    return "\n".join([text, *lines] if text else lines)


def fetch(tree: Tree, id: str, offset: int, room: int | None) -> Outcome:
    """The message exactly, or as much of it from `offset` as fits, so that none of it is cut."""
    number = id.lower().removeprefix("m")
    node = tree.nodes.get(int(number)) if number.isdecimal() else None
    if not node or not isinstance(node.entry, MessageEntry | Summary):
        raise ToolError(f"This conversation has no message {id}. Search with query to find its id.")
    stored = tree.original(node.id) if isinstance(node.entry, Result) else None
    text = _text(node, stored)
    page = text[offset : offset + PAGE_BYTES].encode()[:PAGE_BYTES].decode(errors="ignore")
    while room is not None and len(page) > LEAST_PAGE_CHARACTERS and tokens.count(page) > room:
        page = page[: len(page) * 3 // 4]
    end = offset + len(page)
    status = (
        f"[Characters {offset} to {end} of {len(text)}. Go on with offset={end}.]" if end < len(text) else ""
    )
    images = (stored or node.entry.message).images if not offset else ()
    return Outcome(page, status=status, images=images)


def _search(tree: Tree, query: str, in_view: set[int]) -> Outcome:
    """The best matches, with some more that the model no longer sees. Those that it does see come last."""
    found = _searchable(tree)
    ids = list(found)
    texts = list(found.values())
    ranking = Ranking(query, texts)
    if not ranking.order:
        return Outcome("No earlier message holds any of those words. Try others.")
    unseen = itertools.islice((at for at in ranking.order if ids[at] not in in_view), LEAST_UNSEEN_MATCHES)
    shown = sorted(dict.fromkeys([*ranking.order[:MAX_MATCHES], *unseen]), key=lambda at: ids[at] in in_view)
    current = {node.id for node in tree.path(tree.head)}
    lines = []
    for at in shown:
        aside = ", still in view" if ids[at] in in_view else ""
        aside += "" if ids[at] in current else ", on a branch that was set aside"
        kind = str(tree.nodes[ids[at]].entry.__struct_config__.tag).lower()
        lines.append(f"{recall_id(ids[at])} ({kind}{aside}): {_excerpt(texts[at], ranking.rarest(at))}")
    status = f"{len(lines)} of {len(ranking.order)} matches. Fetch one whole by its id."
    return Outcome("\n".join(lines), status=status)


def _excerpt(text: str, term: str) -> str:
    words = r"[\W_]*".join(map(re.escape, term.split()))
    match = re.search(rf"(?<![a-z0-9]){words}(?![a-z0-9])", text, re.I) or re.search(words, text, re.I)
    start = max(0, (match.start() + match.end() - EXCERPT_CHARACTERS) // 2) if match else 0
    return " ".join(text[start : start + EXCERPT_CHARACTERS].split())


def _searchable(tree: Tree) -> dict[int, str]:
    """By id, every message but recall's own calls and results, which would match their own query."""
    texts = {}
    own = set[str]()
    name = TOOL.name
    for id, node in list(tree.nodes.items()):
        entry = node.entry
        if isinstance(entry, Result):
            if entry.message.call_id not in own:
                texts[id] = entry.message.text
        elif isinstance(entry, Reply):
            calls = entry.message.calls
            own = {call.id for call in calls if call.name == name}
            texts[id] = _reply(entry.message.text, [call for call in calls if call.id not in own])
        elif isinstance(entry, MessageEntry | Summary):
            texts[id] = _text(node, None)
    return texts | {id: whole(stored) for id, stored in tree.originals() if id in texts}


TOOL = typed_tool(
    "recall",
    DESCRIPTION,
    _Arguments,
    _prepare,
    subject="query",
    replay="keep",
    previewed=False,
    terse=DESCRIPTION,
    for_subagents=True,
)
