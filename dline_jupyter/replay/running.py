"""Running a recorded turn again, for as long as its tools agree with the record."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from dline_jupyter.agent.loop import Loop
from dline_jupyter.agent.round import Round
from dline_jupyter.agent.toolbox import failure
from dline_jupyter.archive.entries import Node, Reply, Result, Summary
from dline_jupyter.events import CompactionStarted, Replied, Spend, TextDelta
from dline_jupyter.messages import Call, Outcome
from dline_jupyter.tools import builtin
from dline_jupyter.tools.base import Action, Replay, ToolError
from dline_jupyter.tools.results.digests import digest
from dline_jupyter.tools.results.shaping import kept

CHANGED_BY_HAND = Outcome(
    "Not applied: this file has changed since you last saw it, perhaps by the user's own hand. "
    "Read it again, and keep their changes.",
    is_error=True,
)


def show_summary(loop: Loop, node: Node) -> None:
    checkpoint = next(point for point in loop.conversation.checkpoints() if point.entry == node.id)
    loop.emit(CompactionStarted(checkpoint.tokens_before, checkpoint.automatic))
    loop.emit(checkpoint.finished(loop.conversation.id, Spend(), replayed=True))


def walk(loop: Loop, nodes: Sequence[Node]) -> Round | None:
    """Show the turn and run its calls. At a round whose results differ, return that, not yet saved."""
    for at, node in enumerate(nodes):
        loop.conversation.visit(node.id)
        if isinstance(node.entry, Summary):
            show_summary(loop, node)
        elif isinstance(node.entry, Reply):
            message = node.entry.message
            if message.text:
                loop.emit(TextDelta(message.text))
            loop.emit(Replied(message, node.entry.continues))
            if message.calls:
                round = RecordedRound(loop, message.calls, nodes[at + 1 : at + 1 + len(message.calls)])
                round.run(saving=False)
                if round.differs():
                    return round
    return None


class RecordedRound(Round):
    """A round that has run before. Each call runs again or stands as recorded, as its tool says."""

    def __init__(self, loop: Loop, calls: Sequence[Call], results: Sequence[Node]) -> None:
        super().__init__(calls, loop.toolbox, loop.conversation, loop.request.allowance(len(calls)))
        self._tree = loop.conversation.tree
        self._recorded = {
            node.entry.message.call_id: (node.id, node.entry)
            for node in results
            if isinstance(node.entry, Result)
        }

    def differs(self) -> bool:
        return any(
            set(self._recorded[call.id][1].digest.split()) - set(now.split()) for call, now in self.digests
        )

    def _approve(self, call: Call, *, insist: bool = False) -> Action | None:
        id, result = self._recorded[call.id]
        if self._stands(call, id, result):
            self._announce(call)
            self._finish(call, self._tree.original(id), recorded=result)
        elif result.change and _file_digest(Path(result.change.path)) != result.change.before:
            self._announce(call)
            self._finish(call, CHANGED_BY_HAND)
        else:
            return super()._approve(call, insist=self._rule(call) == "ask")
        return None

    def _rule(self, call: Call) -> Replay:
        tool = self._toolbox.tools.get(call.name) or builtin.BY_NAME.get(call.name)
        return tool.replay_of(call) if tool else "run"

    def _stands(self, call: Call, id: int, result: Result) -> bool:
        """Whether the recorded result is to be taken, with nothing run."""
        if change := result.change:
            return _file_digest(Path(change.path)) == change.after or self._is_later_work(change.path, id)
        if result.status != "finished" or self._rule(call) == "rewrite":
            return True  # it did nothing then, so it must do nothing now
        if self._rule(call) == "keep":
            return all(self._holds(*seen, id) for seen in result.evidence)
        return self._rule(call) == "reread" and self._is_later_work(builtin.label(call).subject, id)

    def _is_later_work(self, name: str, after: int) -> bool:
        """Whether the file is just as the agent itself left it, further down the same branch."""
        later = [node for node in self._tree.nodes.values() if node.id > after]
        changes = [
            (node.id, node.entry.change)
            for node in later
            if isinstance(node.entry, Result) and node.entry.change
        ]
        try:
            path = Path(name).resolve()
            changes = [(id, change) for id, change in changes if Path(change.path).resolve() == path]
        except (OSError, ValueError):
            return False
        now = _file_digest(path) if changes else ""
        return any(
            change.after == now and self._tree.path(id, after)[0].parent == after for id, change in changes
        )

    def _holds(self, call: Call, seen: str, id: int) -> bool:
        """Whether a subagent would find today what it found then."""
        if self._rule(call) == "reread" and self._is_later_work(builtin.label(call).subject, id):
            return True
        action = self._toolbox.prepare(call, self._allowance.share)
        if isinstance(action, Outcome):
            return digest(kept(action)) == seen
        try:
            return action.access == "free" and digest(kept(action.run())) == seen
        except (ToolError, OSError) as error:
            return digest(kept(failure(error))) == seen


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
