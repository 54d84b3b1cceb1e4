"""What goes wrong on the wire becomes a typed error with its cause and cure."""

import email.utils
import itertools
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from dline_jupyter import interrupts
from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import (
    AuthenticationError,
    ContextOverflow,
    ProviderError,
    SettingError,
    Stopped,
    TransientError,
)
from dline_jupyter.providers import transport
from dline_jupyter.providers.base import Draft
from dline_jupyter.providers.failures import OutOfCredit
from tests.providers.rig import SSE, User, chunk, connected, ignore, send, speaking, sse, streaming
from tests.scripted import Gate, call, say

PATIENCE_SECONDS = 60


def refusal(status, body="", **headers):
    content = {"text": body} if isinstance(body, str) else {"json": body}
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with pytest.raises(ProviderError) as caught:
        send(speaking("openai-chat", lambda request: httpx.Response(status, headers=headers, **content)))
    return caught.value


@pytest.mark.parametrize("status", [429, 500, 529])
def test_busy_server_is_transient(each_provider, connect, status):
    each_provider.fail(status, "Busy.", retry_after=7)
    with pytest.raises(TransientError, match=rf"HTTP {status} .*Busy\. Try again") as caught:
        send(connect(), draft=(draft := Draft(ignore, ignore)))
    assert (caught.value.status, caught.value.retry_after, draft.started) == (status, 7, False)


@pytest.mark.parametrize("fault", ["cut", "stall", "error", "bad_json"])
def test_stream_broken_in_a_call_is_transient_and_the_next_request_works(
    each_provider, connect, monkeypatch, fault
):
    if fault == "stall":
        monkeypatch.setattr(transport, "LOOPBACK_STALL_SECONDS", 1)
    each_provider.script((say("Look.") + call("read", path="a long enough path")).but(fault=fault))
    model = connect()
    with pytest.raises(TransientError):
        send(model, draft=(draft := Draft(ignore, ignore)))
    assert (draft.started, draft.text) == (True, "Look.")
    assert (draft.usage is not None) == (each_provider.protocol == "anthropic")
    assert send(model).message.text == "Done."


@pytest.mark.parametrize("status", [200, 502])
def test_page_of_a_proxy_is_named_and_not_quoted(each_provider, connect, status):
    each_provider.fail(status, fault="html")
    with pytest.raises(TransientError, match="a web page") as caught:
        send(connect())
    assert "<" not in str(caught.value)


def test_reply_without_usage_has_none(each_provider, connect):
    each_provider.say("Fine.", usage=False)
    completion = send(connect())
    assert (completion.message.text, completion.usage) == ("Fine.", None)


@pytest.mark.parametrize("phase", ["before the headers", "in the stream"])
@pytest.mark.parametrize("reused", [False, True])
def test_cancel_wakes_a_blocked_request(provider, connect, phase, reused):
    model, cancel, gate = connect(), Cancel(), Gate()
    if reused:
        send(model)
    provider.script(
        say("Never finished.", gate=gate) if phase == "in the stream" else say("Late.", delay=600)
    )
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(send, model, cancel=cancel)
        gate.wait() if phase == "in the stream" else provider.wait_for(1 + reused)
        cancel.set()
        assert isinstance(running.exception(PATIENCE_SECONDS), Stopped)
    assert send(model).message.text == "Done."


def test_cancelled_request_is_not_sent(provider, connect):
    (cancel := Cancel()).set()
    with pytest.raises(Stopped):
        send(connect(), cancel=cancel)
    assert not provider.requests


def test_interrupt_passes_through_and_keeps_the_text(provider, connect):
    provider.say("Half of this arrives.", gate=Gate())
    model, wrote = connect(), threading.Event()
    draft = Draft(lambda text: wrote.set(), ignore)
    interrupter = threading.Thread(target=lambda: wrote.wait(PATIENCE_SECONDS) and interrupts.interrupt())
    interrupter.start()
    with pytest.raises(KeyboardInterrupt), interrupts.handled():
        send(model, draft=draft)
    interrupter.join()
    assert draft.text == "Half of th"
    assert send(model).message.text == "Done."


@pytest.mark.parametrize("reply", [say("Late.", delay=600), say("Never finished.", fault="stall")])
def test_deadline_ends_the_attempt(provider, connect, reply):
    provider.script(reply)
    with pytest.raises(TransientError, match=r"within 0\.2 s"):
        send(connect(), deadline_seconds=0.2)


def test_server_that_keeps_the_stream_open_does_not_hold_up_a_whole_reply(monkeypatch):
    monkeypatch.setattr(transport, "DRAIN_SECONDS", 0.05)

    def serve():
        with listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
            connection.sendall(sse(chunk("stop", content="Whole."), "[DONE]"))
            while connection.recv(65_536):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        pool.submit(serve)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert send(connected(None, base_url=url, model="m", context_window=9_000)).message.text == "Whole."


def test_dead_server_is_named_with_the_cure(connect):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        with pytest.raises(TransientError, match=f"Can't reach {url} .*server is running"):
            send(connect(base_url=url))
        with pytest.raises(TransientError, match="Can't reach"):
            connect(base_url=url, context_window=0)


def test_proxy_is_not_used_for_this_machine(provider, connect, monkeypatch):
    monkeypatch.setenv("all_proxy", "unknown://proxy.test")
    monkeypatch.setenv("no_proxy", "")
    assert send(connect()).message.text == "Done."
    with pytest.raises(SettingError, match="proxy variables"):
        send(connect(base_url="http://model.test/v1"))


def test_wrong_key_is_blamed_on_its_variable_and_never_shown(each_provider, connect, monkeypatch):
    each_provider.key = "the-right-key"
    monkeypatch.setenv("DLINE_API_KEY", "the-wrong-key")
    with pytest.raises(AuthenticationError, match=r"\[redacted key\].*DLINE_API_KEY") as caught:
        send(connect())
    assert "the-wrong-key" not in str(caught.value)


def test_server_that_wants_a_key_gets_one_asked_for_until_it_is_right(provider, connect):
    provider.key = "the-right-key"
    for user in (User(), User(key="a-mistyped-key")):
        model = connect(user)
        with pytest.raises(AuthenticationError, match="run the prompt again"):
            send(model)
        assert model.stale
    assert send(connect(User(key="the-right-key"))).stop == "end"


def test_redirect_is_not_followed(provider, connect):
    provider.fail(307, headers={"Location": f"{provider.root_url}/elsewhere"})
    with pytest.raises(ProviderError, match="redirect is never followed"):
        send(connect())
    assert (len(provider.requests), provider.probes) == (1, [])


@pytest.mark.parametrize(
    ("error", "window"),
    [
        ({"code": "context_length_exceeded", "message": "The maximum context length is 8192 tokens."}, 8_192),
        ({"type": "exceed_context_size_error", "n_prompt_tokens": 9_000, "n_ctx": 4_096}, 4_096),
        ("Input token count (9) exceeds the maximum number of tokens allowed (1048576).", 1_048_576),
        ("prompt too long; exceeded max context length by 5000 tokens", None),
        ("The prompt is longer than the context length", None),
        ("too many images and documents: 104 + 1 > 100", None),
        ("Too much media: 0 document pages + 101 images > 100", None),
    ],
)
def test_overflow_is_recognised(error, window):
    caught = refusal(400, [{"error": error}])
    assert (type(caught), caught.window) == (ContextOverflow, window)


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind", "words"),
    [
        (413, "<html>", {}, ContextOverflow, "/compact"),
        (400, [{"error": {"message": "API key not valid."}}], {}, AuthenticationError, "DLINE_API_KEY"),
        (429, {"error": {"code": "insufficient_quota"}}, {}, OutOfCredit, "Add credit"),
        (402, "", {}, OutOfCredit, "Add credit"),
        (403, {"detail": "Forbidden"}, {}, ProviderError, "Forbidden. Check that your key"),
        (404, "no such model", {}, ProviderError, "no such model. Check the model's name (m)"),
        (408, "", {}, TransientError, "Try again"),
        (500, "", {"x_should_retry": "false"}, ProviderError, "HTTP 500"),
        (400, "", {"x_should_retry": "true"}, TransientError, "HTTP 400"),
        (400, "\x1b[2J" + "long " * 100_000, {}, ProviderError, ": [2Jlong"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_error_has_its_kind_and_cure(status, body, headers, kind, words):
    error = refusal(status, body, **headers)
    assert type(error) is kind
    assert words in str(error)
    assert len(str(error)) < 600


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry_after": "1.5"}, 1.5),
        ({"retry_after": "9", "retry_after_ms": "250"}, 0.25),
        ({"retry_after": "-3"}, 0),
        ({"retry_after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry_after": "nan"}, None),
        ({"retry_after": "soon"}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert refusal(429, **headers).retry_after == seconds


def test_retry_after_a_date():
    date = email.utils.formatdate(time.time() + 3_600, usegmt=True)
    assert refusal(429, retry_after=date).retry_after == pytest.approx(3_600, abs=300)


@pytest.mark.parametrize(
    "event",
    [
        {"type": "error", "code": "context_length_exceeded", "message": "Too long."},
        {"type": "error", "error": {"code": "context_length_exceeded"}},
        {"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}},
    ],
)
def test_overflow_after_200_is_recognised(event):
    with pytest.raises(ContextOverflow):
        send(speaking("openai-responses", streaming(event)))


@pytest.mark.parametrize(
    ("headers", "piece"),
    [(SSE, b"x" * 1_000), (SSE, sse(chunk(content="x" * 1_000))), ({}, b" " * 1_000)],
    ids=["event", "stream", "document"],
)
def test_endless_reply_is_refused(monkeypatch, headers, piece):
    monkeypatch.setattr(transport, "MAX_EVENT_BYTES", 10_000)
    monkeypatch.setattr(transport, "MAX_REPLY_BYTES", 100_000)
    model = speaking(
        "openai-chat", lambda _: httpx.Response(200, headers=headers, content=itertools.repeat(piece))
    )
    with pytest.raises(ProviderError, match="over the limit") as caught:
        send(model)
    assert type(caught.value) is ProviderError


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("bio_policy", ProviderError),
        ("image_too_large", ProviderError),
        ("rate_limit_exceeded", TransientError),
    ],
)
def test_failure_after_200_is_transient_only_if_it_may_pass(code, kind):
    event = {"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}}
    with pytest.raises(ProviderError) as caught:
        send(speaking("openai-responses", streaming(event)))
    assert type(caught.value) is kind
