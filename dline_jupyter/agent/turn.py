"""One turn: the message that a prompt becomes, the loop that answers it, and the events around them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dline_jupyter import interrupts
from dline_jupyter.agent import instructions, kernel_news
from dline_jupyter.agent.loop import Loop
from dline_jupyter.agent.mentions import attachments, unattached
from dline_jupyter.agent.notes import Notes
from dline_jupyter.agent.review import FigureReview, TypeReview
from dline_jupyter.agent.round import Round
from dline_jupyter.archive import calibrations
from dline_jupyter.archive.entries import ROOT, CellLink, Ending, Node, Prompt
from dline_jupyter.context import tokens
from dline_jupyter.conversation import unanswered
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import DlineError, LimitReached, SettingError
from dline_jupyter.events import (
    ChangesMade,
    FiguresUnfound,
    Listener,
    Notice,
    Spend,
    TurnFinished,
    TurnStarted,
)
from dline_jupyter.host import Host
from dline_jupyter.masking import MASK, mask
from dline_jupyter.messages import Message, Usage
from dline_jupyter.settings import Dline, folders
from dline_jupyter.undo.journal import Journal

if TYPE_CHECKING:
    from dline_jupyter.structured.answer_type import AnswerType

MAX_PROMPT_CHARACTERS = 10_000_000
MASKED = f"The model sees {MASK} for a secret in this prompt. To use one, name a variable that holds it."
NOT_ATTACHED = "@{} was not attached: the working directory has no ordinary file of that name."
TOO_LONG = "Put the text in a variable or a file, and name that in the prompt."

# Gives a loop for the conversation, and a function that makes the conversation ready for the model.
type Connect = Callable[[Conversation, Sequence[instructions.Instructions]], tuple[Loop, Callable[[], None]]]


@dataclass(frozen=True)
class Answer:
    """A finished turn. `total_cost_usd` is the estimated cost of those requests that have a price.

    `value` is the answer as an instance of the schema, or the text if there was no schema.
    """

    text: str
    usage: Usage
    total_cost_usd: float
    conversation: str
    value: Any = None
    unpriced_requests: int = 0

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
    """One prompt, with the kernel as it was when that was asked. The replayer decides how it is answered.

    It needs no model until it is told to `connect`.
    """

    loop: Loop  # once connected

    def __init__(
        self,
        prompt: str,
        host: Host,
        settings: Dline,
        emit: Listener,
        connect: Connect,
        journal: Journal | None,
        notes: Notes,
    ) -> None:
        self.prompt = prompt
        self.host = host
        self.emit = emit
        self.opening: Prompt | None = None  # once it has been saved
        self.entry = ROOT  # of its prompt, once that is known
        self.notebook = ""  # its file, where that is known
        self.instructions = instructions.read(host.starting_folder)
        self.journal = journal
        self.remarks: list[str] = []  # for the model, on what earlier turns changed
        self.answer_type: AnswerType | None = None
        self.text = ""
        self.replayed = False
        self.is_blind = settings.kernel_context == "off"
        self.has_samples = settings.kernel_context == "full"
        self.look()
        self._activity = host.activity()
        self._notes = notes
        self._connect = connect
        self._set_up: Callable[[], None] | None = None
        self.conversation = ""  # its id

    def look(self) -> None:
        """Take in the kernel as it is now."""
        variables = self.host.variables()
        self.variables = kernel_news.of_note(variables)
        self.attached = attachments(self.prompt, variables, folders.working_directory())
        self.described: dict[str, str] = {}
        if not self.is_blind:
            self.described = kernel_news.survey(self.variables, self.prompt, samples=self.has_samples)

    @property
    def error(self) -> str:
        """How the user's last cell failed, if it did."""
        return self._activity.error

    def connect(self, conversation: Conversation) -> None:
        self.loop, self._set_up = self._connect(conversation, self.instructions)
        self.loop.notes = self._notes

    @contextmanager
    def announced(
        self, conversation: Conversation, number: int, replaying: str | None = None
    ) -> Iterator[None]:
        """Emit the turn's first event, and its last however it ends. `replaying` names a record's model."""
        began = time.monotonic()
        self.conversation = conversation.id
        model = self.loop.request.model.endpoint.model if replaying is None else replaying
        self.emit(TurnStarted(self.prompt, model, number, replaying is not None))
        if MASK in self.prompt:
            self.emit(Notice(MASKED))
        for name in unattached(self.prompt, self.attached):
            self.emit(Notice(NOT_ATTACHED.format(name), "warning"))
        error = ""
        try:
            yield
        except BaseException as failure:
            error = str(failure) if isinstance(failure, DlineError) else "Stopped."
            raise
        finally:
            if self._set_up:
                self.loop.fitter.summarizer.leave()
            if self.journal and self.entry:
                interrupts.shielded(self.journal.close)
                self.emit(ChangesMade(self.journal.line, conversation.id, self.entry))
            if self._set_up:
                self.emit(self.loop.request.metered())
            self.emit(TurnFinished(self.text, self._spend, time.monotonic() - began, self.replayed, error))

    def ask(self, link: CellLink | None) -> None:
        """Save the prompt, and have the model answer it."""
        assert self._set_up
        conversation = self.loop.conversation
        with conversation.tree.writing():
            self._set_up()
            opening = self._opening(link)
            self.entry = self.loop.fitter.summarizer.prompt = conversation.append(opening).id
        self.opening = opening
        # Those that there was no room to describe can't bear on the answer.
        self.described = dict(
            pair for pair in self.described.items() if pair in conversation.described.items()
        )
        self._run()

    def go_on(self, prompt: int, round: Round) -> None:
        """Have the model take over where a replay left off, after this round."""
        assert self._set_up
        self._set_up()
        self.loop.fitter.summarizer.prompt = prompt
        self.loop.round = round
        self._run()

    def check_figures(self, conversation: Conversation, path: Sequence[Node]) -> None:
        if unfound := conversation.sources.unfound(self.text, path):
            self.emit(FiguresUnfound(unfound))

    def end(self) -> None:
        """Mark the turn as finished."""
        conversation = self.loop.conversation
        conversation.append(Ending(self.loop.fitter.summarizer.prompt))
        if (meter := conversation.context.meter).measured:
            origin = self.loop.request.model.endpoint.origin
            calibrations.save(conversation.tree.database, origin, meter.calibration())

    def answer(self) -> Answer:
        spend = self._spend
        value = self.answer_type.read(self.text) if self.answer_type else self.text
        return Answer(
            self.text, spend.usage, spend.total_cost_usd, self.conversation, value, spend.unpriced_requests
        )

    @property
    def _spend(self) -> Spend:
        return self.loop.request.model.spend if self._set_up else Spend()

    def _run(self) -> None:
        loop = self.loop
        if self.answer_type:
            loop.reviews.append(review := TypeReview(self.answer_type))
            loop.replier.amend = review.amend
        loop.reviews.append(FigureReview(loop.conversation, loop.fitter.summarizer.prompt))
        self.text = loop.run()
        self.check_figures(loop.conversation, loop.conversation.path)

    def _opening(self, link: CellLink | None) -> Prompt:
        conversation = self.loop.conversation
        budget = self.loop.request.budget()
        news, described = self._news(budget.window if budget else None)
        form = self.answer_type.instruction if self.answer_type else ""
        message = Message("user", "\n\n".join(filter(None, (news, self.attached, self.prompt, form))))
        size = tokens.of_message(message, tokens.count if conversation.prompts else tokens.rough)
        meter = conversation.context.meter
        if budget and (needed := meter.setup + round(size * meter.ratio)) > budget.window - budget.floor:
            raise LimitReached(
                f"With the system prompt and tools, this prompt takes about {needed:,} tokens, which leaves "
                f"no room in a window of {budget.window:,}. {TOO_LONG}"
            )
        return Prompt(message, size, self.prompt, kernel_news.KERNEL, described, link)

    def _news(self, window: int | None) -> tuple[str, dict[str, str]]:
        """The block that goes before the prompt, and the variables that it describes."""
        conversation = self.loop.conversation
        restarted = conversation.kernel not in ("", kernel_news.KERNEL)
        known = {} if restarted else conversation.described
        news = kernel_news.News(known, window)
        if not self.is_blind:
            news.add_variables(self.described, self.variables, self.attached)
            news.add_surroundings(self.notebook)
            news.add_activity(self._activity, self.variables, full=self.has_samples)
        lines = news.lines
        if restarted:
            lines.insert(0, kernel_news.RESTARTED)
        lines += self.remarks
        if unanswered.last(conversation):
            lines.append(unanswered.REMARK)
        return kernel_news.block(lines), news.told
