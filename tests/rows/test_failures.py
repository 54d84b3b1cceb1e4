"""`ask_each` under rate limits, faults and a limit on cost."""

import random
import threading
from collections import Counter

import pytest

from dline_jupyter import AuthenticationError, ProviderError, RowsProgress, SettingError, ask_each, on
from dline_jupyter.rows.job import HOPELESS_FAILURES
from tests.rows.conftest import row_of, shout
from tests.scripted import call, fail, overflow, say

ROWS = [f"row {number}" for number in range(120)]
SHOUTED = [row.upper() for row in ROWS]
PRICES = """
[providers.mine]
base_url = "{}"
prices.scripted = {{ input = 0.003, output = 0.015, cache_read = 0.0003 }}
"""


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (fail(400, "The content filter objects."), "content filter"),
        (fail(403), "HTTP 403"),
        (fail(500), "failed 5 times"),
        (fail(429, retry_after=0), "HTTP 429"),
        (overflow(), "HTTP 400"),
        (say("Half of it", fault="cut"), "broke"),
        (say("No.", stop="refusal"), "declined"),
        (say("On and on", stop="length"), "cut off"),
        (say(), "empty"),
        (call("bash", command="rm -r ."), "called a tool"),
    ],
)
def test_row_that_always_fails_loses_no_other_and_is_the_only_one_asked_again(each_provider, fault, cause):
    each_provider.respond = lambda request: fault if row_of(request) == "row 3" else shout(request)
    answers = ask_each("Shout.", ROWS[:12])
    assert answers == [*SHOUTED[:3], None, *SHOUTED[4:12]]
    assert list(answers.errors) == [3] and cause in answers.errors[3] and "/compact" not in answers.errors[3]

    each_provider.reset()
    each_provider.respond = shout
    assert ask_each("Shout.", ROWS[:12]) == SHOUTED[:12] and len(each_provider.requests) == 1


def test_invalid_reply_is_corrected_or_else_is_none(provider):
    def respond(request):
        is_mended = row_of(request) in ("slip", "blank") and len(request.messages) > 1
        if row_of(request) == "blank" and not is_mended:
            return ""
        return '{"value": 1}' if row_of(request) == "fine" or is_mended else "Many."

    provider.respond = respond
    answers = ask_each("Count.", ["fine", "slip", "never", "blank"], int)
    assert answers == [1, 1, None, 1] and "valid integer" in answers.errors[2]
    assert Counter(map(row_of, provider.requests)) == {"fine": 1, "slip": 2, "never": 3, "blank": 2}


def test_rows_longer_than_the_window_are_not_sent_and_do_not_stop_the_job(provider):
    provider.use(window=2_000)
    answers = ask_each("Shout.", [*(f"{row} {'word ' * 5_000}" for row in ROWS), "a"], concurrency=1)
    assert answers[-2:] == [None, "Done."] and "window" in answers.errors[0] and provider.count == 1


def test_it_slows_down_to_what_the_server_takes(provider):
    places = threading.Semaphore(3)

    def respond(request):
        if not places.acquire(blocking=False):
            return fail(429, retry_after=0)
        threading.Event().wait(0.02)
        places.release()
        return shout(request)

    provider.respond = respond
    notes = []
    on(RowsProgress)(lambda progress: notes.append(progress.note))
    assert ask_each("Shout.", ROWS, concurrency=32) == SHOUTED
    assert provider.count < 2 * len(ROWS) and any("Rate-limited" in note for note in notes)


def test_random_faults_lose_nothing(provider):
    chance = random.Random(17)
    faults = [fail(429, retry_after=0), fail(529), fail(503), say("Half of it", fault="cut")]
    seen = Counter()

    def respond(request):
        seen[row_of(request)] += 1
        return (
            chance.choice(faults) if seen[row_of(request)] < 4 and chance.random() < 0.3 else shout(request)
        )

    provider.respond = respond
    assert ask_each("Shout.", ROWS) == SHOUTED


@pytest.mark.parametrize(
    ("status", "kind"), [(401, AuthenticationError), (402, ProviderError), (404, ProviderError)]
)
def test_error_that_every_row_would_meet_is_raised_and_finished_rows_stay(provider, status, kind):
    provider.use(key="rows-key-0123456789")
    provider.respond = lambda request: shout(request) if request.number <= 20 else fail(status)
    with pytest.raises(kind):
        ask_each("Shout.", ROWS, concurrency=1)
    provider.respond = shout
    assert ask_each("Shout.", ROWS) == SHOUTED and provider.count == len(ROWS) + 1


@pytest.mark.parametrize("concurrency", [1, 8])
def test_table_that_begins_with_many_bad_rows_loses_no_other(provider, concurrency):
    rows = [f"bad {number}" for number in range(200)] + ROWS
    provider.respond = lambda request: fail(400) if "bad" in row_of(request) else shout(request)
    assert ask_each("Shout.", rows, concurrency=concurrency) == [None] * 200 + SHOUTED
    assert provider.count == len(rows)


def test_job_in_which_nothing_works_stops_early_but_a_run_of_bad_rows_does_not_stop_it(provider):
    provider.respond = lambda request: fail(400)
    answers = ask_each("Shout.", ROWS, concurrency=1)
    assert provider.count == HOPELESS_FAILURES and answers.errors[119].startswith("Not asked.")

    provider.respond = lambda request: (
        shout(request) if row_of(request) in ("row 0", "row 119") else fail(400)
    )
    assert ask_each("Shout.", ROWS, concurrency=1)[119] == "ROW 119"


@pytest.mark.parametrize("max_cost", [0, 0.002, 0.02, 0.05])
def test_max_cost_is_never_passed_even_by_a_reply_that_runs_on(provider, home, max_cost):
    (home / "config.toml").write_text(PRICES.format(provider.base_url))
    provider.respond = lambda request: "word " * (3_000 if row_of(request) == "row 30" else 30)
    answers = ask_each("Go on.", ROWS, max_cost=max_cost)
    assert 0.4 * max_cost <= answers.total_cost_usd <= max_cost
    assert answers[-1] is None and "max_cost" in answers.errors[119]


def test_max_cost_goes_by_the_cost_that_a_server_reports_and_a_second_run_goes_on(provider):
    provider.respond = lambda request: say(shout(request), cost=0.01)
    for runs in (1, 2):
        answers = ask_each("Shout.", ROWS, max_cost=0.205)
        assert sum(map(bool, answers)) == provider.count == 20 * runs


def test_max_cost_without_a_price_is_an_error_after_one_request(provider):
    with pytest.raises(SettingError, match="no price"):
        ask_each("Shout.", ROWS, max_cost=1)
    assert provider.count == 1
