"""Gemini, through its Chat Completions."""

import httpx

from dline_jupyter.messages import Request
from dline_jupyter.providers.auth import Flow, bearer
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.families import Family, chat_effort
from dline_jupyter.providers.probes import probe
from dline_jupyter.providers.profile import Profile
from dline_jupyter.providers.transport import Transport


def _reasoning(request: Request, family: Family) -> dict[str, str]:
    level = chat_effort(request.effort, family.efforts)
    return {"reasoning_effort": level} if level else {}


class _KeyAuth(httpx.Auth):
    """A bearer token for Chat Completions. Google's own API would take that for an OAuth token."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._key = endpoint.key
        self._is_google = endpoint.owner == "gemini"

    def auth_flow(self, request: httpx.Request) -> Flow:
        is_native = self._is_google and "/openai/" not in request.url.path
        for name, value in ({"x-goog-api-key": self._key} if is_native else bearer(self._key)).items():
            request.headers.setdefault(name, value)
        yield request


def _window(endpoint: Endpoint, transport: Transport) -> int | None:
    url = transport.base.copy_with(path=f"/v1beta/models/{endpoint.model.removeprefix('models/')}")
    return probe(transport, url).input_token_limit


PROFILE = Profile(
    "gemini",
    "https://generativelanguage.googleapis.com/v1beta/openai",
    vendor="google",
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    pattern=r"gemini-[^/:]+",
    models=("gemini-3.8-flash",),
    auth=_KeyAuth,
    ask_window=_window,
    reasoning=_reasoning,
    unsigned={"google": {"thought_signature": "skip_thought_signature_validator"}},
)
