"""The providers that Dline knows. Each is one profile here, and its line in `PROFILES`."""

from datetime import datetime

from dline_jupyter.providers.base import LOCAL, Endpoint
from dline_jupyter.providers.catalogue import anthropic, deepseek, gemini, ollama, openai, openrouter
from dline_jupyter.providers.profile import Profile
from dline_jupyter.settings.config import Prices

PROFILES = (
    anthropic.PROFILE,
    openai.PROFILE,
    deepseek.PROFILE,
    openrouter.PROFILE,
    gemini.PROFILE,
    ollama.PROFILE,
)
BY_NAME = {profile.name: profile for profile in PROFILES}
KEY_VARIABLES = [variable for profile in PROFILES for variable in profile.key_variables]
EMBEDDED = Profile(LOCAL, vendor=LOCAL, is_serial=True)
ANY_OTHER = Profile("custom")


def profile_of(endpoint: Endpoint) -> Profile:
    """That of the vendor at the endpoint's address, or else of the provider that it names."""
    known = (*PROFILES, EMBEDDED)
    at_address = (profile for profile in known if endpoint.vendor and profile.vendor == endpoint.vendor)
    named = (profile for profile in known if profile.name == endpoint.provider)
    return next(at_address, None) or next(named, ANY_OTHER)


def listed_prices(model: str, at: datetime) -> Prices | None:
    """A vendor's own list, which holds for its models wherever they are served."""
    lists = (profile.listed_prices for profile in PROFILES if profile.listed_prices)
    return next(filter(None, (prices(model, at) for prices in lists)), None)
