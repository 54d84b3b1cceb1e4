"""A few small real requests, which show what works with a provider. They hold nothing of the user's."""

import base64
import io
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from dline_jupyter.agent.prompts import SHORT_SYSTEM
from dline_jupyter.compaction import flaws, wording
from dline_jupyter.concurrency import Cancel
from dline_jupyter.context import tokens
from dline_jupyter.errors import ProviderError
from dline_jupyter.events import Listener, Preparing
from dline_jupyter.masking import mask
from dline_jupyter.messages import Completion, Image, Message, Request, Usage
from dline_jupyter.model import Model
from dline_jupyter.providers import tariff
from dline_jupyter.providers.base import Draft
from dline_jupyter.settings import Dline
from dline_jupyter.tools import builtin

REQUESTS = 6
CACHED_TOKENS = 5_000  # some of Claude's models cache no less than 4,096
SMALL_CACHED_TOKENS = 300  # a server on this machine caches any length, and reads slowly
OUTPUT_TOKENS = 2_048  # with room to think
PICTURE_PIXELS = 64
ATTEMPTS = 2
DEADLINE_SECONDS = 90
SERIAL_DEADLINE_SECONDS = 300  # a server on this machine may first have to load its model
FILLER = "Row {} of the sample has nothing of note."
COUNT = "Count from one to ten, in words."
COLOUR = "Name the colour of this picture, in one word. Call no tool."
SUM = "<kernel>\nunits: list of 4 int\n</kernel>\n\nCall python to print the sum of units."

# "absent" is something that this model or server lacks, and that Dline does without.
type State = Literal["works", "absent", "fails"]


@dataclass(frozen=True)
class Finding:
    name: str
    state: State
    detail: str


class Doctor:
    """One examination of one model."""

    def __init__(self, model: Model, settings: Dline, emit: Listener, cancel: Cancel) -> None:
        self._model = model
        self._settings = settings
        self._emit = emit
        self._cancel = cancel
        self._replies: list[Completion] = []
        self._retries: list[str] = []
        self._deltas = 0  # of the latest reply
        self._history: list[Message] = []
        window = model.limits.window
        size = SMALL_CACHED_TOKENS if model.provider.profile.is_serial else CACHED_TOKENS
        self._padding = min(size, window // 4) if window else size
        self._output = min(OUTPUT_TOKENS, model.max_output, (window or 4 * OUTPUT_TOKENS) // 4)
        rows = map(FILLER.format, range(self._padding // tokens.rough(FILLER)))
        # The label keeps an earlier examination's cache from passing for this one's.
        self._system = f"{SHORT_SYSTEM}\n\nSample {secrets.token_hex(4)}. {' '.join(rows)}"

    def most_dollars(self) -> float | None:
        """What it costs if nothing is cached and each reply is as long as it may be."""
        usage = Usage(input_tokens=2 * self._padding + self._output, output_tokens=self._output)
        each = tariff.cost(self._model.endpoint, usage, None)
        return None if each is None else REQUESTS * each

    def examine(self) -> list[Finding]:
        first = self._checked("Streaming", self._streaming)
        if first.state == "fails":
            return [first, self._window()]  # the rest would only repeat it
        return [
            first,
            self._checked("Cache hit", self._cache),
            self._checked("Tool round trip", self._tool),
            self._checked("Image", self._image),
            self._checked("Summary", self._summary),
            *self._from_replies(),
            self._window(),
        ]

    def _checked(self, name: str, check: Callable[[], tuple[State, str]]) -> Finding:
        self._emit(Preparing(f"Checking: {name.lower()}…"))
        self._retries.clear()
        try:
            state, detail = check()
        except ProviderError as error:
            return Finding(name, "fails", mask(str(error)))
        if self._retries:
            detail += f" It had to be tried again: {self._retries[0]}"
        return Finding(name, state, mask(detail))

    def _streaming(self) -> tuple[State, str]:
        reply = self._send([Message("user", COUNT)]).message
        if not (reply.text.strip() or reply.calls or reply.thinking):
            return "fails", "The reply was empty."
        if self._deltas > 1 or reply.calls:
            return "works", "The reply came as it was written."
        return "absent", "The reply came in one piece. A proxy may be holding it back."

    def _cache(self) -> tuple[State, str]:
        usage = self._send([Message("user", COUNT)]).usage
        if usage and usage.cache_read_tokens:
            return (
                "works",
                f"{usage.cache_read_tokens:,} of {usage.prompt_tokens:,} tokens were read from it.",
            )
        return "absent", "The same request again reported none."

    def _tool(self) -> tuple[State, str]:
        asked = Message("user", SUM)
        reply = self._send([asked]).message
        if not reply.calls:
            return "fails", "The model made no call. It may be too small, or its server may drop the tools."
        self._history = [asked, reply, *(Message("tool", "41", call_id=call.id) for call in reply.calls)]
        answer = self._send(self._history).message
        self._history += [] if answer.calls else [answer]
        return "works", "The model made a call, and the server took its result."

    def _image(self) -> tuple[State, str]:
        asked = Message("user", COLOUR, images=(_picture(),))
        answer = self._send([asked]).message.text if self._model.limits.images else ""
        if not self._model.limits.images:
            return "absent", "This model takes none, so it is told of plots in words."
        if re.search(r"\bgreen\b", answer, re.IGNORECASE):
            return "works", "The model saw it."
        return "absent", "The server took one, but the model did not name its colour."

    def _summary(self) -> tuple[State, str]:
        history = self._history or [
            Message("user", COUNT),
            Message("assistant", "One, two, and so on to ten."),
        ]
        if self._settings.summary_strategy == "auto" and self._model.provider.compacts_natively:
            try:
                self._model.send(
                    self._request(history), "check", self._cancel, native=True, attempts=ATTEMPTS
                )
            except ProviderError as error:
                return "fails", f"{error} For text summaries, set summary_strategy to rolling."
            return "works", "The provider's own compaction answered."
        asked = wording.request(wording.task(short=True, todo="", focus=""), "", self._output // 4)
        if flaw := flaws.flaw_in(self._send([*history, asked], allow_calls=False), OUTPUT_TOKENS):
            return "fails", f"The reply {flaw.description}."
        return "works", "The model wrote one."

    def _from_replies(self) -> Iterator[Finding]:
        if any(reply.message.thinking or reply.message.opaque for reply in self._replies):
            yield Finding("Thinking", "works", "It arrived separately from the answer.")
        else:
            yield Finding("Thinking", "absent", f"None came at the effort {self._settings.effort}.")
        spend = self._model.spend
        if all(reply.usage for reply in self._replies):
            yield Finding("Usage", "works", f"{spend.usage.total_tokens:,} tokens were reported.")
        else:
            yield Finding("Usage", "absent", "The server reports none, so the meter only estimates.")
        if spend.unpriced_requests:
            yield Finding("Price", "absent", "Costs are unknown. Give the model's prices in config.toml.")
        else:
            yield Finding("Price", "works", f"These checks cost ${spend.total_cost_usd:.4f}.")

    def _window(self) -> Finding:
        if window := self._model.limits.window:
            return Finding("Window", "works", f"{window:,} tokens.")
        return Finding("Window", "fails", "It is unknown, so nothing compacts in time. Set context_window.")

    def _request(self, messages: Sequence[Message]) -> Request:
        python = builtin.offered(small=True, has_page=False)[0].definition
        is_serial = self._model.provider.profile.is_serial
        deadline = SERIAL_DEADLINE_SECONDS if is_serial else DEADLINE_SECONDS
        effort = self._settings.effort
        return Request(self._system, (python,), messages, self._output, effort, deadline_seconds=deadline)

    def _send(self, messages: Sequence[Message], *, allow_calls: bool = True) -> Completion:
        def count(_: str) -> None:
            self._deltas += 1

        def start() -> Draft:
            self._deltas = 0
            return Draft(count, count)

        reply = self._model.send(
            replace(self._request(messages), allow_calls=allow_calls),
            "check",
            self._cancel,
            start=start,
            on_retry=lambda retry: self._retries.append(retry.reason),
            attempts=ATTEMPTS,
        )
        if reply.stop == "refusal":
            raise ProviderError("The model declined a harmless request. A content filter may be too strict.")
        self._replies.append(reply)
        return reply


def _picture() -> Image:
    import PIL.Image

    file = io.BytesIO()
    PIL.Image.new("RGB", (PICTURE_PIXELS, PICTURE_PIXELS), "green").save(file, "PNG")
    return Image(base64.b64encode(file.getvalue()).decode(), "image/png", PICTURE_PIXELS, PICTURE_PIXELS)
