"""What the scripted provider refuses, what its caches keep, and how its faults look on the wire."""

import httpx
import pytest

from tests.scripted import Gate, call, say

PATHS = {"anthropic": "/messages", "openai-chat": "/chat/completions", "openai-responses": "/responses"}
LONG = "word " * 2_000
MARK = {"cache_control": {"type": "ephemeral"}}


@pytest.fixture
def client(provider):
    with httpx.Client(base_url=provider.base_url, headers={"anthropic-version": "2023-06-01"}) as client:
        yield client


def body(protocol, history, **options):
    if protocol == "openai-responses":
        return {"model": "scripted", "input": history, **options}
    return {"model": "scripted", "messages": history, "max_tokens": 100, **options}


@pytest.fixture
def post(client):
    def post(protocol, history, **options):
        return client.post(PATHS[protocol], json=body(protocol, history, **options))

    return post


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


USE = assistant([{"type": "tool_use", "id": "a", "name": "read", "input": {}}])
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "ok"}
CHAT_CALL = assistant(None, tool_calls=[{"id": "a", "function": {"name": "read", "arguments": "{}"}}])
FUNCTION_CALL = {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"}
FUNCTION_OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "ok"}


@pytest.mark.parametrize(
    ("protocol", "history", "reason"),
    [
        ("anthropic", [user("Go."), USE, user("Well?")], "without `tool_result`"),
        ("anthropic", [user("Go."), USE, user([text("First"), RESULT])], "without `tool_result`"),
        ("anthropic", [user([RESULT])], "unexpected `tool_use_id`"),
        ("anthropic", [user("Go."), USE, user([RESULT]), USE, user([RESULT])], "must be unique"),
        ("anthropic", [user([text(" ")])], "non-whitespace"),
        ("anthropic", [user("Go."), assistant([]), user("Well?")], "non-empty"),
        ("anthropic", [user("Go."), assistant("Sure")], "prefill"),
        ("anthropic", [user([text("a", **MARK)] * 5)], "maximum of 4"),
        ("openai-chat", [user("Go."), CHAT_CALL, user("Well?")], "must be followed by tool"),
        ("openai-chat", [{"role": "tool", "tool_call_id": "a", "content": ""}], "must be a response"),
        ("openai-responses", [user("Go."), FUNCTION_CALL], "No tool output"),
        ("openai-responses", [user("Go."), FUNCTION_OUTPUT], "No tool call"),
    ],
)
def test_a_malformed_history_is_refused(post, protocol, history, reason):
    response = post(protocol, history)
    assert response.status_code == 400
    assert reason in response.json()["error"]["message"]


def test_requested_output_counts_against_the_window_on_chat_alone(provider, post):
    provider.use(window=100)
    assert post("openai-chat", [user("Go.")]).status_code == 400
    provider.say(LONG)
    assert post("anthropic", [user("Go.")]).json()["stop_reason"] == "model_context_window_exceeded"


def test_deepseek_needs_its_reasoning_back(post):
    options = {"model": "deepseek-flash", "tools": [{"function": {"name": "read"}}]}
    assert "reasoning_content" in post("openai-chat", [user("a"), assistant("b"), user("c")], **options).text
    assert post(
        "openai-chat", [user("a"), assistant("b", reasoning_content=""), user("c")], **options
    ).is_success


def test_reasoning_needs_the_item_that_followed_it(provider, post):
    provider.say("Yes.", thinking="Hm.")
    reasoning, message = post("openai-responses", [user("a")]).json()["output"]
    assert post("openai-responses", [user("a"), reasoning, message, user("b")]).is_success
    assert "required following item" in post("openai-responses", [user("a"), reasoning, user("b")]).text


def test_thinking_is_bound_to_its_prefix_and_may_go_only_from_the_front(provider, post):
    history = [user("a")]
    for number in range(3):
        provider.say("Yes.", thinking=f"Thought {number}.")
        history += [assistant(post("anthropic", history).json()["content"]), user("b")]

    def without_thinking(at):
        return [*history[:at], assistant("Yes."), *history[at + 1 :]]

    assert post("anthropic", without_thinking(1)).is_success
    assert "different conversation" in post("anthropic", without_thinking(3)).text
    assert "different conversation" in post("anthropic", [user("edited"), *history[1:]]).text
    assert "different conversation" in post("anthropic", history, system="New.").text


@pytest.mark.parametrize(
    ("added", "options", "hit"),
    [
        (19, {}, True),
        (20, {}, False),
        (1, {"system": "New."}, False),
        (1, {"tools": [{"name": "read", "input_schema": {"type": "object"}}]}, False),
        (1, {"tool_choice": {"type": "none"}}, False),
        (1, {"output_config": {"effort": "low"}}, False),
    ],
)
def test_a_breakpoint_is_found_within_twenty_blocks_of_an_unchanged_prefix(
    provider, post, added, options, hit
):
    post("anthropic", [user([text(LONG, **MARK)])])
    post("anthropic", [user([text(LONG), *[text("more")] * added])], **MARK, **options)
    first, second = (request.usage for request in provider.requests)
    assert first.cache_write_tokens == first.prompt_tokens
    assert second.cache_read_tokens == (first.prompt_tokens if hit else 0)
    assert second.input_tokens == 0


def test_without_a_breakpoint_only_openai_caches(each_provider, post):
    post(each_provider.protocol, [user(LONG)])
    post(each_provider.protocol, [user(LONG), assistant("Done."), user("More.")])
    first, second = (request.usage for request in each_provider.requests)
    expected = 0 if each_provider.protocol == "anthropic" else first.prompt_tokens // 128 * 128
    assert second.cache_read_tokens == expected
    assert each_provider.connections == 1


def test_a_summary_request_leaves_the_queue_alone(each_provider, post):
    each_provider.say("Queued.")
    assert "worked through" in post(each_provider.protocol, [user("a"), user("<summary-request>Go")]).text
    assert "Queued." in post(each_provider.protocol, [user("a")]).text
    assert [request.is_summary for request in each_provider.requests] == [True, False]


def test_a_cut_falls_inside_the_last_call(each_provider, client):
    each_provider.script((say("Look.") + call("read", path="BEGIN" + "x" * 99 + "END")).but(fault="cut"))
    protocol, received = each_provider.protocol, []
    with (
        client.stream("POST", PATHS[protocol], json=body(protocol, [user("a")], stream=True)) as response,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        received.extend(response.iter_text())
    assert "xxx" in "".join(received)
    assert "END" not in "".join(received)


def test_a_gate_holds_the_second_half(each_provider, client):
    each_provider.say("firstlater", gate=(gate := Gate()))
    protocol, received = each_provider.protocol, ""
    with client.stream("POST", PATHS[protocol], json=body(protocol, [user("a")], stream=True)) as response:
        gate.wait()
        chunks = response.iter_text()
        while "first" not in received:
            received += next(chunks)
        assert "later" not in received
        gate.open()
        assert "later" in "".join(chunks)
