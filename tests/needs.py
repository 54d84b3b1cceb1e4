"""What some tests need from the machine. Without it they skip, and in CI they fail."""

import os
from pathlib import Path

import pytest


def missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def fixtures():
    """The folder of recordings and transcripts, which are other people's data and live elsewhere."""
    folder = os.environ.get("DLINE_FIXTURES")
    if not folder:
        missing("set DLINE_FIXTURES to the folder that holds recordings/ and transcripts/")
    return Path(folder)
