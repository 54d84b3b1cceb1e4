"""Getting one acceptable summary out of the model, or out of the archive if it was already paid for."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from dline_jupyter.archive.tree import Tree
from dline_jupyter.compaction import wording
from dline_jupyter.compaction.flaws import flaw_in, notes_in
from dline_jupyter.compaction.plan import SummarySizes
from dline_jupyter.concurrency import Cancel
from dline_jupyter.context.sent import Item
from dline_jupyter.errors import CompactionError, ContextOverflow
from dline_jupyter.events import Listener, SummaryDelta
from dline_jupyter.messages import Completion, Request, Usage
from dline_jupyter.model import Model, ignore
from dline_jupyter.providers.base import Draft

ATTEMPTS = 3
ATTEMPT_SECONDS = 300


class TooLarge(Exception):
    """A provider refused a request that was planned to be `size` tokens."""

    def __init__(self, size: int, window: int | None) -> None:
        self.size = size
        self.window = window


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
            expected=_expected(size, self.ordinary.expected),
            deadline_seconds=ATTEMPT_SECONDS,
        )
        length = min(request.max_output_tokens, self.replaces)
        remedy = ""

        def start() -> Draft:
            announce(False)
            return Draft((lambda text: self.emit(SummaryDelta(text))) if shown else ignore, ignore)

        def keep(completion: Completion) -> None:
            if not flaw_in(completion, self.replaces):
                self.tree.keep_intermediate(key, notes_in(completion))

        for _ in range(ATTEMPTS):
            instruction = wording.request(self.task, f"{remark} {remedy}".strip(), length)
            request = replace(request, messages=[*history, instruction])
            try:
                completion = self.model.send(
                    request, "summary", self.cancel, start=start, on_retry=self.emit, keep=keep
                )
            except ContextOverflow as error:
                raise TooLarge(size, error.window) from None
            if not (flaw := flaw_in(completion, self.replaces)):
                return notes_in(completion)
            request = _amended(request, completion)
            length = length // 2 if flaw.shorter else length
            remedy = flaw.remedy
        assert flaw
        raise CompactionError(
            f"The summary was refused {ATTEMPTS} times, the last time because it {flaw.description}. "
            "The conversation is unchanged. Run /compact to try again, or switch with /model."
        )


def _expected(size: int, ordinary: Usage) -> Usage:
    read = min(size, ordinary.cache_read_tokens)
    return Usage(size - read, read)


def _amended(request: Request, refused: Completion) -> Request:
    """Take away what went wrong. Either change costs the prompt cache, so neither is made up front."""
    message = refused.message
    if message.calls:
        return replace(request, allow_calls=False)
    if refused.stop == "length" or not notes_in(refused):
        return replace(request, effort="off")
    return request
