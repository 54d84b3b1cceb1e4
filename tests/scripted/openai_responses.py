"""OpenAI's Responses protocol, with `/responses/compact`."""

import json

from tests.scripted.openai_chat import error as error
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

NAME = "openai-responses"
MIN_OUTPUT_TOKENS = 16
COMPACT_OPTIONS = {"model", "instructions", "previous_response_id", "reasoning", "image", "service_tier"}
COMPACT_OPTIONS |= {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "safety_identifier"}
INPUT_PARTS = ("input_text", "input_image")
# Far longer than the tokens that it stands for, as real ciphertext is.
CIPHER_REPEATS = 200


def read(request):
    items, tools = request.unpack("input")
    options = request.options
    if request.is_native:
        unknown = sorted(options.keys() - COMPACT_OPTIONS)
        require(not unknown, f"Unknown parameter: {unknown}.", code="unknown_parameter")
    request.max_output = limit = options.get("max_output_tokens")
    require(limit is None or limit >= MIN_OUTPUT_TOKENS, "Invalid 'max_output_tokens': expected >= 16.")
    request.add_tools(tools, _tool)
    request.system = options.get("instructions") or ""
    request.blocks.append(Block(digest(request.system), tokens_of(request.system), "system"))
    messages, awaited = request.messages, None
    for message, block in map(_item, items):
        if awaited and block.detail[0] != awaited:
            break
        awaited = block.detail[1]
        request.blocks.append(block)
        if message.role in ("system", "developer"):
            request.system += message.text
        elif messages and message.role == messages[-1].role == "assistant":
            before = messages.pop()
            text, thinking = before.text + message.text, before.thinking + message.thinking
            messages.append(Message("assistant", text, before.calls + message.calls, thinking=thinking))
        else:
            messages.append(message)
    require(not awaited, "Item of type 'reasoning' was provided without its required following item.")
    check_pairing(
        messages,
        "No tool output found for function call {}.",
        "No tool call found for function call output with call_id {}.",
    )


@remembered
def _tool(raw):
    tool = json.loads(raw)
    return tool_block(tool["name"], tool)


@remembered
def _item(raw):
    """A message, and a block whose detail is the item's id and the id of the item that must follow."""
    item = json.loads(raw)
    kind, following = item.get("type", "message"), None
    if kind == "message":
        parts = ("output_text",) if item["role"] == "assistant" else INPUT_PARTS
        text, images, tokens = read_content(item["content"], parts)
        message, tokens = Message(item["role"], text, images=images), tokens + ITEM_TOKENS
    elif kind == "function_call":
        require(len(item["call_id"]) <= 64, "Invalid 'call_id': string too long.")
        require(item.get("id", "fc").startswith("fc"), "Invalid 'id': Expected an ID that begins with 'fc'.")
        call = Call(item["call_id"], item["name"], item["arguments"])
        message, tokens = Message("assistant", calls=(call,)), call_tokens(call)
    elif kind == "function_call_output":
        text, images, tokens = read_content(item["output"], INPUT_PARTS)
        message, tokens = Message("tool", text, call_id=item["call_id"], images=images), tokens + CALL_TOKENS
    else:
        require(kind in ("reasoning", "compaction"), f"Invalid value: '{kind}'.")
        size, following, *_ = *item["encrypted_content"].split("."), ""
        intact = item["encrypted_content"] == _cipher(item["id"], size, following)
        require(intact, "The encrypted content could not be verified.", code="invalid_encrypted_content")
        thinking = "".join(part["text"] for part in item["summary"]) if kind == "reasoning" else ""
        message, tokens = Message("assistant" if kind == "reasoning" else kind, thinking=thinking), int(size)
    key = digest(message, item if message.images or kind == "compaction" else "")
    return message, Block(key, tokens, kind, False, (item.get("id"), following))


def _cipher(id, tokens, following=""):
    return f"{tokens}.{following}." + f"{digest(id, str(tokens), following):x}" * CIPHER_REPEATS


def too_long(request, window):
    message = "Your input exceeds the context window of this model. Please adjust your input and try again."
    return Refusal(message, code="context_length_exceeded")


def stream_error():
    message = "The server had an error while processing your request."
    return {"type": "error", "code": "server_error", "message": message, "param": None, "sequence_number": 0}


def _usage(request):
    usage = request.usage
    billed = {
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": 0},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {
            "reasoning_tokens": min(usage.output_tokens, tokens_of(request.reply.thinking))
        },
        "total_tokens": usage.prompt_tokens + usage.output_tokens,
    }
    return {"usage": billed} if request.reply.usage else {}


def compacted(request, room):
    """The newest user messages that fit in `room` tokens, in order, and an item that stands for the reply."""
    kept = []
    for raw in reversed(request.unpack("input")[0]):
        message, block = _item(raw)
        if message.role == "user":
            if (room := room - block.tokens) < 0:
                break
            content = json.loads(raw)["content"]
            parts = [{"type": "input_text", "text": content}] if isinstance(content, str) else content
            item = {"id": f"msg_{request.number}_{len(kept)}", "type": "message", "status": "completed"}
            kept.append(item | {"role": "user", "content": parts})
    id = f"cmp_{request.number}"
    item = {"id": id, "type": "compaction", "encrypted_content": _cipher(id, tokens_of(request.reply.text))}
    response = {"id": f"resp_{request.number}", "object": "response.compaction", "created_at": 0}
    return response | {"output": [*reversed(kept), item]} | _usage(request)


def whole(request):
    reply, number = request.reply, request.number
    reason = {"length": "max_output_tokens", "window": "max_output_tokens", "refusal": "content_filter"}
    status = "incomplete" if reply.stop in reason else "completed"
    output = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"id": f"msg_{number}", "type": "message", "role": "assistant", "content": content})
    for call in reply.calls:
        fields = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        output.append({"id": f"fc_{call.id}", "type": "function_call", **fields})
    for item in output:
        item["status"] = status if item is output[-1] else "completed"
    if reply.thinking:
        id, summary = f"rs_{number}", [{"type": "summary_text", "text": reply.thinking}]
        cipher = _cipher(id, tokens_of(reply.thinking), output[0]["id"] if output else "nothing")
        output.insert(0, {"id": id, "type": "reasoning", "summary": summary, "encrypted_content": cipher})
    response = {"id": f"resp_{number}", "object": "response", "created_at": 0, "model": request.model}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "error": None}
    details = {"reason": reason[reply.stop]} if reply.stop in reason else None
    return response | {"status": status, "incomplete_details": details, "output": output} | _usage(request)


def events(request):
    """Each event, and for a delta the number of the part that it belongs to, from 1."""
    for number, (kind, fields, part) in enumerate(_events(request.reply, whole(request))):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}, part


def _events(reply, response):
    opening = response | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": opening}, 0
    yield "in_progress", {"response": opening}, 0
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "function_call":
            empty, stream, name, holder = {"arguments": ""}, "function_call_arguments", "arguments", None
            part = item
        elif item["type"] == "message":
            empty, stream, name, holder = {"content": []}, "output_text", "text", "content_part"
            part, at = item["content"][0], at | {"content_index": 0, "logprobs": []}
        else:
            empty = {"summary": [], "encrypted_content": "incomplete"}
            stream, name, holder = "reasoning_summary_text", "text", "reasoning_summary_part"
            part, at = item["summary"][0], at | {"summary_index": 0}
        yield "output_item.added", {"output_index": index, "item": item | empty}, 0
        if holder:
            yield f"{holder}.added", at | {"part": part | {"text": ""}}, 0
        for piece in reply.pieces(part[name]):
            yield f"{stream}.delta", at | {"delta": piece}, index + 1
        yield f"{stream}.done", at | {name: part[name]}, 0
        if holder:
            yield f"{holder}.done", at | {"part": part}, 0
        yield "output_item.done", {"output_index": index, "item": item}, 0
    yield response["status"], {"response": response}, 0
