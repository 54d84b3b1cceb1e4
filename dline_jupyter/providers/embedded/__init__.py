"""The embedded model: llama.cpp's server in a child process, for use with no key."""

from dline_jupyter.providers.embedded.process import Server, available, is_running, start, stop
from dline_jupyter.settings import folders

__all__ = [
    "DEFAULT_MODEL",
    "DEFAULT_WINDOW",
    "Server",
    "available",
    "is_downloaded",
    "is_running",
    "start",
    "stop",
]

DEFAULT_MODEL = "local:ibm-granite/granite-3.3-2b-instruct"
DEFAULT_WINDOW = 8_192


def is_downloaded() -> bool:
    """Whether the default model is on this machine."""
    return any((folders.models_folder() / DEFAULT_MODEL.removeprefix("local:")).glob("*.gguf"))
