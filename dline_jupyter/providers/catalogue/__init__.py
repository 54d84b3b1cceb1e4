"""The providers that Dline knows. Each is one profile here, and its line in `PROFILES`."""

from datetime import datetime

from dline_jupyter.providers.base import LOCAL, Endpoint
from dline_jupyter.providers.catalogue import (
    anthropic,
    azure,
    bedrock,
    deepseek,
    gemini,
    groq,
    lmstudio,
    mistral,
    ollama,
    openai,
    openrouter,
    vertex,
    xai,
)
from dline_jupyter.providers.profile import Profile
from dline_jupyter.settings.config import Prices

PROFILES = (
    anthropic.PROFILE,
    openai.PROFILE,
    deepseek.PROFILE,
    openrouter.PROFILE,
    gemini.PROFILE,
    xai.PROFILE,
    mistral.PROFILE,
    groq.PROFILE,
    azure.PROFILE,
    bedrock.PROFILE,
    vertex.PROFILE,
    lmstudio.PROFILE,
    ollama.PROFILE,
)
BY_NAME = {profile.name: profile for profile in PROFILES}
KEY_VARIABLES = [variable for profile in PROFILES for variable in profile.key_variables]
EMBEDDED = Profile(LOCAL, vendor=LOCAL, is_serial=True)
ANY_OTHER = Profile("custom")


def profile_of(endpoint: Endpoint) -> Profile:
    """That of the vendor at the endpoint's address, or else of the provider that it names."""
    if endpoint.vendor == LOCAL:
        return EMBEDDED
    return BY_NAME.get(endpoint.owner or endpoint.provider, ANY_OTHER)


def listing_of(endpoint: Endpoint) -> tuple[str | None, str]:
    """The vendor and the name under which genai-prices has the model."""
    renamed = profile_of(endpoint).listed_as(endpoint.known_as) if endpoint.owner else None
    return renamed or (endpoint.vendor, endpoint.known_as)


def listed_prices(model: str, at: datetime) -> Prices | None:
    """A vendor's own list, which holds for its models wherever they are served."""
    lists = (profile.listed_prices for profile in PROFILES if profile.listed_prices)
    return next(filter(None, (prices(model, at) for prices in lists)), None)
