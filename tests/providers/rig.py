"""Providers for tests: connected to the scripted server, or to a function that stands for the network."""

import json
from dataclasses import dataclass, field

import httpx

from dline_jupyter.concurrency import Cancel
from dline_jupyter.messages import Definition, Message, Request
from dline_jupyter.providers.base import Draft
from dline_jupyter.providers.connection import connect
from dline_jupyter.settings import Dline

TOOL = Definition("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
SSE = {"content-type": "text/event-stream"}


@dataclass
class User:
    """A host whose user gives these answers. None stands for nobody being there."""

    agrees: bool | None = None
    key: str | None = None
    asked: list[str] = field(default_factory=list)

    def confirm(self, question):
        self.asked.append(question)
        return self.agrees

    def secret(self, prompt):
        self.asked.append(prompt)
        return self.key


class Network(httpx.MockTransport):
    """Answers with `answer(request)`, and keeps the requests."""

    def __init__(self, answer=lambda request: httpx.Response(404)):
        super().__init__(self._handle)
        self.answer = answer
        self.requests = []

    def _handle(self, request):
        self.requests.append(request)
        return self.answer(request)

    @property
    def body(self):
        return json.loads(self.requests[-1].content)


def ignore(_):
    pass


def settings_with(**values):
    settings = Dline()
    settings.refresh()
    settings.change(values)
    return settings


def connected(network, user=None, emit=ignore, **settings):
    return connect(settings_with(**settings), user or User(key="typed-key-0123"), emit, network)


def speaking(protocol, answer):
    """A provider at an unknown server."""
    values = {"base_url": "http://model.test/v1", "model": "m", "context_window": 100_000}
    return connected(Network(answer), protocol=protocol, **values)


def request(*messages, **fields):
    messages = [Message("user", each) if isinstance(each, str) else each for each in messages or ["Hello"]]
    defaults = {"system": "Be brief.", "tools": (TOOL,), "max_output_tokens": 8_000, "effort": "medium"}
    return Request(messages=messages, **defaults | fields)


def send(model, *messages, draft=None, cancel=None, **fields):
    return model.stream(request(*messages, **fields), draft or Draft(ignore, ignore), cancel or Cancel())


def results(message, text="result"):
    return [Message("tool", text, call_id=call.id) for call in message.calls]


def sse(*events):
    lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return "".join(f"data: {line}\n\n" for line in lines).encode(errors="surrogatepass")


def streaming(*events):
    return lambda request: httpx.Response(200, headers=SSE, content=sse(*events))


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def agreeable(request):
    """Says "ok" in whichever protocol it is asked."""
    if request.url.path.endswith("/messages"):
        return httpx.Response(200, json={"content": [{"type": "text", "text": "ok"}]})
    if request.url.path.endswith("/responses"):
        return httpx.Response(200, json={"output": [{"type": "message", "content": [{"text": "ok"}]}]})
    if request.url.path.endswith("/completions"):
        return httpx.Response(200, json={"choices": [{"message": {"content": "ok"}}]})
    return httpx.Response(404)
