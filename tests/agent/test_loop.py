import _thread
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from dline_jupyter.agent.setup import setup_for
from dline_jupyter.context import tokens
from dline_jupyter.errors import ApprovalUnavailable, LimitReached, ProviderError, SettingError, Stopped
from dline_jupyter.events import CallFinished, Metered, Notice, Retrying, TextDelta, TurnFinished
from dline_jupyter.host import Activity, Decision
from tests.scripted import Gate, call, fail, say
from tests.sessions import offer, prose


def test_turn_runs_code_on_live_variables_and_answers(each_provider, start):
    desk = start()
    desk.user.namespace["prices"] = [3, 4]
    each_provider.script(
        say("Adding.", thinking="Sum.") + call("python", code="total = sum(prices)\ntotal"), "Seven."
    )
    answer = desk.ask("What is the total of prices?")
    assert (answer.text, desk.user.namespace["total"]) == ("Seven.", 7)
    assert each_provider.turns[1].last.text.strip() == "7"
    assert answer.usage.prompt_tokens == sum(request.tokens for request in each_provider.requests)


def test_conversation_carries_over_between_protocols(provider, start):
    desk = start(permission_mode="auto")
    for protocol in ("anthropic", "openai-chat", "openai-responses", "anthropic"):
        provider.use(protocol=protocol)
        provider.script(say("", thinking="Hmm.") + call("python", code="1"), f"From {protocol}.")
        desk.ask("Go")
    assert provider.turns[-1].text.count("From ") == 3 and not provider.refusals


def test_kernel_news_rides_in_the_user_message_and_tells_only_what_changed(provider, desk):
    desk.user.namespace.update(secret_sauce="ketchup", gone=1, same=[1])
    desk.ask("One")
    del desk.user.namespace["gone"]
    desk.user.namespace["fresh"] = {}
    desk.user.recent = Activity(("1 / 0",), "ZeroDivisionError: division by zero")
    desk.ask("Two")
    first, second = provider.turns
    assert "secret_sauce" in first.last.text and "ketchup" not in first.text
    assert (second.system, second.messages[0]) == (first.system, first.messages[0])
    news = second.last.text
    assert "fresh" in news and "Deleted: gone" in news and "ZeroDivisionError" in news
    assert "same" not in news and "1 / 0" not in news and news.endswith("\n\nTwo")


@pytest.mark.parametrize(("level", "told"), [("full", True), ("off", False)])
def test_kernel_context_full_adds_values_and_cells_and_off_says_nothing(level, told, provider, start):
    desk = start(kernel_context=level)
    desk.user.namespace["sauce"] = "ketchup"
    desk.user.recent = Activity(("sauce = pick()",))
    desk.ask("Hello")
    text = provider.turns[0].last.text
    assert ("ketchup" in text and "pick()" in text) if told else text == "Hello"


def test_failed_cell_is_reported_once_and_again_when_the_prompt_is_run_again(provider, desk):
    provider.respond = lambda request: prose(300)
    desk.user.recent = Activity((), "KeyError: 'region'")
    desk.ask("Why?", "a")
    desk.ask("Why?", "a")
    desk.ask("Thanks", "b")
    desk.compact()
    desk.ask("Next", "c")
    assert ["KeyError" in request.last.text for request in provider.turns] == [True, True, False, False]


def test_news_is_bounded_and_favours_what_the_prompt_names(provider, desk):
    desk.user.namespace.update({f"variable_{n}": n for n in range(50_000)})
    desk.ask("variable_7是什么")
    text = provider.turns[0].last.text
    assert "variable_7: " in text and "more variables" in text and len(text) < 9_000


@pytest.mark.parametrize(("window", "limit", "tools"), [(200_000, 2_500, 9), (15_999, 500, 2)])
def test_system_prompt_and_tools_are_small(window, limit, tools, desk):
    system, offered = desk.session.runtime.equipment(window)
    setup = setup_for(desk.conversation, "model", system, offered.values())
    assert tokens.count(system + msgspec.json.encode(setup.tools).decode()) <= limit
    assert len(offered) == tools


def test_reply_cut_by_the_output_limit_is_continued_three_times_at_most(provider, desk):
    provider.script(say("One ", stop="length"), say("two ", stop="length"), "three.")
    assert desk.ask("Count").text == desk.report.exchanges()[0].answer == "One two three."
    provider.respond = lambda request: say("More ", stop="length")
    with pytest.raises(LimitReached, match="output limit"):
        desk.ask("Again")
    assert len(provider.requests) == 3 + 4


def test_call_cut_short_is_never_run(each_provider, start):
    desk = start(max_output_tokens=2_000, permission_mode="auto")
    each_provider.call("python", code=f"ran = True  # {prose(3_000)}")
    desk.ask("Go")
    assert "ran" not in desk.user.namespace and not each_provider.refusals
    assert "cut short" in each_provider.turns[1].last.text


def test_model_is_told_of_a_call_cut_short_after_a_whole_one(provider, start):
    provider.use(protocol="anthropic")
    desk = start(max_output_tokens=2_000, permission_mode="auto")
    provider.respond = lambda request: call("python", code="1") + call("python", code=f"# {prose(3_000)}")
    with pytest.raises(LimitReached, match="output limit"):
        desk.ask("Go")
    assert len(provider.requests) == 4 and "cut short" in provider.turns[1].last.text


def test_output_limit_is_cut_to_what_the_window_has_left(provider, start):
    provider.use(window=8_000)
    start().ask(prose(3_000))
    assert 2_000 < provider.turns[0].max_output <= 8_000 - provider.turns[0].tokens


def test_max_steps_ends_a_runaway_turn_and_the_next_prompt_works(provider, start):
    desk = start(max_steps=3)
    provider.script(*[call("todo", items=[])] * 3)
    with pytest.raises(LimitReached, match="max_steps"):
        desk.ask("Loop")
    assert desk.seen(TurnFinished)[0].error and desk.ask("Continue").text == "Done."


def test_max_turn_cost_ends_a_turn(provider, start):
    desk = start(max_turn_cost=0.05)
    provider.respond = lambda request: call("todo", items=[]).but(cost=0.02)
    with pytest.raises(LimitReached, match="max_turn_cost"):
        desk.ask("Spend")
    assert len(provider.requests) == 3


def test_warning_shows_as_the_trigger_nears(provider, start):
    provider.use(window=40_000)
    desk = start()
    desk.ask(prose(14_500))
    assert desk.seen(Metered)[-1].warning.endswith("% until auto-compact")


@pytest.mark.parametrize("prompt", ["x" * 10_000_001, prose(250_000)], ids=["characters", "tokens"])
def test_prompt_past_the_limit_is_refused_and_nothing_is_sent(prompt, provider, desk):
    with pytest.raises(LimitReached, match="variable or a file"):
        desk.ask(prompt)
    assert not provider.requests and not desk.prompts


@pytest.mark.parametrize("prompt", ["", " \n", None, float("nan")])
def test_prompt_must_be_text(prompt, desk):
    with pytest.raises(SettingError, match="must be some text"):
        desk.ask(prompt)


def test_key_in_a_prompt_is_neither_sent_nor_stored(provider, start, home):
    provider.use(key="sk-test-0123456789")
    start().ask("Is sk-test-0123456789 valid? \ud800")
    assert "sk-test" not in provider.turns[0].text
    assert b"sk-test" not in (home / "archive.db").read_bytes()


@pytest.mark.parametrize(
    "fault",
    [fail(429, retry_after=0), fail(500), fail(529), fail(502, fault="html")]
    + [(say("Let me run it.") + call("tick")).but(fault=name) for name in ("cut", "error", "bad_json")],
    ids=["429", "500", "529", "html", "cut", "error", "bad json"],
)
def test_fault_is_retried_with_no_tool_run_twice_and_no_text_shown_twice(fault, each_provider, start):
    desk, ticks = start(), []
    offer("tick", lambda *_: ticks.append(1) or "Tock.")
    each_provider.script(fault, say("Let me run it.") + call("tick"), " Ran.")
    desk.ask("Go")
    last_retry = max(at for at, event in enumerate(desk.events) if isinstance(event, Retrying))
    shown = "".join(event.text for event in desk.events[last_retry:] if isinstance(event, TextDelta))
    assert (shown, ticks) == ("Let me run it. Ran.", [1])


def test_refused_key_is_asked_for_again(provider, start, monkeypatch):
    provider.key = "right-key-0123"
    desk, typed = start(), iter(["wrong-key-0123", provider.key])
    desk.user.secret = lambda prompt: next(typed)
    monkeypatch.setattr("dline_jupyter.providers.choice.typed_keys", {})
    for _ in range(2):
        with pytest.raises(ProviderError, match="again to type a key"):
            desk.ask("Hello")
    assert desk.ask("Hello").text == "Done."


def test_very_long_retry_after_is_reported_instead_of_waited_for(provider, desk):
    provider.fail(429, retry_after=3_600)
    with pytest.raises(ProviderError, match="3600 s"):
        desk.ask("Hello")


def test_reply_without_usage_is_unpriced_and_still_metered(provider, desk):
    provider.say(prose(1_000), usage=False)
    desk.ask("Hello")
    assert desk.report.ledger.spend(desk.conversation.id).unpriced_requests == 1
    assert desk.report.reading().messages >= 1_000


def test_billed_request_that_failed_is_recorded(provider, start):
    provider.use(protocol="anthropic")
    provider.say("Half of this arrives.", fault="cut")
    answer = start().ask("Hello")
    assert answer.usage.prompt_tokens == 2 * provider.turns[0].tokens


def test_interrupt_while_streaming_keeps_the_text_so_far(provider, desk):
    provider.say("First half. Second half.", gate=Gate())

    def interrupt(event):
        if isinstance(event, TextDelta) and "First" in event.text:
            raise KeyboardInterrupt

    desk.listeners.append(interrupt)
    with pytest.raises(Stopped):
        desk.ask("Talk")
    desk.listeners.pop()
    desk.ask("Go on")
    assert "First half" in provider.turns[-1].text and not provider.refusals


def test_interrupt_that_a_library_turns_into_another_error_is_still_a_stop(desk):
    def fumble(event):
        if isinstance(event, TextDelta):
            try:
                raise KeyboardInterrupt
            finally:
                threading.Lock().release()

    desk.listeners.append(fumble)
    with pytest.raises(Stopped):
        desk.ask("Talk")
    desk.listeners.pop()
    assert desk.ask("Again").text == "Done."


def test_interrupt_among_parallel_calls_keeps_finished_results(each_provider, start):
    desk, quick_done = start(), threading.Event()

    def slow(_, scope):
        assert quick_done.wait(30)
        _thread.interrupt_main()
        scope.cancel.sleep(60)

    offer("quick", lambda *_: "Quick result.")
    offer("slow", slow)
    desk.listeners.append(lambda event: isinstance(event, CallFinished) and quick_done.set())
    each_provider.script(call("slow") + call("quick") + call("python", code="ran = True"))
    with pytest.raises(Stopped):
        desk.ask("Go")
    desk.ask("And?")
    results = [message.text for message in each_provider.turns[-1].messages if message.call_id]
    assert sum("Quick result." in text for text in results) == 1
    assert sum("may have run in part" in text for text in results) == 1
    assert sum("Not run" in text for text in results) == 1
    assert "ran" not in desk.user.namespace and not each_provider.refusals


def test_independent_calls_overlap_and_ordered_ones_wait(provider, start):
    desk, together = start(permission_mode="auto"), threading.Barrier(3)
    offer("meet", lambda *_: str(together.wait(30)))
    provider.script(
        call("meet") + call("meet") + call("meet")
        + call("write", path="a.txt", content="one")
        + call("edit", path="a.txt", old="one", new="two")
        + call("read", path="a.txt")
    )  # fmt: skip
    desk.ask("Go")
    assert not any(event.outcome.is_error for event in desk.seen(CallFinished))
    assert "two" in provider.turns[1].last.text and desk.report.lines_changed() == (2, 1)


@pytest.mark.parametrize(
    ("mode", "asked", "ran", "wrote"),
    [
        ("ask", ["python", "write", "read"], True, True),
        ("accept-edits", ["python", "read"], True, True),
        ("auto", [], True, True),
        ("read-only", ["read"], False, False),
    ],
)
def test_permission_modes(mode, asked, ran, wrote, provider, start, tmp_path):
    desk = start(permission_mode=mode)
    (tmp_path / ".env").write_text("x")
    provider.script(
        call("python", code="ran = 1") + call("write", path="a", content="") + call("read", path=".env")
    )
    desk.ask("Go")
    assert [question.tool for question in desk.user.questions] == asked
    assert ("ran" in desk.user.namespace, (tmp_path / "a").exists()) == (ran, wrote)


def test_denial_reason_reaches_the_model_and_survives_a_compaction(provider, desk):
    desk.user.decision = Decision("deny", "Use a copy.")
    provider.call("python", code="ran = 1")
    desk.ask("Go")
    assert desk.user.questions[0].detail == "ran = 1" and "ran" not in desk.user.namespace
    assert "Use a copy." in provider.turns[1].last.text
    provider.script(prose(600), "Done.")
    desk.ask("More")
    desk.ask("More still")
    desk.compact()
    desk.ask("Next")
    assert re.search(r"<user-prompt[^<]*Use a copy\.", provider.turns[-1].text)


def test_allowing_edits_for_the_kernel_does_not_allow_writing_elsewhere(provider, desk):
    desk.user.decision = Decision("allow-for-kernel")
    provider.script(*(call("write", path=path, content="x") for path in ("a", "b", ".profile")))
    desk.ask("Go")
    assert len(desk.user.questions) == 2


def test_with_nobody_to_ask_nothing_runs(provider, desk):
    desk.user.decision = None
    provider.call("python", code="ran = 1")
    with pytest.raises(ApprovalUnavailable, match="DLINE_PERMISSION_MODE"):
        desk.ask("Go")
    desk.ask("Next")
    assert "ran" not in desk.user.namespace and not provider.refusals


def test_turn_cannot_start_inside_a_turn(provider, start):
    desk = start(permission_mode="auto")
    desk.user.namespace["desk"] = desk
    provider.call("python", code="desk.ask('Inner')")
    desk.ask("Outer")
    assert "middle of a turn" in provider.turns[1].last.text and desk.prompts == ["Outer"]


def test_empty_reply_is_pointed_out(provider, desk):
    provider.say("")
    assert desk.ask("Hello").text == ""
    assert "empty" in desk.seen(Notice)[0].text


@pytest.mark.parametrize("on_main", [True, False])
def test_run_can_be_cancelled_from_another_thread(on_main, provider, desk):
    provider.say("Never ends. " * 9, gate=(gate := Gate()))
    run = desk.session.start("Go")
    canceller = threading.Thread(target=lambda: (gate.wait(), run.cancel()))
    canceller.start()
    with pytest.raises(Stopped), ThreadPoolExecutor() as pool:
        run.result() if on_main else pool.submit(run.result).result()
    canceller.join()
    assert desk.ask("Again").text == "Done."
