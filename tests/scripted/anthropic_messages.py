"""Anthropic's Messages protocol."""

import contextlib
import json

from tests.scripted.request import (
    CALL_TOKENS,
    ITEM_TOKENS,
    Block,
    Call,
    Message,
    Refusal,
    call_tokens,
    check_pairing,
    digest,
    read_content,
    remembered,
    require,
    tokens_of,
    tool_block,
)

NAME = "anthropic"
MAX_BREAKPOINTS = 4
LIFETIME_SECONDS = {"5m": 300, "1h": 3_600}
OPTIONS = {"model", "max_tokens", "system", "stream", "tool_choice", "thinking", "output_config", "metadata"}
OPTIONS |= {"cache_control", "stop_sequences", "service_tier", "context_management"}
STOPS = {"end": "end_turn", "calls": "tool_use", "length": "max_tokens", "refusal": "refusal"}
STOPS["window"] = "model_context_window_exceeded"
ERRORS = {400: "invalid_request_error", 401: "authentication_error", 403: "permission_error"}
ERRORS |= {404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error"}


def read(request):
    items, tools = request.unpack("messages")
    options = request.options
    require("anthropic-version" in request.headers, "anthropic-version: header is required")
    require(options.keys() <= OPTIONS, f"{sorted(options.keys() - OPTIONS)}: Extra inputs are not permitted")
    request.max_output = options.get("max_tokens", 0)
    require(request.max_output >= 1, "max_tokens: Input should be greater than or equal to 1")
    if (thinking := options.get("thinking", {})).get("type") == "enabled":
        require(1024 <= thinking["budget_tokens"] < request.max_output, "thinking.budget_tokens is invalid")
    effort = options.get("output_config", {}).get("effort", "high")
    require(effort in ("low", "medium", "high", "xhigh", "max"), f"effort level '{effort}' is not supported")

    request.add_tools(tools, _tool)
    if system := options.get("system"):
        parts = _parts(system)
        request.system = "\n".join(part["text"] for part in parts)
        request.blocks += [_block("system", part)[1] for part in parts]
    settings = digest(options.get("tool_choice", {"type": "auto"}), thinking, effort)
    request.blocks.append(Block(settings, 0, "settings"))
    for messages, blocks in map(_message, items):
        request.messages += messages
        request.blocks += blocks
    if options.get("cache_control"):
        request.blocks[-1] = request.blocks[-1]._replace(marked=_lifetime(options["cache_control"]))

    lifetimes = [block.marked for block in request.blocks if block.marked]
    require(
        lifetimes == sorted(lifetimes, reverse=True), "A ttl='1h' block must not come after a ttl='5m' one."
    )
    request.caches_long = LIFETIME_SECONDS["1h"] in lifetimes
    marks = len(lifetimes)
    require(marks <= MAX_BREAKPOINTS, f"A maximum of 4 blocks with cache_control may be provided: {marks}.")
    require(request.last.role != "assistant", "This model does not support assistant message prefill.")
    check_pairing(
        request.messages,
        "`tool_use` ids were found without `tool_result` blocks immediately after: {}",
        "unexpected `tool_use_id` found in `tool_result` blocks: {}",
    )
    ids = [call.id for message in request.messages for call in message.calls]
    require(len(ids) == len(set(ids)), "`tool_use` ids must be unique")
    request.binding = _check_thinking(request.blocks)


def _parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


@remembered
def _tool(raw):
    tool = json.loads(raw)
    marked = _lifetime(tool.pop("cache_control", None))
    require(tool["input_schema"].get("type") == "object", "input_schema.type: Input should be 'object'")
    return tool_block(tool["name"], tool, marked)


@remembered
def _message(raw):
    item = json.loads(raw)
    role = item["role"]
    require(role in ("user", "assistant"), f'Unexpected role "{role}".')
    require(item["content"], "all messages must have non-empty content")
    pieces, blocks = zip(*(_block(role, part) for part in _parts(item["content"])), strict=True)
    if role == "assistant":
        text, thinking = "".join(p.text for p in pieces), "".join(p.thinking for p in pieces)
        return [Message(role, text, sum((p.calls for p in pieces), ()), thinking=thinking)], blocks
    messages = []
    for piece in pieces:
        if messages and piece.role == messages[-1].role == "user" and not (piece.text and messages[-1].text):
            before = messages.pop()
            piece = piece._replace(text=before.text + piece.text, images=before.images + piece.images)
        messages.append(piece)
    return messages, blocks


def _block(role, part):
    part = dict(part)
    marked, kind, detail = _lifetime(part.pop("cache_control", None)), part["type"], None
    if kind == "tool_use":
        require(isinstance(part["input"], dict), "tool_use.input: Input should be a valid dictionary")
        plain = part["id"].replace("_", "a").replace("-", "a")
        require(plain.isascii() and plain.isalnum(), "tool_use.id: String should match '^[a-zA-Z0-9_-]+$'")
        call = Call(part["id"], part["name"], json.dumps(part["input"], ensure_ascii=False))
        message, tokens = Message(role, calls=(call,)), call_tokens(call)
    elif kind == "tool_result":
        content, failed = part.get("content", ""), part.get("is_error", False)
        require(content or not failed, "tool_result: content cannot be empty if `is_error` is true")
        text, images, tokens = _content(content)
        message = Message("tool", text, call_id=part["tool_use_id"], images=images, is_error=failed)
        tokens += CALL_TOKENS
    elif kind == "thinking":
        require(not marked, "thinking.cache_control: Extra inputs are not permitted")
        message, tokens = Message(role, thinking=part["thinking"]), tokens_of(part["thinking"])
        detail = part["signature"].split(".")
        require(detail[0] == str(digest(part["thinking"])), "Invalid `signature` in `thinking` block")
    else:
        text, images, tokens = _content([part])
        message, tokens = Message(role, text, images=images), tokens + ITEM_TOKENS
    return message, Block(digest(role, part), tokens, kind, marked, detail)


def _content(content):
    for part in content if isinstance(content, list) else ():
        require(part.get("text", "image").strip(), "text content blocks must contain non-whitespace text")
    return read_content(content, ("text", "image"))


def _check_thinking(blocks):
    """Thinking is bound to all before it. Earlier thinking may go from the front, but may leave no gap."""
    prefix, previous = 0, ""
    for block in blocks:
        if block.kind == "thinking":
            _, bound_to, follows = block.detail
            if bound_to != str(prefix) or previous not in ("", follows):
                raise Refusal("Invalid `thinking` block: The block is bound to a different conversation.")
            previous = bound_to
        elif block.kind != "settings":
            prefix = hash((prefix, block.key))
    return prefix, previous


def too_long(request, window):
    return Refusal(f"prompt is too long: {request.tokens} tokens > {window} maximum")


def error(status, message, code=None):
    return {"type": "error", "error": {"type": ERRORS.get(status, "api_error"), "message": message}}


def stream_error():
    return error(529, "Overloaded")


def whole(request):
    reply, usage = request.reply, request.usage
    content = []
    if reply.thinking:
        signature = ".".join(map(str, (digest(reply.thinking), *request.binding)))
        content.append({"type": "thinking", "thinking": reply.thinking, "signature": signature})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for call in reply.calls:
        content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": {}})
        with contextlib.suppress(ValueError, RecursionError):
            content[-1]["input"] = call.input
    message = {"id": f"msg_{request.number}", "type": "message", "role": "assistant", "model": request.model}
    message |= {"content": content, "stop_reason": STOPS[reply.stop], "stop_sequence": None}
    if reply.usage:
        message["usage"] = {
            "input_tokens": usage.input_tokens,
            "cache_read_input_tokens": usage.cache_read_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
            "output_tokens": usage.output_tokens,
            "cache_creation": {
                "ephemeral_5m_input_tokens": 0 if request.caches_long else usage.cache_write_tokens,
                "ephemeral_1h_input_tokens": usage.cache_write_tokens if request.caches_long else 0,
            },
        }
    return message


def events(request):
    """Each event, and for a delta the number of the part that it belongs to, from 1."""
    reply, message = request.reply, whole(request)
    billed = {"usage": message["usage"]} if reply.usage else {}
    opening = message | {"content": [], "stop_reason": None}
    if billed:
        opening["usage"] = message["usage"] | {"output_tokens": 1}
    yield {"type": "message_start", "message": opening}, 0
    yield {"type": "ping"}, 0
    calls = iter(reply.calls)
    for index, block in enumerate(message["content"]):
        kind = block["type"]
        if kind == "tool_use":
            empty, delta, name, text = {"input": {}}, "input_json", "partial_json", next(calls).arguments
        else:
            empty, delta, name, text = dict.fromkeys(block.keys() - {"type"}, ""), kind, kind, block[kind]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}, 0
        more = {"type": "content_block_delta", "index": index}
        for piece in reply.pieces(text):
            yield more | {"delta": {"type": f"{delta}_delta", name: piece}}, index + 1
        if kind == "thinking":
            yield more | {"delta": {"type": "signature_delta", "signature": block["signature"]}}, 0
        yield {"type": "content_block_stop", "index": index}, 0
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, **billed}, 0
    yield {"type": "message_stop"}, 0


def _lifetime(control):
    return LIFETIME_SECONDS[control.get("ttl", "5m")] if control else 0
