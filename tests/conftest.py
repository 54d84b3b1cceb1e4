import os
import signal

import pytest

from dline_jupyter.providers.catalogue import KEY_VARIABLES
from tests.scripted import PROTOCOLS, Provider

SETTING_PREFIXES = ("DLINE_", "AWS_", "AZURE_", "ANTHROPIC_", "GOOGLE_", "CLOUD_ML_")

# A shell starts a background job with interrupts ignored, and the tests of Stop need them.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A private user folder, and an environment that holds no key and no setting."""
    for name in list(os.environ):
        if name in KEY_VARIABLES or (name.startswith(SETTING_PREFIXES) and name != "DLINE_FIXTURES"):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("DLINE_HOME", str(folder))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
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
