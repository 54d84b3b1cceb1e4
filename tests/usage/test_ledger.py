import random
from datetime import UTC, datetime

import pandas as pd
import pytest

from dline_jupyter.events import Spend
from dline_jupyter.messages import Usage
from dline_jupyter.usage.statistics import bill
from tests.usage.charges import charge


def test_unpriced_request_is_counted_beside_the_priced_part(ledger):
    for cost in (0.25, None, 0.0):
        ledger.record(charge(usage=Usage(1, 2, 3, 4), cost_usd=cost))
    ledger.record(charge(conversation="other"))
    assert ledger.spend("one") == Spend(Usage(3, 6, 9, 12), 0.25, requests=3, unpriced_requests=1)
    assert ledger.spend("none") == Spend()


def test_charge_and_totals_go_with_the_callers_transaction(database, ledger):
    with pytest.raises(KeyboardInterrupt), database.transaction():
        ledger.record(charge())
        raise KeyboardInterrupt
    assert (ledger.rows(), ledger.by_day(), ledger.sessions(None)) == ([], [], (0, 0))


def test_rows_make_a_typed_frame(ledger):
    ledger.record(charge("2026-06-02T12:00Z", cost_usd=None, failed=True))
    ledger.record(charge("2026-06-01T12:00Z"))
    frame = pd.DataFrame(ledger.rows())
    assert frame["at"].dt.day.tolist() == [1, 2]
    assert frame["at"][0] == datetime(2026, 6, 1, 12, tzinfo=UTC)
    assert frame.cost_usd.isna().tolist() == frame.failed.tolist() == [False, True]
    assert frame.input_tokens.sum() == 200


def test_totals_agree_with_the_rows(ledger, database):
    choose = random.Random(0).choice
    with database.transaction():
        for _ in range(500):
            at, tokens = f"2026-06-0{choose('123')}T12:00", choose(range(1_000))
            names = {
                "conversation": choose("ab"),
                "model": choose("xyz"),
                "purpose": choose(["turn", "summary"]),
            }
            ledger.record(charge(at, tokens=tokens, cost_usd=choose([None, 0.5]), **names))
    frame = pd.DataFrame(ledger.rows())
    for total in ledger.by_day() + ledger.of_conversation("a"):
        owned = (frame.day == total.name) | (frame.conversation == total.name)
        rows = frame[owned & (frame.model == total.model) & (frame.purpose == total.purpose)]
        usage = Usage(rows.input_tokens.sum())
        assert total.spend == Spend(usage, rows.cost_usd.sum(), len(rows), rows.cost_usd.isna().sum())
    assert sum(total.spend.requests for total in ledger.by_day()) == 500


def test_bill_tells_summaries_and_api_time_from_wall_time(ledger):
    ledger.record(charge("2026-06-01T12:10Z", purpose="summary", model="small", tokens=900, cost_usd=0.5))
    ledger.record(charge("2026-06-01T12:00Z", purpose="subagent", seconds=3))
    owed = bill(ledger, "one")
    assert (owed.spend.total_cost_usd, owed.summaries.total_cost_usd) == (0.75, 0.5)
    assert (owed.api_seconds, owed.wall_seconds) == (5, 602)
    assert list(owed.models) == ["small", "large"]
