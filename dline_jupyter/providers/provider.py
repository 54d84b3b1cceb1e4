"""A model that is ready for requests."""

import math
from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import AuthenticationError, ContextOverflow, Filtered, ProviderError
from dline_jupyter.messages import Completion, Request
from dline_jupyter.providers import sizes
from dline_jupyter.providers.base import Draft, Endpoint, Limits
from dline_jupyter.providers.catalogue import profile_of
from dline_jupyter.providers.failures import MalformedCall
from dline_jupyter.providers.profile import Profile
from dline_jupyter.providers.protocols.anthropic import Messages
from dline_jupyter.providers.protocols.chat import ChatCompletions
from dline_jupyter.providers.protocols.responses import COMPACT_PATH, Responses
from dline_jupyter.providers.protocols.wire import Wire
from dline_jupyter.providers.transport import Transport

# How servers refuse a part of a request. OpenRouter uses 404 for that, and llama.cpp 500.
REFUSING_STATUSES = (400, 404, 415, 422, 500, 501)
LARGE_TOKENS = 16_000
TRY_COMPACTING = "The request is large, so /compact may help."
WIRES: dict[str, Callable[[Endpoint, Profile, bool], Wire]] = {
    "anthropic": Messages,
    "openai-chat": ChatCompletions,
    "openai-responses": Responses,
}


class Provider:
    """A connection to one model. A request is one attempt, blocks its thread, and may run beside others."""

    def __init__(
        self,
        endpoint: Endpoint,
        limits: Limits,
        transport: Transport,
        on_wrong_key: Callable[[], str],
        window_by_fingerprint: Callable[[object], int | None],
    ) -> None:
        """`on_wrong_key` hears that the key was refused, and returns the cure."""
        self.endpoint = endpoint
        self.profile = profile_of(endpoint)
        self.limits = limits
        self.stale = False  # its key was refused, so the next turn should connect anew
        # Any server but a vendor's own may do so, until a reply shows otherwise.
        self.may_report_cost = endpoint.vendor is None or self.profile.reports_cost
        self._transport = transport
        self._on_wrong_key = on_wrong_key
        self._window_by_fingerprint = window_by_fingerprint
        self._is_identified = limits.is_reported
        self._wire = wire = WIRES[endpoint.protocol](endpoint, self.profile, limits.images)
        path = self.profile.path(endpoint) or wire.path
        self._url = transport.url(path, root=path.startswith("/v1/"))

    @property
    def compacts_natively(self) -> bool:
        return isinstance(self._wire, Responses) and self.profile.compacts_natively

    def stream(self, request: Request, draft: Draft, cancel: Cancel) -> Completion:
        wire = self._wire
        window = self.limits.window

        def send(request: Request) -> Completion:
            parts = wire.body(request, wire.options(request))
            reader = wire.reader(wire, request, draft)
            with self._transport.request(self._url, parts, cancel, request.deadline_seconds) as body:
                draft.started = True
                if not body.streamed:
                    reader.document(body.read())
                elif any(map(reader.event, events := body.events())):
                    body.drain()
                    events.close()
                self._identify(reader.fingerprint)
                if self.limits.window != window:
                    self._check_fit(request)
                return reader.completion()

        return self._adapting(request, send, lambda: not (draft.text or draft.thinking))

    def compact(self, request: Request, cancel: Cancel) -> Completion:
        """The provider's own compaction, as a user message whose opaque blocks stand for the request's."""
        if not isinstance(wire := self._wire, Responses):
            raise ProviderError(f"The protocol {self.endpoint.protocol} has no compaction of its own.")
        url = self._transport.url(COMPACT_PATH)

        def send(request: Request) -> Completion:
            parts = wire.body(request, wire.compact_options(request))
            with self._transport.request(url, parts, cancel, request.deadline_seconds) as body:
                return wire.compaction(body.read())

        return self._adapting(request, send, lambda: True)

    def close(self) -> None:
        self._transport.close()

    def _identify(self, fingerprint: object) -> None:
        """Keep within the real window, if a reply comes from a server that drops what exceeds it."""
        if fingerprint and not self._is_identified:
            if window := self._window_by_fingerprint(fingerprint):
                self.limits = replace(self.limits, window=window, is_reported=True)
            self._is_identified = True

    def _check_fit(self, request: Request) -> None:
        """For a request that was sized before the real window was known."""
        size = request.expected.prompt_tokens
        window = self.limits.window
        if window and size > window:
            raise ContextOverflow(
                f"The request needs about {size:,} tokens, and the model's window is {window:,}.",
                window=window,
            )

    def _adapting(
        self, request: Request, send: Callable[[Request], Completion], untouched: Callable[[], bool]
    ) -> Completion:
        """Send, and again without any optional part, such as images, that the server refuses by name."""
        while True:
            refused = frozenset(self._wire.refused)
            try:
                return send(request)
            except AuthenticationError as error:
                self.stale = True
                raise AuthenticationError(f"{error} {self._on_wrong_key()}", status=error.status) from None
            except (ContextOverflow, Filtered, MalformedCall):
                raise
            except ProviderError as error:
                is_refusal = error.status in REFUSING_STATUSES and untouched()
                if is_refusal and (adapted := self._adapted(request, str(error), refused)):
                    request = adapted
                elif type(error) is ProviderError and error.status == 400 and self._is_large(request):
                    raise ProviderError(f"{error} {TRY_COMPACTING}", status=error.status) from None
                else:
                    raise

    def _adapted(self, request: Request, complaint: str, refused: frozenset[str]) -> Request | None:
        """The request to send next, if the complaint is one that can be met. Later requests meet it too."""
        wire = self._wire
        if limit := sizes.stated_output_limit(complaint, request.max_output_tokens):
            self.limits = replace(self.limits, max_output=limit)
            return structs.replace(request, max_output_tokens=limit)
        if wire.give_up(complaint, refused) or wire.give_up_thinking(complaint, request):
            self.limits = replace(self.limits, images="images" not in wire.refused)
            return request
        return None

    def _is_large(self, request: Request) -> bool:
        return request.expected.prompt_tokens > min(LARGE_TOKENS, (self.limits.window or math.inf) / 2)
