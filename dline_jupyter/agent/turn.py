"""One turn, from the prompt to the last event: placing it, and then replaying it or asking the model."""

import time
from dataclasses import dataclass

from dline_jupyter import folders
from dline_jupyter.agent import awareness, record, unanswered
from dline_jupyter.agent.job import Job
from dline_jupyter.agent.loop import Loop, metered
from dline_jupyter.agent.placement import CellRuns, Placement, set_aside
from dline_jupyter.agent.replay import Replay, named_variables
from dline_jupyter.archive import calibrations
from dline_jupyter.archive.entries import Ending, Prompt, Reply, Summary
from dline_jupyter.context import tokens
from dline_jupyter.errors import DlineError, LimitReached, SettingError, Stopped
from dline_jupyter.events import Notice, TurnFinished, TurnStarted
from dline_jupyter.host import Cell
from dline_jupyter.masking import MASK, mask
from dline_jupyter.messages import Message, Usage
from dline_jupyter.tools.mentions import attachments

MAX_PROMPT_CHARACTERS = 10_000_000
MASKED = f"The model sees {MASK} for a secret in this prompt. To use one, name a variable that holds it."
TOO_LONG = "Put the text in a variable or a file, and name that in the prompt."


@dataclass(frozen=True)
class Answer:
    """A finished turn. `total_cost_usd` is the estimated cost of those requests that have a price."""

    text: str
    usage: Usage
    total_cost_usd: float
    conversation: str

    def __str__(self) -> str:
        return self.text


def checked_prompt(prompt: str) -> str:
    if not isinstance(prompt, str) or not prompt.strip():
        raise SettingError("A prompt must be some text, and this one is not.")
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise LimitReached(
            f"The prompt is past the limit of {MAX_PROMPT_CHARACTERS:,} characters. {TOO_LONG}"
        )
    return mask(prompt)


class Turn:
    def __init__(self, job: Job, cells: CellRuns, prompt: str, cell: Cell | None) -> None:
        self._job, self._cells, self._prompt, self._cell = job, cells, prompt, cell
        self._variables = job.host.variables()
        self._described: dict[str, str] = {}
        if cell or job.settings.kernel_context != "off":
            samples = job.settings.kernel_context == "full"
            self._described = awareness.survey(self._variables, prompt, samples=samples)
        self._attached = attachments(prompt, self._variables, folders.working_directory())
        self._replayed = False
        self._loop = Loop(job, on_answer=self._end)

    def run(self) -> Answer:
        job, conversation, began = self._job, self._job.conversation, time.monotonic()
        unanswered.make_way(conversation, self._prompt, self._cell)
        head, text, error = conversation.head, "", "Stopped."
        asked = (self._prompt, self._attached, job.model.endpoint.origin)
        placement = self._cells.place(conversation, self._cell, asked, self._described)
        conversation.visit(placement.recorded[0].parent if placement.recorded else placement.base)
        number = len(conversation.prompts) + 1
        job.emit(TurnStarted(self._prompt, job.model.endpoint.model, number, bool(placement.recorded)))
        if MASK in self._prompt:
            job.emit(Notice(MASKED))
        newest = next(reversed(conversation.tree.nodes), 0)
        try:
            text = self._replay(placement) if placement.recorded else self._ask(placement)
            error = ""
        except BaseException as failure:
            error = str(failure) if isinstance(failure, DlineError) else error
            conversation.reload()
            self._loop.salvage(stopped=isinstance(failure, KeyboardInterrupt | Stopped))
            added = (node.entry for node in conversation.path if node.id > newest)
            if not any(isinstance(entry, Reply | Summary) for entry in added):
                self._leave_unanswered(head, placement, failure)
            raise
        finally:
            if placement.base != head and (
                notice := set_aside(conversation, head, self._cell, replayed=self._replayed)
            ):
                job.emit(Notice(notice))
            job.emit(metered(job))
            spend = job.model.spend
            job.emit(TurnFinished(text, spend, time.monotonic() - began, self._replayed, error))
        return Answer(text, spend.usage, spend.total_cost_usd, conversation.id)

    def _leave_unanswered(self, head: int, placement: Placement, failure: BaseException) -> None:
        conversation = self._job.conversation
        prompt = None if placement.recorded else conversation.prompts.get(self._job.prompt)
        if not (prompt and unanswered.is_worth_keeping(failure)):
            conversation.return_to(head)
        elif placement.base != head:
            conversation.return_to(head)
            unanswered.keep(conversation, prompt, self._cell)

    def _ask(self, placement: Placement) -> str:
        job, conversation = self._job, self._job.conversation
        with conversation.tree.writing():
            job.get_ready()
            job.prompt = conversation.append(self._opening(placement)).id
        return self._loop.run()

    def _replay(self, placement: Placement) -> str:
        job, conversation, recorded = self._job, self._job.conversation, list(placement.recorded)
        job.prompt = recorded[0].id
        if differing := Replay(job).run(recorded):
            job.emit(
                Notice("A result differs from last time, so the replay ends here and the model is asked.")
            )
            differing.save()
            job.get_ready()
            return self._loop.run(differing)
        conversation.move(placement.ending, replaying=True)
        self._replayed = True
        return record.turns(recorded)[0].answer

    def _opening(self, placement: Placement) -> Prompt:
        job, conversation, level = self._job, self._job.conversation, self._job.settings.kernel_context
        budget, activity = job.budget(), job.host.activity()
        restarted = conversation.kernel not in ("", awareness.KERNEL)
        lines, told = awareness.news(
            self._described,
            self._variables,
            {} if restarted else conversation.told,
            activity,
            full=level == "full",
            window=budget.window if budget else None,
        )
        if level == "off":
            lines, told = [], {}
        if restarted:
            lines.insert(0, awareness.RESTARTED)
        if unanswered.last(conversation):
            lines.append(unanswered.REMARK)
        news = awareness.block(lines)
        message = Message("user", "\n\n".join(filter(None, (news, self._attached, self._prompt))))
        size = tokens.of_message(message, tokens.count if conversation.prompts else tokens.rough)
        meter = conversation.context.meter
        if budget and (needed := meter.setup + round(size * meter.ratio)) > budget.window - budget.floor:
            raise LimitReached(
                f"With the system prompt and tools, this prompt takes about {needed:,} tokens, which leaves "
                f"no room in a window of {budget.window:,}. {TOO_LONG}"
            )
        return Prompt(message, size, self._prompt, awareness.KERNEL, told, placement.cue)

    def _end(self) -> None:
        job, conversation = self._job, self._job.conversation
        turn = conversation.tree.path(conversation.head, job.prompt) if self._cell else []
        conversation.append(
            Ending(job.prompt, named_variables(self._prompt, turn, self._described) if turn else {})
        )
        if (meter := conversation.context.meter).measured:
            calibrations.save(conversation.tree.database, job.model.endpoint.origin, meter.calibration())
