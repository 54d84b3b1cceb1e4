"""A reply in Chat Completions, with the liberties that compatible servers take."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from dline_jupyter.messages import Call, Completion, Opaque, Request, Stop
from dline_jupyter.providers.base import Draft
from dline_jupyter.providers.failures import Reported
from dline_jupyter.providers.protocols.wire import (
    Count,
    Dollars,
    Json,
    Reader,
    Wire,
    decode,
    encode,
    overlapping_usage,
    parsed_arguments,
)

STOPS: dict[str, Stop] = {"length": "length", "model_length": "length", "content_filter": "refusal"}
FAILED_STOPS = ("error", "insufficient_system_resource")


class _Cached(msgspec.Struct):
    cached_tokens: Count = None
    cache_write_tokens: Count = None


class _Billed(msgspec.Struct):
    prompt_tokens: Count = None
    completion_tokens: Count = None
    total_tokens: Count = None
    prompt_tokens_details: _Cached | None = None
    prompt_cache_hit_tokens: Count = None
    cost: Dollars | Json = None


class Function(msgspec.Struct):
    name: str | None = None
    arguments: str | Json | None = None


class CallDelta(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    function: Function | None = None
    extra_content: Any = None


class _Part(msgspec.Struct):
    text: str | None = None


class Delta(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[CallDelta] | None = None


class Choice(msgspec.Struct):
    delta: Delta | None = None
    message: Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class Chunk(msgspec.Struct):
    """A chunk, or a whole completion."""

    choices: list[Choice] | None = None
    usage: _Billed | None = None
    error: Any = None


_CHUNK = msgspec.json.Decoder(Chunk)


@dataclass
class PendingCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    signature: object = None


class ChatReader(Reader):
    def __init__(self, wire: Wire, request: Request, draft: Draft) -> None:
        super().__init__(wire, request, draft)
        self._calls: list[PendingCall] = []
        self._by_index: dict[int | None, PendingCall] = {}
        self._details: list[list[Json]] = []  # OpenRouter's reasoning blocks, each as its deltas
        self._reasoning_content = False
        self._answered = False

    def event(self, data: str) -> bool:
        if data.strip() != "[DONE]":
            self._take(decode(data, _CHUNK))
            return False
        self._end()
        return True

    def document(self, data: str) -> None:
        self._take(decode(data, _CHUNK))
        self._end()

    def completion(self) -> Completion:
        if self.stop == "end" and self._calls and self.used_whole_limit(self.request.max_output_tokens):
            self.stop = "length"
        return super().completion()

    def calls(self) -> list[Call]:
        return [Call(call.id, call.name, "".join(call.arguments)) for call in self._calls]

    def opaque(self, calls: int) -> Opaque | None:
        signatures = [call.signature for call in self._calls[:calls]]
        kept = {
            "reasoning_content": self._reasoning_content,
            "reasoning_details": list(map(_merged, self._details)),
            "signatures": signatures if any(signatures) else None,
        }
        family = self.wire.family
        bound = bool(self._details) and family.name == "claude" and family.binds_thinking
        kept = {name: value for name, value in kept.items() if value}
        return self.wire.seal(kept, bound=bound) if kept else None

    def _end(self) -> None:
        # Some servers never give a reason. Then only a call's own JSON shows that it is whole.
        if self.stop is None and self._answered:
            whole = all(parsed_arguments(call.arguments or "{}") is not None for call in self.calls())
            self.stop = "end" if whole else None

    def _take(self, chunk: Chunk) -> None:
        if chunk.usage:
            self._bill(chunk.usage)
        if chunk.error:
            raise Reported(chunk.error)
        if not chunk.choices:
            return
        choice, self._answered = chunk.choices[0], True
        if choice.error or choice.finish_reason in FAILED_STOPS:
            raise Reported(choice.error or f"The reply ended with {choice.finish_reason}")
        if delta := choice.delta or choice.message:
            self._add(delta, whole=choice.delta is None)
        if choice.finish_reason and self.stop in (None, "end"):
            self.stop = STOPS.get(choice.finish_reason, "end")

    def _add(self, delta: Delta, whole: bool) -> None:
        self.draft.think(delta.reasoning_content or delta.reasoning)
        self._reasoning_content |= bool(delta.reasoning_content)
        content = delta.content or delta.refusal
        self.draft.write(
            "".join(part.text or "" for part in content) if isinstance(content, list) else content
        )
        for detail in delta.reasoning_details or ():
            if whole or not self._details or not _continues(self._details[-1][-1], detail):
                self._details.append([])
            self._details[-1].append(detail)
        for call in delta.tool_calls or ():
            self._add_call(call, whole)

    def _add_call(self, delta: CallDelta, whole: bool) -> None:
        function, call = delta.function or Function(), self._by_index.get(delta.index)
        # Gemini gives its calls no index and at times no id, and other servers give them all index 0.
        another = (
            call
            and function.name
            and call.name
            and (delta.id != call.id if delta.id else delta.index is None)
        )
        if not call or whole or another:
            call = self._by_index[delta.index] = PendingCall()
            self._calls.append(call)
        call.id, call.name = call.id or delta.id or "", call.name or function.name or ""
        call.signature = call.signature or delta.extra_content
        if arguments := function.arguments:
            call.arguments.append(arguments if isinstance(arguments, str) else encode(arguments).decode())

    def _bill(self, billed: _Billed) -> None:
        cached, prompt = billed.prompt_tokens_details or _Cached(), billed.prompt_tokens
        if prompt:
            # Gemini's thinking shows only in the total.
            output = max(billed.completion_tokens or 0, (billed.total_tokens or 0) - prompt)
            read = cached.cached_tokens or billed.prompt_cache_hit_tokens
            self.draft.usage = overlapping_usage(prompt, read, cached.cache_write_tokens, output)
        if isinstance(billed.cost, float):
            self.draft.cost_usd = billed.cost


def _continues(last: Json, detail: Json) -> bool:
    same = all(last.get(name) == detail.get(name) for name in ("type", "index"))
    return same and not last.get("signature") and "data" not in detail


def _merged(deltas: list[Json]) -> Json:
    merged = deltas[0] | {name: value for delta in deltas for name, value in delta.items() if value}
    for name in merged.keys() & {"text", "summary"}:
        merged[name] = "".join(str(delta.get(name) or "") for delta in deltas)
    return merged
