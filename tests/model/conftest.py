import pytest

from dline_jupyter.errors import SettingError
from dline_jupyter.providers import embedded
from tests.needs import missing
from tests.sessions import start as start

TINY = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"  # for long conversations, which the default reads slowly


def started(model, window):
    try:
        return embedded.start(model, window, lambda event: None)
    except SettingError as error:
        missing(str(error))


@pytest.fixture(autouse=True)
def extra():
    if not embedded.available():
        missing("install the local extra")


@pytest.fixture(scope="module", autouse=True)
def no_server_left():
    yield
    embedded.stop()
