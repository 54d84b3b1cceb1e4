import pytest

from dline_jupyter.providers import choice
from tests.providers.rig import connected


@pytest.fixture(autouse=True)
def no_typed_keys(monkeypatch):
    monkeypatch.setattr(choice, "typed_keys", {})


@pytest.fixture
def connect(provider):
    """Connects to the scripted provider, with these settings, until the test ends."""
    opened = []

    def connect(user=None, **settings):
        opened.append(connected(None, user, **settings))
        return opened[-1]

    yield connect
    for model in opened:
        model.close()
