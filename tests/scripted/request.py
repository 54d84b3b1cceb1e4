"""A request in no protocol's form, and the checks that all protocols share."""

import base64
import functools
import hashlib
import io
import json
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from PIL import Image

from dline_jupyter.context.tokens import count

SUMMARY_MARK = "<summary-request>"
ITEM_TOKENS = 5
CALL_TOKENS = 18
remembered = functools.lru_cache(maxsize=100_000)


class Refusal(Exception):
    def __init__(self, message, status=400, code=None):
        super().__init__(message)
        self.status, self.code = status, code


class Call(NamedTuple):
    id: str
    name: str
    arguments: str

    @property
    def input(self):
        return json.loads(self.arguments)


class Message(NamedTuple):
    role: str  # user, assistant, tool or compaction
    text: str = ""
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    images: int = 0
    thinking: str = ""
    is_error: bool = False


class Block(NamedTuple):
    """The unit of a prompt that the cache can tell apart."""

    key: int
    tokens: int
    kind: str
    marked: int = 0  # of a cache breakpoint, its lifetime in seconds
    detail: object = None


class Usage(NamedTuple):
    """The four kinds don't overlap."""

    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int

    @property
    def prompt_tokens(self):
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens


@dataclass(repr=False, eq=False)
class Request:
    protocol: str
    path: str
    headers: dict  # names in lower case
    raw: bytes
    options: dict = field(default_factory=dict)  # the body without its messages and tools
    system: str = ""
    tools: list[str] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    max_output: int | None = None
    tokens: int = 0
    usage: Usage | None = None
    reply: object = None
    refusal: str | None = None
    caches_long: bool = False
    number: int = 0
    arrived: float = 0  # when its last byte was read, by time.time()
    answered: float = 0  # when the last byte of its reply was handed over
    binding: tuple = ()  # what a thinking block in the reply is signed against

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def model(self):
        return self.options.get("model", "")

    @property
    def last(self):
        return self.messages[-1]

    @property
    def text(self):
        return "\n".join(
            text
            for message in self.messages
            for text in (message.text, *(c.arguments for c in message.calls))
        )

    @property
    def is_native(self):
        return self.path.endswith("/compact")

    @property
    def is_summary(self):
        return self.is_native or bool(
            self.messages and self.last.role == "user" and self.last.text.startswith(SUMMARY_MARK)
        )

    def __repr__(self):
        last = self.last.text[:60] if self.messages else ""
        return f"<Request {self.number}: {len(self.messages)} messages, {self.tokens} tokens, {last!r}>"

    def unpack(self, history):
        """Read the options. Messages and tools stay bytes, so that each is parsed once in all requests."""
        fields = msgspec.json.decode(self.raw, type=dict[str, msgspec.Raw])
        listed = fields.pop(history, b"[]")
        if bytes(memoryview(listed)[:1]) == b'"':
            listed = b'[{"role":"user","content":%b}]' % bytes(listed)
        items, tools = (
            [bytes(item) for item in msgspec.json.decode(raw, type=list[msgspec.Raw])]
            for raw in (listed, fields.pop("tools", b"[]"))
        )
        self.options = {name: msgspec.json.decode(value) for name, value in fields.items()}
        require(self.model, "model: Field required")
        require(items, f"{history}: at least one message is required")
        return items, tools

    def add_tools(self, tools, read):
        for name, definition in map(read, tools):
            require(name not in self.tools, "tools: Tool names must be unique.")
            self.tools.append(name)
            self.blocks.append(definition)


def require(condition, message, **details):
    if not condition:
        raise Refusal(message, **details)


def digest(*values):
    encoded = msgspec.json.encode(values, order="sorted")
    return int.from_bytes(hashlib.blake2b(encoded, digest_size=7).digest())


@remembered
def tokens_of(text):
    return count(text)


def image_tokens(encoded):
    try:
        width, height = Image.open(io.BytesIO(base64.b64decode(encoded.rpartition(",")[2]))).size
    except (OSError, ValueError):
        raise Refusal("Could not process image") from None
    require(max(width, height) <= 8_000, "image dimensions exceed max allowed size: 8000 pixels")
    return min(4_784, math.ceil(width / 28) * math.ceil(height / 28))


def read_content(content, kinds):
    """The text, the number of images and the tokens of a string, or of a list of parts of these kinds."""
    if isinstance(content, str):
        return content, 0, tokens_of(content)
    texts, images = [], []
    for part in content or ():
        require(part["type"] in kinds, f"Invalid value: '{part['type']}'. Supported values are: {kinds}.")
        if "text" in part:
            texts.append(part["text"])
        else:
            source = part.get("source") or part["image_url"]
            images.append(source if isinstance(source, str) else source.get("data") or source["url"])
    return "\n".join(texts), len(images), sum(map(tokens_of, texts)) + sum(map(image_tokens, images))


def call_tokens(call):
    return CALL_TOKENS + tokens_of(call.name + call.arguments)


def tool_block(name, tool, marked=False):
    valid = name.isascii() and name.replace("_", "a").replace("-", "a").isalnum() and len(name) <= 64
    require(valid, f"tools: name {name!r} should match pattern '^[a-zA-Z0-9_-]{{1,64}}$'")
    return name, Block(digest(tool), tokens_of(json.dumps(tool)), "tool", marked)


def check_pairing(messages, unanswered, unasked):
    """Each call is answered once, before anything else is said. The texts are the protocol's own."""
    waiting = []
    for message in messages:
        if message.role == "tool":
            if message.call_id not in waiting:
                raise Refusal(unasked.format(message.call_id))
            waiting.remove(message.call_id)
        elif waiting:
            break
        elif message.calls:
            waiting = [call.id for call in message.calls]
    require(not waiting, unanswered.format(", ".join(waiting)))
