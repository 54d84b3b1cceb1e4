"""From the settings to an endpoint, and which key may go there."""

import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from dline_jupyter.errors import SettingError
from dline_jupyter.phrases import nearest
from dline_jupyter.providers import embedded
from dline_jupyter.providers.base import LOCAL, Endpoint
from dline_jupyter.providers.catalogue import ANY_OTHER, BY_NAME, PROFILES
from dline_jupyter.settings import Dline, keys
from dline_jupyter.settings.config import NamedProvider

typed_keys: dict[str, str] = {}
"""The keys typed in this kernel, by base URL. An empty one marks a server that has asked for a key."""


def provider_names(settings: Dline) -> list[str]:
    return list(dict.fromkeys([*BY_NAME, LOCAL, *settings.file.providers]))


def choose(settings: Dline) -> Endpoint | None:
    """The endpoint that the settings name or imply, with no prompt, connection or download."""
    model = settings.model or _implied_model(settings)
    if not model:
        return None
    if _names_embedded(settings) or model.startswith(f"{LOCAL}:"):
        model = f"{LOCAL}:{model.removeprefix(f'{LOCAL}:')}"
        return Endpoint(LOCAL, model, "", settings.protocol or ANY_OTHER.protocol, vendor=LOCAL)

    name, model = _provider_and_model(settings, model)
    preset, named = BY_NAME.get(name), settings.file.providers.get(name, NamedProvider())
    base_url = settings.base_url or _own_url(settings, name)
    if not base_url:
        raise SettingError(f"The provider {name} has no address. Give it a base_url in config.toml.")
    owner = BY_NAME.get(_owner(base_url))
    usual = preset or owner
    protocol = settings.protocol or named.protocol or (usual.protocol if usual else ANY_OTHER.protocol)
    values = (os.environ.get(variable, "").strip() for variable in key_variables(settings, name, base_url))
    key = next(filter(None, values), typed_keys.get(base_url, ""))
    keys.guard(key)
    vendor = owner.vendor if owner else None
    return Endpoint(name, model, base_url, protocol, key, vendor, named.prices.get(model))


def configure(settings: Dline, values: Mapping[str, object]) -> list[str]:
    """Change settings, unless that would leave a choice of model that can't work. Returns their names."""
    with settings.tentatively():
        names = settings.change(values)
        if values.keys() & {"provider", "model"}:
            choose(settings)
    return names


def key_variables(settings: Dline, name: str, base_url: str) -> list[str]:
    """The variables whose key may be sent to this address, best first. Ours, the last, may go anywhere."""
    named, own_url = settings.file.providers.get(name, NamedProvider()), _own_url(settings, name)
    if named.api_key_env and _site(own_url or base_url) == _site(base_url):
        return [named.api_key_env, keys.OWN_VARIABLE]
    return [*BY_NAME.get(_owner(base_url), ANY_OTHER).key_variables, keys.OWN_VARIABLE]


def vendor_keys() -> dict[str, str]:
    """Each preset whose key is in the environment, with the variable that holds it."""
    return {
        profile.name: variable
        for profile in PROFILES
        for variable in reversed(profile.key_variables)
        if os.environ.get(variable, "").strip()
    }


def _names_embedded(settings: Dline) -> bool:
    """Given an address, "local" is the user's name for a server of their own."""
    return settings.provider == LOCAL and not (settings.base_url or _own_url(settings, LOCAL))


def _implied_model(settings: Dline) -> str:
    if settings.provider:
        _check_provider(settings)
        return embedded.DEFAULT_MODEL if _names_embedded(settings) else ""
    other_lead = settings.base_url or vendor_keys()
    return embedded.DEFAULT_MODEL if not other_lead and embedded.available() else ""


def _provider_and_model(settings: Dline, model: str) -> tuple[str, str]:
    prefix, _, rest = model.partition(":")
    if rest and not settings.base_url and prefix in provider_names(settings):
        return prefix, rest
    if settings.provider:
        _check_provider(settings)
        return settings.provider, model
    providers = settings.file.providers
    if settings.base_url:
        here = (name for name, named in providers.items() if named.base_url == settings.base_url)
        return next(here, _owner(settings.base_url) or ANY_OTHER.name), model
    for name, named in providers.items():
        if model in named.prices:
            return name, model
    for name, preset in BY_NAME.items():
        if re.fullmatch(preset.pattern, model):
            return name, model
    raise SettingError(
        keys.redact(f"The name {model} doesn't tell which provider serves it. ")
        + f"Run /model PROVIDER:NAME with one of {', '.join(provider_names(settings))}, or set base_url."
    )


def _check_provider(settings: Dline) -> None:
    """Beside a base URL any name will do, as a label."""
    if not settings.base_url and settings.provider not in (names := provider_names(settings)):
        raise SettingError(
            f"There is no provider named {settings.provider}. {nearest(settings.provider, names)}"
        )


def _own_url(settings: Dline, name: str) -> str:
    named, preset = settings.file.providers.get(name), BY_NAME.get(name)
    return (named.base_url if named else "") or (preset.base_url if preset else "")


def _site(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower()


def _owner(url: str) -> str:
    """The preset whose own server is at this address, if any."""
    return next((name for name, preset in BY_NAME.items() if _site(preset.base_url) == _site(url)), "")
