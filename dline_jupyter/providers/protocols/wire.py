"""What the three protocols share: building a request's body, and collecting a reply."""

import json
import re
import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec.structs import replace

from dline_jupyter.errors import ProviderError
from dline_jupyter.messages import (
    Call,
    Completion,
    Image,
    Message,
    Opaque,
    Request,
    Stop,
    Usage,
    read_arguments,
    well_formed,
)
from dline_jupyter.providers.base import Draft, Endpoint
from dline_jupyter.providers.failures import Garbled, MalformedCall
from dline_jupyter.providers.families import family_of
from dline_jupyter.providers.profile import Profile
from dline_jupyter.providers.protocols.inline import has_written_call
from dline_jupyter.providers.protocols.transcript import PORTABLE_ID, Transcript

# A conversation's must outlast those of a round of subagents: it knows where the provider's cache ends.
MAX_TRANSCRIPTS = 24
TICKS_PER_DOLLAR = 10**10  # in which xAI reports a cost
SCHEMA_NAME = "answer"
NO_TEXT = "(empty)"
NO_IMAGE = "[An image is left out here, because this model can't see images.]"
REFUSED_THINKING = re.compile(
    r"(thinking|thought).{0,60}(signature|cannot be modified)|signature.{0,40}thinking|encrypted.content"
    r"|invalid .{0,10}thinking. block|bound to a different conversation"
    r"|type .reasoning. was provided|required .reasoning. item",
    re.IGNORECASE,
)

type Json = dict[str, Any]
type Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)] | None
type Dollars = Annotated[float, msgspec.Meta(ge=0)] | None
type Ticks = Annotated[int, msgspec.Meta(ge=0, le=10**18)] | None


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return well_formed(json.dumps(value, ensure_ascii=False)).encode()


def decode[Shape](text: str, decoder: msgspec.json.Decoder[Shape]) -> Shape:
    try:
        try:
            return decoder.decode(text)
        except msgspec.DecodeError:
            # msgspec refuses half of a surrogate pair, which a model can write.
            return decoder.decode(encode(json.loads(text)))
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise Garbled("is not the JSON that the protocol describes") from None


def parsed_arguments(text: str) -> Json | None:
    try:
        return read_arguments(text)
    except ValueError:
        return None


def valid_arguments(call: Call) -> str:
    """Many servers parse the arguments of earlier calls, and would refuse every request after a bad one."""
    valid = parsed_arguments(call.arguments) is not None
    return call.arguments if valid else encode({"invalid_json": call.arguments}).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def overlapping_usage(prompt: int | None, read: int | None, written: int | None, output: int | None) -> Usage:
    """From OpenAI's way of counting, in which the prompt includes what was cached."""
    read, written = read or 0, written or 0
    return Usage(max(0, (prompt or 0) - read - written), read, written, output or 0)


class Reader(ABC):
    """Collects one reply, from its events or from one document."""

    def __init__(self, wire: "Wire", request: Request, draft: Draft) -> None:
        self.wire = wire
        self.request = request
        self.draft = draft
        self.stop: Stop | None = None  # None until the server has said that the reply is over
        self.fingerprint: object = None  # by which a server may tell what it is

    @abstractmethod
    def event(self, data: str) -> bool:
        """Take one event. True if it was the last."""

    @abstractmethod
    def document(self, data: str) -> None:
        """Take a whole reply, from a server that did not stream it."""

    @abstractmethod
    def calls(self) -> list[Call]: ...

    @abstractmethod
    def opaque(self, calls: int) -> Opaque | None:
        """What must go back with the reply, of whose calls only the first `calls` are kept."""

    def words(self) -> tuple[str, str]:
        """The reply's text, and its thinking."""
        return self.draft.text, self.draft.thinking

    def completion(self) -> Completion:
        draft = self.draft
        stop = self.stop
        calls = self.calls()
        if stop is None:
            raise Garbled("ended before it was complete")
        if stop == "refusal":
            calls = []
        elif stop == "length":
            calls = calls[:-1]  # even if it parses: some servers close the JSON of a call that they cut
        else:
            stop = "calls" if calls else "end"
        text, thinking = self.words()
        distinct: dict[str, Call] = {}
        for call in calls:
            if not call.name:
                raise Garbled("holds a tool call with no name")
            id = call.id if call.id and call.id not in distinct else f"call_{secrets.token_hex(12)}"
            distinct[id] = Call(id, call.name, call.arguments if call.arguments.strip() else "{}")
        if stop == "end" and self._has_written_call(text):
            raise MalformedCall("The model wrote a tool call as text.")
        message = Message(
            "assistant",
            text,
            calls=tuple(distinct.values()),
            thinking=thinking,
            opaque=self.opaque(len(calls)),
        )
        return Completion(message, stop, draft.usage, draft.cost_usd)

    def _has_written_call(self, text: str) -> bool:
        names = [tool.name for tool in self.request.tools] if self.request.allow_calls else []
        return has_written_call(text, names)

    def used_whole_limit(self, limit: int) -> bool:
        """For servers that report a reply which they cut as complete."""
        return self.draft.usage is not None and self.draft.usage.output_tokens == limit


class Wire(ABC):
    """One protocol, as one endpoint speaks it."""

    path: ClassVar[str]
    messages_field: ClassVar[str] = "messages"
    reader: ClassVar[type[Reader]]
    # What a request can do without, and the words in which servers refuse it.
    optional: ClassVar[Mapping[str, str]] = {
        "images": r"image.{0,80}(not |un)support|(not|n't|unknown variant|missing data|found that support)"
        r".{0,40}(image[ _](input|url)|images|multi-?modal|\bvision)|image_url is only supported"
        r"|at most \d+ image|content.{0,3} must be a string",
        "ttl": r"\bttl\b",
        "reply schema": r"response.format|json_schema|output_config(?!\.effort)|(text|output).format"
        r"|structured.output|schema is too|grammar|response.mime.type",
    }

    def __init__(self, endpoint: Endpoint, profile: Profile, images: bool) -> None:
        self.endpoint = endpoint
        self.origin = endpoint.origin
        self.family = family_of(endpoint.known_as)
        self.profile = profile
        # A proxy under the vendor's name might refuse the field.
        self.takes_cache_key = profile.takes_cache_key and endpoint.vendor is not None
        self.refused: set[str] = set() if images else {"images"}
        self._void: set[Opaque] = set()  # thinking that the server has refused to take back
        self._transcripts: dict[Message | None, Transcript] = {}  # by first message, least recent first
        self._lock = threading.Lock()

    @property
    def marks_cache(self) -> bool:
        return False

    @property
    def calls_under_a_schema(self) -> bool:
        return not self.profile.is_serial

    @abstractmethod
    def options(self, request: Request) -> Json:
        """Every field of the body but the messages."""

    @abstractmethod
    def items(self, group: Sequence[Message], mark: Json) -> Sequence[object]:
        """A user's message, or an assistant's and the results of its calls, as the protocol has them.

        `mark` is the cache breakpoint to put at its end, if any.
        """

    def leading(self, request: Request) -> list[bytes]:
        """Items that go before the messages."""
        return []

    def arranged(self, messages: Sequence[Message]) -> Sequence[Message]:
        """The messages, with any that the server needs between them."""
        return messages

    def breakpoint(self, request: Request) -> Json:
        lifetime = {"ttl": "1h"} if request.cache_long and "ttl" not in self.refused else {}
        return {"cache_control": {"type": "ephemeral", **lifetime}} if self.marks_cache else {}

    def reply_schema(self, request: Request) -> Json | None:
        """The schema that the server is to enforce. Some would then let the model make no call."""
        may_call = bool(request.tools) and request.allow_calls
        if "reply schema" in self.refused or (may_call and not self.calls_under_a_schema):
            return None
        return request.reply_schema

    def keeps_id(self, id: str) -> object:
        return PORTABLE_ID.fullmatch(id)

    def body(self, request: Request, options: Json) -> list[bytes]:
        """The JSON, in parts that are to be joined by commas."""
        with self._lock:
            first = request.messages[0] if request.messages else None
            # It is put back only once whole, so an interrupt can't leave one half updated.
            kept = self._transcripts.pop(first, None)
            transcript = kept or Transcript(self._encode, self.keeps_id)
            transcript.update(self.arranged(request.messages))
            parts = (
                transcript.marked_fragments(self.breakpoint(request), request.cache_tail, request.stable)
                if self.marks_cache
                else transcript.fragments()
            )
            if kept or request.cache_tail:  # one that nothing follows would only push others out
                self._transcripts[first] = transcript
            if len(self._transcripts) > MAX_TRANSCRIPTS:
                del self._transcripts[next(iter(self._transcripts))]
        options = self.profile.amend(self.endpoint, options) | dict(self.endpoint.options)
        parts[:0] = self.leading(request)
        parts = parts or [b""]
        parts[0] = b'%b,"%b":[%b' % (encode(options)[:-1], self.messages_field.encode(), parts[0])
        parts[-1] += b"]}"
        return parts

    def give_up(self, complaint: str, already: frozenset[str]) -> bool:
        """Leave out from now on what the server complains of. True if the refused request still had it."""
        named = {name for name, words in self.optional.items() if re.search(words, complaint, re.IGNORECASE)}
        with self._lock:
            if named - self.refused:
                self.refused |= named
                self._transcripts.clear()
        return bool(named - already)

    def give_up_thinking(self, complaint: str, request: Request) -> bool:
        """If the server refuses this request's thinking, send none of it again. True if it had any."""
        if not REFUSED_THINKING.search(complaint):
            return False
        replies = (message for message in request.messages if message.role == "assistant")
        sent = {reply.opaque for reply in replies if reply.opaque and reply.opaque.origin == self.origin}
        with self._lock:
            fresh = sent - self._void
            self._void |= fresh
            self._transcripts.clear()
        return bool(fresh)

    def own(self, message: Message) -> Any:
        """The blocks that this endpoint wrote with the message, if it did."""
        opaque = message.opaque
        is_own = opaque and opaque.origin == self.origin and not (self._void and opaque in self._void)
        return msgspec.json.decode(opaque.data) if opaque and is_own else None

    def seal(self, blocks: object, *, bound: bool = False) -> Opaque:
        return Opaque(self.origin, encode(blocks).decode(), bound)

    def _encode(self, group: Sequence[Message], mark: Json) -> bytes:
        first = group[0]
        if first.role == "user" and first.opaque:
            if first.opaque.origin != self.origin:
                raise ProviderError(
                    f"This conversation was compacted by {first.opaque.origin}, and no other model can read "
                    "that. Switch back with /model, or go back to before the compaction with /restore."
                )
            return first.opaque.data[1:-1].encode()
        if first.role == "assistant" and not (first.calls or first.text.strip()):
            return b""
        return encode(self.items([self._acceptable(message) for message in group], mark))[1:-1]

    def _acceptable(self, message: Message) -> Message:
        if message.images and "images" in self.refused:
            return replace(message, text=f"{message.text}\n{NO_IMAGE}".lstrip(), images=())
        if message.role != "assistant" and (not message.text or message.text.isspace()):
            return replace(message, text="" if message.images else NO_TEXT)
        return message
