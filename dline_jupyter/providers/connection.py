"""From the settings to a provider that is ready: its model agreed, its key at hand, its limits known."""

import functools
import os
from dataclasses import replace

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

__all__ = ["Provider", "choose", "connect", "is_live", "known_window", "suggestions"]

WAYS_TO_START = f"""\
No model is set up yet. Any of these gets you started:
- Set a key: {", ".join(profile.key_variables[0] for profile in PROFILES if profile.key_variables)}.
- Name a model, and type its key at a hidden prompt: %dline /model {PROFILES[0].models[0]}
- Use Ollama: %dline /model ollama:NAME
- Use any compatible server: set DLINE_BASE_URL, DLINE_MODEL and, if it needs one, DLINE_API_KEY.
- Run a small model in this kernel, with no key: %pip install "dline-jupyter[local]\""""


def connect(
    settings: Dline, host: Host, emit: Listener, transport: httpx.BaseTransport | None = None
) -> Provider:
    """May ask the user to confirm a model or type a key, start the embedded model, and query the server."""
    endpoint = choose(settings) or _suggested(settings, host)
    variables = choice.key_variables(settings, endpoint.provider, endpoint.base_url)
    if endpoint.vendor == LOCAL:
        server = embedded.start(endpoint.model, settings.context_window or embedded.DEFAULT_WINDOW, emit)
        endpoint = replace(endpoint, base_url=server.base_url, key=server.key)
    elif not endpoint.key and (variables != [keys.OWN_VARIABLE] or endpoint.base_url in choice.typed_keys):
        endpoint = replace(endpoint, key=_typed_key(endpoint, variables[0], host))
    keys.guard(endpoint.key)
    on_wrong_key = functools.partial(_disown_key, endpoint, variables)
    if not (endpoint.key.isascii() and endpoint.key.isprintable()):
        raise AuthenticationError(
            f"The key holds a line break or a character that is not ASCII. {on_wrong_key()}"
        )

    line = Transport(endpoint, profile_of(endpoint).auth(endpoint), transport)
    try:
        return Provider(endpoint, windows.limits(endpoint, settings, line, emit), line, on_wrong_key)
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


def _typed_key(endpoint: Endpoint, variable: str, host: Host) -> str:
    key = (host.secret(f"API key for {endpoint.base_url} (kept until the kernel stops): ") or "").strip()
    if not key:
        raise AuthenticationError(
            f"There is no key for {endpoint.provider}. Set the environment variable {variable}, "
            "or choose another model with /model."
        )
    choice.typed_keys[endpoint.base_url] = key
    return key


def _disown_key(endpoint: Endpoint, variables: list[str]) -> str:
    """Unless the refused key is a variable's, have the next connection ask for one. Returns the cure."""
    if holder := next((name for name in variables if os.environ.get(name, "").strip()), None):
        return f"Check the key in the environment variable {holder}."
    choice.typed_keys[endpoint.base_url] = ""
    return f"Set the environment variable {variables[0]}, or run the prompt again to type a key."
