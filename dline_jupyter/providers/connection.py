"""From the settings to a provider that is ready: its model agreed, its key at hand, its limits known."""

import os
import re
from dataclasses import replace
from functools import partial

import httpx

from dline_jupyter.errors import AuthenticationError, SettingError
from dline_jupyter.events import Listener
from dline_jupyter.host import Host
from dline_jupyter.providers import choice, embedded, windows
from dline_jupyter.providers.base import LOCAL, Endpoint
from dline_jupyter.providers.catalogue import BY_NAME, PROFILES, profile_of
from dline_jupyter.providers.choice import choose
from dline_jupyter.providers.provider import Provider
from dline_jupyter.providers.transport import Transport
from dline_jupyter.providers.windows import known_window
from dline_jupyter.settings import Dline, keys
from dline_jupyter.settings.config import expanded

__all__ = ["Provider", "choose", "connect", "is_live", "known_window", "suggestions"]

KEY_HEADERS = ("authorization", "api-key", "x-api-key")
SECRET_HEADER = re.compile("auth|key|token|secret|password|cookie")
WAYS_TO_START = f"""\
No model is set up yet. Any of these gets you started:
- Set a key: {", ".join(profile.key_variables[0] for profile in PROFILES if profile.models)}.
- Name a model, and type its key at a hidden prompt: %dline /model {PROFILES[0].models[0]}
- Use your company's cloud: %dline /model azure:NAME, bedrock:NAME or vertex:NAME
- Use Ollama: %dline /model ollama:NAME
- Use any compatible server: set DLINE_BASE_URL, DLINE_MODEL and, if it needs one, DLINE_API_KEY.
- Run a small model in this kernel, with no key: %pip install "dline-jupyter[local]\""""


def connect(
    settings: Dline, host: Host, emit: Listener, transport: httpx.BaseTransport | None = None
) -> Provider:
    """May ask the user to confirm a model or type a key, start the embedded model, and query the server."""
    endpoint = choose(settings) or _suggested(settings, host)
    profile = profile_of(endpoint)
    headers = _headers(endpoint)
    # A cloud's sign-in goes to that cloud alone, like a vendor's key.
    cloud = profile.cloud if endpoint.owner and not endpoint.key and not _has_key_in(headers) else None
    if endpoint.vendor == LOCAL:
        server = embedded.start(endpoint.model, settings.context_window or embedded.DEFAULT_WINDOW, emit)
        endpoint = replace(endpoint, base_url=server.base_url, key=server.key)
    elif not cloud and _lacks_key(endpoint) and not _has_key_in(headers):
        endpoint = replace(endpoint, key=_typed_key(endpoint, host))
    keys.guard(endpoint.key)

    def on_wrong_key() -> str:
        return cloud.sign_in_cure if cloud else _disown_key(endpoint)

    if not _fits_header(endpoint.key):
        raise AuthenticationError(
            f"The key holds a line break or a character that is not ASCII. {on_wrong_key()}"
        )
    try:
        auth = cloud.sign_in(endpoint) if cloud else profile.auth(endpoint)
    except AuthenticationError as error:
        raise AuthenticationError(f"{error} {on_wrong_key()}") from None
    if endpoint.protocol == "anthropic" and profile.anthropic_version:
        headers.setdefault("anthropic-version", profile.anthropic_version)
    line = Transport(endpoint, auth, headers, transport)
    window_by_fingerprint = partial(
        windows.by_fingerprint,
        endpoint=endpoint,
        configured=settings.context_window,
        transport=line,
        emit=emit,
    )
    try:
        limits = windows.limits(endpoint, settings, line, emit)
        return Provider(endpoint, limits, line, on_wrong_key, window_by_fingerprint)
    except BaseException:
        line.close()
        raise


def is_live(provider: Provider) -> bool:
    """False once its key was refused or its embedded server has ended. Then connect again."""
    endpoint = provider.endpoint
    return not provider.stale and (endpoint.vendor != LOCAL or embedded.is_running(endpoint.key))


def suggestions(settings: Dline) -> tuple[list[str], list[str]]:
    """The providers, and models to offer: the user's own first, then those for which there is a key."""
    with_key = choice.vendor_keys()
    models = [settings.model] if settings.model else []
    models += [model for named in settings.file.providers.values() for model in named.prices]
    for name in sorted(BY_NAME, key=lambda name: (name != settings.provider, name not in with_key)):
        models += BY_NAME[name].models
    if embedded.available():
        models.append(embedded.DEFAULT_MODEL)
    return choice.provider_names(settings), list(dict.fromkeys(models))


def _suggested(settings: Dline, host: Host) -> Endpoint:
    """A key in the environment may be there for another program, so nothing is sent on its word alone."""
    with_key = choice.vendor_keys()
    name = settings.provider or next(iter(with_key), "")
    if not (name or settings.base_url):
        raise SettingError(WAYS_TO_START)
    if settings.base_url or name not in BY_NAME or not BY_NAME[name].models:
        raise SettingError(
            f"No model is named for {settings.base_url or name}. Run %dline /model NAME, or set DLINE_MODEL."
        )
    model = BY_NAME[name].models[0]
    found = f"{with_key[name]} is set. " if name in with_key else ""
    agreed = host.confirm(f"{found}Use {model}? Your prompts and what the agent reads will go to {name}.")
    if agreed is None:
        raise SettingError(
            f"{found}A run with nobody to ask must name its model: set DLINE_MODEL, for example to {model}."
        )
    if not agreed:
        local = (
            f", or %dline /model {embedded.DEFAULT_MODEL} to stay on this machine"
            if embedded.available()
            else ""
        )
        raise SettingError(f"Nothing was sent. Run %dline /model NAME to choose a model{local}.")
    settings.change({"model": model})
    endpoint = choose(settings)
    assert endpoint
    return endpoint


def _headers(endpoint: Endpoint) -> dict[str, str]:
    """Those of the provider's table. One whose name speaks of a secret is guarded as a key is."""
    headers = {name.lower(): value.strip() for name, value in expanded(endpoint.headers).items()}
    for name, value in headers.items():
        if not _fits_header(value):
            raise SettingError(f"The header {name} holds a line break or a character that is not ASCII.")
        if SECRET_HEADER.search(name):
            keys.guard(value.rpartition(" ")[2])
    return headers


def _fits_header(value: str) -> bool:
    return value.isascii() and value.isprintable()


def _has_key_in(headers: dict[str, str]) -> bool:
    return any(name in headers for name in KEY_HEADERS)


def _lacks_key(endpoint: Endpoint) -> bool:
    """Whether it is known to want one: it has a variable of its own, or has asked."""
    wants = endpoint.key_variables != (keys.OWN_VARIABLE,) or endpoint.base_url in choice.typed_keys
    return wants and not endpoint.key


def _typed_key(endpoint: Endpoint, host: Host) -> str:
    variable = endpoint.key_variables[0]
    key = (host.secret(f"API key for {endpoint.base_url} (kept until the kernel stops): ") or "").strip()
    if not key:
        raise AuthenticationError(
            f"There is no key for {endpoint.provider}. Set the environment variable {variable}, "
            "or choose another model with /model."
        )
    choice.typed_keys[endpoint.base_url] = key
    return key


def _disown_key(endpoint: Endpoint) -> str:
    """Unless the refused key is a variable's, have the next connection ask for one. Returns the cure."""
    variables = endpoint.key_variables or (keys.OWN_VARIABLE,)
    if holder := next((name for name in variables if os.environ.get(name, "").strip()), None):
        return f"Check the key in the environment variable {holder}."
    choice.typed_keys[endpoint.base_url] = ""
    return f"Set the environment variable {variables[0]}, or run the prompt again to type a key."
