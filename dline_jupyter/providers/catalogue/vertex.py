"""Google Cloud's Vertex AI, which serves each vendor's models in that vendor's protocol."""

import os
import re
import threading
from typing import Any

import httpx

from dline_jupyter.errors import SettingError
from dline_jupyter.providers.auth import HeaderAuth, as_bearer, signing_in
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.catalogue import anthropic, gemini
from dline_jupyter.providers.families import family_of
from dline_jupyter.providers.profile import Cloud, Profile, Route
from dline_jupyter.settings import keys

SCOPE = "https://www.googleapis.com/auth/cloud-platform"
PROJECTS = ("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
LOCATIONS = ("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION")
# By family: the path under a location, and the protocol.
ROUTES = {
    "claude": ("publishers/anthropic", "anthropic"),
    "gpt": ("publishers/openai/v1", "openai-responses"),
}
ANY_OTHER = ("endpoints/openapi", "openai-chat")


def _first(variables: tuple[str, ...], shape: str) -> str:
    for name in variables:
        if value := os.environ.get(name, "").strip():
            if not re.fullmatch(shape, value):
                raise SettingError(f"{name} holds a character that no such name has. Correct it.")
            return value
    return ""


def _host(location: str) -> str:
    if location in ("us", "eu"):
        return f"aiplatform.{location}.rep.googleapis.com"
    return "aiplatform.googleapis.com" if location == "global" else f"{location}-aiplatform.googleapis.com"


def _route(model: str) -> Route:
    """No location is assumed, because it decides where the data goes."""
    family = family_of(model).name
    path, protocol = ROUTES.get(family, ANY_OTHER)
    order = -1 if family == "claude" else 1  # each vendor's own variables first
    project = _first(PROJECTS[::order], r"[\w.:-]+")
    location = _first(LOCATIONS[::order], "[a-z0-9-]+")
    if not (project and location):
        return Route("", protocol)
    own = os.environ.get("ANTHROPIC_VERTEX_BASE_URL", "").strip().rstrip("/") if family == "claude" else ""
    root = own or f"https://{_host(location)}/v1"
    return Route(f"{root}/projects/{project}/locations/{location}/{path}", protocol)


def _path(endpoint: Endpoint) -> str | None:
    return f"/models/{endpoint.model}:streamRawPredict" if endpoint.protocol == "anthropic" else None


def _amend(endpoint: Endpoint, body: dict[str, Any]) -> dict[str, Any]:
    if endpoint.protocol == "anthropic":
        rest = {name: value for name, value in body.items() if name != "model"}
        return rest | {"anthropic_version": anthropic.CLOUD_VERSION}
    return body | {"model": f"google/{endpoint.model}"} if endpoint.model.startswith("gemini") else body


def _with_default_credentials(endpoint: Endpoint) -> httpx.Auth:
    with signing_in("vertex"):
        import google.auth
        from google.auth.transport.requests import Request

        credentials: Any = google.auth.default(scopes=[SCOPE])[0]
    lock = threading.Lock()

    def headers() -> dict[str, str]:
        found: dict[str, str] = {}
        with lock, signing_in("vertex"):
            credentials.before_request(Request(), "POST", endpoint.base_url, found)
        keys.guard(credentials.token or "")
        return found

    return HeaderAuth(headers)


def _listed_as(model: str) -> tuple[str, str]:
    return "openai" if family_of(model).name == "gpt" else "google", model.removeprefix("google/")


PROFILE = Profile(
    "vertex",
    vendor="google",
    auth=as_bearer,
    cloud=Cloud(
        _route,
        r"([a-z0-9-]+-)?aiplatform(\.(us|eu)\.rep)?\.googleapis\.com",
        _with_default_credentials,
        f"Set {PROJECTS[0]} and {LOCATIONS[0]}.",
        "Run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS.",
    ),
    path=_path,
    amend=_amend,
    anthropic_version="",  # it is in the body
    listed_as=_listed_as,
    compacts_natively=False,
    reasoning=gemini.PROFILE.reasoning,
    unsigned=gemini.PROFILE.unsigned,
)
