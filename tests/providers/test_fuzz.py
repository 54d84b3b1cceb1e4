"""However a reply is divided or damaged, the result is the reply or a typed error."""

import copy
import json
import random

import httpx
import msgspec
import pytest

from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import ProviderError, TransientError
from dline_jupyter.messages import Completion
from tests.providers.rig import SSE, request, results, send, speaking, sse
from tests.scripted import PROTOCOLS, Provider, call, say

TEXT = "Zürich 北京 😀 \u2028\x85 \x00 data: [DONE]\n\n<|endoftext|>"
REPLY = (say(TEXT, thinking="Hm \u2029.") + call("read", path="é") + call("read", path="b")).but(cost=0.5)
PATHS = {"anthropic": "messages", "openai-chat": "chat/completions", "openai-responses": "responses"}
ODDITIES = [
    None,
    True,
    -1,
    2**70,
    1e308,
    float("nan"),
    "",
    "x",
    "\ud83d",
    [],
    [None],
    [[]],
    [{}],
    {},
    {"type": []},
]
ROUNDS = 300


@pytest.fixture(scope="module", params=PROTOCOLS)
def sample(request):
    """A protocol, one reply in it as a stream, and the same as a document."""
    messages = [{"role": "user", "content": "Hello"}]
    body = {
        "model": "m",
        "max_tokens": 500,
        "input" if "responses" in request.param else "messages": messages,
    }
    streamed = {"stream": True} | (
        {"stream_options": {"include_usage": True}} if "chat" in request.param else {}
    )
    with Provider() as server, httpx.Client(headers={"anthropic-version": "1"}, trust_env=False) as client:
        server.script(REPLY, REPLY)
        url = f"{server.base_url}/{PATHS[request.param]}"
        return (
            request.param,
            client.post(url, json=body | streamed).content,
            client.post(url, json=body).json(),
        )


class Tape:
    """A provider that answers with whatever it was last given."""

    def __init__(self, protocol):
        self.model = speaking(protocol, lambda request: self.answer())

    def load(self, *pieces, headers=SSE):
        self.answer = lambda: httpx.Response(200, headers=headers, content=iter(pieces))
        return self.model


def events_of(stream):
    lines = [line[6:].decode() for line in stream.split(b"\n") if line.startswith(b"data: ")]
    return [line if line == "[DONE]" else json.loads(line) for line in lines]


def mutated(value, chance):
    """With one member, at any depth, dropped, doubled, or replaced by something odd."""
    value, places = copy.deepcopy(value), []

    def walk(holder):
        for key in range(len(holder)) if isinstance(holder, list) else holder:
            places.append((holder, key))
            if isinstance(holder[key], list | dict):
                walk(holder[key])

    walk(value)
    holder, key = chance.choice(places)
    if (roll := chance.random()) < 0.2:
        del holder[key]
    elif roll < 0.3 and isinstance(holder, list):
        holder.insert(chance.randrange(len(holder)), holder[key])
    else:
        holder[key] = copy.deepcopy(chance.choice(ODDITIES))
    return value


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_reply_is_the_same_wherever_the_stream_is_divided(sample, ending):
    protocol, stream, _ = sample
    tape, stream = Tape(protocol), stream.replace(b"\n", ending)
    whole = send(tape.load(stream))
    assert (whole.message.text, len(whole.message.calls)) == (TEXT, 2)
    for size in (1, 2, 3, 5, 8, 13, *range(20, 400, 17)):
        assert send(tape.load(*(stream[at : at + size] for at in range(0, len(stream), size)))) == whole


def test_stream_that_ends_early_is_never_taken_for_a_shorter_reply(sample):
    protocol, stream, _ = sample
    tape = Tape(protocol)
    whole = send(tape.load(stream))
    # In Chat Completions the reply is whole once it has a finish reason, and only the usage follows.
    end = stream.index(b'"finish_reason":"tool_calls"') if protocol == "openai-chat" else len(stream)
    for at in range(0, len(stream), 23):
        try:
            assert send(tape.load(stream[:at])).message == whole.message
            assert at > end
        except TransientError:
            pass


@pytest.mark.parametrize("streamed", [True, False], ids=["stream", "document"])
def test_mutated_reply_gives_a_typed_error_or_a_message_that_can_be_stored_and_resent(sample, streamed):
    protocol, stream, document = sample
    tape, chance, events, outcomes = Tape(protocol), random.Random(7), events_of(stream), set()
    for _ in range(ROUNDS):
        damaged = mutated(mutated(events if streamed else document, chance), chance)
        model = tape.load(sse(*damaged)) if streamed else tape.load(json.dumps(damaged).encode(), headers={})
        try:
            completion = send(model)
        except ProviderError:
            outcomes.add("error")
            continue
        outcomes.add("reply")
        reply = completion.message
        assert msgspec.json.decode(msgspec.json.encode(completion), type=Completion) == completion
        assert all(call.id and call.name for call in reply.calls)
        assert len({call.id for call in reply.calls}) == len(reply.calls)
        assert send(tape.load(stream), "Hello", reply, *results(reply), "More").message.text == TEXT
    assert outcomes == {"error", "reply"}


def test_mutated_compaction_or_error_gives_a_typed_error_or_a_result():
    item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]}
    error = {"message": "No", "code": 400, "type": "x", "metadata": {"raw": "y"}}
    documents = [{"output": [item, {"type": "compaction"}], "usage": {"input_tokens": 5}}, {"error": error}]
    tape, chance, outcomes = Tape("openai-responses"), random.Random(7), set()
    for _ in range(ROUNDS):
        damaged = json.dumps(mutated(chance.choice(documents), chance)).encode()
        try:
            outcomes.add(tape.load(damaged, headers={}).compact(request(), Cancel()).message.role)
        except ProviderError as refusal:
            outcomes.add(str(refusal).encode() and "error")
    assert outcomes == {"error", "user"}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "data", [b"[" * 100_000, b'{"error":' * 100_000, b"\xff\xfe", b"9" * 10_000, b"null"]
)
def test_hostile_json_is_a_transient_error(protocol, data):
    with pytest.raises(TransientError):
        send(Tape(protocol).load(b"data: %b\n\n" % data))
