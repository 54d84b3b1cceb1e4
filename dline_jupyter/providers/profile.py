"""All that is particular to one provider."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import httpx

from dline_jupyter.events import Listener
from dline_jupyter.messages import Request
from dline_jupyter.providers.auth import by_protocol
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.families import Family
from dline_jupyter.providers.transport import Transport
from dline_jupyter.settings.config import Prices


@dataclass(frozen=True)
class Route:
    """Where a provider serves one model."""

    base_url: str
    protocol: str
    key_variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cloud:
    """A provider whose address comes from the environment, and which has a sign-in of its own."""

    route: Callable[[str], Route]  # for a model; with no address if the environment names none
    hosts: str  # a pattern for its own
    sign_in: Callable[[Endpoint], httpx.Auth]  # for when there is no key
    address_cure: str
    sign_in_cure: str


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
    auth: Callable[[Endpoint], httpx.Auth] = by_protocol
    cloud: Cloud | None = None
    # A path and a body in place of the protocol's own.
    path: Callable[[Endpoint], str | None] = lambda endpoint: None
    amend: Callable[[Endpoint, dict[str, Any]], dict[str, Any]] = lambda endpoint, body: body
    anthropic_version: str = "2023-06-01"  # the header, which recordings show to work

    window: int | None = None  # of all its models
    # Asks the server for the window, given the configured one. Without it, the model's name tells.
    probe_window: Callable[[Endpoint, int, Transport, Listener], int | None] | None = None
    # Asks the server for a window that nothing else tells.
    ask_window: Callable[[Endpoint, Transport], int | None] | None = None
    # Its models' names in genai-prices: that of the vendor, and that of the model.
    listed_as: Callable[[str], tuple[str, str] | None] = lambda model: None
    # Whether a server that has not been named is this provider's.
    recognises: Callable[[Transport], bool] | None = None
    fingerprint: str = ""  # in each of its replies
    # A model's prices at a moment, where genai-prices has them wrong.
    listed_prices: Callable[[str, datetime], Prices | None] | None = None
    reports_cost: bool = False
    is_serial: bool = False  # answers one request at a time
    takes_cache_key: bool = False
    compacts_natively: bool = True  # on Responses

    # On Chat Completions:
    reasoning: Callable[[Request, Family], dict[str, Any]] = lambda request, family: {}  # the effort's fields
    takes_max_completion_tokens: bool = False
    demands_reasoning: bool | None = None  # back with each earlier reply; None goes by the model's name
    unsigned: Mapping[str, Any] = field(default_factory=dict)  # stands in for a call's missing signature
