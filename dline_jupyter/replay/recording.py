"""From a conversation's entries to the steps of a record."""

from collections.abc import Sequence

from dline_jupyter.archive.entries import Node, Recap, Remark, Reply, Result, Summary
from dline_jupyter.archive.tree import Tree
from dline_jupyter.replay.record import RecordedCall, Step
from dline_jupyter.settings import keys
from dline_jupyter.tools.results.digests import digest

FIRST_RELEASE_HASH_CHARACTERS = 32


def steps(tree: Tree, nodes: Sequence[Node]) -> tuple[Step, ...]:
    """A turn's replies and calls. Thinking and the bodies of results stay out, as they do of any output."""
    found = []
    notes: list[str] = []
    sent_back = withdrawn(nodes)
    for at, node in enumerate(nodes):
        if isinstance(node.entry, Remark) and node.entry.typed:
            notes.append(node.entry.typed)
        elif isinstance(reply := node.entry, Reply) and node.id not in sent_back:
            results = results_after(nodes, at)
            calls = tuple(
                _call(tree, call.name, call.arguments, results[call.id]) for call in reply.message.calls
            )
            found.append(Step(keys.redact(reply.message.text), calls, reply.continues, tuple(notes)))
            notes.clear()
    return tuple(found)


def withdrawn(nodes: Sequence[Node]) -> set[int]:
    """The replies of each answer that was sent back to the model."""
    found: set[int] = set()
    answer: list[int] = []
    is_continued = False
    for node in nodes:
        if isinstance(node.entry, Reply):
            answer = [*answer, node.id] if is_continued else [node.id]
            is_continued = node.entry.continues
        elif isinstance(node.entry, Remark) and node.entry.withdraws:
            found.update(answer)
    return found


def summary_steps(node: Node) -> tuple[Step, ...]:
    return (Step(node.entry.text),) if isinstance(node.entry, Summary | Recap) else ()


def results_after(nodes: Sequence[Node], at: int) -> dict[str, Node]:
    """The results of the reply at this index, by the ids of its calls."""
    reply = nodes[at].entry
    following = nodes[at + 1 : at + 1 + len(reply.message.calls)] if isinstance(reply, Reply) else ()
    return {node.entry.message.call_id: node for node in following if isinstance(node.entry, Result)}


def _call(tree: Tree, name: str, arguments: str, node: Node) -> RecordedCall:
    result = node.entry
    assert isinstance(result, Result)
    hashes = result.digest
    if len(hashes) == FIRST_RELEASE_HASH_CHARACTERS and "." not in hashes:
        hashes = digest(tree.original(node.id), tree.nodes[node.parent].at, node.at)
    return RecordedCall(
        name=name,
        arguments=keys.redact(arguments),
        digest=hashes,
        status=result.status,
        failed=result.message.is_error,
        change=result.change,
        written=result.written,
        evidence=result.evidence,
    )
