"""All that is particular to one provider."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import httpx

from dline_jupyter.events import Listener
from dline_jupyter.messages import Request
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.families import Family
from dline_jupyter.providers.transport import Transport
from dline_jupyter.settings.config import Prices


class KeyAuth(httpx.Auth):
    """The key as a bearer token, and on Anthropic's protocol in its own header too: servers differ."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        endpoint = self._endpoint
        if endpoint.key and endpoint.protocol == "anthropic":
            request.headers["x-api-key"] = endpoint.key
        if endpoint.key and not endpoint.protocol == endpoint.vendor == "anthropic":
            request.headers["authorization"] = f"Bearer {endpoint.key}"
        yield request


@dataclass(frozen=True)
class Profile:
    """One provider: its address, sign-in, window and quirks. The defaults suit any compatible server."""

    name: str
    base_url: str = ""
    protocol: str = "openai-chat"
    vendor: str | None = None  # its id in genai-prices
    key_variables: tuple[str, ...] = ()
    pattern: str = ""  # of the model names that imply it
    models: tuple[str, ...] = ()  # the first is the one suggested
    auth: Callable[[Endpoint], httpx.Auth] = KeyAuth

    window: int | None = None  # of all its models
    # Asks the server for the window, given the configured one. Without it, the model's name tells.
    probe_window: Callable[[Endpoint, int, Transport, Listener], int | None] | None = None
    # Whether a server that has not been named is this provider's.
    recognises: Callable[[Transport], bool] | None = None
    # A model's prices at a moment, where genai-prices has them wrong.
    listed_prices: Callable[[str, datetime], Prices | None] | None = None
    reports_cost: bool = False
    is_serial: bool = False  # answers one request at a time
    takes_cache_key: bool = False

    # On Chat Completions:
    reasoning: Callable[[Request, Family], dict[str, Any]] = lambda request, family: {}  # the effort's fields
    takes_max_completion_tokens: bool = False
    marks_cache_for: tuple[str, ...] = ()  # families whose prompts need cache breakpoints
    demands_reasoning: bool | None = None  # back with each earlier reply; None goes by the model's name
    unsigned: Mapping[str, Any] = field(default_factory=dict)  # stands in for a call's missing signature
