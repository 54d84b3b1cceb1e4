import os
import signal

import pytest

from dline_jupyter.providers.catalogue import KEY_VARIABLES
from tests.scripted import PROTOCOLS, Provider

# A shell starts a background job with interrupts ignored, and the tests of Stop need them.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A private user folder, and an environment that holds no key and no setting."""
    vendors = KEY_VARIABLES
    for name in list(os.environ):
        if name in vendors or (name.startswith("DLINE_") and name != "DLINE_FIXTURES"):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("DLINE_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def quick_summaries(monkeypatch):
    """However busy the machine, a summary that nothing holds up takes effect before the next request."""
    monkeypatch.setattr("dline_jupyter.agent.summarizer.GRACE_SECONDS", 120)


@pytest.fixture
def provider(home, monkeypatch):
    """A started scripted provider, named by the DLINE_ variables."""
    with Provider(monkeypatch.setenv) as started:
        yield started


@pytest.fixture(params=PROTOCOLS)
def each_provider(request, provider):
    return provider.use(protocol=request.param)
