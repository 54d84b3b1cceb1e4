import time

import pytest

from dline_jupyter.archive.database import Database
from dline_jupyter.archive.ledger import Ledger
from tests.sessions import desk, start

__all__ = ["desk", "start"]


@pytest.fixture
def database(home):
    database = Database(home)
    yield database
    database.close()


@pytest.fixture
def ledger(database):
    return Ledger(database)


@pytest.fixture
def live_in():
    """Sets the clock's zone."""
    with pytest.MonkeyPatch.context() as patch:

        def move(zone):
            patch.setenv("TZ", zone)
            time.tzset()

        yield move
    time.tzset()
