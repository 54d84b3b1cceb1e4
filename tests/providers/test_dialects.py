"""Each server is sent only what it takes, and its liberties with the protocol are understood."""

import json
import re

import httpx
import pytest

from dline_jupyter.errors import ProviderError, TransientError
from dline_jupyter.messages import Call, Image, Message, Usage
from tests.providers.rig import Network, agreeable, chunk, connected, results, send, speaking, streaming

ADAPTIVE = {"type": "adaptive", "display": "summarized"}
THINKING_FIELDS = {"thinking", "output_config", "reasoning", "reasoning_effort"}
ELSEWHERE = {"base_url": "http://model.test/v1"}
CHAT = {"protocol": "openai-chat"}
PLOT = Message("user", "See", images=(Image("AAAA", "image/png", 1, 1),))


def body(settings, *messages, **fields):
    network = Network(agreeable)
    send(connected(network, context_window=100_000, **settings), *messages, **fields)
    return network.body


def adaptive(effort):
    return {"thinking": ADAPTIVE, "output_config": {"effort": effort}}


def summarised(effort):
    return {"reasoning": {"effort": effort, "summary": "auto"}}


def use(index=None, id=None, name=None, arguments="", **more):
    return chunk(
        tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}, **more}]
    )


@pytest.mark.parametrize(
    ("model", "settings", "effort", "expected"),
    [
        ("claude-opus-5-6", {}, "xhigh", adaptive("xhigh")),
        ("claude-opus-5-5", {}, "off", adaptive("low")),
        ("claude-fable-5", {}, "off", adaptive("low")),
        ("claude-opus-4-6", {}, "xhigh", adaptive("high")),
        ("claude-sonnet-5", {}, "off", {"thinking": {"type": "disabled"}}),
        ("claude-haiku-4-5-20251001", {}, "low", {"thinking": {"type": "enabled", "budget_tokens": 1_024}}),
        ("claude-sonnet-4-20250514", {}, "max", {"thinking": {"type": "enabled", "budget_tokens": 6_000}}),
        ("claude-haiku-4-5", {}, "off", {}),
        ("claude-3-5-haiku-latest", {}, "high", {}),
        ("gpt-6-astra", {}, "off", summarised("low")),
        ("gpt-6.2-sol", {}, "max", summarised("max")),
        ("gpt-6-luna", {}, "off", {"reasoning": {"effort": "none"}}),
        ("gpt-5.5", {}, "max", summarised("xhigh")),
        ("o3", {}, "max", summarised("high")),
        ("gpt-4o-mini", {}, "high", {}),
        ("gpt-6-luna", CHAT, "high", {"reasoning_effort": "none"}),
        ("gpt-5.2", CHAT, "max", {"reasoning_effort": "xhigh"}),
        ("deepseek-flash", {}, "off", {"thinking": {"type": "disabled"}}),
        ("deepseek-v4-pro", {}, "medium", {"reasoning_effort": "high"}),
        ("gemini-3.8-flash", {}, "max", {"reasoning_effort": "high"}),
        ("gemini-2.0-flash", {}, "high", {}),
        ("qwen/qwen3-coder", {}, "off", {"reasoning": {"effort": "low"}}),
        ("anthropic/claude-sonnet-5.6", {}, "max", {"reasoning": {"effort": "xhigh"}}),
        ("qwen3:8b", {}, "high", {}),
        ("qwen3:8b", {}, "off", {"reasoning_effort": "none"}),
        ("deepseek-flash", ELSEWHERE, "high", {}),
        ("m", ELSEWHERE | {"protocol": "anthropic"}, "high", {}),
        ("m", ELSEWHERE | {"protocol": "openai-responses"}, "high", {}),
    ],
)
def test_effort_is_one_that_the_model_takes(model, settings, effort, expected):
    sent = body({"model": model, **settings}, effort=effort)
    assert {name: sent[name] for name in sent.keys() & THINKING_FIELDS} == expected


def test_no_thinking_budget_is_sent_that_would_not_fit_the_output_limit():
    assert "thinking" not in body({"model": "claude-haiku-4-5"}, max_output_tokens=1_000)


def test_unknown_server_gets_only_the_common_fields():
    sent = body(ELSEWHERE | {"model": "m"}, cache_key="conversation")
    assert sent.keys() == {"model", "max_tokens", "stream", "stream_options", "tools", "messages"}


def test_openai_stores_nothing_and_leaves_optional_arguments_optional():
    sent = body({"model": "gpt-6-astra"}, cache_key="conversation")
    assert (sent["store"], sent["tools"][0]["strict"], sent["prompt_cache_key"]) == (
        False,
        False,
        "conversation",
    )


def test_openai_gets_its_own_name_for_the_output_limit():
    assert body(CHAT | {"model": "gpt-4o"})["max_completion_tokens"] == 8_000


def test_openrouter_gets_breakpoints_for_claude_alone():
    asked = Message("assistant", calls=(Call("a", "read", "{}"),))
    history = ["Hello", asked, *results(asked)]
    sent = body({"model": "anthropic/claude-sonnet-5.6"}, *history)["messages"]
    assert [m["role"] for m in sent if "cache_control" in json.dumps(m)] == ["system", "user", "tool"]
    assert "cache_control" not in json.dumps(body({"model": "qwen/qwen3-coder"}, *history))


def test_openrouter_gets_its_reasoning_blocks_back_whole():
    def detail(**fields):
        return chunk(
            reasoning=fields.get("text"), reasoning_details=[{"type": "reasoning.text", "index": 0, **fields}]
        )

    events = [
        detail(text="One ", signature=""),
        detail(text="two."),
        detail(signature="s"),
        use(0, "a", "read"),
    ]
    network = Network(streaming(*events, chunk("tool_calls"), "[DONE]"))
    model = connected(network, model="anthropic/claude-sonnet-5.6")
    reply = send(model).message
    assert (reply.thinking, reply.opaque.bound) == ("One two.", True)
    send(model, "Hello", reply, *results(reply))
    whole = {"type": "reasoning.text", "index": 0, "text": "One two.", "signature": "s"}
    assert network.body["messages"][2]["reasoning_details"] == [whole]


def test_gemini_calls_without_index_or_id_keep_their_signature_and_thinking_is_billed():
    signed = {"google": {"thought_signature": "s"}}
    usage = {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}}
    events = [
        use(None, "", "read", '{"path":"a"}', extra_content=signed),
        use(None, "", "read", '{"path":"b"}'),
    ]
    network = Network(streaming(*events, chunk("stop") | usage, "[DONE]"))
    model = connected(network, model="gemini-3.8-flash", context_window=100_000)
    completion = send(model)
    reply, foreign = completion.message, Message("assistant", calls=(Call("a", "read", "{}"),))
    assert (completion.stop, completion.usage) == ("calls", Usage(10, 0, 0, 105))
    assert len({call.id for call in reply.calls} - {""}) == 2

    send(model, "Hello", reply, *results(reply), foreign, *results(foreign))
    calls = [call for message in network.body["messages"] for call in message.get("tool_calls", ())]
    skipped = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    assert [call.get("extra_content") for call in calls] == [signed, None, skipped]


@pytest.mark.parametrize(
    "events",
    [
        [use(0, "a", "read", '{"n":1}'), use(0, "b", "read", '{"n":2}')],
        [use(0, "a", "read", '{"n":1}'), use(1, "a", "read", '{"n":2}')],
        [use(0, "a", "read", '{"n"'), use(1, "b", "read", '{"n":2}'), use(0, arguments=":1}")],
        [use(0, "a", "read", {"n": 1}), use(1, "b", "read", {"n": 2})],
    ],
    ids=["one index", "one id", "interleaved", "objects"],
)
def test_parallel_calls_stay_apart(events):
    calls = send(speaking("openai-chat", streaming(*events, "[DONE]"))).message.calls
    assert [call.arguments for call in calls] == ['{"n":1}', '{"n":2}']
    assert calls[0].id != calls[1].id


@pytest.mark.parametrize("ending", [["[DONE]"], [chunk("error")], [chunk("insufficient_system_resource")]])
def test_half_a_call_is_transient_unless_the_server_vouches_for_it(ending):
    with pytest.raises(TransientError):
        send(speaking("openai-chat", streaming(use(0, "a", "read", '{"n'), *ending)))


def test_reply_that_uses_its_whole_limit_is_cut_although_the_server_says_completed():
    output = [
        {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}", "status": "completed"}
    ]
    response = {"status": "completed", "output": output, "usage": {"input_tokens": 9, "output_tokens": 50}}
    model = speaking("openai-responses", streaming({"type": "response.completed", "response": response}))
    cut = send(model, max_output_tokens=50)
    assert (cut.stop, cut.message.calls) == ("length", ())
    assert send(model, max_output_tokens=51).stop == "calls"


def test_redacted_and_empty_thinking_go_back_in_order():
    blocks = [
        {"type": "redacted_thinking", "data": "d"},
        {"type": "text", "text": "Look."},
        {"type": "thinking", "thinking": "", "signature": "s"},
        {"type": "tool_use", "id": "a", "name": "read", "input": {"path": "a"}},
    ]
    network = Network(lambda request: httpx.Response(200, json={"content": blocks}))
    model = connected(network, model="claude-opus-5-6")
    reply = send(model).message
    send(model, "Hello", reply, *results(reply))
    assert network.body["messages"][1]["content"] == blocks


def test_half_a_surrogate_pair_in_a_reply_is_ordinary_text():
    assert send(speaking("openai-chat", streaming(chunk("stop", content="a\ud83db")))).message.text == "a?b"


def test_model_without_vision_is_told_that_an_image_was_left_out():
    assert "can't see images" in body({"model": "deepseek-v4-pro"}, PLOT)["messages"][1]["content"]


@pytest.mark.parametrize(
    ("settings", "part", "status", "complaint"),
    [
        (ELSEWHERE, b"image_url", 500, "image input is not supported - hint: provide the mmproj"),
        (ELSEWHERE, b"image_url", 400, "m is not a multimodal model"),
        (ELSEWHERE, b"image_url", 404, "No endpoints found that support image input"),
        (ELSEWHERE, b"stream_options", 400, 'Unknown name "stream_options"'),
        (ELSEWHERE, b'"max_tokens"', 400, "Unsupported parameter. Use 'max_completion_tokens' instead."),
        (
            {"model": "o3"},
            b'"summary"',
            400,
            "Your organization must be verified to generate reasoning summaries.",
        ),
    ],
)
def test_optional_part_that_a_server_refuses_is_left_out_from_then_on(settings, part, status, complaint):
    def answer(request):
        refused = httpx.Response(status, json={"error": {"message": complaint}})
        return refused if part in request.content else agreeable(request)

    model = connected(network := Network(answer), **{"model": "m", "context_window": 100_000} | settings)
    assert [send(model, PLOT).message.text for _ in range(2)] == ["ok", "ok"]
    assert len(network.requests) == 3
    assert model.limits.images == (part != b"image_url")


def test_complaint_that_persists_is_reported():
    with pytest.raises(ProviderError, match="stream_options"):
        send(speaking("openai-chat", lambda request: httpx.Response(400, text="stream_options")))


@pytest.mark.parametrize(
    ("status", "complaint"),
    [
        (503, "The model is not provisioned yet"),
        (429, "Could not get capacity for llama-vision"),
        (400, "Could not find that revision"),
    ],
)
def test_error_that_is_not_about_images_leaves_them_in(status, complaint):
    model = speaking("openai-chat", lambda request: httpx.Response(status, text=complaint))
    with pytest.raises(ProviderError):
        send(model, PLOT)
    assert model.limits.images


@pytest.mark.parametrize("model", ["claude-opus-5-6", "gpt-6-astra", "deepseek-flash"])
@pytest.mark.parametrize("name", ["functions.read", "psql -c 'select 1' " * 20])
def test_tool_name_that_a_model_made_up_goes_back_in_a_form_that_servers_take(model, name):
    asked = Message("assistant", calls=(Call("a", name, "{}"),))
    sent = json.dumps(body({"model": model}, "Hello", asked, *results(asked), tools=()))
    assert re.search(r'"name": "(functions_read|psql[\w-]{60})"', sent)
