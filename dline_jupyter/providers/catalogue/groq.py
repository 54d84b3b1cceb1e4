"""Groq."""

from dline_jupyter.messages import Request
from dline_jupyter.providers.families import BASIC_EFFORTS, Family, chat_effort
from dline_jupyter.providers.probes import listed_window
from dline_jupyter.providers.profile import Profile


def _reasoning(request: Request, family: Family) -> dict[str, str | None]:
    return (
        {"reasoning_effort": chat_effort(request.effort, BASIC_EFFORTS)} if family.name == "gpt-oss" else {}
    )


PROFILE = Profile(
    "groq",
    "https://api.groq.com/openai/v1",
    vendor="groq",
    key_variables=("GROQ_API_KEY",),
    models=("groq:openai/gpt-oss-120b",),
    ask_window=listed_window,
    reasoning=_reasoning,
    takes_max_completion_tokens=True,
)
