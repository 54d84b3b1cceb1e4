"""LM Studio."""

from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.probes import probe
from dline_jupyter.providers.profile import Profile
from dline_jupyter.providers.transport import Transport


def _window(endpoint: Endpoint, transport: Transport) -> int | None:
    """That with which the model is loaded, which is often a small part of what it could take."""
    models = probe(transport, transport.url("/api/v0/models", root=True)).data or ()
    return next((each.loaded_context_length for each in models if each.id == endpoint.model), None)


PROFILE = Profile("lmstudio", "http://localhost:1234/v1", ask_window=_window, is_serial=True)
