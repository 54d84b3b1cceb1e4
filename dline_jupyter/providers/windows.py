"""A model's limits. The window is the one configured, else the server's, our default, or the catalogue's."""

import functools
from collections.abc import Callable
from typing import Any

import httpx
import msgspec

from dline_jupyter.cancel import Cancel
from dline_jupyter.errors import ProviderError
from dline_jupyter.events import Listener, Notice, Preparing
from dline_jupyter.providers import embedded
from dline_jupyter.providers.base import LOCAL, Endpoint, Limits
from dline_jupyter.providers.families import DEEPSEEK_WINDOW_TOKENS, family_of
from dline_jupyter.providers.transport import Transport
from dline_jupyter.settings import Dline

PROBE_SECONDS = 5
LOAD_SECONDS = 300
OLLAMA_PORT = 11434
OLLAMA_LEAST_WINDOW_TOKENS = 4_096
OLLAMA_CURE = "For more, start Ollama with OLLAMA_CONTEXT_LENGTH set higher."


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
    if window := family_of(endpoint.model).window:
        return window
    from dline_jupyter.usage.pricing import catalogue_window

    return catalogue_window(endpoint.model, endpoint.vendor)


def limits(endpoint: Endpoint, settings: Dline, transport: Transport, emit: Listener) -> Limits:
    family, configured = family_of(endpoint.model), settings.context_window
    output = settings.max_output_tokens or family.max_output
    ask = functools.partial(_ask, transport)
    ollama = endpoint.provider == "ollama" or transport.base.port == OLLAMA_PORT
    reported = None
    if not (ollama or configured or endpoint.vendor):
        reported = _listed_window(ask(transport.url("/models")), endpoint.model) or _count(
            ask(transport.url("/props", root=True)), "default_generation_settings", "n_ctx"
        )
        ollama = not reported and isinstance(_at(ask(transport.url("/api/ps", root=True)), "models"), list)
    # Ollama's cloud models refuse a prompt that is too long, as other servers do.
    if ollama and not endpoint.model.endswith("cloud"):
        real = _ollama_window(endpoint.model, configured, transport, ask, emit)
        return Limits(real, output, family.images, truncates=True)
    window = reported or known_window(endpoint, settings)
    return Limits(window, output, family.images and endpoint.vendor != LOCAL)


def _ollama_window(
    model: str, configured: int, transport: Transport, ask: Callable[..., Any], emit: Listener
) -> int:
    """Ollama drops the oldest messages without a word, so no setting may exceed its real window."""

    def loaded() -> int | None:
        running = _objects(ask(transport.url("/api/ps", root=True), needed=True), "models")
        ours = (entry for entry in running if entry.get("name") in (model, f"{model}:latest"))
        return _count(next(ours, None), "context_length")

    # Loading comes first even if the model is there already, as another client may have set its window.
    emit(Preparing(f"Loading {model} in Ollama…"))
    try:
        ask(transport.url("/api/generate", root=True), {"model": model, "stream": False}, needed=True)
        real = loaded()
    finally:
        emit(Preparing(""))
    if real is None and not configured:
        least = OLLAMA_LEAST_WINDOW_TOKENS
        emit(Notice(f"Ollama does not tell its window, so {least:,} tokens are assumed. Set context_window."))
        return least
    if real and real < configured:
        emit(Notice(f"Ollama gives {model} {real:,} tokens, not {configured:,}. {OLLAMA_CURE}", "warning"))
    return min(filter(None, (real, configured)))


def _ask(transport: Transport, url: httpx.URL, content: object = None, *, needed: bool = False) -> Any:
    """The server's JSON, or None. If the answer is `needed`, a failure that may pass is raised."""
    posted, seconds = (msgspec.json.encode(content), LOAD_SECONDS) if content else (None, PROBE_SECONDS)
    try:
        with transport.request(url, posted, Cancel(), seconds) as body:
            return msgspec.json.decode(body.read())
    except (msgspec.DecodeError, RecursionError):
        return None
    except ProviderError as error:
        if needed and (
            error.status is None or error.status >= 500 or "model" in str(error).partition("Check")[0]
        ):
            raise
        return None


def _listed_window(listing: object, model: str) -> int | None:
    """vLLM's name for it, and those of the servers that follow OpenRouter and Groq."""
    entry = next((entry for entry in _objects(listing, "data") if entry.get("id") == model), None)
    return (
        _count(entry, "max_model_len") or _count(entry, "context_length") or _count(entry, "context_window")
    )


def _at(value: object, *path: str) -> object:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _objects(value: object, name: str) -> list[dict[str, Any]]:
    found = _at(value, name)
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def _count(value: object, *path: str) -> int | None:
    found = _at(value, *path)
    return found if isinstance(found, int) and found > 1 else None
