"""Gemini, through its Chat Completions."""

from dline_jupyter.messages import Request
from dline_jupyter.providers.families import Family, chat_effort
from dline_jupyter.providers.profile import Profile


def _reasoning(request: Request, family: Family) -> dict[str, str]:
    level = chat_effort(request.effort, family.efforts)
    return {"reasoning_effort": level} if level else {}


PROFILE = Profile(
    "gemini",
    "https://generativelanguage.googleapis.com/v1beta/openai",
    vendor="google",
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    pattern=r"gemini-[^/:]+",
    models=("gemini-3.8-flash",),
    reasoning=_reasoning,
    unsigned={"google": {"thought_signature": "skip_thought_signature_validator"}},
)
