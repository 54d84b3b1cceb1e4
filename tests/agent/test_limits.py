"""What ends a runaway turn, and a standing approval."""

import itertools

import pytest

from dline_jupyter import tool
from dline_jupyter.errors import LimitReached, SettingError
from dline_jupyter.host import Decision
from tests.scripted import call, say


def subagents(count):
    return sum((call("subagent", task=f"task {number}") for number in range(count)), say())


@pytest.mark.parametrize("paths", ["a", "ab"], ids=["one call", "two in turn"])
def test_repeated_call_gets_a_nudge_the_third_time_and_ends_the_turn_the_fifth(paths, provider, desk):
    cycle = itertools.cycle(paths)
    provider.respond = lambda request: call("read", path=next(cycle))
    with pytest.raises(LimitReached, match="same read call 5 times"):
        desk.ask("Go")
    nudged = ["same read call 3 times" in request.last.text for request in provider.turns]
    assert nudged.index(True) == 2 * len(paths) + 1 and len(nudged) == 4 * len(paths) + 1
    provider.script("Sorry.")
    assert desk.ask("Stop that").text == "Sorry." and not provider.refusals


def test_same_call_is_no_repeat_if_its_result_changes_or_new_work_comes_between(provider, start):
    desk = start(permission_mode="auto")
    desk.user.namespace["n"] = itertools.count()
    checks = [step for n in range(6) for step in (call("python", code=f"x = {n}"), call("read", path="."))]
    provider.script(*[call("python", code="next(n)")] * 6, *checks)
    assert desk.ask("Go").text == "Done." and "same" not in provider.turns[-1].messages[-1].text


def test_subagents_that_repeat_a_failing_call_are_ended(provider, desk):
    provider.script(subagents(8))
    provider.respond = lambda request: "Gave up." if "python" in request.tools else call("read", path="no")
    desk.ask("Go")
    assert len(provider.requests) == 2 + 8 * 5
    assert provider.requests[-1].text.count("The subagent did not finish") == 8


def test_subagents_requests_count_toward_max_steps(provider, start):
    numbers = itertools.count()
    provider.script(subagents(8))
    provider.respond = lambda request: call("read", path=str(next(numbers)))
    with pytest.raises(LimitReached, match="max_steps"):
        start(max_steps=30).ask("Go")
    assert len(provider.requests) == 30


def test_cost_limit_without_a_price_is_an_error_that_names_the_cure(provider, start, tmp_path, home):
    desk = start(max_turn_cost=1, permission_mode="auto")
    provider.call("write", path="a.txt", content="x")
    for _ in range(2):
        with pytest.raises(SettingError, match=r"\[(providers\..*)\] in config.toml") as raised:
            desk.ask("Go")
    assert len(provider.requests) == 1 and not (tmp_path / "a.txt").exists()
    table = str(raised.value).partition("[")[2].partition("]")[0]
    (home / "config.toml").write_text(f"[{table}]\ninput = 0.001\noutput = 0.002\ncache_read = 0.0001")
    assert desk.ask("Go").total_cost_usd > 0 and not provider.refusals


@pytest.mark.parametrize("modes", [["ask"], ["auto", "ask"]])
def test_setting_the_mode_ends_standing_approvals(modes, provider, desk):
    desk.user.decision = Decision("allow-for-kernel")
    provider.script(*[call("python", code="1"), "Done."] * 3)
    desk.ask("One")
    desk.settings.change({"effort": "high"})
    desk.ask("Two")
    assert len(desk.user.questions) == 1
    for mode in modes:
        desk.settings.change({"permission_mode": mode})
    desk.ask("Three")
    assert len(desk.user.questions) == 2


def test_replay_asks_before_running_the_users_tool_again(provider, start):
    sent = []

    @tool
    def send_email(to: str):
        sent.append(to)

    provider.call("send_email", to="ana")
    start("a.ipynb", permission_mode="auto").ask("Send it", "a")
    desk = start("a.ipynb", permission_mode="auto")
    desk.user.decision = Decision("deny")
    desk.ask("Send it", "a")
    assert sent == ["ana"] and [question.tool for question in desk.user.questions] == ["send_email"]
