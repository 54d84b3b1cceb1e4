"""Getting the model's next reply: streamed to the listeners, and saved with its charge."""

from collections.abc import Callable

from dline_jupyter.agent.fitter import Fitter
from dline_jupyter.agent.sizing import NextRequest
from dline_jupyter.archive.entries import Reply
from dline_jupyter.archive.ledger import Purpose
from dline_jupyter.concurrency import Cancel
from dline_jupyter.context import tokens
from dline_jupyter.errors import ContextOverflow
from dline_jupyter.events import Listener, Replied, Retracted, TextDelta, ThinkingDelta
from dline_jupyter.messages import Completion, Message, Request, well_formed
from dline_jupyter.providers.base import Draft

OVERFLOW_NOTICE = "Context limit reached; compacting the conversation and retrying…"


class Replier:
    """Sends one conversation's requests for the loop. It owns the reply that is on its way."""

    def __init__(
        self, request: NextRequest, fitter: Fitter, purpose: Purpose, emit: Listener, cancel: Cancel
    ) -> None:
        self.amend: Callable[[Request], Request] = lambda request: request
        self._on_answer: Callable[[str], None] = lambda text: None
        self._request = request
        self._fitter = fitter
        self._purpose = purpose
        self._emit = emit
        self._cancel = cancel
        self._draft: Draft | None = None
        self._streamed = ""  # as the last reply's text
        self._is_cached_long = False

    def reply(self, on_answer: Callable[[str], None]) -> Completion:
        """`on_answer` runs in the transaction that saves the reply, if that makes no call and is whole."""
        self._on_answer = on_answer
        try:
            completion = self._send(self._request.output_limit())
        except ContextOverflow:
            self._retract_draft()
            if self._fitter.compact(automatic=True, notice=OVERFLOW_NOTICE):
                completion = self._send(self._request.output_limit())
            elif (limit := self._request.output_limit()) < self._request.model.max_output:
                # Some servers count the reply's limit against the window, and the prompt alone may fit.
                completion = self._send(max(1, limit // 4))
            else:
                raise
        if self._streamed != completion.message.text:
            self._show_again(completion.message)
        self._emit(Replied(completion.message, completion.continues))
        self._emit(self._request.metered())
        return completion

    def keep_stopped(self) -> None:
        """Save as much of a reply as came before the user stopped it."""
        if self._draft and self._draft.text.strip():
            message = Message("assistant", f"{self._draft.text}\n\n[Stopped by the user.]")
            self._request.conversation.append(Reply(message, tokens.of_message(message, tokens.rough)))

    def _retract_draft(self) -> None:
        if self._draft and (self._draft.text or self._draft.thinking):
            self._emit(Retracted())
        self._draft = None

    def _show_again(self, message: Message) -> None:
        """Only at its end did the reply show that it had begun with thinking."""
        self._emit(Retracted())
        self._emit(ThinkingDelta(message.thinking))
        self._emit(TextDelta(message.text))

    def _send(self, output_limit: int) -> Completion:
        request = self.amend(self._request.build(output_limit))
        self._is_cached_long = request.cache_long
        return self._request.model.send(
            request, self._purpose, self._cancel, start=self._start, on_retry=self._emit, keep=self._keep
        )

    def _start(self) -> Draft:
        emit = self._emit
        self._draft = Draft(lambda text: emit(TextDelta(text)), lambda text: emit(ThinkingDelta(text)))
        return self._draft

    def _keep(self, completion: Completion) -> None:
        conversation = self._request.conversation
        message = completion.message
        is_opening = not conversation.context.samples and completion.usage
        size = tokens.of_message(message, tokens.rough if is_opening else tokens.count)
        conversation.append(
            Reply(message, size, completion.usage, completion.continues, self._is_cached_long)
        )
        self._streamed = well_formed(self._draft.text) if self._draft else ""
        self._draft = None
        if completion.is_answer:
            self._on_answer(message.text)
