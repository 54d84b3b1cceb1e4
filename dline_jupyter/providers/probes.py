"""Asking a server what it serves."""

from typing import Annotated

import httpx
import msgspec

from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import ProviderError
from dline_jupyter.providers.failures import Unreachable
from dline_jupyter.providers.protocols.wire import decode
from dline_jupyter.providers.transport import Transport

PROBE_SECONDS = 5

Tokens = Annotated[int, msgspec.Meta(ge=0)] | None


class ServedModel(msgspec.Struct):
    """A model, as any of the servers describes it."""

    id: object = None
    name: str = ""
    max_model_len: Tokens = None
    context_length: Tokens = None
    context_window: Tokens = None
    n_ctx: Tokens = None


class Served(msgspec.Struct):
    data: list[ServedModel] | None = None
    models: list[ServedModel] | None = None
    default_generation_settings: ServedModel | None = None


_SERVED = msgspec.json.Decoder(Served)


def probe(transport: Transport, url: httpx.URL) -> Served:
    """Most servers don't know the question, which is no fault. One that is down could know it later."""
    try:
        with transport.request(url, [], Cancel(), PROBE_SECONDS) as body:
            return decode(body.read(), _SERVED)
    except Unreachable:
        raise
    except ProviderError:
        return Served()
