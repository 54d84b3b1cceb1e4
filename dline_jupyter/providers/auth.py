"""How a request proves who sends it: with a key, or with a token that a cloud's own library renews."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager

import httpx

from dline_jupyter.errors import AuthenticationError, DlineError, SettingError
from dline_jupyter.masking import mask
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.settings import keys

MAX_REASON_CHARACTERS = 300

type Flow = Generator[httpx.Request, httpx.Response]


class HeaderAuth(httpx.Auth):
    """Adds headers that are asked for anew with each request. One that the user has set stays."""

    def __init__(self, headers: Callable[[], Mapping[str, str]]) -> None:
        self._headers = headers

    def auth_flow(self, request: httpx.Request) -> Flow:
        for name, value in self._headers().items():
            request.headers.setdefault(name, value)
        yield request


def bearer(token: str) -> dict[str, str]:
    keys.guard(token)
    return {"authorization": f"Bearer {token}"} if token else {}


def as_bearer(endpoint: Endpoint) -> httpx.Auth:
    return HeaderAuth(lambda: bearer(endpoint.key))


def by_protocol(endpoint: Endpoint) -> httpx.Auth:
    """The key as a bearer token, and on Anthropic's protocol in its own header too: servers differ."""
    if not (endpoint.key and endpoint.protocol == "anthropic"):
        return as_bearer(endpoint)
    also = {} if endpoint.vendor == "anthropic" else bearer(endpoint.key)
    return HeaderAuth(lambda: {"x-api-key": endpoint.key, **also})


@contextmanager
def signing_in(cloud: str) -> Iterator[None]:
    """Explain whatever fails in a cloud's library. `cloud` is also the name of its extra."""
    try:
        yield
    except ImportError:
        cure = f'%pip install "dline-jupyter[{cloud}]"'
        raise SettingError(f"There is no key for {cloud}. To use its own sign-in, run {cure}") from None
    except DlineError:
        raise
    except Exception as error:
        reason = " ".join(mask(str(error)).split())[:MAX_REASON_CHARACTERS].rstrip(".")
        raise AuthenticationError(f"The sign-in to {cloud} failed: {reason}.") from None
