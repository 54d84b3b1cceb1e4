"""Mistral."""

from dline_jupyter.providers.probes import listed_window
from dline_jupyter.providers.profile import Profile

PROFILE = Profile(
    "mistral",
    "https://api.mistral.ai/v1",
    vendor="mistral",
    key_variables=("MISTRAL_API_KEY",),
    pattern=r"[a-z]+[sx]tral-[^/:]*(latest|\d{4})",  # shorter names are Ollama's too
    models=("mistral-large-latest",),
    ask_window=listed_window,
)
