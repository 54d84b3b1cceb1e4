"""Anthropic."""

from dline_jupyter.providers.profile import Profile

CLOUD_VERSION = "2026-10-21"  # of the protocol, as the official SDK names it to the clouds

PROFILE = Profile(
    "anthropic",
    "https://api.anthropic.com/v1",
    protocol="anthropic",
    vendor="anthropic",
    key_variables=("ANTHROPIC_API_KEY",),
    pattern=r"claude-[^/:]+",
    models=("claude-sonnet-5-6", "claude-opus-5-6", "claude-fable-5-2", "claude-haiku-5-5"),
)
