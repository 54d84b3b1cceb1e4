"""A summary that is written while the task goes on, or while the user reads."""

import contextlib
import json
import random
import threading

import pytest

from dline_jupyter.archive.entries import Summary
from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import CompactionError, DlineError
from dline_jupyter.events import (
    CompactionFailed,
    CompactionFinished,
    CompactionStarted,
    SummaryDelta,
)
from dline_jupyter.providers.profile import Profile
from tests.compaction.test_long_histories import Coverage, assert_no_loop
from tests.scripted import PROTOCOLS, Gate, call, fail, say
from tests.sessions import offer, prose

WINDOW, TRIGGER, PATIENCE = 100_000, 67_000, 80_750


@pytest.fixture
def desk(provider, start, monkeypatch):
    """Its conversation is just short of the trigger, and holds nothing that a clearing could take."""
    monkeypatch.setattr("dline_jupyter.agent.summarizer.GRACE_SECONDS", 0)
    provider.use(protocol="anthropic", window=WINDOW, factor=1)
    desk = start()
    offer("step", lambda arguments, _: arguments)
    for number in range(12):
        provider.say(prose(5_000, f"<{number}>"))
        desk.ask(f"Question {number}")
    provider.requests.clear()
    return desk


def step(number, tokens):
    return say(prose(tokens, f"<step {number}>")) + call("step", number=number)


def after_call(desk, number, act):
    offer("step", lambda arguments, _: (json.loads(arguments)["number"] == number and act(), arguments)[1])


def finish(desk, gate):
    gate.open()
    desk.conversation.preparation.wait(60, Cancel())


def look_ahead(desk, prompt):
    return desk.do(desk.session.start(prompt, looking_ahead=True))


def test_task_goes_on_in_the_reserve_and_the_summary_takes_effect_between_two_requests(provider, desk):
    provider.script_summaries(say("The notes so far.", gate=(gate := Gate())))
    provider.script(step(0, 6_000), step(1, 1_000), step(2, 1_000), step(3, 1_000), "Done.")
    after_call(desk, 2, lambda: finish(desk, gate))
    desk.ask("Go")
    sizes = [request.tokens for request in provider.turns]
    assert sizes[0] < TRIGGER < sizes[1] < sizes[2] and sizes[3] < 15_000
    assert (
        all(f"<step {n}>" in provider.turns[3].text for n in range(3))
        and "The notes so far." in provider.turns[3].text
    )
    [summary] = provider.summaries
    assert summary.usage.cache_read_tokens > 0.98 * sizes[0] and not provider.refusals
    assert "".join(event.text for event in desk.seen(SummaryDelta)) == "The notes so far."
    assert len(desk.seen(CompactionStarted)) == len(desk.seen(CompactionFinished)) == 1


def test_task_waits_once_half_the_reserve_is_used_up(provider, desk):
    provider.script_summaries(say("Notes.", gate=(gate := Gate())))
    provider.script(step(0, 6_000), step(1, 7_000), step(2, 7_000), "Done.")
    after_call(desk, 2, threading.Timer(0.3, gate.open).start)
    desk.ask("Go")
    assert TRIGGER < max(request.tokens for request in provider.turns) < PATIENCE
    assert len(provider.summaries) == 1 and "Notes." in provider.turns[-1].text


def test_cancelling_it_leaves_the_task_running_until_it_must_compact(provider, desk):
    provider.script_summaries(say("Cancelled notes.", gate=(gate := Gate())), "Later notes.")
    provider.script(step(0, 6_000), step(1, 500), step(2, 500), step(3, 7_000), step(4, 7_000), "Done.")

    def cancel():
        gate.wait()
        desk.seen(CompactionStarted)[0].cancel()
        desk.conversation.preparation.cancel()

    after_call(desk, 1, cancel)
    desk.ask("Go")
    assert desk.seen(CompactionFailed) == [CompactionFailed("Cancelled.")]
    assert (
        len(provider.summaries) == 2
        and provider.requests[-2].is_summary
        and "Later" in provider.turns[-1].text
    )
    gate.open()


def test_one_that_fails_ends_the_turn_and_changes_nothing(provider, desk):
    provider.script_summaries(*["Sorry, I can't help with that."] * 3)
    provider.script(step(0, 6_000), step(1, 500), "Done.")
    after_call(desk, 1, lambda: finish(desk, Gate()))
    with pytest.raises(CompactionError, match="an error message or an apology"):
        desk.ask("Go")
    assert not desk.conversation.checkpoints()


def test_one_is_prepared_when_the_next_turn_is_likely_to_cross_and_waits_for_the_trigger(provider, desk):
    provider.script(prose(3_000), "Short.", step(0, 3_000), "Done.")
    look_ahead(desk, "More")
    finish(desk, Gate())
    [summary] = provider.summaries
    assert summary.usage.cache_read_tokens > 0.98 * provider.turns[0].tokens
    look_ahead(desk, "A small one")
    assert not desk.conversation.checkpoints() and provider.turns[-1].tokens > 60_000
    look_ahead(desk, "A large one")
    assert provider.summaries == [summary] and provider.turns[-1].tokens < 12_000
    assert all(
        prompt in provider.turns[-1].text for prompt in ("Question 0", "More", "A small one", "A large one")
    )


def test_none_is_prepared_far_from_the_trigger_or_with_nobody_there(provider, desk):
    provider.say(prose(3_000))
    desk.ask("More")
    desk.session.rewind(5)
    look_ahead(desk, "Early")
    assert not provider.summaries and not desk.conversation.preparation


@pytest.mark.parametrize("leave", [lambda session: session.rewind(None), lambda session: session.clear()])
def test_one_whose_history_is_left_is_dropped_and_its_cost_recorded(provider, desk, leave):
    provider.script_summaries(say("Rewound notes, at some length.", gate=(gate := Gate())))
    provider.say(prose(3_000))
    look_ahead(desk, "More")
    conversation, preparation = desk.conversation, desk.conversation.preparation
    streaming = threading.Event()
    preparation.follow(lambda event: isinstance(event, SummaryDelta) and streaming.set())
    assert streaming.wait(60)
    leave(desk.session)
    preparation.wait(60, Cancel())
    gate.open()
    assert conversation.preparation is None and preparation.written is None
    assert [row["failed"] for row in desk.report.ledger.rows() if row["purpose"] == "summary"] == [True]


def test_server_that_takes_one_request_at_a_time_gets_no_overlap(provider, desk):
    desk.session.runtime.connections.connect(print).profile = Profile("serial", is_serial=True)
    provider.script_summaries(say("Notes.", delay=0.2))
    provider.script(step(0, 6_000), "Done.")
    desk.ask("Go")
    assert max(request.tokens for request in provider.turns) < TRIGGER


@pytest.mark.parametrize("seed", range(40))
def test_random_interrupts_rewinds_and_restarts_during_summaries_lose_nothing(
    seed, provider, start, monkeypatch
):
    monkeypatch.setattr("dline_jupyter.agent.summarizer.GRACE_SECONDS", 0)
    chance, pace = random.Random(seed), random.Random(seed)
    provider.use(protocol=chance.choice(PROTOCOLS), window=chance.choice([16_000, 32_000]))
    settings = {
        "autocompact": chance.choice(["default", "40%", "reserve"]),
        "summary_strategy": "merge" if provider.protocol == "openai-responses" else "auto",
    }
    provider.summarize = lambda request: say(prose(60), delay=pace.choice([0, 0.01, 0.05, 0.15]))

    def make(arguments, _):
        if json.loads(arguments)["seed"].endswith("!"):
            raise KeyboardInterrupt
        return prose(*json.loads(arguments).values())

    def begin():
        desk = start(**settings)
        Coverage(desk, provider, forgetting=False)
        return desk

    offer("make", make)
    desk, compactions = begin(), 0
    for turn in range(24):
        provider._turns.clear()
        for number in range(chance.choice([0, 2, 5])):
            mark = f"<{turn}.{number}>" + ("!" if chance.random() < 0.05 else "")
            reply = say(prose(300, mark), thinking="Hmm.") + call(
                "make", tokens=chance.choice([100, 900]), seed=mark
            )
            provider.script(reply if chance.random() < 0.97 else fail(400))
        provider.say(prose(500, f"<answer {turn}>"))
        with contextlib.suppress(DlineError):
            look_ahead(desk, prose(50, f"<prompt {turn}>"))
        compactions = sum(isinstance(node.entry, Summary) for node in desk.conversation.tree.nodes.values())
        if (luck := chance.random()) < 0.12 and desk.conversation.prompts:
            desk.session.rewind(None)
        elif luck < 0.2:
            id = desk.conversation.id
            desk.session.runtime.close()
            desk = begin()
            desk.session.resume(id)
        assert_no_loop(desk.conversation)
    assert compactions and not provider.refusals
