"""Chat Completions, as OpenAI and the many compatible servers speak it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from dline_jupyter.messages import Call, Image, Message, Request
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.profile import Profile
from dline_jupyter.providers.protocols.chat_reader import ChatReader
from dline_jupyter.providers.protocols.wire import SCHEMA_NAME, Json, Wire, data_url, encode, valid_arguments

IMAGES_FOLLOW = "[The images are in the next message.]"
IMAGES_FROM_TOOLS = "These are the images from the tool results above."
ACKNOWLEDGEMENT = Message("assistant", "Noted.")
GO_ON = Message("user", "Go on.")
MISTRAL_ID = re.compile("[A-Za-z0-9]{9}")
THINKING_FIELDS = ("reasoning_content", "reasoning")


class ChatCompletions(Wire):
    """Writes requests in Chat Completions."""

    path = "/chat/completions"
    reader = ChatReader
    optional: ClassVar[Mapping[str, str]] = {
        **Wire.optional,
        "stream_options": "stream_options",
        "max_tokens": "use 'max_completion_tokens'",
        "reasoning_effort": "reasoning.effort|think value|support thinking",
        "reasoning_content": r"reasoning(_content)?\W.{0,40}(unsupported|not permitted)",
        "cache_control": "cache_control|content.{0,3} must be a string",
        "foreign ids": r"tool.call.id.{0,120}length (of )?9\b",
        "repeated roles": "roles must alternate|successive user"
        "|(role|messages?) .{0,20}user.{0,3} (after|follow).{0,20}(tool|user)",
    }

    def __init__(self, endpoint: Endpoint, profile: Profile, images: bool) -> None:
        super().__init__(endpoint, profile, images)
        demands = profile.demands_reasoning
        self._demands_reasoning = "deepseek" in endpoint.known_as.lower() if demands is None else demands

    @property
    def marks_cache(self) -> bool:
        """Claude caches nothing without marks, whichever gateway it is behind."""
        return self.family.name == "claude" and "cache_control" not in self.refused

    @property
    def calls_under_a_schema(self) -> bool:
        """Servers of open models hold the whole reply to the schema, so the model could only guess."""
        return self.family.name in ("gpt", "claude")

    def arranged(self, messages: Sequence[Message]) -> Sequence[Message]:
        return list(_alternating(messages)) if "repeated roles" in self.refused else messages

    def keeps_id(self, id: str) -> object:
        if "foreign ids" in self.refused:
            return MISTRAL_ID.fullmatch(id)
        # Other servers need their own ids back, such as Kimi's "functions.read:0".
        return super().keeps_id(id) if self.family.name in ("gpt", "claude") else id

    def options(self, request: Request) -> Json:
        modern = self.profile.takes_max_completion_tokens or "max_tokens" in self.refused
        modern |= self.family.name == "gpt" and bool(self.family.efforts)
        limit = "max_completion_tokens" if modern else "max_tokens"
        options: Json = {"model": self.endpoint.model, limit: request.max_output_tokens, "stream": True}
        if "stream_options" not in self.refused:
            options["stream_options"] = {"include_usage": True}
        if request.tools:
            functions = (
                {"name": tool.name, "description": tool.description, "parameters": tool.schema}
                for tool in request.tools
            )
            options["tools"] = [{"type": "function", "function": function} for function in functions]
            if not request.allow_calls:
                options["tool_choice"] = "none"
        if request.cache_key and self.takes_cache_key:
            options["prompt_cache_key"] = request.cache_key
        if schema := self.reply_schema(request):
            named = {"name": SCHEMA_NAME, "schema": schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        if "reasoning_effort" not in self.refused:
            options |= self.profile.reasoning(request, self.family)
        return options

    def leading(self, request: Request) -> list[bytes]:
        if not request.system:
            return []
        return [
            encode({"role": "system", "content": self._content(request.system, (), self.breakpoint(request))})
        ]

    def items(self, group: Sequence[Message], mark: Json) -> list[Json]:
        items: list[Json] = []
        images: list[Image] = []
        for message in group:
            if message.role == "assistant":
                items.append(self._reply(message))
            elif message.role == "user":
                items.append({"role": "user", "content": self._content(message.text, message.images)})
            else:
                text = f"{message.text}\n{IMAGES_FOLLOW}".lstrip() if message.images else message.text
                items.append(
                    {"role": "tool", "tool_call_id": message.call_id, "content": self._content(text)}
                )
                images += message.images
        if images and "repeated roles" in self.refused:
            items.append(self._reply(ACKNOWLEDGEMENT))
        if images:
            items.append({"role": "user", "content": self._content(IMAGES_FROM_TOOLS, images)})
        if mark and isinstance(content := items[-1]["content"], list):
            content[-1] |= mark
        return items

    def _content(self, text: str, images: Sequence[Image] = (), mark: Json | None = None) -> str | list[Json]:
        """Where any message may take a breakpoint, all have parts, so that the mark alone differs."""
        if not (images or self.marks_cache):
            return text
        parts: list[Json] = [{"type": "text", "text": text, **(mark or {})}] if text else []
        return parts + [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images]

    def _reply(self, message: Message) -> Json:
        own = self.own(message) or {}
        item: Json = {"role": "assistant", "content": message.text if message.text.strip() else None}
        if calls := [_call(call) for call in message.calls]:
            item["tool_calls"] = calls
            signatures = own.get("signatures") or [self.profile.unsigned]
            for call, signature in zip(calls, signatures, strict=False):
                call |= {"extra_content": signature} if signature else {}
        if details := own.get("reasoning_details"):
            item["reasoning_details"] = details
        if "reasoning_content" in self.refused:
            return item
        if self._demands_reasoning:
            item["reasoning_content"] = ""
        for name in THINKING_FIELDS:  # in the one that it came in
            if own.get(name) and not details:
                item[name] = message.thinking
        return item


def _alternating(messages: Sequence[Message]) -> Iterator[Message]:
    """For templates in which each user's message follows an answer, and no answer follows another."""
    is_users_turn = True
    for message in messages:
        if message.role == "assistant" and not (message.calls or message.text.strip()):
            continue
        if message.role == "user" and not is_users_turn:
            yield ACKNOWLEDGEMENT
        elif message.role == "assistant" and is_users_turn:
            yield GO_ON
        yield message
        is_users_turn = message.role == "assistant" and not message.calls


def _call(call: Call) -> Json:
    return {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": valid_arguments(call)},
    }
