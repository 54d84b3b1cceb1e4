from datetime import date

import pytest

from dline_jupyter.usage.statistics import statistics
from tests.usage.charges import charge


@pytest.mark.parametrize(
    ("zone", "at", "day"),
    [
        ("America/Los_Angeles", "2026-06-02T06:30Z", "2026-06-01"),
        ("Asia/Shanghai", "2026-06-01T16:30Z", "2026-06-02"),
        ("Asia/Kolkata", "2026-06-01T18:29:59Z", "2026-06-01"),
        ("Asia/Kolkata", "2026-06-01T18:30:00Z", "2026-06-02"),
        ("Asia/Kathmandu", "2026-06-01T18:15Z", "2026-06-02"),
        ("America/St_Johns", "2026-06-02T02:29Z", "2026-06-01"),
        ("Pacific/Kiritimati", "2026-12-31T10:00Z", "2027-01-01"),
        pytest.param("America/Los_Angeles", "2026-03-09T07:00Z", "2026-03-09", id="after a 23-hour day"),
        pytest.param("America/Los_Angeles", "2026-11-02T07:59Z", "2026-11-01", id="the end of a 25-hour day"),
    ],
)
def test_request_counts_on_its_local_day(ledger, live_in, zone, at, day):
    live_in(zone)
    ledger.record(charge(at))
    assert list(statistics(ledger, date(2027, 1, 2)).days) == [date.fromisoformat(day)]


def test_conversation_over_midnight_is_one_session_on_two_days(ledger, live_in):
    live_in("Asia/Shanghai")
    ledger.record(charge("2026-06-01T23:50", tokens=1))
    ledger.record(charge("2026-06-02T00:10", tokens=5))
    stats = statistics(ledger, date(2026, 6, 2))
    assert [spend.usage.total_tokens for spend in stats.days.values()] == [1, 5]
    assert (stats.sessions, stats.longest_session_seconds, stats.current_streak) == (1, 1_202, 2)


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Europe/Berlin", "Australia/Lord_Howe"])
@pytest.mark.parametrize("time", ["00:10", "23:50"])
def test_streak_runs_through_both_clock_changes(ledger, database, live_in, zone, time):
    live_in(zone)
    first = date(2026, 1, 1).toordinal()
    with database.transaction():
        for day in range(first, first + 365):
            ledger.record(charge(f"{date.fromordinal(day)}T{time}"))
    stats = statistics(ledger, date(2026, 12, 31))
    assert (len(stats.days), stats.current_streak, stats.longest_streak) == (365, 365, 365)


@pytest.mark.parametrize(("today", "current"), [(9, 2), (10, 2), (11, 0)])
def test_streak_stands_until_a_whole_day_is_missed(ledger, today, current):
    for day in (1, 2, 3, 8, 9):
        ledger.record(charge(f"2026-06-0{day}T12:00"))
    stats = statistics(ledger, date(2026, 6, today))
    assert (stats.current_streak, stats.longest_streak) == (current, 3)


def test_last_seven_days_include_today_and_nothing_older(ledger):
    ledger.record(charge("2026-06-03T23:59", conversation="old", model="early", tokens=9_000))
    ledger.record(charge("2026-06-01T00:00", conversation="long"))
    ledger.record(charge("2026-06-04T01:00", conversation="long", tokens=300))
    ledger.record(charge("2026-06-10T12:00", conversation="new"))
    week, ever = statistics(ledger, date(2026, 6, 10), 7), statistics(ledger, date(2026, 6, 10))
    assert (week.length_days, week.sessions, week.spend.requests) == (7, 2, 2)
    assert (week.favourite_model, week.most_active_day) == ("large", date(2026, 6, 4))
    assert week.longest_session_seconds == 2  # from its requests within the week
    assert (ever.length_days, ever.sessions, ever.favourite_model) == (10, 3, "early")


def test_request_keeps_its_day_after_a_flight_west(ledger, live_in):
    live_in("Asia/Tokyo")
    ledger.record(charge("2026-06-02T08:00"))
    live_in("Pacific/Honolulu")
    stats = statistics(ledger, date(2026, 6, 1))
    assert (list(stats.days), stats.current_streak) == ([date(2026, 6, 2)], 1)


def test_empty_ledger_has_no_favourite(ledger):
    stats = statistics(ledger, date(2026, 6, 1))
    assert (stats.favourite_model, stats.most_active_day, stats.longest_streak) == (None, None, 0)


def test_streak_that_began_before_the_range_has_its_real_length(ledger):
    for day in range(1, 13):
        ledger.record(charge(f"2026-06-{day:02}T12:00"))
    week = statistics(ledger, date(2026, 6, 12), 7)
    assert (week.current_streak, week.longest_streak, len(week.days)) == (12, 12, 7)
