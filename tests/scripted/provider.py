"""The provider's state: its script, its record and its bill."""

import os
import threading
from collections import deque

import msgspec

from tests.scripted import openai_responses, replies
from tests.scripted.cache import Cache
from tests.scripted.replies import PATIENCE_SECONDS, say
from tests.scripted.request import Refusal, Usage, call_tokens, require, tokens_of
from tests.scripted.server import Server

PROTOCOLS = ("anthropic", "openai-chat", "openai-responses")


class Provider:
    protocol = "openai-chat"  # what the environment names; every protocol is always served
    model = "scripted"  # with "deepseek" in a request's model, reasoning must come back
    window = 200_000
    key = ""  # when set, no other is accepted
    factor = 1.1  # its tokens for each of tiktoken's
    output_counts = True  # on openai-chat, prompt + requested output must fit, as on DeepSeek and vLLM
    cache_minimum = 1_024
    native_share = 0.1  # of the window, for the user messages that `/responses/compact` returns
    reports_window = False  # in `/v1/models`, as vLLM does
    keep = None  # how many of the newest requests stay in `requests`; all by default

    def __init__(self, setenv=None, **attributes):
        self.requests = []
        self.refusals = []
        self.probes = []  # the path of each request that is not for the model
        self.cache = Cache()
        self.count = 0
        self._setenv = setenv
        self._turns, self._summaries = deque(), deque()
        self._changed = threading.Condition()
        self._server = Server(self)
        self.root_url = f"http://127.0.0.1:{self._server.server_address[1]}"
        self.base_url = f"{self.root_url}/v1"
        self.use(**attributes)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._server.close()

    @property
    def connections(self):
        return self._server.accepted

    @property
    def environment(self):
        values = {"BASE_URL": self.base_url, "MODEL": self.model, "PROTOCOL": self.protocol}
        values |= {"CONTEXT_WINDOW": str(self.window), "API_KEY": self.key}
        return {f"DLINE_{name}": value for name, value in values.items() if value}

    def use(self, **attributes):
        for name, value in attributes.items():
            assert hasattr(self, name), f"a provider has no {name}"
            setattr(self, name, value)
        for name, value in self.environment.items() if self._setenv else ():
            self._setenv(name, value)
        return self

    def reset(self):
        """Forget the script, the record and the cache, for a provider that several tests share."""
        for held in (self.requests, self.refusals, self.probes, self._turns, self._summaries):
            held.clear()
        for name in ("respond", "summarize"):
            vars(self).pop(name, None)
        self.cache.expire()

    def script(self, *replies):
        self._turns.extend(replies)

    def script_summaries(self, *replies):
        self._summaries.extend(replies)

    def say(self, text="", **fields):
        self.script(say(text, **fields))

    def call(self, name, /, **arguments):
        self.script(replies.call(name, **arguments))

    def fail(self, status, *message, **fields):
        self.script(replies.fail(status, *message, **fields))

    def respond(self, request):
        return "Done."

    def summarize(self, request):
        return f"The user and the assistant worked through {len(request.messages)} messages."

    @property
    def turns(self):
        return [request for request in self.requests if not request.is_summary]

    @property
    def summaries(self):
        return [request for request in self.requests if request.is_summary]

    def wait_for(self, count):
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.requests) >= count, PATIENCE_SECONDS)
        assert arrived, f"{len(self.requests)} of {count} requests arrived"

    def answer(self, request, wire):
        """Fill in the request's reply and usage, or raise its refusal."""
        try:
            self._check(request, wire)
        except Refusal as refusal:
            request.refusal = str(refusal)
            self.refusals.append(request.refusal)
            raise
        finally:
            queued = self._record(request)
        reply = queued
        if reply is None:
            reply = (self.summarize if request.is_summary else self.respond)(request)
        request.reply = reply = say(reply) if isinstance(reply, str) else reply
        if reply.overflow:
            raise wire.too_long(request, self.window)
        if reply.status == 200:
            request.reply = self._finished(request, reply)
            self._bill(request)
        request.blocks = []

    def compacted(self, request):
        return openai_responses.compacted(request, self.window * self.native_share / self.factor)

    def _check(self, request, wire):
        sent = request.headers.get("authorization", "").removeprefix("Bearer ")
        if request.protocol == "anthropic":
            sent = request.headers.get("x-api-key", sent)
        right = not self.key or sent == self.key
        require(right, f"Incorrect API key provided: {sent}.", status=401, code="invalid_api_key")
        try:
            wire.read(request)
        except (KeyError, TypeError, AttributeError, ValueError, msgspec.MsgspecError) as error:
            raise Refusal(f"The body is malformed: {error!r}") from error
        request.tokens = int(sum(block.tokens for block in request.blocks) * self.factor)
        counted = self.output_counts and request.protocol == "openai-chat"
        if request.tokens + (counted and (request.max_output or 0)) > self.window:
            raise wire.too_long(request, self.window)

    def _record(self, request):
        """Returns the queued reply that is the request's, so that the queue is used in order of arrival."""
        with self._changed:
            request.number = self.count = self.count + 1
            self.requests.append(request)
            if self.keep:
                del self.requests[: -self.keep]
            self._changed.notify_all()
            queue = self._summaries if request.is_summary else self._turns
            return queue.popleft() if queue and not request.refusal else None

    def _size(self, reply):
        tokens = tokens_of(reply.thinking) + tokens_of(reply.text) + sum(map(call_tokens, reply.calls))
        return int(tokens * self.factor)

    def _finished(self, request, reply):
        """The reply with ids for its calls, and cut at the output limit."""
        calls = tuple(
            call._replace(id=call.id or f"call_{request.number}_{os.urandom(6).hex()}")
            for call in reply.calls
        )
        reply = reply.but(calls=calls, stop=reply.stop or ("calls" if calls else "end"))
        room = self.window - request.tokens
        limit = min(room, request.max_output or room)
        while not request.is_native and (size := self._size(reply)) > limit:
            stop = "length" if limit == request.max_output else "window"
            reply = _shortened(reply, limit / size).but(stop=stop)
        return reply

    def _bill(self, request):
        cache = self.cache.marked if request.protocol == "anthropic" else self.cache.automatic
        with self._changed:
            read, written = cache(request, self.factor, self.cache_minimum)
        request.usage = Usage(request.tokens - read - written, read, written, self._size(request.reply))


def _shortened(reply, share):
    """That share of the reply's characters, from its start."""
    texts = [reply.thinking, reply.text, *(call.arguments for call in reply.calls)]
    left, kept = int(sum(map(len, texts)) * share), []
    for text in texts:
        kept.append(text[:left])
        left -= len(kept[-1])
    calls = tuple(
        call._replace(arguments=text) for call, text in zip(reply.calls, kept[2:], strict=True) if text
    )
    return reply.but(thinking=kept[0], text=kept[1], calls=calls)
