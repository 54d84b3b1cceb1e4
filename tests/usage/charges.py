from datetime import datetime

from dline_jupyter.archive.ledger import Charge
from dline_jupyter.messages import Usage


def charge(at="2026-06-01T12:00Z", *, tokens=100, **fields):
    """A request. `at` is a datetime or its ISO form, and without an offset it is on the local clock."""
    at = datetime.fromisoformat(at) if isinstance(at, str) else at
    usual = {"conversation": "one", "purpose": "turn", "provider": "acme", "model": "large"}
    usual |= {"usage": Usage(tokens), "cost_usd": 0.25, "seconds": 2.0}
    return Charge(at.timestamp(), **usual | fields)
