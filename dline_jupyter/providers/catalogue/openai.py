"""OpenAI."""

from dline_jupyter.messages import Request
from dline_jupyter.providers.families import Family, chat_effort
from dline_jupyter.providers.profile import Profile

# From this version on, Chat Completions takes tools only from a model that does not reason.
FIRST_EXCLUSIVE_VERSION = (5, 4)


def _reasoning(request: Request, family: Family) -> dict[str, str]:
    if request.tools and family.version >= FIRST_EXCLUSIVE_VERSION:
        level = "none" if "off" in family.efforts else None
    else:
        level = chat_effort(request.effort, family.efforts)
    return {"reasoning_effort": level} if level else {}


PROFILE = Profile(
    "openai",
    "https://api.openai.com/v1",
    protocol="openai-responses",
    vendor="openai",
    key_variables=("OPENAI_API_KEY",),
    pattern=r"(ft:gpt-.+|(gpt-\d|chatgpt-|o\d)[^/:]*)",
    models=("gpt-6.2-sol", "gpt-6.3-astra", "gpt-6-astra", "gpt-6-luna"),
    takes_cache_key=True,
    reasoning=_reasoning,
    takes_max_completion_tokens=True,
)
