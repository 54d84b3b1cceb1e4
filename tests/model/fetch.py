"""Downloads and converts the tests' models ahead of time. A failure is left for the tests to report."""

from contextlib import suppress

from dline_jupyter.errors import DlineError
from dline_jupyter.providers import embedded
from dline_jupyter.providers.embedded.files import gguf_file
from tests.model.conftest import SMALL, TINY
from tests.model.test_ollama import WEIGHTS

for model in (TINY, embedded.DEFAULT_MODEL, SMALL, WEIGHTS):
    with suppress(DlineError):
        gguf_file(model, lambda *_: None)
