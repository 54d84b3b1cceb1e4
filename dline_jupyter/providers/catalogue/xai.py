"""xAI."""

from dline_jupyter.providers.profile import Profile

PROFILE = Profile(
    "xai",
    "https://api.x.ai/v1",
    protocol="openai-responses",
    vendor="x-ai",
    key_variables=("XAI_API_KEY",),
    pattern=r"grok-[^/:]+",
    models=("grok-4.7",),
    reports_cost=True,
    compacts_natively=False,
)
