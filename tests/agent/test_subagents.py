import threading

import pytest

from dline_jupyter.errors import ApprovalUnavailable, ProviderError
from dline_jupyter.events import CompactionFinished, Notice
from tests.scripted import call, fail, say
from tests.sessions import offer, prose


def is_sub(request):
    return "python" not in request.tools


def delegate(provider, tasks, sub):
    """The parent hands out `tasks` in one round, and `sub` answers for the subagents."""
    calls = sum((call("subagent", task=task) for task in tasks), say(""))
    waiting = [calls]
    provider.respond = lambda request: (
        sub(request) if is_sub(request) else waiting.pop() if waiting else "Done."
    )


def test_subagents_run_side_by_side_and_only_their_answers_return(provider, desk, tmp_path):
    (tmp_path / "notes.txt").write_text("The launch code is in the drawer.")
    together = threading.Barrier(4)

    def sub(request):
        if request.last.call_id:
            return f"Found for {request.messages[0].text[:6]}"
        together.wait(30)
        return call("read", path="notes.txt")

    delegate(provider, [f"Task {n}" for n in range(4)], sub)
    answer = desk.ask("Delegate")
    last = provider.turns[-1]
    assert [message.text for message in last.messages[-4:]] == [f"Found for Task {n}" for n in range(4)]
    assert "drawer" not in last.text and not desk.user.questions
    assert set(next(filter(is_sub, provider.turns)).tools) == {"read", "search", "recall"}
    assert answer.usage.prompt_tokens == sum(request.tokens for request in provider.requests)
    assert desk.report.ledger.spend(answer.conversation).requests == 10
    assert len(desk.report.listings()) == 1


def test_subagent_is_told_its_share(provider, start):
    provider.use(window=16_000)
    delegate(provider, "abcdefgh", lambda request: "Nothing.")
    start().ask("Delegate")
    told = int(provider.turns[1].last.text.split("about ")[1].split()[0])
    assert 800 < told < 0.8 * 16_000 / 8


def test_subagent_asks_on_the_turns_thread_before_reading_outside(provider, desk, home):
    threads, approve = [], desk.user.approve
    desk.user.approve = lambda question: threads.append(threading.current_thread()) or approve(question)
    delegate(
        provider, "ab", lambda r: "Read." if r.last.call_id else call("read", path=str(home / "archive.db"))
    )
    desk.ask("Delegate")
    assert threads == [threading.current_thread()] * 2


def test_subagent_with_nobody_to_ask_ends_the_turn(provider, desk, home):
    desk.user.decision = None
    delegate(provider, "ab", lambda request: call("read", path=str(home / "archive.db")))
    with pytest.raises(ApprovalUnavailable):
        desk.ask("Delegate")


def test_subagent_that_fails_is_an_error_result(provider, desk):
    delegate(provider, "a", lambda request: fail(400, "No such model."))
    assert desk.ask("Delegate").text == "Done."
    assert "did not finish" in provider.turns[-1].last.text


def test_subagent_compacts_its_own_context(provider, start, tmp_path):
    provider.use(window=20_000)
    steps = (say(prose(1_500)) + call("search", pattern=f"x{number}") for number in range(10))
    delegate(provider, "a", lambda request: next(steps, "Finished."))
    desk = start()
    desk.ask("Delegate")
    assert provider.summaries and not desk.conversation.checkpoints() and not provider.refusals


@pytest.mark.parametrize("autocompact", ["reserve", "off"])
def test_at_the_floor_results_are_held_and_delivered_after_room_is_made(autocompact, each_provider, start):
    provider = each_provider.use(window=40_000, output_counts=False)
    desk = start(summary_strategy="rolling", min_reserve=0, autocompact=autocompact)
    for number in range(9):
        provider.say(prose(2_900))
        desk.ask(f"Question {number}")
    delegate(provider, "abcd", lambda request: prose(1_600, f"<report {request.messages[0].text[0]}>"))
    assert desk.ask("Delegate").text == "Done."
    last = provider.turns[-1].text
    assert "This result is held" in last and all(last.count(f"<report {task}>") == 2 for task in "abcd")
    assert any("Work will continue" in notice.text for notice in desk.seen(Notice))
    assert len(desk.seen(CompactionFinished)) == (autocompact != "off") and not provider.refusals


def test_held_results_are_delivered_with_the_next_prompt_if_the_compaction_failed(provider, start):
    provider.use(window=40_000, output_counts=False)
    desk = start(min_reserve=0)
    for number in range(9):
        provider.say(prose(2_900))
        desk.ask(f"Question {number}")
    delegate(provider, "abcd", lambda request: prose(1_600, f"<report {request.messages[0].text[0]}>"))
    provider.script_summaries(fail(400))
    with pytest.raises(ProviderError):
        desk.ask("Delegate")
    desk.ask("Continue")
    assert "The held result" in provider.turns[-1].text and not desk.conversation.held


@pytest.mark.parametrize("factor", [1.0, 1.3])
def test_results_of_one_round_share_four_fifths_of_what_is_left(factor, provider, start):
    provider.use(window=24_000, factor=factor)
    desk = start(autocompact="off")
    offer("flood", lambda *_: prose(50_000))
    provider.script(sum((call("flood") for _ in range(8)), say("")))
    desk.ask("Flood")
    first, second = provider.turns
    left = 24_000 - first.tokens - first.usage[3]
    assert 0.5 * left < second.tokens - first.tokens - first.usage[3] <= 0.8 * left
