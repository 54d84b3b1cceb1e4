"""Chat Completions, as OpenAI and the compatible servers speak it."""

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

NAME = "openai-chat"
STOPS = {"end": "stop", "calls": "tool_calls", "length": "length", "refusal": "content_filter"}
STOPS["window"] = "length"


def read(request):
    items, tools = request.unpack("messages")
    options = request.options
    request.max_output = options.get("max_completion_tokens", options.get("max_tokens"))
    require(request.max_output is None or request.max_output >= 1, "max_tokens must be at least 1")
    require(options.get("stream") or "stream_options" not in options, "'stream_options' needs 'stream'.")
    require(
        tools or "tool_choice" not in options, "'tool_choice' is only allowed when 'tools' are specified."
    )
    request.add_tools(tools, _tool)
    thinks = "deepseek" in request.model and options.get("thinking", {}).get("type") != "disabled"
    for message, block in map(_message, items):
        request.blocks.append(block)
        if message.role in ("system", "developer"):
            request.system += message.text
        else:
            request.messages.append(message)
        if thinks and tools and message.role == "assistant":
            require(
                block.detail, "The `reasoning_content` in the thinking mode must be passed back to the API."
            )
    check_pairing(
        request.messages,
        "An assistant message with 'tool_calls' must be followed by tool messages responding to: {}",
        "Messages with role 'tool' must be a response to a preceding message with 'tool_calls': {}",
    )


@remembered
def _tool(raw):
    tool = json.loads(raw)
    return tool_block(tool["function"]["name"], tool)


@remembered
def _message(raw):
    item = json.loads(raw)
    role, content = item["role"], item.get("content")
    require(role in ("system", "developer", "user", "assistant", "tool"), f"Invalid role: '{role}'.")
    require(item.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
    calls = tuple(
        Call(call["id"], call["function"]["name"], call["function"]["arguments"])
        for call in item.get("tool_calls") or ()
    )
    require(content is not None or calls, "Invalid value for 'content': expected a string, got null.")
    text, images, tokens = read_content(content, ("text", "image_url") if role == "user" else ("text",))
    thinking = item.get("reasoning_content")
    message = Message(
        role, text, calls, item["tool_call_id"] if role == "tool" else "", images, thinking or ""
    )
    tokens += CALL_TOKENS if role == "tool" else ITEM_TOKENS
    tokens += sum(map(call_tokens, calls)) + tokens_of(message.thinking)
    return message, Block(
        digest(message, content if images else ""), tokens, role, False, thinking is not None
    )


def too_long(request, window):
    output = request.max_output or 0
    return Refusal(
        f"This model's maximum context length is {window} tokens. However, you requested "
        f"{request.tokens + output} tokens ({request.tokens} in the messages, {output} in the completion).",
        code="invalid_request_error" if "deepseek" in request.model else "context_length_exceeded",
    )


def error(status, message, code=None):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def stream_error():
    return error(500, "The server had an error while processing your request.", 500)


def _envelope(request, kind):
    return {"id": f"chatcmpl-{request.number}", "object": kind, "created": 0, "model": request.model}


def _usage(request):
    reply, usage = request.reply, request.usage
    billed = {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.prompt_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
    }
    if reply.cost is not None:
        billed["cost"] = reply.cost
    return {"usage": billed} if reply.usage else {}


def _call(call, arguments):
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def whole(request):
    reply = request.reply
    message = {"role": "assistant", "content": reply.text or None}
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
    if reply.calls:
        message["tool_calls"] = [_call(call, call.arguments) for call in reply.calls]
    choice = {"index": 0, "message": message, "finish_reason": STOPS[reply.stop]}
    return _envelope(request, "chat.completion") | {"choices": [choice]} | _usage(request)


def events(request):
    """Each event, and for a delta the number of the part that it belongs to, from 1."""
    reply, envelope = request.reply, _envelope(request, "chat.completion.chunk")

    def chunk(finish=None, **delta):
        return envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk(role="assistant", content=""), 0
    for piece in reply.pieces(reply.thinking):
        yield chunk(reasoning_content=piece), 1
    for piece in reply.pieces(reply.text):
        yield chunk(content=piece), 2
    for index, call in enumerate(reply.calls):
        yield chunk(tool_calls=[{"index": index, **_call(call, "")}]), 0
        for piece in reply.pieces(call.arguments):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}]), 3 + index
    yield chunk(STOPS[reply.stop]), 0
    if reply.usage and request.options.get("stream_options", {}).get("include_usage"):
        yield envelope | {"choices": []} | _usage(request), 0
    yield "[DONE]", 0
