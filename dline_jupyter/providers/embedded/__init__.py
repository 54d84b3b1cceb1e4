"""The embedded model: llama.cpp's server in a child process, for use with no key."""

from dline_jupyter.providers.embedded.process import Server, available, is_running, start, stop

__all__ = ["DEFAULT_MODEL", "DEFAULT_WINDOW", "Server", "available", "is_running", "start", "stop"]

DEFAULT_MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_WINDOW = 8_192
