"""The official SDKs, with strict validation, accept what the scripted provider sends, and send it back."""

import json
from types import SimpleNamespace

import anthropic
import openai
import pytest

from tests.scripted import call, fail, say

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
STRICT = {"api_key": "right-key", "max_retries": 0, "_strict_response_validation": True}
API_ERRORS = (anthropic.APIError, openai.APIError)


def over_messages(provider, history, stream, limit):
    tools = [{"name": "read", "input_schema": SCHEMA}]
    options = {"model": "scripted", "messages": history, "tools": tools, "max_tokens": limit}
    with anthropic.Anthropic(base_url=provider.root_url, **STRICT) as client:
        if stream:
            with client.messages.stream(**options) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**options)
    calls = [block for block in reply.content if block.type == "tool_use"]
    history.append({"role": "assistant", "content": reply.content})
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": "ok"} for call in calls]
    history.append({"role": "user", "content": results or "More."})
    text = "".join(block.text for block in reply.content if block.type == "text")
    usage = (reply.usage.input_tokens, reply.usage.output_tokens)
    return text, [call.input for call in calls], usage, reply.stop_reason == "max_tokens"


def over_chat(provider, history, stream, limit):
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
    options = {"model": "scripted", "messages": history, "tools": tools, "max_tokens": limit}
    with openai.OpenAI(base_url=provider.base_url, **STRICT) as client:
        if stream:
            with client.chat.completions.stream(**options, stream_options={"include_usage": True}) as events:
                reply = events.until_done().current_completion_snapshot
        else:
            reply = client.chat.completions.create(**options)
    message = reply.choices[0].message
    calls = message.tool_calls or []
    history.append(message.model_dump(exclude_none=True))
    history += [{"role": "tool", "tool_call_id": call.id, "content": "ok"} for call in calls]
    usage = (reply.usage.prompt_tokens, reply.usage.completion_tokens)
    arguments = [json.loads(call.function.arguments) for call in calls]
    return message.content, arguments, usage, reply.choices[0].finish_reason == "length"


def over_responses(provider, history, stream, limit):
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA, "strict": False}]
    options = {"model": "scripted", "input": history, "tools": tools, "max_output_tokens": limit}
    with openai.OpenAI(base_url=provider.base_url, **STRICT) as client:
        if stream:
            with client.responses.stream(**options) as events:
                reply = list(events)[-1].response
        else:
            reply = client.responses.create(**options)
    calls = [item for item in reply.output if item.type == "function_call"]
    history += [item.model_dump(exclude_none=True) for item in reply.output]
    history += [{"type": "function_call_output", "call_id": call.call_id, "output": "ok"} for call in calls]
    usage = (reply.usage.input_tokens, reply.usage.output_tokens)
    return reply.output_text, [json.loads(c.arguments) for c in calls], usage, reply.status == "incomplete"


@pytest.fixture
def ask(each_provider):
    send = {"anthropic": over_messages, "openai-chat": over_chat, "openai-responses": over_responses}
    history = [{"role": "user", "content": "Read a and b."}]

    def ask(stream=True, limit=100):
        answer = send[each_provider.protocol](each_provider, history, stream, limit)
        return SimpleNamespace(**dict(zip(("text", "calls", "usage", "cut"), answer, strict=True)))

    return ask


@pytest.mark.parametrize("stream", [True, False])
def test_a_round_with_thinking_and_parallel_calls_comes_back_whole(provider, ask, stream):
    provider.script(say("Two 文件.", thinking="Both.") + call("read", path="a") + call("read", path="b"))
    first = ask(stream)
    assert (first.text, first.calls, first.cut) == ("Two 文件.", [{"path": "a"}, {"path": "b"}], False)
    assert first.usage == (provider.requests[0].tokens, provider.requests[0].usage.output_tokens)

    assert ask(stream).text == "Done."
    request = provider.requests[1]
    assert request.tools == ["read"]
    assert [message.role for message in request.messages] == ["user", "assistant", "tool", "tool"]
    assert request.messages[1].thinking == "Both."
    assert [call.input for call in request.messages[1].calls] == first.calls


def test_a_reply_is_cut_at_the_output_limit(provider, ask):
    provider.say("word " * 500)
    answer = ask(limit=50)
    assert answer.cut
    assert 45 <= answer.usage[1] <= 50
    assert ("word " * 500).startswith(answer.text)


def test_a_scripted_error_carries_its_status_and_retry_after(provider, ask):
    provider.script(fail(429, "Slow down.", retry_after=7))
    with pytest.raises((anthropic.RateLimitError, openai.RateLimitError), match="Slow down") as raised:
        ask()
    assert raised.value.response.headers["retry-after"] == "7"
    assert not provider.refusals


def test_a_wrong_key_is_refused_and_leaves_the_script_alone(provider, ask):
    provider.use(key="another-key").say("Hello.")
    with pytest.raises((anthropic.AuthenticationError, openai.AuthenticationError)):
        ask()
    provider.use(key="right-key")
    assert ask().text == "Hello."


def test_a_prompt_past_the_window_gets_the_overflow_error(provider, ask):
    provider.use(window=20)
    with pytest.raises(API_ERRORS, match=r"too long|maximum context length|exceeds the context"):
        ask()
    assert provider.refusals == [provider.requests[0].refusal]


def test_native_compaction_keeps_the_newest_prompts_and_can_be_sent_back(provider):
    provider.use(window=1_000)
    prompts = [{"role": "user", "content": f"Prompt {number}: " + "word " * 30} for number in range(5)]
    with openai.OpenAI(base_url=provider.base_url, api_key="any") as client:
        output = client.responses.compact(model="scripted", input=prompts).output
        assert [item.type for item in output] == ["message", "message", "compaction"]
        assert [item.content[0].text for item in output[:2]] == [each["content"] for each in prompts[3:]]

        items = [item.to_dict(warnings=False) for item in output]
        assert client.responses.create(model="scripted", input=items).output_text == "Done."
        items[-1]["encrypted_content"] += "0"
        with pytest.raises(openai.BadRequestError, match="could not be verified"):
            client.responses.create(model="scripted", input=items)
        with pytest.raises(openai.BadRequestError, match="Unknown parameter"):
            client.responses.compact(model="scripted", input=prompts, extra_body={"store": False})
