"""A model's limits. The window is the one configured, else the server's, our default, or the catalogue's."""

import re

import httpx

from dline_jupyter.events import Listener
from dline_jupyter.providers import embedded
from dline_jupyter.providers.base import LOCAL, Endpoint, Limits
from dline_jupyter.providers.catalogue import PROFILES, listing_of, profile_of
from dline_jupyter.providers.families import GPT_INPUT_TOKENS, family_of
from dline_jupyter.providers.probes import listed_window, probe
from dline_jupyter.providers.transport import Transport
from dline_jupyter.settings import Dline
from dline_jupyter.usage.pricing import catalogue_window, window_elsewhere


def known_window(endpoint: Endpoint, settings: Dline) -> int | None:
    """The window, as far as it can be told without asking the server."""
    if settings.context_window:
        return settings.context_window
    if endpoint.vendor == LOCAL:
        return embedded.DEFAULT_WINDOW
    profile = profile_of(endpoint)
    if profile.probe_window:
        return None
    family = family_of(endpoint.known_as)
    if window := profile.window or family.window:
        return window
    vendor, model = listing_of(endpoint)
    window = catalogue_window(model, vendor)
    if not window and profile.cloud:  # which has no list of models to ask
        window = window_elsewhere(model)
    return min(window, GPT_INPUT_TOKENS) if window and family.name == "gpt" and family.efforts else window


def limits(endpoint: Endpoint, settings: Dline, transport: Transport, emit: Listener) -> Limits:
    family = family_of(endpoint.known_as)
    reported = _reported_window(endpoint, settings.context_window, transport, emit)
    window = reported or known_window(endpoint, settings)
    if not window and (ask := profile_of(endpoint).ask_window):
        window = ask(endpoint, transport)
    return Limits(
        window,
        settings.max_output_tokens or family.max_output,
        images=family.images and endpoint.vendor != LOCAL,
        is_reported=bool(reported),
    )


def by_fingerprint(
    fingerprint: object, *, endpoint: Endpoint, configured: int, transport: Transport, emit: Listener
) -> int | None:
    """The window of a server that was not asked for it, and whose reply shows that it must be."""
    for profile in PROFILES:
        is_named = profile.fingerprint == fingerprint
        # A gateway passes the fingerprint on, and knows none of that provider's questions.
        if is_named and profile.probe_window and profile.recognises and profile.recognises(transport):
            return profile.probe_window(endpoint, configured, transport, emit)
    return None


def _reported_window(endpoint: Endpoint, configured: int, transport: Transport, emit: Listener) -> int | None:
    probing = [(profile, profile.probe_window) for profile in PROFILES if profile.probe_window]
    for profile, probe_window in probing:
        port = httpx.URL(profile.base_url).port
        if endpoint.provider == profile.name or (port and port == transport.base.port):
            return probe_window(endpoint, configured, transport, emit)
    if endpoint.vendor:
        return None
    if not configured and (window := listed_window(endpoint, transport) or _llama_window(transport)):
        return window
    for profile, probe_window in probing:
        # A configured window spares the question, unless the model's name is like that provider's.
        is_worth_asking = not configured or re.fullmatch(profile.pattern, endpoint.model.rpartition("/")[2])
        if is_worth_asking and profile.recognises and profile.recognises(transport):
            return probe_window(endpoint, configured, transport, emit)
    return None


def _llama_window(transport: Transport) -> int | None:
    slot = probe(transport, transport.url("/props", root=True)).default_generation_settings
    return slot.n_ctx if slot else None
