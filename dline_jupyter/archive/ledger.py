"""The ledger: one row for each request, and the totals that SQLite keeps beside them."""

import itertools
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Literal

from msgspec.structs import astuple

from dline_jupyter.archive.database import Database
from dline_jupyter.events import Spend
from dline_jupyter.messages import Frozen, Usage

type Purpose = Literal["turn", "summary", "subagent", "check", "rows"]

COLUMNS = (
    *("at", "day", "conversation", "purpose", "provider", "model"),
    *Usage.__struct_fields__,
    *("cost_usd", "seconds", "failed"),
)
INSERT = f"INSERT INTO charges VALUES ({', '.join('?' * len(COLUMNS))})"


class Charge(Frozen, frozen=True):
    at: float
    conversation: str
    purpose: Purpose
    provider: str
    model: str
    usage: Usage
    cost_usd: float | None  # None is unpriced
    seconds: float
    failed: bool = False


@dataclass(frozen=True)
class Total:
    """The requests to one model for one purpose, in a conversation or on a day."""

    name: str  # the conversation's id, or the ISO date
    model: str
    purpose: Purpose
    spend: Spend
    seconds: float


class Ledger:
    """Every request's tokens and cost. The model writes it, and the usage views read it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, charge: Charge) -> None:
        at, *names, usage, cost_usd, seconds, failed = astuple(charge)
        day = date.fromtimestamp(at).isoformat()
        with self._database.transaction() as connection:
            connection.execute(INSERT, (at, day, *names, *astuple(usage), cost_usd, seconds, failed))

    def spend(self, conversation: str) -> Spend:
        return sum((total.spend for total in self.of_conversation(conversation)), Spend())

    def of_conversation(self, conversation: str) -> list[Total]:
        return self._totals("account = 'conversation' AND name = ?", conversation)

    def by_day(self, since: date | None = None) -> list[Total]:
        return self._totals("account = 'day' AND name >= ?", since.isoformat() if since else "")

    def active_days(self) -> set[date]:
        rows = self._database.query("SELECT DISTINCT name FROM totals WHERE account = 'day'")
        return {date.fromisoformat(day) for (day,) in rows}

    def wall_seconds(self, conversation: str) -> float:
        rows = self._database.query("SELECT ended - began FROM spans WHERE conversation = ?", (conversation,))
        return rows[0][0] if rows else 0.0

    def sessions(self, since: date | None) -> tuple[int, float]:
        """How many conversations have made a request since that day began, and the longest in seconds."""
        day, start = (since.isoformat(), datetime.combine(since, time()).timestamp()) if since else ("", 0)
        [(count, longest, older)] = self._database.query(
            "SELECT count(*), max(CASE WHEN began < ?1 THEN 0 ELSE ended - began END), sum(began < ?1) "
            "FROM spans WHERE last_day >= ?2",
            (start, day),
        )
        if older:  # these began before that day, and count from their first request since
            [(longest,)] = self._database.query(
                "SELECT max(?, coalesce(max(seconds), 0)) "
                "FROM (SELECT max(at + seconds) - min(at) AS seconds "
                "FROM charges WHERE at >= ?2 AND conversation IN "
                "(SELECT conversation FROM spans WHERE began < ?2 AND last_day >= ?3) "
                "GROUP BY conversation)",
                (longest, start, day),
            )
        return count, max(longest or 0.0, 0.0)

    def gaps(self, most: int) -> list[float]:
        """The seconds from each of the user's latest requests to the next in its conversation."""
        query = "SELECT conversation, at FROM charges WHERE purpose = 'turn' ORDER BY rowid DESC LIMIT ?"
        pairs = itertools.pairwise(sorted(self._database.query(query, (most,))))
        return [later[1] - earlier[1] for earlier, later in pairs if earlier[0] == later[0]]

    def rows(self) -> list[dict[str, object]]:
        """Every request, oldest first. `at` is in UTC, and `day` is the date on the user's clock."""
        return [
            dict(zip(COLUMNS, (datetime.fromtimestamp(at, UTC), *rest, bool(failed)), strict=True))
            for at, *rest, failed in self._database.query("SELECT * FROM charges ORDER BY at")
        ]

    def _totals(self, condition: str, *parameters: str) -> list[Total]:
        rows = self._database.query(f"SELECT * FROM totals WHERE {condition}", parameters)
        return [
            Total(name, model, purpose, Spend(Usage(*tokens), cost_usd, requests, unpriced), seconds)
            for _, name, model, purpose, *tokens, cost_usd, requests, unpriced, seconds in rows
        ]
