"""OpenAI's Responses protocol, and its own compaction."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import msgspec

from dline_jupyter.messages import Call, Completion, Message, Opaque, Request, Usage
from dline_jupyter.providers.base import Draft
from dline_jupyter.providers.failures import Garbled, Reported
from dline_jupyter.providers.families import nearest_effort
from dline_jupyter.providers.protocols.wire import (
    SCHEMA_NAME,
    TICKS_PER_DOLLAR,
    Count,
    Dollars,
    Json,
    Reader,
    Ticks,
    Wire,
    data_url,
    decode,
    overlapping_usage,
    valid_arguments,
)

MIN_OUTPUT_TOKENS = 16
COMPACT_PATH = "/responses/compact"
COMPACT_OPTIONS = ("model", "instructions", "tools", "reasoning", "prompt_cache_key")
TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
THINKING_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _Cached(msgspec.Struct):
    cached_tokens: Count = None
    cache_write_tokens: Count = None


class _Billed(msgspec.Struct):
    input_tokens: Count = None
    input_tokens_details: _Cached | None = None
    output_tokens: Count = None
    cost: Dollars = None
    cost_in_usd_ticks: Ticks = None

    def dollars(self) -> float | None:
        return self.cost if self.cost_in_usd_ticks is None else self.cost_in_usd_ticks / TICKS_PER_DOLLAR

    def usage(self) -> Usage | None:
        if not self.input_tokens:
            return None
        cached = self.input_tokens_details or _Cached()
        return overlapping_usage(
            self.input_tokens, cached.cached_tokens, cached.cache_write_tokens, self.output_tokens
        )


class _Part(msgspec.Struct):
    text: str | None = None
    refusal: str | None = None


class OutputItem(msgspec.Struct):
    """What is read of an output item. The item itself goes back with all its fields."""

    type: str = "message"
    status: str | None = None
    content: list[_Part] | str | None = None
    summary: list[_Part] | None = None
    encrypted_content: str | None = None
    phase: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        texts = (part.text or part.refusal or "" for part in self.summary or self.content or ())
        return ("\n\n" if self.summary else "").join(texts)

    @property
    def is_refusal(self) -> bool:
        return isinstance(self.content, list) and any(part.refusal for part in self.content)


class Incomplete(msgspec.Struct):
    reason: str | None = None


class Response(msgspec.Struct):
    status: str | None = None
    output: list[Json] | None = None
    incomplete_details: Incomplete | None = None
    usage: _Billed | None = None
    error: Any = None


class Compaction(msgspec.Struct):
    output: list[msgspec.Raw] | None = None
    usage: _Billed | None = None
    error: Any = None


class _Event(msgspec.Struct):
    type: str = ""
    delta: Any = None
    item: Json | None = None
    response: Response | None = None
    error: Any = None
    code: Any = None
    message: Any = None


_EVENT = msgspec.json.Decoder(_Event)
_RESPONSE = msgspec.json.Decoder(Response)
_COMPACTION = msgspec.json.Decoder(Compaction)
_ITEM = msgspec.json.Decoder(OutputItem)


class ResponsesReader(Reader):
    """Collects one reply in OpenAI's Responses, item by item."""

    def __init__(self, wire: Wire, request: Request, draft: Draft) -> None:
        super().__init__(wire, request, draft)
        self._done: list[Json] = []
        self._items: list[OutputItem] = []
        self._thought = self._wrote = False
        self._separator = ""  # what must come before the next text, which begins a new message

    def event(self, data: str) -> bool:
        event = decode(data, _EVENT)
        if event.type in TEXT_DELTAS:
            self._write(_delta(event))
        elif event.type in THINKING_DELTAS:
            self._thought = True
            self.draft.think(_delta(event))
        elif event.type == "response.reasoning_summary_part.added" and self._thought:
            self.draft.think("\n\n")
        elif event.type == "response.output_item.done" and event.item:
            self._done.append(event.item)
            self._separator = "\n\n" if self._wrote else ""
        elif event.type in FINAL_EVENTS and event.response:
            self._finish(event.response, event.type.removeprefix("response."))
        elif event.error or event.type == "error":
            raise Reported(event.error or {"code": event.code, "message": event.message})
        return self.stop is not None

    def document(self, data: str) -> None:
        response = decode(data, _RESPONSE)
        if response.error or response.output is not None:
            self._finish(response, response.status or "completed")

    def calls(self) -> list[Call]:
        return [
            Call(item.call_id or "", item.name or "", item.arguments or "")
            for item in self._items
            if item.type == "function_call"
        ]

    def opaque(self, calls: int) -> Opaque | None:
        """The output, where it holds more than the text and the calls."""
        kept: list[tuple[OutputItem, Json]] = []
        for item, raw in zip(self._items, self._done, strict=True):
            if item.type == "function_call" and (calls := calls - 1) < 0:
                break
            # Nothing is stored on the server, so reasoning can go back only with its content.
            if item.type != "reasoning" or item.encrypted_content or item.content:
                kept.append((item, raw))
        # Reasoning is refused without the item that followed it.
        while kept and kept[-1][0].type == "reasoning":
            kept.pop()
        if not any(item.type == "reasoning" or item.phase for item, _ in kept):
            return None
        return self.wire.seal([raw for _, raw in kept])

    def _write(self, text: str) -> None:
        self.draft.write(self._separator + text)
        self._separator = ""
        self._wrote = True

    def _finish(self, response: Response, status: str) -> None:
        draft = self.draft
        if response.usage:
            draft.usage = response.usage.usage()
            draft.cost_usd = response.usage.dollars()
        if response.error or status not in ("completed", "incomplete"):
            raise Reported(response.error or f"The response is {status}")
        self._done = max(self._done, response.output or [], key=len)
        try:
            self._items = msgspec.convert(self._done, list[OutputItem])
        except msgspec.ValidationError:
            raise Garbled("holds an item that the protocol does not describe") from None
        if not self._thought:
            draft.think(_texts(self._items, "reasoning"))
        if not self._wrote:
            draft.write(_texts(self._items, "message"))

        cut = "incomplete" in (status, response.status, *(item.status for item in self._items))
        is_filtered = response.incomplete_details == Incomplete("content_filter")
        if is_filtered or any(item.is_refusal for item in self._items):
            self.stop = "refusal"
        else:
            self.stop = "length" if cut or self.used_whole_limit(_output_limit(self.request)) else "end"


def _delta(event: _Event) -> str:
    if not isinstance(event.delta, str):
        raise Garbled("holds a delta that is not text")
    return event.delta


def _texts(items: Sequence[OutputItem], kind: str) -> str:
    return "\n\n".join(item.text for item in items if item.type == kind and item.text)


def _output_limit(request: Request) -> int:
    return max(MIN_OUTPUT_TOKENS, request.max_output_tokens)


class Responses(Wire):
    """Writes requests in OpenAI's Responses, and reads its native compactions."""

    path = "/responses"
    messages_field = "input"
    reader = ResponsesReader
    optional: ClassVar[Mapping[str, str]] = {**Wire.optional, "summary": "reasoning.summar"}

    def options(self, request: Request) -> Json:
        options: Json = {"model": self.endpoint.model, "max_output_tokens": _output_limit(request)}
        options |= {"stream": True, "store": False}
        if request.system:
            options["instructions"] = request.system
        if request.tools:
            # Unless told otherwise, the server makes every optional argument required.
            options["tools"] = [
                {"type": "function", "name": tool.name, "description": tool.description}
                | {"parameters": tool.schema, "strict": False}
                for tool in request.tools
            ]
            if not request.allow_calls:
                options["tool_choice"] = "none"
        if request.cache_key and self.takes_cache_key:
            options["prompt_cache_key"] = request.cache_key
        if schema := self.reply_schema(request):
            named = {"name": SCHEMA_NAME, "schema": schema, "strict": True}
            options["text"] = {"format": {"type": "json_schema", **named}}
        effort = nearest_effort(request.effort, self.family.efforts) if self.family.name == "gpt" else None
        if effort == "off":
            options["reasoning"] = {"effort": "none"}
        elif effort:
            summary = {} if "summary" in self.refused else {"summary": "auto"}
            options |= {
                "reasoning": {"effort": effort, **summary},
                "include": ["reasoning.encrypted_content"],
            }
        return options

    def compact_options(self, request: Request) -> Json:
        return {name: value for name, value in self.options(request).items() if name in COMPACT_OPTIONS}

    def compaction(self, data: str) -> Completion:
        compaction = decode(data, _COMPACTION)
        if compaction.error:
            raise Reported(compaction.error)
        if not compaction.output:
            raise Garbled("holds no compacted conversation")
        raws = [bytes(raw).decode() for raw in compaction.output]
        text = _texts([decode(raw, _ITEM) for raw in raws], "message")
        message = Message("user", text, opaque=Opaque(self.origin, f"[{','.join(raws)}]"))
        billed = compaction.usage
        return (
            Completion(message, "end", billed.usage(), billed.dollars())
            if billed
            else Completion(message, "end")
        )

    def items(self, group: Sequence[Message], mark: Json) -> list[Json]:
        items: list[Json] = []
        for message in group:
            if message.role == "assistant":
                items += self._reply(message)
            elif message.role == "user":
                items.append({"role": "user", "content": _content(message)})
            else:
                items.append(
                    {"type": "function_call_output", "call_id": message.call_id, "output": _content(message)}
                )
        return items

    def _reply(self, message: Message) -> list[Json]:
        calls = (
            {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": valid_arguments(call),
            }
            for call in message.calls
        )
        items: list[Json] = []
        for item in self.own(message) or _said(message):
            if item.get("type") != "function_call":
                items.append(item)
            elif call := next(calls, None):
                items.append(item | call)
        return [*items, *calls]


def _said(message: Message) -> list[Json]:
    return [{"type": "message", "role": "assistant", "content": message.text}] if message.text.strip() else []


def _content(message: Message) -> str | list[Json]:
    if not message.images:
        return message.text
    parts: list[Json] = [{"type": "input_text", "text": message.text}] if message.text else []
    return parts + [
        {"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in message.images
    ]
