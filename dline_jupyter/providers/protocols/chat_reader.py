"""A reply in Chat Completions, with the liberties that compatible servers take."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from dline_jupyter.messages import Call, Completion, Opaque, Request, Stop
from dline_jupyter.providers.base import Draft
from dline_jupyter.providers.failures import MalformedCall, Reported
from dline_jupyter.providers.protocols.inline import ThinkTags, without_opened_thinking
from dline_jupyter.providers.protocols.wire import (
    TICKS_PER_DOLLAR,
    Count,
    Dollars,
    Json,
    Reader,
    Ticks,
    Wire,
    decode,
    encode,
    overlapping_usage,
    parsed_arguments,
)

CALL_STOPS = ("tool_calls", "function_call")
STOPS: dict[str, Stop] = {
    **dict.fromkeys(("stop", *CALL_STOPS, "end_turn", "eos", "stop_sequence"), "end"),
    **dict.fromkeys(("length", "model_length", "max_tokens"), "length"),
    **dict.fromkeys(("content_filter", "refusal", "safety", "recitation", "prohibited_content"), "refusal"),
}
TAGLESS_FAMILIES = ("claude", "gpt", "gemini")  # so </think> is part of what they say
FAILED_STOPS = ("error", "insufficient_system_resource", "abort", "network_error")


class _Cached(msgspec.Struct):
    cached_tokens: Count = None
    cache_write_tokens: Count = None


class _Upstream(msgspec.Struct):
    upstream_inference_cost: Dollars = None


class _Billed(msgspec.Struct):
    prompt_tokens: Count = None
    completion_tokens: Count = None
    total_tokens: Count = None
    prompt_tokens_details: _Cached | None = None
    prompt_cache_hit_tokens: Count = None
    num_cached_tokens: Count = None
    cost: Dollars | Json = None
    cost_in_usd_ticks: Ticks = None
    is_byok: bool | None = None  # OpenRouter's `cost` is then only its own fee
    cost_details: _Upstream | None = None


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
    thinking: "list[_Part] | str | None" = None


class Delta(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[CallDelta] | None = None

    @property
    def has_anything(self) -> bool:
        return bool(self.content or self.tool_calls) or any(msgspec.structs.astuple(self))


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
    system_fingerprint: object = None


_CHUNK = msgspec.json.Decoder(Chunk)


@dataclass
class PendingCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    signature: object = None
    may_be_echo: bool = False  # of the last call's name, unless arguments follow


class ChatReader(Reader):
    """Collects one reply in Chat Completions, chunk by chunk."""

    def __init__(self, wire: Wire, request: Request, draft: Draft) -> None:
        super().__init__(wire, request, draft)
        self._calls: list[PendingCall] = []
        self._by_index: dict[int | None, PendingCall] = {}
        self._details: list[list[Json]] = []  # OpenRouter's reasoning blocks, each as its deltas
        self._thinking_field = ""
        self._text = ThinkTags(draft)
        self._has_deltas = False
        self._reason = ""  # the server's word for why the reply ended
        self._answered = False
        self._has_refused = False  # in the field for that, which comes with an ordinary finish reason

    def event(self, data: str) -> bool:
        if data.strip() != "[DONE]":
            self._take(decode(data, _CHUNK))
            return False
        self._end()
        return True

    def document(self, data: str) -> None:
        self._take(decode(data, _CHUNK))
        self._end()

    def words(self) -> tuple[str, str]:
        if self.draft.thinking or self.wire.family.name in TAGLESS_FAMILIES:
            return super().words()
        return without_opened_thinking(self.draft.text)

    def completion(self) -> Completion:
        self._text.flush()
        is_empty = not (self._calls or self.draft.text.strip())
        if is_empty and self._reason in CALL_STOPS:
            raise MalformedCall("The server says that the model called a tool, and sent no call.")
        if is_empty and self._reason and self._reason not in STOPS:
            raise Reported(f"The reply is empty, and ended with {self._reason}")
        if self.stop == "end" and self._calls and self.used_whole_limit(self.request.max_output_tokens):
            self.stop = "length"
        if self.stop and self._has_refused:
            self.stop = "refusal"
        return super().completion()

    def calls(self) -> list[Call]:
        real = (call for call in self._calls if call.arguments or not call.may_be_echo)
        return [Call(call.id, call.name, "".join(call.arguments)) for call in real]

    def opaque(self, calls: int) -> Opaque | None:
        signatures = [call.signature for call in self._calls[:calls]]
        kept = {
            self._thinking_field: bool(self._thinking_field),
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
        self.fingerprint = chunk.system_fingerprint or self.fingerprint
        if chunk.usage:
            self._bill(chunk.usage)
        if chunk.error:
            raise Reported(chunk.error)
        if not chunk.choices:
            return
        choice = chunk.choices[0]
        self._answered = True
        reason = (choice.finish_reason or "").lower()
        if choice.error or reason in FAILED_STOPS:
            raise Reported(choice.error or f"The reply ended with {reason}")
        if "malformed" in reason:
            raise MalformedCall("The server found the model's tool call malformed.")
        if choice.delta and (choice.delta.has_anything or not choice.message):
            self._has_deltas |= choice.delta.has_anything
            self._add(choice.delta, whole=False)
        elif choice.message and not self._has_deltas:
            self._add(choice.message, whole=True)
        if reason and self.stop in (None, "end"):
            self._reason = reason.partition(":")[0]
            self.stop = STOPS.get(self._reason, "end")

    def _add(self, delta: Delta, whole: bool) -> None:
        if thought := delta.reasoning_content or delta.reasoning:
            self.draft.think(thought)
            self._thinking_field = "reasoning_content" if delta.reasoning_content else "reasoning"
        self._has_refused |= bool(delta.refusal)
        content = delta.content or delta.refusal or []
        if isinstance(content, str):
            self._text.write(content)
        else:
            for part in content:
                self.draft.think(_joined(part.thinking))
                self._text.write(part.text or "")
        for detail in delta.reasoning_details or ():
            if whole or not self._details or not _continues(self._details[-1][-1], detail):
                self._details.append([])
            self._details[-1].append(detail)
        for call in delta.tool_calls or ():
            self._add_call(call, whole)

    def _add_call(self, delta: CallDelta, whole: bool) -> None:
        function = delta.function or Function()
        call = self._by_index.get(delta.index)
        if not call or whole or _starts_another(call, delta, function):
            may_be_echo = bool(
                call and function.name == call.name and not delta.id and delta.index is not None
            )
            call = self._by_index[delta.index] = PendingCall(may_be_echo=may_be_echo and not whole)
            self._calls.append(call)
        call.id = call.id or delta.id or ""
        call.name = call.name or function.name or ""
        call.signature = call.signature or delta.extra_content
        if arguments := function.arguments:
            call.arguments.append(arguments if isinstance(arguments, str) else encode(arguments).decode())

    def _bill(self, billed: _Billed) -> None:
        cached = billed.prompt_tokens_details or _Cached()
        prompt = billed.prompt_tokens
        if prompt:
            # Gemini's thinking shows only in the total.
            output = max(billed.completion_tokens or 0, (billed.total_tokens or 0) - prompt)
            read = cached.cached_tokens or billed.prompt_cache_hit_tokens or billed.num_cached_tokens
            self.draft.usage = overlapping_usage(prompt, read, cached.cache_write_tokens, output)
        if billed.is_byok:
            upstream = billed.cost_details.upstream_inference_cost if billed.cost_details else None
            fee = billed.cost if isinstance(billed.cost, float) else 0.0
            self.draft.cost_usd = None if upstream is None else fee + upstream
        elif isinstance(billed.cost, float):
            self.draft.cost_usd = billed.cost
        elif billed.cost_in_usd_ticks is not None:
            self.draft.cost_usd = billed.cost_in_usd_ticks / TICKS_PER_DOLLAR


def _starts_another(call: PendingCall, delta: CallDelta, function: Function) -> bool:
    """Gemini gives its calls no index and at times no id, and other servers give them all index 0."""
    if not (function.name and call.name):
        return False
    if delta.id:
        return delta.id != call.id
    if delta.index is None or function.name != call.name:
        return True
    # Some repeat the name with each piece of the arguments.
    is_closed = bool(call.arguments) and call.arguments[-1].rstrip().endswith("}")
    return is_closed and parsed_arguments("".join(call.arguments)) is not None


def _joined(thinking: list[_Part] | str | None) -> str | None:
    return "".join(part.text or "" for part in thinking) if isinstance(thinking, list) else thinking


def _continues(last: Json, detail: Json) -> bool:
    same = all(last.get(name) == detail.get(name) for name in ("type", "index"))
    return same and not last.get("signature") and "data" not in detail


def _merged(deltas: list[Json]) -> Json:
    merged = deltas[0] | {name: value for delta in deltas for name, value in delta.items() if value}
    for name in merged.keys() & {"text", "summary"}:
        merged[name] = "".join(str(delta.get(name) or "") for delta in deltas)
    return merged
