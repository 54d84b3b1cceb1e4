"""What the ledger's totals add up to: for a conversation, and for a range of local days."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from dline_jupyter.archive.ledger import Ledger, Total
from dline_jupyter.events import Spend
from dline_jupyter.messages import Usage

DAY = timedelta(days=1)


@dataclass(frozen=True)
class Bill:
    """One conversation, with its summaries and subagents, on every branch."""

    spend: Spend
    models: dict[str, Spend]  # most tokens first
    summaries: Spend
    api_seconds: float
    wall_seconds: float


@dataclass(frozen=True)
class Statistics:
    """Every conversation, from `first` to `last`."""

    first: date
    last: date
    spend: Spend
    days: dict[date, Spend]  # the active ones
    models: dict[str, Spend]  # most tokens first
    sessions: int
    longest_session_seconds: float
    active_days: set[date]  # of all time, since a streak may have begun before `first`

    @property
    def length_days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def favourite_model(self) -> str | None:
        return next(iter(self.models), None)

    @property
    def most_active_day(self) -> date | None:
        return max(self.days, key=lambda day: (self.days[day].usage.total_tokens, day), default=None)

    @property
    def current_streak(self) -> int:
        """A streak stands until a whole day has passed without a request."""
        return _streak(self.active_days, self.last) or _streak(self.active_days, self.last - DAY)

    @property
    def longest_streak(self) -> int:
        return max(
            (_streak(self.active_days, day) for day in self.days if day + DAY not in self.days), default=0
        )


def bill(ledger: Ledger, conversation: str) -> Bill:
    totals = ledger.of_conversation(conversation)
    return Bill(
        _sum(totals),
        _by_model(totals),
        _sum(total for total in totals if total.purpose == "summary"),
        sum(total.seconds for total in totals),
        ledger.wall_seconds(conversation),
    )


def statistics(ledger: Ledger, today: date, length_days: int | None = None) -> Statistics:
    """Of the last so many days, today included, or else of all time."""
    since = today - (length_days - 1) * DAY if length_days else None
    totals = ledger.by_day(since)
    days = _grouped(totals, lambda total: date.fromisoformat(total.name))
    # After a flight west, the newest request can be dated tomorrow.
    first, last = since or min([today, *days]), max([today, *days])
    active = ledger.active_days() if since else set(days)
    return Statistics(first, last, _sum(totals), days, _by_model(totals), *ledger.sessions(since), active)


def cache_hit_rate(usage: Usage) -> float | None:
    return usage.cache_read_tokens / usage.prompt_tokens if usage.prompt_tokens else None


def _sum(totals: Iterable[Total]) -> Spend:
    return sum((total.spend for total in totals), Spend())


def _grouped[Key](totals: Iterable[Total], key: Callable[[Total], Key]) -> dict[Key, Spend]:
    groups: dict[Key, Spend] = defaultdict(Spend)
    for total in totals:
        groups[key(total)] += total.spend
    return dict(groups)


def _by_model(totals: Iterable[Total]) -> dict[str, Spend]:
    models = _grouped(totals, lambda total: total.model)
    return dict(sorted(models.items(), key=lambda item: -item[1].usage.total_tokens))


def _streak(days: Collection[date], last: date) -> int:
    length = 0
    while last - length * DAY in days:
        length += 1
    return length
