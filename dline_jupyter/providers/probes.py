"""Asking a server what it serves."""

from typing import Annotated

import httpx
import msgspec

from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import ProviderError
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.failures import Unreachable
from dline_jupyter.providers.protocols.wire import decode
from dline_jupyter.providers.transport import Transport

PROBE_SECONDS = 5

type Tokens = Annotated[int, msgspec.Meta(ge=0)] | None


class ServedModel(msgspec.Struct):
    """A model, as any of the servers describes it."""

    id: object = None
    name: str = ""
    max_model_len: Tokens = None
    context_length: Tokens = None
    context_window: Tokens = None
    max_context_length: Tokens = None
    loaded_context_length: Tokens = None
    n_ctx: Tokens = None


class Served(msgspec.Struct):
    data: list[ServedModel] | None = None
    models: list[ServedModel] | None = None
    default_generation_settings: ServedModel | None = None
    input_token_limit: Tokens = msgspec.field(default=None, name="inputTokenLimit")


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


def listed_window(endpoint: Endpoint, transport: Transport) -> int | None:
    """Under vLLM's name for it, or those of the servers that follow OpenRouter, Groq or Mistral."""
    for entry in probe(transport, transport.url("/models")).data or ():
        if entry.id == endpoint.model:
            sizes = entry.max_model_len, entry.context_length, entry.context_window, entry.max_context_length
            return next(filter(None, sizes), None)
    return None
