"""Azure OpenAI, and Claude on Microsoft Foundry."""

import os
from urllib.parse import urlsplit

import httpx

from dline_jupyter.providers.auth import HeaderAuth, bearer, signing_in
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.catalogue import anthropic, openai
from dline_jupyter.providers.families import family_of
from dline_jupyter.providers.profile import Cloud, Profile, Route

OPENAI_KEY = "AZURE_OPENAI_API_KEY"
FOUNDRY_KEY = "ANTHROPIC_FOUNDRY_API_KEY"
OPENAI_SCOPE = "https://cognitiveservices.azure.com/.default"
FOUNDRY_SCOPE = "https://ai.azure.com/.default"


def _route(model: str) -> Route:
    # The portal offers an endpoint with all sorts of paths after it.
    endpoint = os.environ.get("AZURE_OPENAI_ENDPOINT", "").strip().rstrip("/")
    path = urlsplit(endpoint).path
    root = (
        endpoint.partition("?")[0].removesuffix(path)
        + path.partition("/openai")[0].partition("/api/projects")[0]
    )
    if family_of(model).name != "claude":
        return Route(root and f"{root}/openai/v1", "openai-responses", (OPENAI_KEY,))
    if own := os.environ.get("ANTHROPIC_FOUNDRY_BASE_URL", "").strip():
        return Route(own, "anthropic", (FOUNDRY_KEY,))
    if resource := os.environ.get("ANTHROPIC_FOUNDRY_RESOURCE", "").strip():
        return Route(f"https://{resource}.services.ai.azure.com/anthropic", "anthropic", (FOUNDRY_KEY,))
    root = root.replace(".openai.azure.com", ".services.ai.azure.com")
    return Route(root and f"{root}/anthropic", "anthropic", (FOUNDRY_KEY, OPENAI_KEY))


def _with_key(endpoint: Endpoint) -> httpx.Auth:
    names = ("api-key", "x-api-key") if endpoint.protocol == "anthropic" else ("api-key",)
    return HeaderAuth(lambda: dict.fromkeys(names, endpoint.key) if endpoint.key else {})


def _with_entra(endpoint: Endpoint) -> httpx.Auth:
    with signing_in("azure"):
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        scope = FOUNDRY_SCOPE if endpoint.protocol == "anthropic" else OPENAI_SCOPE
        token = get_bearer_token_provider(DefaultAzureCredential(), scope)

    def headers() -> dict[str, str]:
        with signing_in("azure"):
            return bearer(token())

    return HeaderAuth(headers)


PROFILE = Profile(
    "azure",
    protocol="openai-responses",
    vendor="azure",
    key_variables=(OPENAI_KEY, FOUNDRY_KEY),
    auth=_with_key,
    cloud=Cloud(
        _route,
        r"[\w-]+\.(openai|services\.ai|cognitiveservices)\.azure\.com",
        _with_entra,
        "Set AZURE_OPENAI_ENDPOINT, or for Claude ANTHROPIC_FOUNDRY_RESOURCE.",
        f"Run az login, or set {OPENAI_KEY}.",
    ),
    anthropic_version=anthropic.CLOUD_VERSION,
    compacts_natively=False,
    reasoning=openai.PROFILE.reasoning,
)
