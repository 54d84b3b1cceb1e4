"""Presets, keys, the suggestion and the window."""

import json
import subprocess
import sys

import httpx
import pytest

from dline_jupyter.errors import AuthenticationError, ContextOverflow, ProviderError, SettingError
from dline_jupyter.events import Notice
from dline_jupyter.messages import Usage
from dline_jupyter.providers import embedded
from dline_jupyter.providers.catalogue import PROFILES
from dline_jupyter.providers.connection import choose, connect, known_window, suggestions
from dline_jupyter.settings import keys
from dline_jupyter.settings.config import Prices
from tests.providers.rig import Network, User, agreeable, connected, ignore, send, settings_with

ELSEWHERE = "https://gateway.test/v1"
LAB = f"""
[providers.lab]
base_url = "{ELSEWHERE}"
protocol = "anthropic"
api_key_env = "LAB_KEY"
prices.big = {{ input = 0.001, output = 0.002 }}
"""


@pytest.fixture
def vendor_keys(monkeypatch):
    for profile in PROFILES:
        for variable in profile.key_variables[:1]:
            monkeypatch.setenv(variable, f"key-of-{profile.name}")


def sent_key(request):
    return request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix(
        "Bearer "
    )


def serving(pages):
    return Network(
        lambda r: httpx.Response(200, json=pages[r.url.path]) if r.url.path in pages else agreeable(r)
    )


@pytest.mark.parametrize(
    ("model", "url", "key"),
    [
        ("claude-opus-5-6", "https://api.anthropic.com/v1/messages", "key-of-anthropic"),
        ("gpt-6-astra", "https://api.openai.com/v1/responses", "key-of-openai"),
        ("openai:anything", "https://api.openai.com/v1/responses", "key-of-openai"),
        ("deepseek-flash", "https://api.deepseek.com/chat/completions", "key-of-deepseek"),
        ("openai/gpt-oss-20b:free", "https://openrouter.ai/api/v1/chat/completions", "key-of-openrouter"),
        (
            "gemini-3.8-flash",
            "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions",
            "key-of-gemini",
        ),
        ("deepseek-r1:8b", "http://localhost:11434/v1/chat/completions", ""),
        ("ollama:llama3", "http://localhost:11434/v1/chat/completions", ""),
    ],
)
def test_model_name_leads_to_its_provider_with_that_key_alone(vendor_keys, model, url, key):
    send(connected(network := Network(agreeable), model=model, context_window=9_000))
    assert str(network.requests[-1].url) == url
    assert {sent_key(request) for request in network.requests} == {key}


@pytest.mark.parametrize("provider", ["", "openai", "anthropic"])
@pytest.mark.parametrize(
    "url",
    [ELSEWHERE, "http://api.openai.com/v1", "https://api.openai.com.test/v1", "https://api.openai.com:8/v1"],
)
def test_no_vendor_key_goes_to_another_address(vendor_keys, provider, url):
    model = connected(
        network := Network(agreeable), User(), provider=provider, model="gpt-6-astra", base_url=url
    )
    send(model)
    assert not any("key-of" in str(request.headers.raw) for request in network.requests)
    assert model.endpoint.vendor is None


def test_own_key_goes_anywhere_but_yields_to_the_vendors(vendor_keys, monkeypatch):
    monkeypatch.setenv("DLINE_API_KEY", " own-key-0123\n")
    assert choose(settings_with(model="m", base_url=ELSEWHERE)).key == "own-key-0123"
    assert choose(settings_with(model="gpt-6-astra")).key == "key-of-openai"


@pytest.mark.parametrize(
    ("protocol", "base", "url"),
    [
        ("anthropic", "https://a.test/anthropic", "https://a.test/anthropic/v1/messages"),
        ("anthropic", "https://a.test/v1/", "https://a.test/v1/messages"),
        ("", "https://a.test/openai?version=1", "https://a.test/openai/chat/completions?version=1"),
    ],
)
def test_base_url_is_taken_as_people_write_it(protocol, base, url):
    send(connected(network := Network(agreeable), model="m", protocol=protocol, base_url=base))
    assert str(network.requests[-1].url) == url


def test_named_provider_has_its_address_key_and_prices(home, monkeypatch):
    (home / "config.toml").write_text(LAB)
    monkeypatch.setenv("LAB_KEY", "lab-key-0123")
    endpoint = choose(settings_with(model="big"))
    assert (endpoint.provider, endpoint.base_url, endpoint.protocol) == ("lab", ELSEWHERE, "anthropic")
    assert (endpoint.key, endpoint.prices) == ("lab-key-0123", Prices(0.001, 0.002))
    assert "lab-key" not in repr(endpoint)
    assert choose(settings_with(model="lab:small")).model == "small"
    assert choose(settings_with(model="big", provider="lab", base_url="https://other.test")).key == ""
    providers, models = suggestions(settings_with())
    assert ("lab" in providers, models[0]) == (True, "big")


def test_provider_may_be_called_local(home):
    (home / "config.toml").write_text(LAB.replace("lab", "local"))
    assert choose(settings_with(provider="local", model="m")).base_url == ELSEWHERE


def test_typed_key_is_asked_for_once_guarded_and_kept_for_its_endpoint_alone():
    user = User(key=" typed-secret-42 ")
    assert [connected(Network(), user, model="claude-opus-5-6").endpoint.key for _ in "ab"] == [
        "typed-secret-42"
    ] * 2
    assert len(user.asked) == 1
    assert keys.redact("typed-secret-42") == keys.MASK
    assert choose(settings_with(model="gpt-6-astra")).key == ""
    assert choose(settings_with(model="claude-opus-5-6", provider="anthropic", base_url=ELSEWHERE)).key == ""


def test_missing_key_names_its_variable():
    with pytest.raises(AuthenticationError, match="DEEPSEEK_API_KEY"):
        connected(Network(), User(), model="deepseek-flash")


@pytest.mark.parametrize("key", ["“curly-quoted”", "two\r\nlines: of a key"])
def test_key_that_no_header_can_hold_is_refused_unshown(monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with pytest.raises(AuthenticationError, match="OPENAI_API_KEY") as caught:
        connected(Network(), model="gpt-6-astra")
    assert key not in str(caught.value)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"provider": "antropic", "model": "m"}, "Did you mean anthropic"),
        ({"provider": "antropic"}, "Did you mean anthropic"),
        ({"model": "llama3"}, "PROVIDER:NAME"),
        ({"base_url": ELSEWHERE}, "DLINE_MODEL"),
        ({"provider": "ollama"}, "DLINE_MODEL"),
        ({"base_url": "http://a.test/\x01", "model": "m"}, "not a valid address"),
    ],
)
def test_incomplete_settings_name_the_cure(settings, words):
    with pytest.raises(SettingError, match=words):
        connected(Network(), **settings)


def test_suggested_model_is_confirmed_once(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "key-of-deepseek")
    settings, user = settings_with(), User(agrees=True)
    assert choose(settings) is None
    for _ in range(2):
        assert connect(settings, user, ignore, Network()).endpoint.model == "deepseek-flash"
        settings.refresh()
    assert len(user.asked) == 1
    assert "DEEPSEEK_API_KEY" in user.asked[0]


@pytest.mark.parametrize(("agrees", "words"), [(None, "DLINE_MODEL"), (False, "Nothing was sent")])
def test_nothing_is_sent_on_a_suggestion_that_nobody_confirmed(vendor_keys, agrees, words):
    with pytest.raises(SettingError, match=words):
        connected(network := Network(), User(agrees))
    assert not network.requests


def test_with_no_key_the_embedded_model_runs(monkeypatch):
    monkeypatch.setattr(embedded, "available", lambda: True)
    monkeypatch.setattr(
        embedded, "start", lambda *order: embedded.Server("http://child.test/v1", "child-key-01")
    )
    model = connected(network := Network(agreeable), User())
    send(model)
    assert (model.endpoint.model, model.limits.window) == (embedded.DEFAULT_MODEL, embedded.DEFAULT_WINDOW)
    assert model.endpoint.origin == choose(settings_with()).origin
    assert [sent_key(request) for request in network.requests] == ["child-key-01"]


def test_with_no_key_and_no_extra_the_ways_to_start_are_listed(monkeypatch):
    monkeypatch.setattr(embedded, "available", lambda: False)
    with pytest.raises(SettingError, match=r"(?s)ANTHROPIC_API_KEY.*Ollama.*DLINE_BASE_URL.*\[local\]"):
        connected(Network())


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("deepseek-flash", 1_048_576),
        ("claude-opus-5-6", 200_000),
        ("anthropic/claude-sonnet-5.6", 200_000),
        ("gpt-6-astra", 256_000),
        ("gpt-6-luna", 922_000),
        ("openai:unheard-of", None),
    ],
)
def test_window_of_a_vendors_model_needs_no_request(model, window):
    provider = connected(network := Network(), model=model)
    assert provider.limits.window == known_window(provider.endpoint, settings_with()) == window
    assert not network.requests


@pytest.mark.parametrize(
    ("pages", "window"),
    [
        (
            {
                "/v1/models": {
                    "data": [{"id": "b", "max_model_len": 1}, {"id": "claude-x", "max_model_len": 32_768}]
                }
            },
            32_768,
        ),
        ({"/props": {"default_generation_settings": {"n_ctx": 8_192}, "n_ctx_train": 131_072}}, 8_192),
        ({"/api/ps": {"models": [{"name": "claude-x:latest", "context_length": 16_384}]}}, 16_384),
        ({"/v1/models": [1], "/props": {"default_generation_settings": {"n_ctx": "big"}}}, 200_000),
    ],
    ids=["vLLM", "llama.cpp", "Ollama", "nonsense"],
)
def test_window_that_the_server_reports_comes_before_the_default(pages, window):
    assert connected(serving(pages), model="claude-x", base_url=ELSEWHERE).limits.window == window


def test_configured_limits_come_first_and_need_no_request():
    settings = {"model": "m", "base_url": ELSEWHERE, "context_window": 50_000, "max_output_tokens": 700}
    limits = connected(network := Network(), **settings).limits
    assert (limits.window, limits.max_output, network.requests) == (50_000, 700, [])


@pytest.mark.parametrize(
    ("real", "configured", "window", "told"),
    [
        (32_768, 0, 32_768, ""),
        (32_768, 9_000, 9_000, ""),
        (32_768, 100_000, 32_768, "OLLAMA_CONTEXT_LENGTH"),
        (4_096, 0, 4_096, "OLLAMA_CONTEXT_LENGTH"),
        (None, 0, 4_096, "assumed"),
    ],
)
def test_window_never_exceeds_what_ollama_has_loaded(real, configured, window, told):
    network = serving(
        {"/api/generate": {}, "/api/ps": {"models": [{"name": "qwen3:8b", "context_length": real}]}}
    )
    events = []
    assert (
        connected(network, emit=events.append, model="qwen3:8b", context_window=configured).limits.window
        == window
    )
    assert json.loads(network.requests[0].content)["model"] == "qwen3:8b"
    assert [told in event.text for event in events if isinstance(event, Notice)] == [True] * bool(told)


def test_model_that_ollama_lacks_is_reported_and_no_window_is_guessed():
    with pytest.raises(ProviderError, match="Check the model's name"):
        connected(serving({"/api/ps": {"models": []}}), model="qwen3:8b", context_window=100_000)


def test_first_request_to_a_configured_server_loads_no_catalogue_and_no_certificates(provider):
    code = (
        "import ssl, sys; ssl.SSLContext.load_verify_locations = None;"
        "from tests.providers.rig import connected, send;"
        "print(send(connected(None)).message.text, 'genai_prices' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "Done. False\n", run.stderr


def test_ollama_at_any_address_holds_a_configured_window_down():
    running = {"models": [{"name": "qwen3:8b", "context_length": 8_192}]}
    network = serving({"/api/generate": {}, "/api/ps": running})
    values = {"base_url": "http://model.test:9000/v1", "model": "qwen3:8b", "context_window": 100_000}
    assert connected(network, **values).limits.window == 8_192


def untagged(pages, **values):
    """A server at an address of the user's own, whose replies are Ollama's."""
    reply = {"choices": [{"message": {"content": "ok"}}], "system_fingerprint": "fp_ollama"}
    network = serving({"/v1/chat/completions": reply, **pages})
    values |= {"base_url": "http://model.test:9000/v1", "model": "qwen3", "context_window": 100_000}
    return network, connected(network, **values)


RUNNING = {"/api/generate": {}, "/api/ps": {"models": [{"name": "qwen3:latest", "context_length": 8_192}]}}


def test_ollama_that_only_its_reply_gives_away_holds_a_configured_window_down():
    events = []
    network, model = untagged(RUNNING, emit=events.append)
    assert send(model).message.text == "ok" and model.limits.window == 8_192
    assert any("OLLAMA_CONTEXT_LENGTH" in event.text for event in events if isinstance(event, Notice))
    asked = len(network.requests)
    send(model)
    assert len(network.requests) == asked + 1


def test_first_reply_is_refused_if_ollama_has_read_only_the_end_of_its_request():
    with pytest.raises(ContextOverflow, match="8,192"):
        send(untagged(RUNNING)[1], expected=Usage(9_000))


def test_gateway_that_passes_on_ollamas_fingerprint_keeps_its_configured_window():
    model = untagged({})[1]
    assert send(model, expected=Usage(9_000)).message.text == "ok" and model.limits.window == 100_000
