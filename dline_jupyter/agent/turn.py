"""One turn: the message that a prompt becomes, the loop that answers it, and the events around them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dline_jupyter.agent import kernel_news
from dline_jupyter.agent.loop import Loop
from dline_jupyter.agent.mentions import attachments
from dline_jupyter.archive import calibrations
from dline_jupyter.archive.entries import CellLink, Ending, Prompt
from dline_jupyter.context import tokens
from dline_jupyter.conversation import unanswered
from dline_jupyter.errors import DlineError, LimitReached, SettingError
from dline_jupyter.events import Notice, TurnFinished, TurnStarted
from dline_jupyter.host import Host
from dline_jupyter.masking import MASK, mask
from dline_jupyter.messages import Message, Usage
from dline_jupyter.settings import folders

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
    """One prompt, with the kernel as it was when that was asked. The replayer decides how it is answered.

    `set_up` makes the conversation ready for the model.
    """

    def __init__(
        self, prompt: str, loop: Loop, host: Host, set_up: Callable[[], None], *, in_cell: bool
    ) -> None:
        self.prompt = prompt
        self.loop = loop
        self.opening: Prompt | None = None  # once it has been saved
        self.text = ""
        self.replayed = False
        self._host = host
        self._set_up = set_up
        self._level = loop.request.settings.kernel_context
        self._variables = host.variables()
        self.attached = attachments(prompt, self._variables, folders.working_directory())
        self.described: dict[str, str] = {}
        if in_cell or self._level != "off":
            self.described = kernel_news.survey(self._variables, prompt, samples=self._level == "full")

    @contextmanager
    def announced(self, *, replaying: bool) -> Iterator[None]:
        """Emit the turn's first event, and its last however it ends."""
        emit, request = self.loop.emit, self.loop.request
        began = time.monotonic()
        number = len(self.loop.conversation.prompts) + 1
        emit(TurnStarted(self.prompt, request.model.endpoint.model, number, replaying))
        if MASK in self.prompt:
            emit(Notice(MASKED))
        error = ""
        try:
            yield
        except BaseException as failure:
            error = str(failure) if isinstance(failure, DlineError) else "Stopped."
            raise
        finally:
            emit(request.metered())
            emit(TurnFinished(self.text, request.model.spend, time.monotonic() - began, self.replayed, error))

    def ask(self, link: CellLink | None) -> None:
        """Save the prompt, and have the model answer it."""
        conversation = self.loop.conversation
        with conversation.tree.writing():
            self._set_up()
            opening = self._opening(link)
            self.loop.fitter.prompt = conversation.append(opening).id
        self.opening = opening
        self.text = self.loop.run()

    def go_on(self) -> None:
        """Have the model take over where a replay left off."""
        self._set_up()
        self.text = self.loop.run()

    def end(self, variables: dict[str, str]) -> None:
        """Mark the turn as finished, with the variables that it depends on."""
        conversation = self.loop.conversation
        conversation.append(Ending(self.loop.fitter.prompt, variables))
        if (meter := conversation.context.meter).measured:
            origin = self.loop.request.model.endpoint.origin
            calibrations.save(conversation.tree.database, origin, meter.calibration())

    def answer(self) -> Answer:
        spend = self.loop.request.model.spend
        return Answer(self.text, spend.usage, spend.total_cost_usd, self.loop.conversation.id)

    def _opening(self, link: CellLink | None) -> Prompt:
        conversation = self.loop.conversation
        budget = self.loop.request.budget()
        news, described = self._news(budget.window if budget else None)
        message = Message("user", "\n\n".join(filter(None, (news, self.attached, self.prompt))))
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
        activity = self._host.activity()
        lines: list[str] = []
        described: dict[str, str] = {}
        if self._level != "off":
            full = self._level == "full"
            lines, described = kernel_news.news(
                self.described, self._variables, known, activity, full=full, window=window
            )
        if restarted:
            lines.insert(0, kernel_news.RESTARTED)
        if unanswered.last(conversation):
            lines.append(unanswered.REMARK)
        return kernel_news.block(lines), described
