import pytest

from dline_jupyter import api
from tests.sessions import start as start


@pytest.fixture(autouse=True)
def desk(start, monkeypatch):
    """`ask` and `ask_each` run on this one's runtime."""
    made = start()

    def runtime():
        made.session.runtime.refresh()
        return made.session.runtime

    monkeypatch.setattr(api, "_runtime", runtime)
    monkeypatch.setattr(api, "_resting", {})
    return made


def row_of(request):
    return request.messages[0].text.removeprefix("<row>\n").removesuffix("\n</row>")


def shout(request):
    return row_of(request).upper()
