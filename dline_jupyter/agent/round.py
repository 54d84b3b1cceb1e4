"""A round of calls: approving them, running them side by side, and fitting their results to the room."""

import functools
import itertools
import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from dline_jupyter.agent.permissions import Refusal
from dline_jupyter.agent.prompts import HELD, NOT_RUN, STOPPED
from dline_jupyter.agent.toolbox import Toolbox, failure
from dline_jupyter.archive import notebooks
from dline_jupyter.archive.entries import Result
from dline_jupyter.context import tokens
from dline_jupyter.context.allowance import Allowance
from dline_jupyter.conversation.conversation import UNFINISHED, Conversation
from dline_jupyter.errors import ApprovalUnavailable, ArchiveError, Stopped
from dline_jupyter.events import CallFinished, CallStarted, TodoChanged
from dline_jupyter.host import Question
from dline_jupyter.messages import Call, CallStatus, Message, Outcome, well_formed
from dline_jupyter.settings import folders, keys
from dline_jupyter.tools.base import Action, Interrupted
from dline_jupyter.tools.results.digests import Findings, digest
from dline_jupyter.tools.results.shaping import kept, whole

PARALLEL_CALLS = 16


class Round:
    """The calls of one reply. It owns their results until they are saved to the conversation."""

    def __init__(
        self, calls: Sequence[Call], toolbox: Toolbox, conversation: Conversation, allowance: Allowance
    ) -> None:
        self._calls = calls
        self._toolbox = toolbox
        self._conversation = conversation
        self._allowance = allowance
        self._announced: set[str] = set()
        self._began: dict[str, float] = {}
        self._finished: dict[str, tuple[Result, Outcome]] = {}  # each with its original

    @property
    def exhausted(self) -> bool:
        return any(result.held for result, _ in self._finished.values()) or not self._allowance.leaves_floor()

    @property
    def digests(self) -> list[tuple[Call, str]]:
        return [(call, self._finished[call.id][0].digest) for call in self._calls]

    def run(self, *, saving: bool = True) -> None:
        try:
            for batch in self._batches():
                # Every question is asked before any call of the batch starts.
                approved = [(call, action) for call in batch if (action := self._approve(call))]
                if len(approved) == 1:
                    self._run_alone(*approved[0])
                elif approved:
                    self._run_side_by_side(approved)
                if saving:
                    self.save()
        except BaseException:
            self.close_unfinished()
            raise

    def save(self) -> None:
        """Append the results that the conversation still lacks, in the order of their calls."""
        conversation = self._conversation
        ready = [self._finished[id] for id in conversation.context.unanswered if id in self._finished]
        if ready:
            with conversation.tree.writing():
                for result, original in ready:
                    conversation.append(result, None if original == result.outcome else original)

    def close_unfinished(self) -> None:
        for call in self._calls:
            if call.id in self._finished:
                continue
            if call.id in self._began:
                self._finish(call, Outcome(status=UNFINISHED, is_error=True), "stopped")
            else:
                self._finish(call, Outcome(status=NOT_RUN, is_error=True), "not run")

    def _batches(self) -> Iterator[list[Call]]:
        """An ordered call runs alone, after those before it and before those after it."""
        ordered = {name for name, tool in self._toolbox.tools.items() if tool.ordered}
        for is_ordered, calls in itertools.groupby(self._calls, lambda call: call.name in ordered):
            batch = list(calls)
            yield from ([call] for call in batch) if is_ordered else [batch]

    def _approve(self, call: Call, *, insist: bool = False) -> Action | None:
        """The call's action, or None if it was settled without running."""
        action, question = self._announce(call)
        if isinstance(action, Outcome):
            self._finish(call, action)
            return None
        caveat = functools.partial(self._toolbox.caveat, call, action)
        if refusal := self._toolbox.permissions.refusal(question, action.access, caveat, insist=insist):
            self._finish(call, refusal, "denied")
            return None
        return action

    def _announce(self, call: Call) -> tuple[Action | Outcome, Question]:
        self._toolbox.cancel.check()
        action = self._toolbox.prepare(call, self._allowance.share)
        if isinstance(action, Outcome):
            shown = call.name, call.arguments, "json"
        else:
            shown = action.title, action.detail, action.language
        # Only keys are hidden here: a mask over part of the model's own code could hide what it does.
        title, detail, language = (well_formed(keys.redact(text)) for text in shown)
        self._announced.add(call.id)
        self._toolbox.emit(CallStarted(call, title, detail, language))
        return action, Question(call.id, call.name, title, detail, language)

    def _run_alone(self, call: Call, action: Action) -> None:
        outcome, status = self._attempt(call, action)
        self._finish(call, outcome, status)
        if status == "stopped":
            raise KeyboardInterrupt

    def _run_side_by_side(self, approved: list[tuple[Call, Action]]) -> None:
        self._toolbox.inbox.side_by_side(
            [functools.partial(self._attempt, call, action) for call, action in approved],
            lambda index, ended: self._finish(approved[index][0], *ended),
            PARALLEL_CALLS,
            self._toolbox.cancel,
        )

    def _attempt(self, call: Call, action: Action) -> tuple[Outcome, CallStatus]:
        self._began[call.id] = time.time()
        try:
            return self._toolbox.run(call, action), "finished"
        except Interrupted as interrupt:
            return replace(interrupt.outcome, status=STOPPED, is_error=True), "stopped"
        except (Stopped, ApprovalUnavailable, ArchiveError):
            raise
        except Exception as error:
            return failure(error), "finished"

    def _finish(
        self, call: Call, outcome: Outcome, status: CallStatus = "finished", recorded: Result | None = None
    ) -> None:
        outcome = kept(outcome)
        message = self._toolbox.shaped(call, outcome, self._allowance.share())
        size = tokens.of_message(message)
        # A subagent's answer can't be had again cheaply, so it waits rather than take the last of the room.
        taking = size if isinstance(outcome, Findings) else 0
        held = not self._allowance.leaves_floor(taking) and len(whole(outcome)) > len(HELD)
        if held:
            message = replace(message, text=HELD, images=())
            size = tokens.of_message(message)
        self._allowance.take(size)
        result = recorded or _result(message, outcome, status, self._began.get(call.id))
        result = replace(result, message=message, tokens=size, held=held)
        for file in () if recorded else outcome.written:
            path = folders.working_directory() / file.path
            notebooks.note_written(self._conversation.tree.database, str(path), file.after)
        self._finished[call.id] = result, outcome
        if call.id in self._announced:
            self._toolbox.emit(CallFinished(call, outcome, result.status))
        if outcome.todo is not None:
            self._toolbox.emit(TodoChanged(outcome.todo))


def _result(message: Message, outcome: Outcome, status: CallStatus, began: float | None) -> Result:
    if status != "finished":
        reason = outcome.reason if isinstance(outcome, Refusal) else ""
        return Result(message, 0, reason=reason, status=status)
    change = outcome.change and replace(outcome.change, diff="")
    evidence = outcome.evidence if isinstance(outcome, Findings) else ()
    return Result(
        message,
        0,
        digest(outcome, began),
        change,
        outcome.todo,
        evidence,
        status=status,
        written=outcome.written,
        captions=outcome.captions,
        made=outcome.made,
    )
