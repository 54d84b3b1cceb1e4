"""Asking about one row until it has a valid answer, or can't get one."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from dline_jupyter.concurrency import Cancel
from dline_jupyter.context import tokens
from dline_jupyter.errors import ContextOverflow, InvalidReply, ProviderError, TransientError
from dline_jupyter.messages import Completion, Message, Request, Usage
from dline_jupyter.model import ATTEMPTS, Model, backoff, unwatched
from dline_jupyter.providers.failures import Unreachable
from dline_jupyter.rows.purse import Purse
from dline_jupyter.rows.question import RowQuestion
from dline_jupyter.rows.throttle import Throttle
from dline_jupyter.settings import Dline

OUTPUT_TOKENS = 4_096  # providers count the limit, not the reply, against a rate limit
RATE_LIMITED = (429, 529)
RATE_LIMITED_ATTEMPTS = 12  # with the usual pauses, they outlast a limit per minute
LEAST_PAUSE_SECONDS = 0.02  # for each attempt so far, where the server asks for none
# A provider's own count may be this much higher than ours, and it adds a preamble for a schema.
COUNT_MARGIN = 1.5
PREAMBLE_TOKENS = 200


class RowAsker:
    """Sends rows to one model. All the threads of a job share it."""

    def __init__(
        self,
        question: RowQuestion,
        model: Model,
        settings: Dline,
        throttle: Throttle,
        purse: Purse,
        cancel: Cancel,
    ) -> None:
        self._question = question
        self._model = model
        self._effort = settings.effort
        self._output_tokens = settings.max_output_tokens or min(OUTPUT_TOKENS, model.max_output)
        self._throttle = throttle
        self._purse = purse
        self._cancel = cancel
        self._system_tokens = tokens.rough(question.system)

    def answer(self, row: str, save: Callable[[str], None]) -> tuple[Any, str]:
        """The row's value, and the reply that it came from. `save` runs in the transaction of its charge."""
        answer_type = self._question.answer_type
        messages = [self._question.message(row)]

        def keep(completion: Completion) -> None:
            """Saved before it is checked, which may be slow. One that is invalid is never used."""
            if completion.is_answer:
                save(completion.message.text)

        for retries in itertools.count():
            reply = self._reply(messages, keep).message.text
            try:
                return self._question.read(reply), reply
            except InvalidReply as error:
                if not answer_type:
                    raise ProviderError("The model's reply was empty.") from None
                if retries == answer_type.RETRIES:
                    raise
                correction = Message("user", answer_type.correction(error))
                messages = [messages[0], Message("assistant", reply), correction]
        raise AssertionError

    def _reply(self, messages: Sequence[Message], keep: Callable[[Completion], None]) -> Completion:
        """A whole answer, after as many attempts as its failures allow."""
        size = self._system_tokens + sum(tokens.of_message(each, tokens.rough) for each in messages)
        room = self._room(size)
        failures = itertools.count(1)
        refusals = itertools.count(1)
        while True:
            try:
                completion, limit = self._attempt(messages, size, room, keep)
            except TransientError as error:
                self._wait_after(error, next(refusals if error.status in RATE_LIMITED else failures))
                continue
            # One that was cut short to save money is asked again, if the purse can cover a longer one.
            if completion.stop != "length" or limit == room or next(failures) >= ATTEMPTS:
                return _whole(completion, limit)

    def _attempt(
        self, messages: Sequence[Message], size: int, room: int, keep: Callable[[Completion], None]
    ) -> tuple[Completion, int]:
        answer_type = self._question.answer_type
        most = math.ceil(size * COUNT_MARGIN) + (PREAMBLE_TOKENS + self._system_tokens if answer_type else 0)
        with self._throttle.place(), self._purse.covering(most, room) as limit:
            request = Request(
                self._question.system,
                (),
                messages,
                limit,
                self._effort,
                cache_tail=False,
                expected=Usage(size),
                reply_schema=answer_type.strict_schema if answer_type else None,
            )
            self._cancel.check()
            return self._model.attempt(request, "rows", self._cancel, unwatched(), keep), limit

    def _room(self, size: int) -> int:
        """For the reply. A row that leaves none is refused here: some servers would drop its start."""
        window = self._model.limits.window or math.inf
        if size >= window:
            raise ContextOverflow(
                f"The row takes about {size:,} tokens, and the model's window is {window:,}."
            )
        return int(max(1, min(self._output_tokens, (window - size) / 2)))

    def _wait_after(self, error: TransientError, attempt: int) -> None:
        if error.status in RATE_LIMITED:
            seconds = backoff(error, attempt, RATE_LIMITED_ATTEMPTS)
            self._throttle.slow_down(max(seconds, attempt * LEAST_PAUSE_SECONDS))
        elif isinstance(error, Unreachable) and attempt >= ATTEMPTS:
            raise error
        else:
            self._cancel.sleep(backoff(error, attempt))


def _whole(completion: Completion, limit: int) -> Completion:
    if completion.stop == "length":
        raise ProviderError(
            f"The reply was cut off at {limit:,} tokens. Ask for less, or set max_output_tokens."
        )
    if completion.stop == "refusal":
        raise ProviderError("The model declined to answer.")
    if completion.message.calls:
        raise ProviderError("The model called a tool, though it has none.")
    return completion
