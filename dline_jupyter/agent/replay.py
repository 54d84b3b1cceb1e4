"""Answering a cell with what an earlier kernel got for it, for as long as the tools agree."""

import ast
import dis
import functools
import hashlib
import itertools
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType

from dline_jupyter.agent import headroom, record
from dline_jupyter.agent.awareness import words
from dline_jupyter.agent.job import Job
from dline_jupyter.agent.round import Round, StandIn, digest
from dline_jupyter.archive.entries import Node, Reply, Result, Summary
from dline_jupyter.events import CompactionStarted, Replied, Spend, TextDelta
from dline_jupyter.messages import Call, Change, Outcome
from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.shaping import kept

FILE_CHANGES = ("write", "edit")
MAX_ABSENT_NAMES = 200
CHANGED_BY_HAND = Outcome(
    "Not applied: this file has changed since you last saw it, perhaps by the user's own hand. "
    "Read it again, and keep their changes.",
    is_error=True,
)


def named_variables(prompt: str, turn: list[Node], before: Mapping[str, str]) -> dict[str, str]:
    """Those of `before` that a turn depends on. One that it assigns before reading is its own product."""
    replies = [node.entry.message for node in turn if isinstance(node.entry, Reply)]
    named = words(prompt).union(*(words(" ".join(reply.text.split("`")[1::2])) for reply in replies))
    sources = [record.argument(call, "code") for it in replies for call in it.calls if call.name == "python"]
    if not sources:
        # With no code to fail, an answer can rest on a variable's absence: "there is no df".
        absent = sorted(filter(str.isidentifier, named - before.keys()))[:MAX_ABSENT_NAMES]
        return dict.fromkeys(absent, "") | {name: before[name] for name in sorted(named & before.keys())}
    read, assigned = set[str](), set[str]()
    for name, assigns in itertools.chain.from_iterable(map(_uses, sources)):
        if assigns or name not in assigned:
            (assigned if assigns else read).add(name)
    return {name: before[name] for name in sorted((read | (named - assigned)) & before.keys())}


def _uses(source: str) -> list[tuple[str, bool]]:
    """Each use of a global name in order, and whether it is an assignment."""

    def walk(code: CodeType) -> Iterator[tuple[str, bool]]:
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_NAME", "LOAD_GLOBAL", "STORE_NAME", "STORE_GLOBAL"):
                yield step.argval, step.opname.startswith("STORE")
            elif isinstance(step.argval, CodeType):
                yield from walk(step.argval)

    try:
        with warnings.catch_warnings(action="ignore"):
            return list(walk(compile(source, "<turn>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # such as IPython's own syntax
        return [(word, False) for word in words(source)]


def show_summary(job: Job, node: Node) -> None:
    checkpoint = next(point for point in job.conversation.checkpoints() if point.entry == node.id)
    job.emit(CompactionStarted(checkpoint.tokens_before, checkpoint.automatic))
    job.emit(headroom.finished(job, checkpoint, Spend(), replayed=True))


class Replay:
    def __init__(self, job: Job) -> None:
        self._job = job

    def run(self, turn: list[Node]) -> Round | None:
        """Walk the turn. At a round whose results differ, stop there and return it, not yet saved."""
        job = self._job
        for at, node in enumerate(turn):
            job.conversation.visit(node.id)
            if isinstance(node.entry, Summary):
                show_summary(job, node)
            elif isinstance(node.entry, Reply):
                message = node.entry.message
                if message.text:
                    job.emit(TextDelta(message.text))
                job.emit(Replied(message, node.entry.continues))
                if round := self._differing(message.calls, turn[at + 1 : at + 1 + len(message.calls)]):
                    return round
        return None

    def _differing(self, calls: tuple[Call, ...], nodes: list[Node]) -> Round | None:
        if not calls:
            return None
        results = {n.entry.message.call_id: (n.id, n.entry) for n in nodes if isinstance(n.entry, Result)}
        again: Round = Round(self._job, calls, lambda call: self._stand_in(again, call, *results[call.id]))
        again.run()
        for id, finished in again.finished.items():
            if not set(results[id][1].digest.split()) <= set(finished.result.digest.split()):
                return again
        return None

    def _stand_in(self, round: Round, call: Call, id: int, result: Result) -> StandIn | None:
        """What stands for this call, or None if it is to run again."""
        tool = self._job.tools.get(call.name)
        if change := result.change:
            now = _file_digest(Path(change.path))
            stands = now == change.after or self._is_later_work(Path(change.path), id)
            if not stands and now != change.before:
                return CHANGED_BY_HAND, None
        elif result.status != "finished" or call.name in FILE_CHANGES:
            stands = True  # it did nothing then, so it must do nothing now
        elif call.name == "read":
            stands = self._is_later_work(Path(record.argument(call, "path")), id)
        elif call.name == "notebook":
            stands = record.argument(call, "action") != "read"
        else:
            keeps = tool is not None and tool.replay == "keep"
            stands = keeps and all(self._holds(round, *seen, id) for seen in result.evidence)
        return (self._job.conversation.original(id), result) if stands else None

    @functools.cached_property
    def _changes(self) -> list[tuple[int, Change]]:
        results = ((node.id, node.entry) for node in self._job.conversation.tree.nodes.values())
        return [(id, entry.change) for id, entry in results if isinstance(entry, Result) and entry.change]

    def _is_later_work(self, path: Path, after: int) -> bool:
        """Whether the file is just as the agent itself left it, further down the same branch."""
        try:
            later = [
                it for it in self._changes if it[0] > after and Path(it[1].path).resolve() == path.resolve()
            ]
        except (OSError, ValueError):
            return False
        tree, now = self._job.conversation.tree, _file_digest(path) if later else ""
        return any(change.after == now and tree.path(id, after)[0].parent == after for id, change in later)

    def _holds(self, round: Round, call: Call, seen: str, id: int) -> bool:
        """Whether a subagent would find today what it found then."""
        if call.name == "read" and self._is_later_work(Path(record.argument(call, "path")), id):
            return True
        try:
            action = self._job.tools[call.name].prepare(call.arguments, round.scope(call))
            return action.access == "free" and digest(kept(action.run())) == seen
        except ToolError as error:
            return digest(kept(Outcome(str(error), is_error=True))) == seen
        except (KeyError, OSError):
            return False


def _file_digest(path: Path) -> str:
    try:
        if not path.exists():
            return ""
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        pass
    return "unreadable"
