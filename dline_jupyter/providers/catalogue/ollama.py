"""Ollama. It drops the oldest messages without a word, so no setting may exceed its real window."""

from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import ProviderError, TransientError
from dline_jupyter.events import Listener, Notice, Preparing
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.probes import ServedModel, probe
from dline_jupyter.providers.profile import Profile
from dline_jupyter.providers.protocols.wire import encode
from dline_jupyter.providers.transport import Transport

LEAST_WINDOW_TOKENS = 4_096
TAG = r"latest|[a-z]?\d.*|(instruct|text|chat|base|code|cloud)(-.*)?"
CURE = "For more, start Ollama with OLLAMA_CONTEXT_LENGTH set higher."


def _running(transport: Transport) -> list[ServedModel] | None:
    """The models that Ollama has loaded, or None from any other server."""
    return probe(transport, transport.url("/api/ps", root=True)).models


def _window(endpoint: Endpoint, configured: int, transport: Transport, emit: Listener) -> int | None:
    model = endpoint.model
    if model.endswith("cloud"):  # those refuse a prompt that is too long, as other servers do
        return None
    # Load it even if it is running, because another client may have started it with a window of its own.
    failure = _load(model, transport, emit)
    running = _running(transport)
    names = (model.lower(), f"{model.lower()}:latest")
    real = next((entry.context_length for entry in running or () if entry.name.lower() in names), None)
    if failure and not real and (running is not None or isinstance(failure, TransientError)):
        raise failure
    if not (real or configured):
        real = LEAST_WINDOW_TOKENS
        emit(Notice(f"Ollama does not tell its window, so {real:,} tokens are assumed. Set context_window."))
    elif real and real < (configured or LEAST_WINDOW_TOKENS + 1):
        emit(Notice(f"Ollama gives {model} a window of only {real:,} tokens. {CURE}", "warning"))
    return min(filter(None, (real, configured)))


def _load(model: str, transport: Transport, emit: Listener) -> ProviderError | None:
    """A request with no prompt loads the model and generates nothing."""
    url = transport.url("/api/generate", root=True)
    content = encode({"model": model, "stream": False})
    emit(Preparing(f"Loading {model} in Ollama…"))
    try:
        with transport.request(url, [content], Cancel()) as body:
            body.read()
    except ProviderError as error:
        return error
    finally:
        emit(Preparing(""))
    return None


PROFILE = Profile(
    "ollama",
    "http://localhost:11434/v1",
    pattern=r"[^/:]+:[^/:]+",
    probe_window=_window,
    recognises=lambda transport: _running(transport) is not None,
    fingerprint="fp_ollama",
    is_serial=True,
    reasoning=lambda request, family: {"reasoning_effort": "none"} if request.effort == "off" else {},
)
