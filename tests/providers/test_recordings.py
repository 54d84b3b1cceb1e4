"""Replies of real servers. The expected values were read from the recordings without our parsers."""

import json
from typing import NamedTuple

import httpx
import pytest

from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import AuthenticationError, ContextOverflow, ProviderError, TransientError
from dline_jupyter.messages import Usage
from dline_jupyter.providers.base import Draft
from dline_jupyter.providers.failures import MalformedCall
from tests.needs import fixtures
from tests.providers.rig import Network, connected, ignore, request, results, send, speaking


class Says(NamedTuple):
    usage: tuple[int, int, int, int]  # uncached, read, written, output
    start: str = ""
    characters: int = 0
    thinking: int = 0
    calls: tuple[tuple[str, str], ...] = ()  # the name, and how the arguments start
    cost: float | None = None
    cut: bool = False


class Fails(NamedTuple):
    kind: type
    words: str
    window: int | None = None
    retry_after: float | None = None


BERLIN = '{"latitude": "52.5200", "longitude": "13.4050"}'
PARIS = '{"latitude": "48.8575", "longitude": "2.3514"}'
EDINBURGH = '{"city": "Edinburgh", "country": "GB", "units": "c"}'
APPLE = '{"ticker": "AAPL", "exchange": "NASDAQ"}'
EXPECTED = {
    "anthropic-cache-write-read": [Says((10, 0, 7351, 4), "OK", 2), Says((10, 7351, 0, 4), "OK", 2)],
    "anthropic-count-tokens-cache": [None, Says((3, 1111, 0, 414), "# What is Python", 1656)],
    "anthropic-error-auth": [Fails(AuthenticationError, "invalid x-api-key")],
    "anthropic-error-effort": [Fails(ProviderError, "does not support effort level 'xhigh'")],
    "anthropic-error-overflow": [Fails(ContextOverflow, "prompt is too long", 200_000)],
    "anthropic-stream-adaptive-thinking": [Says((34, 0, 0, 44), "\n\n1. **Captain", 36, 40)],
    "anthropic-stream-image": [Says((83, 0, 0, 9), "Red square", 25)],
    "anthropic-stream-parallel-tools": [
        Says((542, 0, 0, 62), calls=(("pelican_name_generator", "{}"),) * 2),
        Says((678, 0, 0, 82), "Here are two", 299),
    ],
    "anthropic-stream-text": [Says((10, 0, 0, 4), "Hello", 5)],
    "anthropic-stream-thinking-tools": [
        Says((598, 0, 0, 92), thinking=180, calls=(("fixed_version", "{}"),)),
        Says((707, 0, 0, 89), "The version is", 277),
    ],
    "anthropic-stream-tools": [
        Says((633, 0, 0, 75), calls=(("weather", BERLIN),)),
        Says((748, 0, 0, 49), "The weather in", 158),
        Says((819, 0, 0, 75), calls=(("weather", PARIS),)),
        Says((934, 0, 0, 53), "The weather in", 172),
    ],
    "deepseek-error-overflow": [Fails(ContextOverflow, "maximum context length", 1_048_565)],
    "deepseek-reasoning-tools-cache": [
        Says((51, 512, 0, 116), "Let me load", 40, 233, (("load_capability", '{"id": "DICE_ROLL"}'),)),
        Says((875, 0, 0, 79), "Let me get", 38, 105, (("get_player_name", "{}"), ("roll_dice", "{}"))),
        Says((80, 896, 0, 61), "🎉 **Congrat", 124, 83),
    ],
    "deepseek-stream-reasoning": [Says((6, 0, 0, 212), "Hello there! 😊", 40, 882)],
    "openai-chat-stream-parallel-tools": [
        Says((149, 0, 0, 60), calls=(("GetWeatherArgs", EDINBURGH), ("get_stock_price", APPLE)))
    ],
    "openai-chat-stream-text": [Says((14, 0, 0, 30), "I'm unable to", 159)],
    "openai-chat-stream-tools": [
        Says((53, 0, 0, 15), calls=(("get_capital", '{"country":"UK"}'),)),
        Says((78, 0, 0, 9), "The capital of", 32),
    ],
    "openai-responses-compact": [
        Says((29, 0, 0, 9), "2 + 2 = 4.", 10),
        Says((51, 0, 0, 9), "3 + 3 = 6.", 10),
        Says((156, 0, 0, 190), "What is 2+2?\n\nAnd 3+3?", 22),
        Says((298, 0, 0, 8), "5 + 5 = 10", 10),
    ],
    "openai-responses-encrypted-reasoning": [
        Says((94, 0, 0, 85), calls=(("lookup_population", '{"country":"Pundora"}'),)),
        Says((192, 0, 0, 21), calls=(("can_have_dragons", '{"population":123124}'),)),
        Says((227, 0, 0, 24), "Pundora has", 67),
    ],
    "openai-responses-error-orphan-reasoning": [
        Says((13, 0, 0, 248), "A single", 831, 569),
        Fails(ProviderError, "without its required following item"),
        Says((142, 0, 0, 355), "Plenty.", 969, 556),
    ],
    "openai-responses-error-overflow": [Fails(ContextOverflow, "exceeds the context window")],
    "openai-responses-reasoning-tools-cache": [
        Says((124, 0, 0, 1926), thinking=2919, calls=(("update_plan", '{"plan":"Plan:'),)),
        Says((39, 2048, 0, 124), "Softly old", 499),
    ],
    "openai-responses-stream-text": [Says((11, 0, 0, 5), "pong", 4)],
    "openai-responses-stream-tools": [
        Says((58, 0, 0, 23), calls=(("multiply", '{"a":1231,"b":2331}'),)),
        Says((94, 0, 0, 18), "1231 × 2331 = ", 27),
    ],
    "openrouter-cache-cost": [
        Says((3, 0, 3211, 100), "# Architectura", 407, cost=0.01355025, cut=True),
        Says((3, 3211, 115, 53), "Distributed", 300, cost=0.00219855),
    ],
    "openrouter-error-429": [Fails(TransientError, "temporarily rate-limited upstream")] * 3,
    "openrouter-error-overflow": [Fails(ContextOverflow, "maximum context length", 200_000)],
    "openrouter-stream-cost": [Says((254, 0, 0, 5), "Hello!", 6, cost=0.000837)],
    "openrouter-stream-error": [Fails(ProviderError, "Token limit reached")],
    "openrouter-stream-tools-repeated-name": [
        Says((57, 0, 0, 17), calls=(("llm_version", "{}"),), cost=0.00007159),
        Says((107, 0, 0, 15), "The current", 52, cost=0.0001017),
    ],
    "more/azure-responses-stream": [Says((18, 0, 0, 120), "4", 1)],
    "more/bedrock-error-overflow": [Fails(ContextOverflow, "Input Tokens Exceeded")],
    "more/bedrock-responses-stream": [Says((75, 0, 0, 46), "Sure! Here", 46, 31)],
    "more/bedrock-responses-tools": [
        Says((139, 0, 0, 77), thinking=202, calls=(("bedrock_mantle_weather", '{"city":"Berlin"}'),)),
        Says((183, 0, 0, 51), "The weather", 35, 144),
    ],
    "more/gemini-error-429": [Fails(TransientError, "exceeded your current quota", retry_after=48.939935699)],
    "more/gemini-tools-without-id": [
        Says((35, 0, 0, 74), calls=(("get_current_time", "{}"),)),
        Says((66, 0, 0, 34), "The current", 25),
    ],
    "more/groq-error-tool-use-failed": [
        Fails(MalformedCall, "did not match schema", retry_after=0),
        Says((301, 0, 0, 52), thinking=76, calls=(("get_something_by_name", '{"name":"test"}'),)),
        Says((80, 256, 0, 96), "The first call", 140, 275),
    ],
    "more/mistral-cached-tokens": [Says((1, 9, 0, 224), "To check the", 835)],
    "more/mistral-stream-thinking": [Says((10, 0, 0, 232), "To cross the", 607, 421)],
    "more/ollama-reasoning-tools": [
        Says((169, 0, 0, 50), thinking=55, calls=(("weather", '{"latitude":"52.5200'),)),
        Says((247, 0, 0, 44), "The current", 107),
    ],
    "more/openrouter-own-key-cost": [
        Says((326, 0, 0, 91), calls=(("insert_level_with_spaces", '{"spaces"'),), cost=0.0003253),
        Says((480, 0, 0, 33), calls=(("final_result", '{"level_type"'),), cost=0.0002265),
    ],
    "more/xai-error-auth": [Fails(AuthenticationError, "Incorrect API key")],
    "more/xai-stream-cost": [Says((71, 128, 0, 160), "1, 2, 3.", 8, 35, cost=0.00051435)],
}


def load(name):
    recording = json.loads((fixtures() / "recordings" / f"{name}.json").read_bytes())
    # An error in a vendor's own protocol has the same body in the one that we speak.
    return recording["protocol"].replace("other", "openai-chat"), recording["interactions"]


def replaying(interaction, size=None):
    body = interaction["body"].encode()
    pieces = [body[at : at + size] for at in range(0, len(body), size)] if size else [body]
    headers = {"content-type": interaction["content_type"]}
    return lambda request: httpx.Response(interaction["status"], headers=headers, content=iter(pieces))


def test_every_recording_has_expectations():
    folder = fixtures() / "recordings"
    assert {
        path.relative_to(folder).with_suffix("").as_posix() for path in folder.rglob("*.json")
    } == EXPECTED.keys()


@pytest.mark.parametrize("size", [None, 1], ids=["whole", "byte by byte"])
@pytest.mark.parametrize("name", EXPECTED)
def test_recording_parses(name, size):
    protocol, interactions = load(name)
    for interaction, expected in zip(interactions, EXPECTED[name], strict=True):
        model = speaking(protocol, replaying(interaction, size))
        if isinstance(expected, Fails):
            with pytest.raises(ProviderError, match=expected.words) as caught:
                send(model)
            assert type(caught.value) is expected.kind
            assert getattr(caught.value, "window", None) == expected.window
            assert getattr(caught.value, "retry_after", None) == expected.retry_after
        elif expected:
            native = interaction["url"].endswith("/compact")
            check(model.compact(request(), Cancel()) if native else send(model), expected)


def check(completion, expected):
    message = completion.message
    assert message.text.startswith(expected.start)
    assert (len(message.text), len(message.thinking)) == (expected.characters, expected.thinking)
    for call, (name, arguments) in zip(message.calls, expected.calls, strict=True):
        assert (call.name, call.arguments[: len(arguments)]) == (name, arguments)
        assert isinstance(json.loads(call.arguments), dict)
    assert completion.stop == ("length" if expected.cut else "calls" if expected.calls else "end")
    assert (completion.usage, completion.cost_usd) == (Usage(*expected.usage), expected.cost)


def test_usage_that_comes_with_an_error_is_kept():
    protocol, [interaction] = load("openrouter-stream-error")
    draft = Draft(ignore, ignore)
    with pytest.raises(ProviderError):
        send(speaking(protocol, replaying(interaction)), draft=draft)
    assert (draft.usage, draft.cost_usd) == (Usage(43, 0, 0, 10), 0)


def answered(name):
    """The body that we send after a recording's first reply, and the recording."""
    _, interactions = load(name)
    network = Network(replaying(interactions[0]))
    model = connected(network, model=interactions[0]["request"]["model"], context_window=100_000)
    reply = send(model).message
    send(model, "Hello", reply, *results(reply))
    return network.body, interactions


def test_thinking_goes_back_as_in_the_request_that_anthropic_accepted():
    body, interactions = answered("anthropic-stream-thinking-tools")
    assert body["messages"][1] == interactions[1]["request"]["messages"][1]


def test_encrypted_reasoning_goes_back_as_openai_wrote_it():
    body, interactions = answered("openai-responses-encrypted-reasoning")
    assert body["input"][1:-1] == json.loads(interactions[0]["body"])["output"]


def test_reasoning_goes_back_as_deepseek_wrote_it():
    body, interactions = answered("deepseek-reasoning-tools-cache")
    written = json.loads(interactions[0]["body"])["choices"][0]["message"]
    assert body["messages"][2]["reasoning_content"] == written["reasoning_content"]


def test_reasoning_goes_back_as_ollama_wrote_it():
    body, interactions = answered("more/ollama-reasoning-tools")
    assert body["messages"][2]["reasoning"] == interactions[1]["request"]["messages"][1]["reasoning"]
