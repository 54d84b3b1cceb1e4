"""What an answer rests on besides its results, and whether that still holds."""

import base64
import hashlib
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress

from dline_jupyter.agent import instructions
from dline_jupyter.agent.descriptions import describe
from dline_jupyter.agent.kernel_news import names_in
from dline_jupyter.agent.turn import Turn
from dline_jupyter.archive.entries import Node, Prompt, Reply, Result
from dline_jupyter.archive.tree import Tree
from dline_jupyter.messages import Call
from dline_jupyter.replay.dependencies import used_variables
from dline_jupyter.replay.record import Basis, Record
from dline_jupyter.tools.builtin import python_of
from dline_jupyter.tools.results import digests, volatile
from dline_jupyter.tools.results.shaping import whole

# A variable is packed as this much of its name's digest and of its description's, so that 200 take 1.3 KB.
NAME_BYTES = 3
DESCRIPTION_BYTES = 2
GONE = bytes(DESCRIPTION_BYTES)
MAX_SHAPES = 6
MAX_QUOTED = 20
SHAPE = re.compile(r"[^:\n]*?, (?:([\d,]+ \w+(?: × [\d,]+ \w+)?)|(shape \([\d, ]{0,30}\)))")
ASKS_ABOUT_ERROR = re.compile(r"(?i)fail|error|wrong|\bfix|\bbug|crash|traceback|exception")

type Marks = dict[bytes, bytes]


def of_turn(turn: Turn, nodes: Sequence[Node], tree: Tree, earlier: Iterable[Record]) -> Basis:
    """`earlier` is the records before it, oldest first."""
    known = turn.described
    error = "" if turn.is_blind else turn.error
    return Basis(
        *packed(known, earlier),
        used=tuple(used_variables(turn.prompt, nodes, known)),
        samples=turn.has_samples,
        blind=turn.is_blind,
        attached=_digest(turn.attached),
        instructions=instructions.digest(turn.instructions, personal=False),
        personal_instructions=instructions.digest(turn.instructions, personal=True),
        error=_error_digest(error),
        error_type=re.split(r"\W*[:\n]", error)[0].rpartition(".")[2][:80],
        quoted=_quoted(nodes, tree),
    )


def packed(described: Mapping[str, str], earlier: Iterable[Record]) -> tuple[str, dict[str, str]]:
    """The marks of the variables that differ from the earlier turns', and the shapes of the first few."""
    before = _marks(earlier)
    now = dict.fromkeys(before, GONE) | {_name_mark(name): _mark(text) for name, text in described.items()}
    changed = {name: mark for name, mark in now.items() if before.get(name) != mark}
    shapes = [(name, _shape(text)) for name, text in described.items() if _name_mark(name) in changed]
    data = b"".join(name + mark for name, mark in changed.items())
    return base64.b64encode(data).decode(), dict([pair for pair in shapes if pair[1]][:MAX_SHAPES])


def difference(turn: Turn, record: Record, earlier: Sequence[Record], waiting: Sequence[Record]) -> str:
    """The first thing that the prompt would now come with and did not then, in words. Empty if none.

    Variables that the `waiting` turns use are passed over: those turns are about to run, and may change them.
    """
    basis = record.basis
    unsettled = names_in(
        " ".join(
            python_of(Call("", call.name, call.arguments))
            for each in waiting
            for step in each.steps
            for call in step.calls
        )
    )
    if found := variable_difference(turn.variables, record, earlier, unsettled):
        return found
    if basis.attached != _digest(turn.attached):
        return "what the prompt attaches with @ has changed"
    return "" if basis.blind else _error_difference(turn.error, record)


def instructions_difference(turn: Turn, record: Record, *, is_foreign: bool) -> str:
    """A colleague's own instructions are not the author's, just as their model need not be."""
    if record.basis.instructions != instructions.digest(turn.instructions, personal=False):
        return "the project's AGENTS.md has changed"
    own = instructions.digest(turn.instructions, personal=True)
    return (
        "your own AGENTS.md has changed"
        if not is_foreign and record.basis.personal_instructions != own
        else ""
    )


def attached_to(prompt: Prompt) -> str:
    """The digest of what stands in a prompt's message between the kernel's news and the prompt itself."""
    before = prompt.message.text.removesuffix(prompt.text).removesuffix("\n\n")
    return _digest(before.rpartition("</kernel>")[2].removeprefix("\n\n"))


def variable_difference(
    variables: Mapping[str, object], record: Record, earlier: Sequence[Record], ignored: Container[str] = ()
) -> str:
    if record.basis.blind:
        return ""
    records = [*earlier, record]
    marks = {name: mark for name, mark in _marks(records).items() if mark != GONE}
    for name, value in variables.items():
        if name not in ignored and (mark := marks.get(_name_mark(name))):
            description = describe(name, value, samples=record.basis.samples)
            if mark != _mark(description):
                return f"{name}: {_change(name, records, _shape(description))}"
    if gone := [name for name in record.basis.used if name not in variables and name not in ignored]:
        return f"{gone[0]} no longer exists"
    # With no code to fail, an answer can rest on a variable's absence: "there is no df".
    if not any(step.calls for step in record.steps):
        named = sorted(names_in(record.text) & variables.keys())
        if new := [name for name in named if _name_mark(name) not in marks]:
            return f"{new[0]} did not exist then"
    return ""


def _change(name: str, records: Sequence[Record], now: str) -> str:
    latest = next(record for record in reversed(records) if _name_mark(name) in _marks([record]))
    then = latest.basis.shapes.get(name, "")
    if not (then and now) or then == now:
        return "its type, columns or values differ" if then == now else f"now {now or 'another type'}"
    for old, new in zip(then.split(" × "), now.split(" × "), strict=False):
        if old != new:
            return f"{old.removeprefix('shape ').split(' ')[0] if old[0].isdigit() else old} → {new}"
    return f"{then} → {now}"


def _error_difference(error: str, record: Record) -> str:
    basis = record.basis
    if _error_digest(error) == basis.error:
        return ""
    is_named = basis.error_type and any(basis.error_type in step.text for step in record.steps)
    # An error that has come or gone matters only if the turn is about it.
    if not ((error and basis.error) or is_named or ASKS_ABOUT_ERROR.search(record.text)):
        return ""
    now = re.split(r"[:\n]", error)[0]
    return (
        f"the last error: {basis.error_type or 'none'} → {now or 'none'}"
        if now != basis.error_type
        else "the last error says something else"
    )


def _quoted(nodes: Sequence[Node], tree: Tree) -> tuple[str, ...]:
    said = "\n".join(node.entry.message.text for node in nodes if isinstance(node.entry, Reply))
    found: dict[str, None] = {}
    for node in nodes if re.search(r"\d", said) else ():
        if isinstance(node.entry, Result) and digests.is_unsteady(node.entry.digest):
            values = volatile.values(whole(tree.original(node.id)), nodes[0].at, node.at)
            found |= {value: None for value in values if volatile.mentions(said, value)}
    return tuple(found)[:MAX_QUOTED]


def _marks(records: Iterable[Record]) -> Marks:
    marks = {}
    size = NAME_BYTES + DESCRIPTION_BYTES
    for record in records:
        with suppress(ValueError):
            data = base64.b64decode(record.basis.variables)
            for at in range(0, len(data), size):
                marks[data[at : at + NAME_BYTES]] = data[at + NAME_BYTES : at + size]
    return marks


def _name_mark(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()[:NAME_BYTES]


def _mark(description: str) -> bytes:
    mark = hashlib.sha256(description.encode()).digest()[:DESCRIPTION_BYTES]
    return b"\1" * DESCRIPTION_BYTES if mark == GONE else mark


def _shape(description: str) -> str:
    return match[1] or match[2] if (match := SHAPE.match(description)) else ""


def _digest(text: str) -> str:
    return text and hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _error_digest(error: str) -> str:
    return _digest(volatile.steadied(error.partition("\nRaised at")[0]))
