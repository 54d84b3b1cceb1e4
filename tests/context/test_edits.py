"""Clearing and trimming."""

import pytest

from dline_jupyter.archive.entries import Summary
from dline_jupyter.context.budget import Policy, divide
from dline_jupyter.context.clearing import plan_clearing
from dline_jupyter.context.trimming import plan_trim
from dline_jupyter.messages import Message
from tests.context.histories import History

BUDGET = divide(100_000, Policy())


def aged(result, others=0, **fields):
    """A history with one result that is just older than the last ten messages."""
    history = History(others)
    history.prompt(0)
    (id,) = history.round(result, **fields)
    for _ in range(5):
        history.turn(0)
    return history, id


@pytest.mark.parametrize(("size", "moves"), [(50_000, False), (50_001, True)])
def test_clearing_starts_past_half_the_window(size, moves):
    assert bool(plan_clearing(aged(size)[0].context, BUDGET)) == moves


@pytest.mark.parametrize(("size", "moves"), [(5_400, False), (5_500, True)])
def test_clearing_must_free_a_twentieth_of_the_window(size, moves):
    history, _ = aged(size, others=60_000)
    assert bool(plan_clearing(history.context, BUDGET)) == moves


@pytest.mark.parametrize(("text", "moves"), [("x" * 1_000, False), ("é" * 501, True)], ids=["at", "over"])
def test_only_results_over_a_thousand_bytes_are_cleared(text, moves):
    assert bool(plan_clearing(aged(60_000, text=text)[0].context, BUDGET)) == moves


def test_last_ten_messages_are_never_cleared():
    history = History()
    history.prompt()
    first, second, *_ = history.round(*[10_000] * 11)
    clearing, _ = plan_clearing(history.context, BUDGET)
    history.add(clearing)
    assert f'recall(id="m{first}")' in history.text(first)
    assert history.text(second) == "x" * 1_001


def test_clearing_point_stays_until_the_cleared_request_passes_half_again():
    history, _ = aged(60_000)
    history.add(plan_clearing(history.context, BUDGET)[0])
    history.round(40_000)
    for _ in range(6):
        history.turn(0)
    assert plan_clearing(history.context, BUDGET) is None
    history.turn(10_000)
    assert plan_clearing(history.context, BUDGET)


def test_compaction_resets_the_clearing_point():
    history = History()
    through = history.turn(10)
    history.prompt()
    (result,) = history.round(60_000)
    for _ in range(5):
        history.turn(0)
    history.add(plan_clearing(history.context, BUDGET)[0])
    history.add(Summary(Message("user", "notes"), 5, "notes", "", 0, through))
    assert history.text(result) == "x" * 1_001


def test_trimming_first_drops_earlier_copies_of_files():
    history = History()
    history.turn(100)
    history.prompt()
    (early,) = history.round(5_000, name="read", arguments='{"path": "a"}')
    history.round(500, name="read", arguments='{"path": "b"}')
    history.prompt()
    history.round(5_000, name="read", arguments='{"path": "a"}')
    trim = plan_trim(history.context, 10_000, {"read"})
    assert (trim.superseded, trim.dropped) == ((early,), ())


def test_trimming_then_drops_the_oldest_turns_but_never_the_first():
    history = History()
    answers = [history.turn(1_000) for _ in range(10)]
    history.add(plan_trim(history.context, 10_000, {"read"}))
    assert [item.id for item in history.context.items if item.kind == "answer"] == answers[:1] + answers[4:]


def test_trimming_one_long_turn_keeps_its_prompt_and_latest_round():
    history = History()
    prompt = history.prompt()
    results = [history.round(3_000, 3_000) for _ in range(3)]
    history.add(plan_trim(history.context, 10_000, {"read"}))
    assert [item.id for item in history.context.items if item.kind != "answer"] == [prompt, *results[-1]]
