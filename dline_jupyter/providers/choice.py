"""From the settings to an endpoint, and which key may go there."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urlsplit

from dline_jupyter.errors import SettingError
from dline_jupyter.phrases import is_typo, nearest
from dline_jupyter.providers import embedded
from dline_jupyter.providers.base import LOCAL, Endpoint
from dline_jupyter.providers.catalogue import ANY_OTHER, BY_NAME, PROFILES, ollama
from dline_jupyter.providers.profile import Profile, Route
from dline_jupyter.settings import Dline, keys
from dline_jupyter.settings.checks import checked_url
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
    return _served(settings, *_provider_and_model(settings, model))


def _served(settings: Dline, name: str, model: str) -> Endpoint:
    """The endpoint of a model at this provider. The owner of its address decides whose key goes there."""
    named = settings.file.providers.get(name, NamedProvider())
    deployed = named.deployments.get(model, "")
    usual = _route(BY_NAME.get(name), deployed or model)
    own_url = named.base_url or usual.base_url
    if cloud := BY_NAME.get(name, ANY_OTHER).cloud:
        usual = replace(usual, base_url=own_url)  # its address is always the user's to give
    if not (base_url := settings.base_url or own_url):
        cure = cloud.address_cure if cloud else "Give it a base_url in config.toml."
        raise SettingError(f"The provider {name} has no address. {cure}")

    owner = BY_NAME.get(name if _site(base_url) == _site(usual.base_url) else _owner(base_url))
    owners = usual if owner and owner.name == name else _route(owner, deployed or model)
    is_own = _site(own_url or base_url) == _site(base_url)  # so what its table holds may go there
    vendors = (named.api_key_env,) if named.api_key_env and is_own else owners.key_variables
    variables = (*vendors, keys.OWN_VARIABLE)  # ours may go anywhere
    protocol = (usual if name in BY_NAME else owners).protocol
    if "/openai/deployments/" in base_url:  # Azure's older addresses have no Responses
        protocol = "openai-chat"
    return Endpoint(
        name,
        model,
        base_url,
        settings.protocol or named.protocol or protocol,
        _key(variables, base_url),
        vendor=owner.vendor if owner else None,
        prices=named.prices.get(model),
        owner=owner.name if owner else "",
        key_variables=variables,
        deployed=deployed,
        headers=named.headers if is_own else {},
        options=named.options,
    )


def _key(variables: tuple[str, ...], base_url: str) -> str:
    """The first of these variables that is set, or else what was typed for this address."""
    values = (os.environ.get(variable, "").strip() for variable in variables)
    key = next(filter(None, values), typed_keys.get(base_url, ""))
    keys.guard(key)
    return key


def configure(settings: Dline, values: Mapping[str, object]) -> list[str]:
    """Change settings, unless that would leave a choice of model that can't work. Returns their names."""
    with settings.tentatively():
        names = settings.change(values)
        if values.keys() & {"provider", "model"}:
            choose(settings)
    return names


def vendor_keys() -> dict[str, str]:
    """Each preset that has a model to suggest and a key in the environment, with that key's variable."""
    return {
        profile.name: variable
        for profile in PROFILES
        for variable in reversed(profile.key_variables)
        if profile.models and os.environ.get(variable, "").strip()
    }


def _names_embedded(settings: Dline) -> bool:
    """Given an address, "local" is the user's name for a server of their own."""
    return settings.provider == LOCAL and not (
        settings.base_url or settings.file.providers.get(LOCAL, NamedProvider()).base_url
    )


def _implied_model(settings: Dline) -> str:
    if settings.provider:
        _check_provider(settings)
        return embedded.DEFAULT_MODEL if _names_embedded(settings) else ""
    other_lead = settings.base_url or vendor_keys()
    return embedded.DEFAULT_MODEL if not other_lead and embedded.available() else ""


def _provider_and_model(settings: Dline, model: str) -> tuple[str, str]:
    prefix, _, rest = model.partition(":")
    is_tagged = bool(re.fullmatch(ollama.TAG, rest))
    # mistral:7b is Ollama's, and must not leave the machine.
    is_ollamas = prefix == "mistral" and is_tagged and prefix not in settings.file.providers
    if rest and not settings.base_url and prefix in provider_names(settings) and not is_ollamas:
        return prefix, rest
    if settings.provider:
        _check_provider(settings)
        return settings.provider, model
    providers = settings.file.providers
    if settings.base_url:
        here = (name for name, named in providers.items() if named.base_url == settings.base_url)
        return next(here, _owner(settings.base_url) or ANY_OTHER.name), model
    for name, named in providers.items():
        if model in named.prices or model in named.deployments:
            return name, model
    implied = _implied_provider(model)
    if rest and not is_tagged and implied in ("", "ollama"):
        _check_prefix(settings, prefix, rest)
    if implied:
        return implied, model
    raise SettingError(
        keys.redact(f"The name {model} doesn't tell which provider serves it. ")
        + f"Run /model PROVIDER:NAME with one of {', '.join(provider_names(settings))}, or set base_url."
    )


def _implied_provider(model: str) -> str:
    return next((name for name, preset in BY_NAME.items() if re.fullmatch(preset.pattern, model)), "")


def _check_prefix(settings: Dline, prefix: str, rest: str) -> None:
    """A mistyped provider would otherwise pass for the name of one of Ollama's models."""
    names = provider_names(settings)
    if _implied_provider(rest) or is_typo(prefix, names):
        hint = f"{nearest(prefix, names)} For one of Ollama's models, put ollama: in front."
        raise SettingError(keys.redact(f"There is no provider named {prefix}. {hint}"))


def _route(profile: Profile | None, model: str) -> Route:
    if profile and profile.cloud:
        route = profile.cloud.route(model)
        return replace(route, base_url=checked_url(route.base_url))
    profile = profile or ANY_OTHER
    return Route(profile.base_url, profile.protocol, profile.key_variables)


def _check_provider(settings: Dline) -> None:
    """Beside a base URL any name will do, as a label."""
    if not settings.base_url and settings.provider not in (names := provider_names(settings)):
        raise SettingError(
            f"There is no provider named {settings.provider}. {nearest(settings.provider, names)}"
        )


def _site(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower()


def _owner(url: str) -> str:
    """The preset whose own server is at this address, if any."""
    scheme, host = _site(url)
    for name, preset in BY_NAME.items():
        is_clouds = preset.cloud and scheme == "https" and re.fullmatch(preset.cloud.hosts, host)
        if is_clouds or _site(preset.base_url) == (scheme, host):
            return name
    return ""
