"""What servers do beside the protocol. None of it blocks a conversation."""

import itertools
import json

import httpx
import pytest

from dline_jupyter.errors import ContextOverflow, ProviderError, SettingError, TransientError
from dline_jupyter.messages import Call, Image, Message, Opaque, Usage
from dline_jupyter.providers.choice import choose
from dline_jupyter.providers.failures import MalformedCall
from dline_jupyter.settings import keys
from tests.providers.rig import (
    Network,
    User,
    agreeable,
    chunk,
    connected,
    send,
    settings_with,
    speaking,
    streaming,
)

PLOT = Image("AAAA", "image/png", 1, 1)
ELSEWHERE = {"base_url": "http://model.test/v1", "model": "m", "context_window": 100_000}


def chat(*chunks, **fields):
    return send(speaking("openai-chat", streaming(*chunks, "[DONE]")), **fields)


def said(text, size=3, **fields):
    pieces = (chunk(content=text[at : at + size]) for at in range(0, len(text), size))
    return chat(*pieces, chunk("stop"), **fields).message


def error_of(words, status=400, **fields):
    with pytest.raises(ProviderError) as caught:
        send(speaking("openai-chat", lambda _: httpx.Response(status, json={"message": words})), **fields)
    return caught.value


def fussy(complaint_of, **settings):
    def answer(request):
        complaint = complaint_of(json.loads(request.content))
        return (
            httpx.Response(400, json={"error": {"message": complaint}}) if complaint else agreeable(request)
        )

    return connected(network := Network(answer), **ELSEWHERE | settings), network


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("text", "answer", "thinking"),
    [
        ("Perhaps 41? No.</think>42", "42", "Perhaps 41? No."),
        ("\n<think>Is 1 < 2?</think>\n\nYes.", "Yes.", "Is 1 < 2?"),
        ("Hmm.\n</think>\n\nYes.", "Yes.", "Hmm."),
        ("[THINK]Is a[0] 2?[/THINK]Yes.", "Yes.", "Is a[0] 2?"),
        ("[The docs](https://example.org) say so.", None, ""),
        ("<think>It never ends", "", "It never ends"),
        ("<thin ice>", None, ""),
        ("<", None, ""),
        ("Strip the </think> tag.", None, ""),
        ("Use <tool_call> tags to read files.", None, ""),
        ("Split at `</think>`.", None, ""),
        ("It wrote <think>a</think>b.", None, ""),
    ],
)
def test_inline_thinking_is_thinking(text, answer, thinking, size):
    message = said(text, size)
    assert (message.text, message.thinking) == (text if answer is None else answer, thinking)


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "read", "arguments": {}}</tool_call>',
        "Let me look.\n<function=read>\n<parameter=path>a</parameter>",
        '[TOOL_CALLS]read[ARGS]{"path": "a"}',
        '<tool_call>\n{"name": "open_file", "arguments": {}}</tool_call>',
        '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>{"path": "a"}',
        "<|channel|>commentary to=functions.read <|constrain|>json<|message|>{}",
    ],
)
def test_call_written_as_text_is_no_answer(text):
    with pytest.raises(MalformedCall):
        said(text)
    assert said(f"```\n{text}\n```").text
    assert said(text, allow_calls=False).text == text


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "read", "arguments": {"path": "a"}}',
        '[{"type": "function", "name": "read", "parameters": {"path": "a"}}]',
        '```json\n{\n  "name": "read",\n  "arguments": {}\n}\n```\n',
    ],
)
def test_reply_that_is_only_a_calls_json_is_no_answer(text):
    with pytest.raises(MalformedCall):
        said(text)
    assert said(f"A call looks like this:\n{text}").text
    assert said(text.replace("read", "Ada")).text


def test_reply_that_ends_for_a_call_and_holds_none_is_no_answer():
    with pytest.raises(MalformedCall):
        send(speaking("openai-chat", streaming(chunk("tool_calls"), "[DONE]")))


@pytest.mark.parametrize(
    ("words", "window"),
    [
        ("Input is too long for requested model.", None),
        ("This model's maximum prompt length is 131072 but the request contains 140000 tokens.", 131_072),
        ("The number of tokens to keep from the initial prompt is greater than the context length", None),
        ("You passed 9000 input tokens. However, the model's context length is only 8192 tokens", 8_192),
        (
            "Keeping 5000 tokens as context overflows. It is loaded with context length of only 4096",
            4_096,
        ),
        ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", None),
        ("Input validation error: `inputs` must have less than 4096 tokens; input length exceeds it", None),
        ("Please reduce the length of the messages or completion.", None),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens", None),
        ("Range of input length should be [1, 30720]", None),
        ("Invalid request: Your request exceeded model token limit: 8192", None),
        ("The decoder prompt (length 9000) is longer than the maximum model length of 8192.", 8_192),
        ("Sequence length 9000 exceeds max_position_embeddings 8192", None),
        ("The input token count is 1200000 but model only supports up to 1048576.", None),
        ("Prompt exceeds max length", None),
        ("The total number of tokens (9000) in your conversation is above the allowed 8192.", None),
        ("输入长度超过了模型的最大上下文长度", None),
    ],
)
def test_overflow_is_known_by_what_it_speaks_of(words, window):
    error = error_of(words)
    assert (type(error), error.window) == (ContextOverflow, window)


@pytest.mark.parametrize(
    "words",
    [
        "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens",
        "Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64",
        "You have exceeded your quota of input tokens per day",
        "temperature exceeds the maximum",
        "messages.1.content.0.source: the file's size exceeds the maximum of 5 MB",
        "[{'msg': 'Field required', 'input': {'content': 'My prompt exceeds the maximum length'}}]",
        "Bad Request: the length of a tool's name exceeds 64",
        "`max_tokens` must be at most 9000, which is less than the `context_window` of this model",
    ],
)
def test_other_limits_are_no_overflow_but_a_large_request_suggests_compacting(words):
    small, large = error_of(words), error_of(words, expected=Usage(60_000))
    assert type(small) is type(large) is ProviderError
    assert "/compact" in str(large) and "/compact" not in str(small)


@pytest.mark.parametrize("protocol", ["openai-chat", "openai-responses", "anthropic"])
@pytest.mark.parametrize(
    "words",
    [
        "max_tokens is too large: 8000. This model supports at most 4096 completion tokens.",
        "max_tokens: 8000 > 4096, which is the most output tokens for claude-3-haiku-20240307",
        "`max_completion_tokens` must be less than or equal to `4096`, which is under the `context_window`",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]",
    ],
)
def test_output_limit_that_a_server_states_is_kept_to(protocol, words):
    def answer(request):
        [asked] = (value for name, value in json.loads(request.content).items() if name.startswith("max_"))
        return (
            agreeable(request) if asked == 4_096 else httpx.Response(400, json={"error": {"message": words}})
        )

    model = speaking(protocol, answer)
    assert send(model).message.text == "ok"
    assert model.limits.max_output == 4_096


@pytest.mark.parametrize(
    ("words", "seconds"),
    [("Please try again in 1m2.5s.", 62.5), ("try again in 250ms", 0.25), ("retry after 20 seconds.", 20)],
)
def test_delay_in_the_body_is_obeyed(words, seconds):
    assert error_of(words, 429).retry_after == seconds


def must_alternate(body):
    """As Mistral's template counts: calls and results aside."""
    roles = [
        each["role"] for each in body["messages"][1:] if each["role"] != "tool" and "tool_calls" not in each
    ]
    pairs = itertools.pairwise(each["role"] for each in body["messages"])
    if ("tool", "user") in pairs or roles != list(
        itertools.islice(itertools.cycle(["user", "assistant"]), len(roles))
    ):
        return "Conversation roles must alternate user/assistant/user/assistant/..."
    return None


def test_roles_alternate_for_a_template_that_insists():
    asked = Message("assistant", calls=(Call("a", "read", "{}"),))
    parts = [
        [Message("user", "More")],
        [Message("assistant", "Yes")],
        [Message("assistant", "")],
        [asked, Message("tool", "Stopped", call_id="a")],
        [asked, Message("tool", "A plot", images=(PLOT,), call_id="a")],
    ]
    model, network = fussy(must_alternate)
    histories = list(itertools.product(parts, repeat=3))
    for history in histories:
        assert send(model, "Hello", *itertools.chain(*history), "And now?").message.text == "ok"
    assert len(network.requests) == len(histories) + 1


@pytest.mark.parametrize(
    "complaint",
    ["messages[1].content must be a string", "At most 1 image(s) may be provided in one request."],
)
def test_plots_that_a_server_refuses_are_left_out(complaint):
    model, network = fussy(lambda body: "image_url" in str(body) and complaint)
    assert send(model, Message("user", "See", images=(PLOT, PLOT))).message.text == "ok"
    assert "left out" in str(network.body)


def test_another_providers_call_ids_are_replaced_for_mistral():
    complaint = "Tool call id was toolu_01 but must be a-z, A-Z, 0-9, with a length of 9."
    model, network = fussy(lambda body: "toolu_01" in str(body) and complaint)
    asked = Message("assistant", calls=(Call("toolu_01", "read", "{}"),))
    send(model, "Hello", asked, Message("tool", "Read", call_id="toolu_01"))
    id = network.body["messages"][-1]["tool_call_id"]
    assert id.isalnum() and len(id) == 9


def test_refused_thinking_is_dropped_and_later_thinking_is_not():
    complaint = "messages.1.content.0: Invalid `signature` in `thinking` block"
    model, network = fussy(lambda body: "stale" in str(body) and complaint, protocol="anthropic")

    def reply(signature):
        blocks = [
            {"type": "thinking", "thinking": "Hm", "signature": signature},
            {"type": "text", "text": "Hi"},
        ]
        return Message("assistant", "Hi", opaque=Opaque(model.endpoint.origin, json.dumps(blocks)))

    send(model, "One", reply("stale"), "Two")
    send(model, "One", reply("stale"), "Two", reply("sound"), "Three")
    assert len(network.requests) == 3 and "sound" in str(network.body)


def test_claude_behind_any_gateway_gets_cache_marks_unless_they_are_refused():
    model, network = fussy(
        lambda body: "cache_control" in str(body) and "Unknown: cache_control", model="claude-x"
    )
    assert send(model).message.text == "ok" and len(network.requests) == 2


def test_refusal_in_its_own_field_is_a_refusal():
    completion = chat(chunk(refusal="I can't "), chunk(refusal="help."), chunk("stop"))
    assert (completion.stop, completion.message.text) == ("refusal", "I can't help.")
    assert chat(chunk(content="Yes.", refusal=None), chunk("stop", refusal="")).stop == "end"
    output = [{"type": "message", "content": [{"type": "refusal", "refusal": "I can't help."}]}]
    completion = send(speaking("openai-responses", lambda _: httpx.Response(200, json={"output": output})))
    assert (completion.stop, completion.message.text) == ("refusal", "I can't help.")


def test_empty_reply_with_an_unknown_reason_is_no_success():
    with pytest.raises(TransientError, match="ended with glitch"):
        chat(chunk("glitch"))
    with pytest.raises(MalformedCall):
        chat(chunk("function_call_filter: MALFORMED_FUNCTION_CALL"))
    assert chat(chunk("glitch", content="Whole")).message.text == "Whole"
    assert chat(chunk("MAX_TOKENS", content="Cut")).stop == "length"


def test_full_message_beside_an_empty_delta_is_read_once():
    last = {"choices": [{"delta": {}, "message": {"content": "Hello"}, "finish_reason": "stop"}]}
    assert chat(last).message.text == chat(chunk(content="Hello"), last).message.text == "Hello"


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([("read", '{"a":1}'), ("read", '{"a":2}')], ['{"a":1}', '{"a":2}']),
        ([("read", ""), (None, "{}"), ("read", ""), (None, '{"a":2}')], ["{}", '{"a":2}']),
        ([("read", ""), ("todo", "")], ["{}", "{}"]),
        ([("read", '{"a":{}'), ("read", "}"), ("read", "")], ['{"a":{}}']),
    ],
)
def test_calls_at_one_index_with_no_ids_stay_apart(pieces, expected):
    deltas = (chunk(tool_calls=[{"index": 0, "function": {"name": n, "arguments": a}}]) for n, a in pieces)
    assert [call.arguments for call in chat(*deltas, chunk("tool_calls")).message.calls] == expected


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        *((name, "ollama") for name in ("mistral:7b", "mistral:latest", "mixtral:instruct", "gemma:2b")),
        *((name, "ollama") for name in ("deepseek-r1:8b", "llama3:latest", "mine:tuned")),
        *((name, "mistral") for name in ("mistral:mistral-large-4", "codestral-latest")),
        ("lmstudio:google/gemma-4", "lmstudio"),
    ],
)
def test_a_local_models_name_stays_local(model, provider):
    assert choose(settings_with(model=model)).provider == provider


@pytest.mark.parametrize(
    ("model", "meant"), [("antropic:claude-opus-5-6", "anthropic"), ("azur:prod", "azure")]
)
def test_mistyped_provider_is_not_taken_for_ollamas_model(model, meant):
    with pytest.raises(SettingError, match=f"no provider named .*{meant}"):
        choose(settings_with(model=model))


TABLE = """
[providers.anthropic]
headers = { anthropic-workspace-id = "team", X-Gateway-Token = "${GATEWAY}" }
options = { service_tier = "standard_only" }
"""


def test_headers_and_options_of_a_table_go_to_its_own_address_alone(home, monkeypatch):
    (home / "config.toml").write_text(TABLE)
    network = Network(agreeable)
    with pytest.raises(SettingError, match="GATEWAY is not set"):
        connected(network, model="claude-opus-5-6")
    monkeypatch.setenv("GATEWAY", "gateway-0123456789")
    send(connected(network, model="claude-opus-5-6"))
    headers = network.requests[0].headers
    assert (headers["anthropic-workspace-id"], headers["x-gateway-token"]) == ("team", "gateway-0123456789")
    assert network.body["service_tier"] == "standard_only" and keys.redact("gateway-0123456789") == keys.MASK
    send(connected(network, provider="anthropic", **ELSEWHERE))
    assert "x-gateway-token" not in network.requests[1].headers


@pytest.mark.parametrize(
    "line", ['headers = { "a b" = "c" }', 'headers = { a = "b\\r\\nc: d" }', "options = { messages = [] }"]
)
def test_header_or_option_that_would_break_the_request_is_refused(home, line):
    (home / "config.toml").write_text(f"[providers.anthropic]\n{line}")
    with pytest.raises(SettingError, match=r"header|options"):
        connected(Network(), model="claude-opus-5-6")


@pytest.mark.parametrize(
    ("model", "path", "page", "header"),
    [
        (
            "new/model",
            "/api/v1/models",
            {"data": [{"id": "new/model", "context_length": 77_000}]},
            "authorization",
        ),
        ("gemini-99", "/v1beta/models/gemini-99", {"inputTokenLimit": 77_000}, "x-goog-api-key"),
        (
            "mistral:new",
            "/v1/models",
            {"data": [{"id": "new", "max_context_length": 77_000}]},
            "authorization",
        ),
        (
            "lmstudio:new",
            "/api/v0/models",
            {"data": [{"id": "new", "loaded_context_length": 77_000}]},
            "host",
        ),
    ],
)
def test_window_that_the_catalogue_lacks_is_asked_for(model, path, page, header):
    network = Network(lambda request: httpx.Response(200 if request.url.path == path else 404, json=page))
    assert connected(network, User(key="typed-key-0123"), model=model).limits.window == 77_000
    assert header in network.requests[-1].headers
