"""OpenRouter."""

from dline_jupyter.providers.families import BASIC_EFFORTS, chat_effort
from dline_jupyter.providers.probes import listed_window
from dline_jupyter.providers.profile import Profile

PROFILE = Profile(
    "openrouter",
    "https://openrouter.ai/api/v1",
    vendor="openrouter",
    key_variables=("OPENROUTER_API_KEY",),
    pattern=r"[\w-]+/[^/]+",
    models=("anthropic/claude-sonnet-5.6", "deepseek/deepseek-v4.1-flash"),
    ask_window=listed_window,
    reports_cost=True,
    reasoning=lambda request, family: {
        "reasoning": {"effort": chat_effort(request.effort, family.efforts or BASIC_EFFORTS)}
    },
    takes_max_completion_tokens=True,
    demands_reasoning=False,
)
