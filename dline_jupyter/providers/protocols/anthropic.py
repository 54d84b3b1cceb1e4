"""Anthropic's Messages protocol."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from dline_jupyter.messages import Call, Message, Opaque, Request, Stop, Usage
from dline_jupyter.providers.base import Draft
from dline_jupyter.providers.failures import Garbled, Reported
from dline_jupyter.providers.families import nearest_effort
from dline_jupyter.providers.protocols.wire import (
    Count,
    Dollars,
    Json,
    Reader,
    Wire,
    decode,
    encode,
    valid_arguments,
)

FIRST_ADAPTIVE_VERSION = (4, 6)
MIN_BUDGET_TOKENS = 1_024
MAX_BUDGET_SHARE = 0.75
# A change of budget empties the cache, so the default one also fits in a summary's output limit.
BUDGET_TOKENS = {"off": 0, "low": 1_024, "medium": 3_072, "high": 10_000, "xhigh": 16_000, "max": 24_000}
STOPS: dict[str | None, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
}


class _Writes(msgspec.Struct):
    ephemeral_1h_input_tokens: Count = None


class _Billed(msgspec.Struct):
    input_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    output_tokens: Count = None
    cost: Dollars = None
    cache_creation: _Writes | None = None


class ContentBlock(msgspec.Struct):
    """A content block, or a delta to one or to the message."""

    type: str = ""
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    partial_json: str | None = None
    stop_reason: str | None = None


class _Event(msgspec.Struct):
    """An event, or a whole message."""

    type: str = ""
    index: int = 0
    delta: ContentBlock | None = None
    content_block: ContentBlock | None = None
    message: "_Event | str | None" = None
    content: list[ContentBlock] | None = None
    stop_reason: str | None = None
    usage: _Billed | None = None
    error: Any = None


_EVENT = msgspec.json.Decoder(_Event)


class MessagesReader(Reader):
    """Collects one reply in Anthropic's Messages, block by block."""

    def __init__(self, wire: Wire, request: Request, draft: Draft) -> None:
        super().__init__(wire, request, draft)
        self._blocks: dict[int, ContentBlock] = {}
        self._pieces: defaultdict[int, list[str]] = defaultdict(list)
        self._reason: str | None = None

    def event(self, data: str) -> bool:
        event = decode(data, _EVENT)
        if event.type == "content_block_delta" and event.delta:
            self._extend(event.index, event.delta)
        elif event.type == "content_block_start" and event.content_block:
            self._open(event.index, event.content_block)
        elif event.type == "message_start" and isinstance(event.message, _Event):
            self._bill(event.message.usage)
        elif event.type == "message_delta":
            self._bill(event.usage)
            self._reason = (event.delta.stop_reason if event.delta else None) or self._reason
        elif event.type == "message_stop":
            self.stop = STOPS.get(self._reason, "end")
        elif event.error or event.type == "error":
            raise Reported(event.error or event.message)
        return self.stop is not None

    def document(self, data: str) -> None:
        message = decode(data, _EVENT)
        if message.error:
            raise Reported(message.error)
        self._bill(message.usage)
        if message.content is not None:
            for index, block in enumerate(message.content):
                self._open(index, block)
            self.stop = STOPS.get(message.stop_reason, "end")

    def calls(self) -> list[Call]:
        return [
            Call(block.id or "", block.name or "", self._joined(index) or encode(block.input or {}).decode())
            for index, block in self._blocks.items()
            if block.type == "tool_use"
        ]

    def opaque(self, calls: int) -> Opaque | None:
        """The blocks in their order, with a stand-in for each call."""
        blocks: list[Json] = []
        for index, block in self._blocks.items():
            text = self._joined(index)
            if block.type == "thinking" and block.signature:
                blocks.append({"type": "thinking", "thinking": text, "signature": block.signature})
            elif block.type == "redacted_thinking":
                blocks.append({"type": "redacted_thinking", "data": block.data})
            elif block.type == "text" and text.strip():
                blocks.append({"type": "text", "text": text})
            elif block.type == "tool_use" and (calls := calls - 1) >= 0:
                blocks.append({"type": "tool_use"})
        # A message may not end in thinking.
        while blocks and "thinking" in blocks[-1]["type"]:
            blocks.pop()
        if not any("thinking" in block["type"] for block in blocks):
            return None
        return self.wire.seal(blocks, bound=self.wire.family.binds_thinking)

    def _joined(self, index: int) -> str:
        return "".join(self._pieces[index])

    def _open(self, index: int, block: ContentBlock) -> None:
        if index in self._blocks:
            raise Garbled("starts a block twice")
        self._blocks[index] = block
        self._extend(index, ContentBlock(text=block.text, thinking=block.thinking))

    def _extend(self, index: int, delta: ContentBlock) -> None:
        if not (block := self._blocks.get(index)):
            raise Garbled("continues a block that it never started")
        if piece := delta.text or delta.thinking or delta.partial_json:
            self._pieces[index].append(piece)
            self.draft.write(delta.text)
            self.draft.think(delta.thinking)
        elif delta.signature:
            block.signature = delta.signature

    def _bill(self, billed: _Billed | None) -> None:
        """Each count is the total so far, and one that is left out stands."""
        if billed and any(stated := msgspec.structs.astuple(billed)[:4]):
            earlier = msgspec.structs.astuple(self.draft.usage or Usage())
            self.draft.usage = Usage(
                *(old if new is None else new for new, old in zip(stated, earlier, strict=True))
            )
            self.draft.cost_usd = billed.cost
            if billed.cache_creation:
                self.draft.long_writes = billed.cache_creation.ephemeral_1h_input_tokens


class Messages(Wire):
    """Writes requests in Anthropic's Messages."""

    path = "/v1/messages"
    reader = MessagesReader

    @property
    def marks_cache(self) -> bool:
        return True

    def options(self, request: Request) -> Json:
        options: Json = {
            "model": self.endpoint.model,
            "max_tokens": request.max_output_tokens,
            "stream": True,
        }
        if request.system.strip():
            options["system"] = [{"type": "text", "text": request.system, **self.breakpoint(request)}]
        if request.tools:
            options["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in request.tools
            ]
            if not request.allow_calls:
                options["tool_choice"] = {"type": "none"}
        options |= self._thinking(request)
        if schema := self.reply_schema(request):
            options.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
        return options

    def items(self, group: Sequence[Message], mark: Json) -> list[Json]:
        first = group[0]
        items: list[Json] = []
        if first.role == "assistant":
            items.append({"role": "assistant", "content": self._reply(first)})
        elif first.role == "user":
            items.append({"role": "user", "content": _content(first)})
        if results := [_result(message) for message in group if message.role == "tool"]:
            items.append({"role": "user", "content": results})
        if mark:
            items[-1]["content"][-1] |= mark
        return items

    def _reply(self, message: Message) -> list[Json]:
        uses = (
            {
                "type": "tool_use",
                "id": call.id,
                "name": call.name,
                "input": msgspec.json.decode(valid_arguments(call)),
            }
            for call in message.calls
        )
        blocks = self.own(message) or _content(message)
        placed = [next(uses, None) if block["type"] == "tool_use" else block for block in blocks]
        return [*filter(None, placed), *uses]

    def _thinking(self, request: Request) -> Json:
        effort = nearest_effort(request.effort, self.family.efforts)
        if self.family.name != "claude" or not effort:
            return {}
        if self.family.version < FIRST_ADAPTIVE_VERSION:
            budget = min(BUDGET_TOKENS[effort], int(request.max_output_tokens * MAX_BUDGET_SHARE))
            return (
                {"thinking": {"type": "enabled", "budget_tokens": budget}}
                if budget >= MIN_BUDGET_TOKENS
                else {}
            )
        if effort == "off":
            return {"thinking": {"type": "disabled"}}
        return {
            "thinking": {"type": "adaptive", "display": "summarized"},
            "output_config": {"effort": effort},
        }


def _content(message: Message) -> list[Json]:
    blocks: list[Json] = [{"type": "text", "text": message.text}] if message.text.strip() else []
    return blocks + [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}}
        for image in message.images
    ]


def _result(message: Message) -> Json:
    content = _content(message) if message.images else message.text
    result = {"type": "tool_result", "tool_use_id": message.call_id, "content": content}
    return result | {"is_error": True} if message.is_error else result
