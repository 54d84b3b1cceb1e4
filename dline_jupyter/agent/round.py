"""A round of calls: approving them, running them side by side, and fitting their results to the room."""

import functools
import hashlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from dline_jupyter import folders, keys
from dline_jupyter.agent.job import Job, JobScope
from dline_jupyter.agent.permissions import Refusal
from dline_jupyter.agent.prompts import HELD, NOT_RUN, STOPPED, UNFINISHED
from dline_jupyter.archive.entries import Result
from dline_jupyter.context import tokens
from dline_jupyter.errors import ApprovalUnavailable, ArchiveError, Stopped
from dline_jupyter.events import CallFinished, CallOutput, CallStarted, TodoChanged
from dline_jupyter.host import Question
from dline_jupyter.messages import Call, CallStatus, Message, Outcome, well_formed
from dline_jupyter.tools.base import Action, Interrupted, ToolError
from dline_jupyter.tools.shaping import kept, shape, whole

PARALLEL_CALLS = 16
# What differs between two runs of the same code on the same data: addresses, counts, temporary names.
INCIDENTAL = re.compile(r"\b0x[0-9a-f]{6,16}\b|\bIn ?\[\d+\]|ipykernel_\d+[/\\]\d+|ipython-input-\d+-\w+")


class Report(Outcome, frozen=True):
    """A subagent's answer, with the calls that it rests on and their digests."""

    evidence: tuple[tuple[Call, str], ...] = ()


def digest(outcome: Outcome) -> str:
    """What a replay compares. A later result agrees with this one if it has each of these parts."""
    said = (
        str(outcome.is_error),
        INCIDENTAL.sub("", whole(outcome)),
        *(image.data for image in outcome.images),
    )
    return " ".join(
        hashlib.sha256(part.encode()).hexdigest()[:32] for part in outcome.basis or ["\0".join(said)]
    )


def shaped(job: Job, call: Call, outcome: Outcome, share: int | None) -> Message:
    tool = job.tools.get(call.name)
    return shape(
        call,
        outcome,
        previewed=not tool or tool.previewed,
        outputs=job.outputs,
        tokens=share,
        images=job.model.provider.limits.images,
    )


@dataclass(frozen=True)
class Finished:
    result: Result
    original: Outcome


# In a replay: the outcome of a call that must not run again, with the result that recorded it, if one did.
StandIn = tuple[Outcome, Result | None]


class Round:
    def __init__(
        self, job: Job, calls: Sequence[Call], stand_in: Callable[[Call], StandIn | None] | None = None
    ) -> None:
        self.finished: dict[str, Finished] = {}
        self._job, self._calls, self._stand_in = job, calls, stand_in
        self._announced: set[str] = set()
        self._began: set[str] = set()
        budget = job.budget()
        self._floor = budget.floor if budget else 0
        self._allowance = job.allowance(len(calls))

    @property
    def exhausted(self) -> bool:
        held = any(finished.result.held for finished in self.finished.values())
        return held or not self._allowance.leaves(self._floor)

    @property
    def digests(self) -> list[tuple[Call, str]]:
        return [(call, self.finished[call.id].result.digest) for call in self._calls]

    def run(self, after_each_batch: Callable[[], None] = lambda: None) -> None:
        try:
            for batch in self._batches():
                # Every question is asked before any call of the batch starts.
                approved = [(call, action) for call in batch if (action := self._approve(call))]
                if len(approved) == 1:
                    self._alone(*approved[0])
                elif approved:
                    self._side_by_side(approved)
                after_each_batch()
        except BaseException:
            self.close_unfinished()
            raise

    def save(self) -> None:
        """Append the results that the conversation still lacks, in the order of their calls."""
        conversation = self._job.conversation
        ready = [self.finished[id] for id in conversation.context.unanswered if id in self.finished]
        if not ready:
            return
        with conversation.tree.writing():
            for finished in ready:
                message, original = finished.result.message, finished.original
                plain = original == Outcome(message.text, message.is_error, images=message.images)
                conversation.append(finished.result, None if plain else original)

    def scope(self, call: Call) -> JobScope:
        job = self._job
        return JobScope(
            job.host,
            folders.working_directory(),
            job.host.starting_folder,
            job.outputs,
            job.cancel,
            lambda text: job.emit(CallOutput(call.id, text)),
            self._allowance.share,
            job.assigned,
            job,
        )

    def _batches(self) -> Iterator[list[Call]]:
        """An ordered call runs alone, after those before it and before those after it."""
        tools = self._job.tools
        for ordered, calls in itertools.groupby(
            self._calls, lambda c: c.name in tools and tools[c.name].ordered
        ):
            batch = list(calls)
            yield from ([call] for call in batch) if ordered else [batch]

    def _approve(self, call: Call) -> Action | None:
        """The call's action, or None if it was settled without running."""
        job = self._job
        job.cancel.check()
        self._announced.add(call.id)
        stand_in = self._stand_in(call) if self._stand_in else None
        action = self._prepare(call)
        if isinstance(action, Outcome):
            job.emit(CallStarted(call, call.name, keys.redact(call.arguments), "json"))
            self._finish(call, *stand_in or (action, None))
            return None
        # Only keys are hidden here: a mask over part of the model's own code could hide what it does.
        title, detail = (well_formed(keys.redact(text)) for text in (action.title, action.detail))
        job.emit(CallStarted(call, title, detail, action.language))
        if stand_in:
            self._finish(call, *stand_in)
            return None
        insist = bool(self._stand_in) and job.tools[call.name].replay == "ask"
        question = Question(call.id, call.name, title, detail, action.language)
        if refusal := job.permissions.refusal(question, action.access, insist=insist):
            self._finish(call, refusal, status="denied")
            return None
        return action

    def _prepare(self, call: Call) -> Action | Outcome:
        tools = self._job.tools
        if call.name not in tools:
            return Outcome(
                f"There is no tool named {call.name}. Use one of: {', '.join(tools)}.", is_error=True
            )
        try:
            return tools[call.name].prepare(call.arguments, self.scope(call))
        except Exception as error:
            return _failure(error)

    def _alone(self, call: Call, action: Action) -> None:
        outcome, status = self._attempt(call, action)
        self._finish(call, outcome, status=status)
        if status == "stopped":
            raise KeyboardInterrupt

    def _side_by_side(self, approved: list[tuple[Call, Action]]) -> None:
        self._job.inbox.side_by_side(
            [functools.partial(self._attempt, call, action) for call, action in approved],
            lambda index, ended: self._finish(approved[index][0], ended[0], status=ended[1]),
            PARALLEL_CALLS,
            self._job.cancel,
        )

    def _attempt(self, call: Call, action: Action) -> tuple[Outcome, CallStatus]:
        self._began.add(call.id)
        try:
            return action.run(), "finished"
        except Interrupted as interrupt:
            return replace(interrupt.outcome, status=STOPPED, is_error=True), "stopped"
        except (Stopped, ApprovalUnavailable, ArchiveError):
            raise
        except Exception as error:
            return _failure(error), "finished"

    def close_unfinished(self) -> None:
        for call in self._calls:
            if call.id not in self.finished:
                began = call.id in self._began
                outcome = Outcome(status=UNFINISHED if began else NOT_RUN, is_error=True)
                self._finish(call, outcome, status="stopped" if began else "not run")

    def _finish(
        self, call: Call, outcome: Outcome, was: Result | None = None, status: CallStatus = "finished"
    ) -> None:
        job, allowance = self._job, self._allowance
        outcome = kept(outcome)
        message = shaped(job, call, outcome, allowance.share())
        size = tokens.of_message(message)
        # A subagent's answer can't be had again cheaply, so it waits rather than take the last of the room.
        taking = size if isinstance(outcome, Report) else 0
        held = not allowance.leaves(self._floor, taking) and len(whole(outcome)) > len(HELD)
        if held:
            message = replace(message, text=HELD, images=())
            size = tokens.of_message(message)
        allowance.take(size)
        result = replace(was or _result(message, outcome, status), message=message, tokens=size, held=held)
        self.finished[call.id] = Finished(result, outcome)
        if call.id in self._announced:
            job.emit(CallFinished(call, outcome, result.status))
        if outcome.todo is not None:
            job.emit(TodoChanged(outcome.todo))


def _result(message: Message, outcome: Outcome, status: CallStatus) -> Result:
    if status != "finished":
        return Result(
            message, 0, reason=outcome.reason if isinstance(outcome, Refusal) else "", status=status
        )
    change = outcome.change and replace(outcome.change, diff="")
    evidence = outcome.evidence if isinstance(outcome, Report) else ()
    return Result(message, 0, digest(outcome), change, outcome.todo, evidence, status=status)


def _failure(error: Exception) -> Outcome:
    return Outcome(
        str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}", is_error=True
    )
