"""The `recall` tool: reading back whatever was summarised or cleared."""

from collections.abc import Iterator

import msgspec

from dline_jupyter.archive.entries import MessageEntry, Node, Prompt, Reply, Result, Summary, recall_id
from dline_jupyter.archive.tree import Tree
from dline_jupyter.context import tokens
from dline_jupyter.messages import Outcome
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope, ToolError
from dline_jupyter.tools.results.shaping import whole

DESCRIPTION = "Search the earlier messages of this conversation by query, or fetch one by id."
MAX_MATCHES = 20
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
        return Action("free", f"Recall {arguments.query}", lambda: _search(scope.tree, arguments.query))
    raise ToolError("Give a query to search for, or the id of a message, such as m12.")


def _text(node: Node, stored: Outcome | None) -> str:
    match entry := node.entry:
        case Prompt():
            return entry.text
        case Result():
            return whole(stored or entry.outcome)
        case MessageEntry(message=message):
            calls = (f"[call to {call.name}] {call.arguments}" for call in message.calls)
            return "\n".join(filter(None, (message.text, *calls)))
        case Summary():
            return entry.text
    return ""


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


def _search(tree: Tree, query: str) -> Outcome:
    """Messages that hold the phrase, and then those that hold all its words, the newest first."""
    phrase = query.strip().lower()
    words = phrase.split()
    matches = []
    for node, text in _searchable(tree):
        lowered = text.lower()
        if all(word in lowered for word in words):
            at = lowered.find(phrase)
            start = max(0, (at if at >= 0 else lowered.find(words[0])) - EXCERPT_CHARACTERS // 3)
            matches.append((at >= 0, node.id, " ".join(text[start : start + EXCERPT_CHARACTERS].split())))
    if not matches:
        return Outcome("No earlier message holds all those words. Try fewer, or others.")
    current, nodes = {node.id for node in tree.path(tree.head)}, tree.nodes
    lines = []
    for _, id, excerpt in sorted(matches, reverse=True)[:MAX_MATCHES]:
        aside = "" if id in current else ", on a branch that was set aside"
        lines.append(
            f"{recall_id(id)} ({str(nodes[id].entry.__struct_config__.tag).lower()}{aside}): {excerpt}"
        )
    return Outcome(
        "\n".join(lines), status=f"{len(lines)} of {len(matches)} matches. Fetch one whole by its id."
    )


def _searchable(tree: Tree) -> Iterator[tuple[Node, str]]:
    """Every message but recall's own calls and results, which would match their own query."""
    nodes = dict(tree.nodes)
    skipped: set[str] = set()
    for id, node in list(nodes.items()):
        if isinstance(entry := node.entry, Reply):
            skipped = {call.id for call in entry.message.calls if call.name == TOOL.name}
            others = tuple(call for call in entry.message.calls if call.id not in skipped)
            if skipped:
                reply = Reply(msgspec.structs.replace(entry.message, calls=others), 0)
                nodes[id] = msgspec.structs.replace(node, entry=reply)
        elif isinstance(entry, Result) and entry.message.call_id in skipped:
            del nodes[id]
    for id, stored in tree.originals():
        if id in nodes:
            node = nodes.pop(id)
            yield node, _text(node, stored)
    yield from ((node, _text(node, None)) for node in nodes.values())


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
