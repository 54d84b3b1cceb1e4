"""A model's limits. The window is the one configured, else the server's, our default, or the catalogue's."""

from typing import Annotated

import httpx
import msgspec

from dline_jupyter.cancel import Cancel
from dline_jupyter.errors import ProviderError, TransientError
from dline_jupyter.events import Listener, Notice, Preparing
from dline_jupyter.providers import embedded
from dline_jupyter.providers.base import LOCAL, Endpoint, Limits
from dline_jupyter.providers.failures import Unreachable
from dline_jupyter.providers.families import DEEPSEEK_WINDOW_TOKENS, GPT_INPUT_TOKENS, family_of
from dline_jupyter.providers.transport import Transport
from dline_jupyter.providers.wire import decode, encode
from dline_jupyter.settings import Dline

PROBE_SECONDS = 5
OLLAMA_PORT = 11434
OLLAMA_LEAST_WINDOW_TOKENS = 4_096
OLLAMA_CURE = "For more, start Ollama with OLLAMA_CONTEXT_LENGTH set higher."

Tokens = Annotated[int, msgspec.Meta(ge=0)] | None


class Entry(msgspec.Struct):
    """A model, as any of the servers describes it."""

    id: object = None
    name: str = ""
    max_model_len: Tokens = None
    context_length: Tokens = None
    context_window: Tokens = None
    n_ctx: Tokens = None


class Listing(msgspec.Struct):
    data: list[Entry] | None = None
    models: list[Entry] | None = None
    default_generation_settings: Entry | None = None


_LISTING = msgspec.json.Decoder(Listing)


def known_window(endpoint: Endpoint, settings: Dline) -> int | None:
    """The window, as far as it can be told without asking the server."""
    if settings.context_window:
        return settings.context_window
    if endpoint.vendor == LOCAL:
        return embedded.DEFAULT_WINDOW
    if endpoint.provider == "ollama":
        return None
    if endpoint.provider == "deepseek":
        return DEEPSEEK_WINDOW_TOKENS
    if (family := family_of(endpoint.model)).window:
        return family.window
    from dline_jupyter.usage.pricing import catalogue_window

    window = catalogue_window(endpoint.model, endpoint.vendor)
    return min(window, GPT_INPUT_TOKENS) if window and family.name == "gpt" and family.efforts else window


def limits(endpoint: Endpoint, settings: Dline, transport: Transport, emit: Listener) -> Limits:
    family = family_of(endpoint.model)
    window = _reported_window(endpoint, settings.context_window, transport, emit)
    return Limits(
        window or known_window(endpoint, settings),
        settings.max_output_tokens or family.max_output,
        images=family.images and endpoint.vendor != LOCAL,
    )


def _reported_window(endpoint: Endpoint, configured: int, transport: Transport, emit: Listener) -> int | None:
    if endpoint.provider != "ollama" and transport.base.port != OLLAMA_PORT:
        if configured or endpoint.vendor:
            return None
        if window := _listed_window(endpoint.model, transport) or _llama_window(transport):
            return window
        if _running(transport) is None:
            return None
    # Ollama's cloud models refuse a prompt that is too long, as other servers do.
    return (
        None
        if endpoint.model.endswith("cloud")
        else _ollama_window(endpoint.model, configured, transport, emit)
    )


def _listed_window(model: str, transport: Transport) -> int | None:
    """Under vLLM's name for it, or those of the servers that follow OpenRouter or Groq."""
    for entry in _ask(transport, transport.url("/models")).data or ():
        if entry.id == model:
            return entry.max_model_len or entry.context_length or entry.context_window
    return None


def _llama_window(transport: Transport) -> int | None:
    slot = _ask(transport, transport.url("/props", root=True)).default_generation_settings
    return slot.n_ctx if slot else None


def _running(transport: Transport) -> list[Entry] | None:
    """The models that Ollama has loaded, or None from any other server."""
    return _ask(transport, transport.url("/api/ps", root=True)).models


def _ollama_window(model: str, configured: int, transport: Transport, emit: Listener) -> int:
    """Ollama drops the oldest messages without a word, so no setting may exceed its real window."""
    # Load it even if it is running, because another client may have started it with a window of its own.
    failure = _load(model, transport, emit)
    running = _running(transport)
    names = (model.lower(), f"{model.lower()}:latest")
    real = next((entry.context_length for entry in running or () if entry.name.lower() in names), None)
    if failure and not real and (running is not None or isinstance(failure, TransientError)):
        raise failure
    if not (real or configured):
        real = OLLAMA_LEAST_WINDOW_TOKENS
        emit(Notice(f"Ollama does not tell its window, so {real:,} tokens are assumed. Set context_window."))
    elif real and real < (configured or OLLAMA_LEAST_WINDOW_TOKENS + 1):
        emit(Notice(f"Ollama gives {model} a window of only {real:,} tokens. {OLLAMA_CURE}", "warning"))
    return min(filter(None, (real, configured)))


def _load(model: str, transport: Transport, emit: Listener) -> ProviderError | None:
    """A request with no prompt loads the model and generates nothing."""
    url, content = transport.url("/api/generate", root=True), encode({"model": model, "stream": False})
    emit(Preparing(f"Loading {model} in Ollama…"))
    try:
        with transport.request(url, [content], Cancel()) as body:
            body.read()
    except ProviderError as error:
        return error
    finally:
        emit(Preparing(""))
    return None


def _ask(transport: Transport, url: httpx.URL) -> Listing:
    """Most servers don't know the question, which is no fault. One that is down could know it later."""
    try:
        with transport.request(url, [], Cancel(), PROBE_SECONDS) as body:
            return decode(body.read(), _LISTING)
    except Unreachable:
        raise
    except ProviderError:
        return Listing()
