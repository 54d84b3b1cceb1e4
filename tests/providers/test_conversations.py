"""All three protocols against the strict provider."""

import base64
import io
import itertools
from concurrent.futures import ThreadPoolExecutor

import PIL.Image
import pytest
from msgspec.structs import replace

from dline_jupyter.agent.round import PARALLEL_CALLS
from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import ContextOverflow, ProviderError
from dline_jupyter.messages import Call, Image, Message, Usage
from dline_jupyter.providers.base import Draft
from tests.providers.rig import request, results, send
from tests.scripted import PROTOCOLS, call, say
from tests.scripted.replies import raw_call

LONG = "Some words to fill the prompt. " * 300


def picture():
    PIL.Image.new("RGB", (30, 30)).save(file := io.BytesIO(), "PNG")
    return Image(base64.b64encode(file.getvalue()).decode(), "image/png", 30, 30)


def step(model, history, **fields):
    reply = send(model, *history, **fields).message
    history += [reply, *results(reply)]
    return reply


def test_round_of_calls_with_thinking(each_provider, connect):
    each_provider.script(
        say("Two.", thinking="Both files.") + call("read", path="a") + call("read", path="b")
    )
    model, texts, thoughts = connect(), [], []
    completion = send(model, draft=(draft := Draft(texts.append, thoughts.append)))
    reply = completion.message
    assert (reply.text, reply.thinking, completion.stop) == ("Two.", "Both files.", "calls")
    assert ("".join(texts), "".join(thoughts), len(texts)) == ("Two.", "Both files.", 2)
    assert [call.arguments for call in reply.calls] == ['{"path": "a"}', '{"path": "b"}']
    assert completion.usage == draft.usage == Usage(*each_provider.requests[0].usage)

    assert send(model, "Hello", reply, *results(reply)).message.text == "Done."
    sent = each_provider.requests[1]
    assert (sent.system, sent.tools) == ("Be brief.", ["read"])
    assert [message.role for message in sent.messages] == ["user", "assistant", "tool", "tool"]
    assert sent.messages[1].thinking == "Both files."
    assert each_provider.connections == 1


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(PROTOCOLS, 2)))
def test_conversation_carries_over_to_another_protocol_and_back(provider, connect, first, second):
    history = [Message("user", "Hello")]
    for protocol in (first, second, first, second):
        provider.script(say("Look.", thinking=f"On {protocol}.") + call("read", path="a"))
        step(connect(protocol=protocol, model="deepseek-flash"), history)
    assert not provider.refusals
    assert [m.text for m in provider.requests[-1].messages] == ["Hello", *["Look.", "result"] * 3]


def test_awkward_history_is_accepted(each_provider, connect):
    calls = (
        Call("functions.read:0", "read", '{"path": '),
        Call("x" * 99, "read", "[1]"),
        Call("0", "read", "{}"),
    )
    odd, again = (
        Message("assistant", " \n", calls=calls, thinking="Foreign."),
        Message("assistant", calls=calls[2:]),
    )
    empty = [replace(result, is_error=True) for result in results(odd, "")]
    history = [
        "",
        "Two in a row",
        odd,
        *empty,
        "Note",
        Message("assistant"),
        " ",
        again,
        *results(again, "\ud83d"),
    ]
    assert send(connect(), *history, system="In /tmp/\udce9").message.text == "Done."
    sent = each_provider.requests[0].messages
    assert sent[2].calls[0].input == {"invalid_json": '{"path": '}
    assert len({call.id for message in sent for call in message.calls}) == 4


def test_images_in_prompts_and_results_reach_the_model(each_provider, connect):
    asked = Message("assistant", calls=(Call("a", "read", "{}"), Call("b", "read", "{}")))
    plots = [replace(result, images=(picture(),)) for result in results(asked, "")]
    send(connect(), Message("user", "This?", images=(picture(),)), asked, *plots)
    assert sum(message.images for message in each_provider.requests[0].messages) == 3


def test_call_cut_by_the_output_limit_is_not_returned(each_provider, connect):
    each_provider.script(say("First.", thinking="Hm.") + call("read", path="a") + call("read", path=LONG))
    model = connect()
    completion = send(model, max_output_tokens=200)
    reply = completion.message
    assert (completion.stop, [call.arguments for call in reply.calls]) == ("length", ['{"path": "a"}'])
    assert send(model, "Hello", reply, *results(reply)).stop == "end"


def test_reply_cut_while_thinking_can_be_followed(each_provider, connect):
    each_provider.say("Never reached.", thinking=LONG)
    model = connect()
    completion = send(model, max_output_tokens=5)
    assert (completion.stop, completion.message.text) == ("length", "")
    assert send(model, "Hello", completion.message, "Continue").stop == "end"


def test_malformed_arguments_come_back_as_written(each_provider, connect):
    each_provider.script(raw_call("read", '{"path": '))
    assert send(connect()).message.calls[0].arguments == '{"path": '


def test_refusal_runs_no_call(each_provider, connect):
    each_provider.script(call("read", path="a").but(stop="refusal"))
    completion = send(connect())
    assert (completion.stop, completion.message.calls) == ("refusal", ())


def test_calls_can_be_forbidden_while_the_tools_stay(each_provider, connect):
    model = connect()
    send(model, allow_calls=False)
    send(model, allow_calls=False, tools=(), system="")
    with_tools, without = each_provider.requests
    assert with_tools.tools == ["read"]
    assert with_tools.options["tool_choice"] in ("none", {"type": "none"})
    assert "tool_choice" not in without.options


def test_overflow_names_the_window_where_the_server_does(each_provider, connect):
    model = connect()
    each_provider.window = 1_500
    with pytest.raises(ContextOverflow) as caught:
        send(model, LONG)
    assert caught.value.window == (None if each_provider.protocol == "openai-responses" else 1_500)


def test_requests_run_side_by_side(each_provider, connect):
    each_provider.respond = lambda request: request.last.text
    model, prompts = connect(), [f"Prompt {number}" for number in range(40)]
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(lambda prompt: send(model, prompt).message.text, prompts)) == prompts


def test_each_request_reads_the_last_from_the_cache_however_many_blocks_lie_between(provider, connect):
    model, history = connect(protocol="anthropic"), [Message("user", LONG)]
    for _ in range(3):
        provider.script(say("Look.", thinking="Hm.") + call("read", path="a"))
        step(model, history)
        history += [Message("user", f"Note {number}") for number in range(30)]
    for before, after in itertools.pairwise(provider.requests):
        assert after.usage.cache_read_tokens == before.tokens


@pytest.mark.parametrize("covered", [5, 6, 3], ids=["the last request", "and its answer", "less"])
def test_summary_request_reads_the_cache_and_writes_nothing(provider, connect, covered):
    model, history = connect(protocol="anthropic"), [Message("user", LONG)]
    provider.script(call("read", path="a"), call("read", path="b"))
    for _ in range(3):
        step(model, history)
    usage = send(model, *history[:covered], "Summarise.", cache_tail=False).usage
    earlier = provider.requests[1 if covered == 3 else 2]
    assert (usage.cache_read_tokens, usage.cache_write_tokens) == (earlier.tokens, 0)


def test_summary_request_reads_the_cache_after_a_full_round_of_subagents(provider, connect):
    model, history = connect(protocol="anthropic"), [Message("user", LONG)]
    step(model, history)
    for number in range(PARALLEL_CALLS):
        send(model, f"Task {number}")
    usage = send(model, *history, "Summarise.", cache_tail=False).usage
    assert usage.cache_read_tokens == provider.requests[0].tokens


def test_chunk_that_was_never_cached_pays_for_no_write(provider, connect):
    history = [LONG, Message("assistant", LONG), LONG, "Summarise."]
    assert send(connect(protocol="anthropic"), *history, cache_tail=False).usage.cache_write_tokens == 0


@pytest.mark.parametrize(
    ("name", "bound"),
    [("claude-opus-5-5", True), ("claude-fable-5-1", True), ("claude-haiku-4-5", False), ("m", True)],
)
def test_thinking_is_marked_as_bound_unless_the_model_is_known_not_to_bind_it(provider, connect, name, bound):
    provider.say("Yes.", thinking="Hm.")
    assert send(connect(protocol="anthropic", model=name)).message.opaque.bound is bound


def test_native_compaction_is_resent_whole_and_only_to_its_origin(provider, connect):
    model = connect(protocol="openai-responses", model="gpt-6-astra")
    compacted = model.compact(request("First", Message("assistant", LONG), "Second"), Cancel())
    assert (compacted.message.role, compacted.message.text) == ("user", "First\n\nSecond")
    assert compacted.usage == Usage(*provider.requests[0].usage)

    send(model, compacted.message, "Third")
    sent = provider.requests[1]
    assert [message.role for message in sent.messages] == ["user", "user", "compaction", "user"]
    assert compacted.message.opaque.data[:-1].encode() in sent.raw
    with pytest.raises(ProviderError, match=r"compacted by gpt-6-astra.*Switch back"):
        send(connect(protocol="openai-responses", model="gpt-6-luna"), compacted.message, "Third")
    assert len(provider.requests) == 2


def test_long_history_arrives_whole(each_provider, connect):
    texts = [f"Message {number} é" for number in range(1_001)]
    send(connect(), *texts)
    assert [message.text for message in each_provider.requests[0].messages] == texts
