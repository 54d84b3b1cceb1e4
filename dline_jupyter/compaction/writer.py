"""Getting one acceptable summary out of the model, or out of the archive if it was already paid for."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from dline_jupyter.archive.tree import Tree
from dline_jupyter.compaction import wording
from dline_jupyter.compaction.plan import SummarySizes
from dline_jupyter.concurrency import Cancel
from dline_jupyter.context import tokens
from dline_jupyter.context.sent import Item
from dline_jupyter.errors import CompactionError, ContextOverflow
from dline_jupyter.events import Listener, SummaryDelta
from dline_jupyter.messages import Completion, Request
from dline_jupyter.model import Model, ignore
from dline_jupyter.providers.base import Draft

ATTEMPTS = 3
ATTEMPT_SECONDS = 300
# Some gateways answer 200 and put their error where the reply belongs.
ERROR_TEXT = re.compile(
    r"\W{0,3}((api |proxy |upstream |internal (server )?)?error\b(\W{0,2}[:({\d]|\W*$)|rate limit).{0,400}",
    re.IGNORECASE | re.DOTALL,
)


class TooLarge(Exception):
    """A provider refused a request that was planned to be `size` tokens."""

    def __init__(self, size: int, window: int | None) -> None:
        self.size, self.window = size, window


@dataclass(frozen=True)
class Flaw:
    description: str
    remedy: str  # for the model
    shorter: bool = False


@dataclass(frozen=True)
class Writer:
    model: Model
    tree: Tree
    sizes: SummarySizes
    ordinary: Request  # a turn's request, holding only the messages that precede whatever is summarised
    task: str
    replaces: int  # counted tokens
    emit: Listener
    cancel: Cancel

    def write(
        self,
        items: Sequence[Item],
        limit: int,
        *,
        remark: str = "",
        announce: Callable[[bool], None] = ignore,
        shown: bool = True,
    ) -> str:
        """Summarise `items`. `announce` hears of each start, and whether a stored summary is reused."""
        history = [*self.ordinary.messages, *(item.message for item in items)]
        asked = (self.model.endpoint.origin, self.task, remark, history)
        key = hashlib.sha256(msgspec.json.encode(asked)).hexdigest()
        if (stored := self.tree.intermediate(key)) is not None:
            announce(True)
            return stored

        size = self.sizes.request(items)
        left = self.sizes.budget.model_window - size
        request = replace(
            self.ordinary,
            max_output_tokens=max(1, min(limit, left - left // 10)),
            cache_tail=False,
            deadline_seconds=ATTEMPT_SECONDS,
        )
        length, remedy = min(request.max_output_tokens, self.replaces), ""

        def start() -> Draft:
            announce(False)
            return Draft((lambda text: self.emit(SummaryDelta(text))) if shown else ignore, ignore)

        def keep(completion: Completion) -> None:
            if not self._flaw(completion):
                self.tree.keep_intermediate(key, completion.message.text.strip())

        for _ in range(ATTEMPTS):
            instruction = wording.request(self.task, f"{remark} {remedy}".strip(), length)
            request = replace(request, messages=[*history, instruction])
            try:
                completion = self.model.send(
                    request, "summary", self.cancel, start=start, on_retry=self.emit, keep=keep
                )
            except ContextOverflow as error:
                raise TooLarge(size, error.window) from None
            if not (flaw := self._flaw(completion)):
                return completion.message.text.strip()
            request = _amended(request, completion)
            length, remedy = length // 2 if flaw.shorter else length, flaw.remedy
        assert flaw
        raise CompactionError(
            f"The summary was refused {ATTEMPTS} times, the last time because it {flaw.description}. "
            "The conversation is unchanged. Run /compact to try again, or switch with /model."
        )

    def _flaw(self, completion: Completion) -> Flaw | None:
        message = completion.message
        text = message.text.strip()
        if message.calls:
            return Flaw("was a tool call", "No tool will run now.")
        if not text and (message.thinking or message.opaque):
            return Flaw("was only thinking", "Write the notes as your answer.")
        if completion.stop == "length":
            return Flaw("was cut off", "Be brief: a longer answer was cut off.", shorter=True)
        if not text or completion.stop == "refusal":
            return Flaw("was empty or declined", "Write the notes now.")
        if ERROR_TEXT.fullmatch(text):
            return Flaw("was an error message", "Write the notes now.")
        if tokens.count(text) >= self.replaces:
            return Flaw("was no shorter than the history, which is short already", "Be brief.", shorter=True)
        return None


def _amended(request: Request, refused: Completion) -> Request:
    """Take away what went wrong. Either change costs the prompt cache, so neither is made up front."""
    message = refused.message
    if message.calls:
        return replace(request, allow_calls=False)
    if refused.stop == "length" or not message.text.strip():
        return replace(request, effort="off")
    return request
