"""Running a recorded turn again, and finding where its results differ from the record."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from dline_jupyter.agent.round import Round
from dline_jupyter.agent.toolbox import Toolbox, failure
from dline_jupyter.archive.entries import Ending, Node, Recap, Remark, Reply, Result, Summary
from dline_jupyter.context.allowance import Allowance
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.events import CompactionStarted, Listener, NoteSent, Notice, Replied, Spend, TextDelta
from dline_jupyter.messages import Call, CallStatus, Outcome
from dline_jupyter.replay import sparing
from dline_jupyter.replay.notebook import Filed
from dline_jupyter.replay.rebuilding import NOT_KEPT
from dline_jupyter.replay.record import Step
from dline_jupyter.replay.recording import results_after, withdrawn
from dline_jupyter.settings import folders
from dline_jupyter.tools import builtin
from dline_jupyter.tools.base import Action, Replay, ToolError
from dline_jupyter.tools.cutting import clip
from dline_jupyter.tools.results import digests
from dline_jupyter.tools.results.shaping import kept, whole
from dline_jupyter.tools.running.writes import file_digest

LINE_CHARACTERS = 100
CHANGED_BY_HAND = Outcome(
    "Not applied: this file has changed since you last saw it, perhaps by the user's own hand. "
    "Read it again, and keep their changes.",
    is_error=True,
)


def show_summary(conversation: Conversation, entry: int, emit: Listener) -> None:
    for checkpoint in conversation.checkpoints():
        if checkpoint.entry == entry:
            emit(CompactionStarted(checkpoint.tokens_before, checkpoint.automatic))
            emit(checkpoint.finished(conversation.id, Spend(), replayed=True))


def nodes_of(conversation: Conversation, filed: Filed) -> list[Node]:
    """A turn's entries, from its prompt to its ending."""
    tree = conversation.tree
    ending = tree.nodes[filed.entry].entry
    assert isinstance(ending, Ending)
    return tree.path(filed.entry, tree.nodes[ending.prompt].parent)


def rounds(toolbox: Toolbox, conversation: Conversation, filed: Filed) -> Iterator["RecordedRound"]:
    """Show the turn and run its calls, with a pause after each round. The conversation stays as it is."""
    nodes = nodes_of(conversation, filed)
    steps = iter(filed.record.steps)
    sent_back = withdrawn(nodes)
    for at, node in enumerate(nodes):
        if isinstance(node.entry, Summary | Recap):
            show_summary(conversation, node.id, toolbox.emit)
        elif isinstance(node.entry, Remark) and node.entry.typed:
            toolbox.emit(NoteSent(node.entry.typed))
        elif isinstance(node.entry, Reply) and node.id not in sent_back:
            message = node.entry.message
            step = next(steps)
            if message.text:
                toolbox.emit(TextDelta(message.text))
            toolbox.emit(Replied(message, node.entry.continues))
            if message.calls:
                round = RecordedRound(toolbox, conversation, node, step, results_after(nodes, at))
                round.run(saving=False)
                yield round


class RecordedRound(Round):
    """A round that has run before. Each call runs again or stands as recorded, as its tool says."""

    def __init__(
        self, toolbox: Toolbox, conversation: Conversation, reply: Node, step: Step, results: dict[str, Node]
    ) -> None:
        assert isinstance(reply.entry, Reply)
        calls = reply.entry.message.calls
        super().__init__(calls, toolbox, conversation, Allowance(None, len(calls)))
        self.reply = reply.id
        self._tree = conversation.tree
        self._digests = {call.id: recorded.digest for call, recorded in zip(calls, step.calls, strict=True)}
        self._recorded = {
            id: (node.id, node.entry) for id, node in results.items() if isinstance(node.entry, Result)
        }
        self._standing: set[str] = set()

    @property
    def text(self) -> str:
        return "\n".join(whole(outcome) for _, outcome in self._finished.values())

    def difference(self) -> str:
        """What differs from the record, in words. Empty if nothing does."""
        for call, now in self.digests:
            then = self._digests[call.id]
            if call.id not in self._standing and not digests.agrees(then, now):
                return self._described(call, then, now)
        return ""

    def fill_in(self) -> bool:
        """Put results that a notebook's record lacked into the conversation. True if there were any."""
        lacking = {
            id: self._finished[call_id]
            for call_id, (id, result) in self._recorded.items()
            if result.message.text == NOT_KEPT and call_id not in self._standing
        }
        for id, (result, original) in lacking.items():
            self._tree.fill_in(id, result, None if original == result.outcome else original)
        return bool(lacking)

    def refit(self, toolbox: Toolbox, allowance: Allowance) -> None:
        """Shape the results anew for the model that takes over, and for the room that it has."""
        self._toolbox = toolbox
        self._allowance = allowance
        self._announced.clear()
        for call in self._calls:
            result, outcome = self._finished[call.id]
            self._finish(call, outcome, recorded=result)

    def _described(self, call: Call, then: str, now: str) -> str:
        result, outcome = self._finished[call.id]
        label = builtin.label(call)
        if result.status != "finished":
            return f"its {call.name} call was {result.status}"
        if outcome.text == CHANGED_BY_HAND.text:
            return f"{label.subject} has been changed by hand"
        if label.language != "python":  # the bodies of other results stay out of a notebook
            subject = clip(label.subject.partition("\n")[0], LINE_CHARACTERS)
            return f"the result of {call.name} {subject}".strip() + " differs"
        if line := digests.first_change(then, now, outcome).strip():
            return f"its code now prints “{clip(line, LINE_CHARACTERS)}”"
        if outcome.clue and not outcome.is_error:
            return "its code now assigns other values"
        return "a chart differs" if outcome.images or outcome.displays else "its code's output differs"

    def _approve(self, call: Call, *, insist: bool = False) -> Action | None:
        id, result = self._recorded[call.id]
        if self._stands(call, id, result):
            self._standing.add(call.id)
            self._announce(call)
            self._finish(call, self._tree.original(id), recorded=result)
        elif result.change and file_digest(Path(result.change.path)) != result.change.before:
            self._announce(call)
            self._finish(call, CHANGED_BY_HAND)
        else:
            return super()._approve(call, insist=self._rule(call) == "ask")
        return None

    def _attempt(self, call: Call, action: Action) -> tuple[Outcome, CallStatus]:
        edited = sparing.edited_files(
            self._tree, folders.working_directory(), self._recorded[call.id][1].written
        )
        with sparing.put_back(edited):
            outcome, status = super()._attempt(call, action)
        for path in edited:
            self._toolbox.emit(
                Notice(
                    f"{path.name} has been edited since this turn wrote it, so it is left as it is.",
                    "warning",
                )
            )
        spared = {path.name for path in edited}
        return replace(
            outcome, written=tuple(each for each in outcome.written if Path(each.path).name not in spared)
        ), status

    def _rule(self, call: Call) -> Replay:
        tool = self._toolbox.tools.get(call.name) or builtin.BY_NAME.get(call.name)
        return tool.replay_of(call) if tool else "run"

    def _stands(self, call: Call, id: int, result: Result) -> bool:
        """Whether the recorded result is to be taken, with nothing run."""
        if change := result.change:
            return file_digest(Path(change.path)) == change.after or self._is_later_work(change.path, id)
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
        now = file_digest(path) if changes else ""
        return any(
            change.after == now and self._tree.path(id, after)[0].parent == after for id, change in changes
        )

    def _holds(self, call: Call, seen: str, id: int) -> bool:
        """Whether a subagent would find today what it found then."""
        if self._rule(call) == "reread" and self._is_later_work(builtin.label(call).subject, id):
            return True
        action = self._toolbox.prepare(call, self._allowance.share)
        if isinstance(action, Outcome):
            return digests.agrees(seen, digests.digest(kept(action)))
        try:
            return action.access == "free" and digests.agrees(seen, digests.digest(kept(action.run())))
        except (ToolError, OSError) as error:
            return digests.agrees(seen, digests.digest(kept(failure(error))))
