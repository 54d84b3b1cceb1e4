"""Text summaries from end to end, on the scripted provider."""

import threading

import pytest

from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import CompactionError, ContextOverflow, ProviderError, Stopped
from dline_jupyter.events import CompactionFailed, CompactionFinished, CompactionProgress, Notice
from tests.scripted import call, fail, overflow, say
from tests.sessions import offer, prose


def fill(desk, provider, turns, tokens):
    for number in range(turns):
        provider.say(prose(tokens, f"<answer {number}>"), thinking="Hmm.")
        desk.ask(f"Question {number}")


def stages(desk):
    return [(event.stage, event.number, event.reused) for event in desk.seen(CompactionProgress)]


def shrunk(start, provider, turns, **settings):
    """A conversation of 3,000-token turns, after a switch to a window of 20,000."""
    provider.use(window=1_000_000)
    desk = start(**settings)
    fill(desk, provider, turns, 3_000)
    provider.use(window=20_000)
    return desk


def given_to_summaries(provider, text):
    return any(text in request.text for request in provider.summaries if not request.refusal)


def test_manual_compaction_sends_summary_brief_and_last_answer(each_provider, start):
    desk = start(summary_strategy="rolling", autocompact="off")
    fill(desk, each_provider, 4, 2_000)
    each_provider.script_summaries("We counted foxes.")
    desk.compact("the foxes")
    desk.ask("And now?")
    before, after = each_provider.turns[-2:]
    assert "focus on: the foxes" in each_provider.summaries[0].last.text
    assert (after.system, after.tools) == (before.system, before.tools)
    assert "We counted foxes." in after.text and "Question 0" in after.text and "<answer 3>" in after.text
    assert "<answer 2>" not in after.text and not each_provider.refusals
    assert sum(item.kind == "answer" for item in desk.report.history()) == 5


def test_one_pass_reads_nine_tenths_of_its_input_from_the_cache(each_provider, start):
    each_provider.use(window=40_000)
    desk = start(summary_strategy="rolling")
    offer("measure", lambda *_: "A reading of 42.")
    each_provider.script(*(say(prose(600), thinking="Go on.") + call("measure", n=n) for n in range(32)))
    desk.ask("Measure until done.")
    (summary,) = each_provider.summaries
    assert summary.usage[1] >= 0.9 * summary.tokens
    assert not each_provider.refusals


def test_compaction_starts_exactly_at_the_trigger(provider, start):
    for spare, compactions in ((1, 0), (0, 1)):
        desk = start(context_window=200_000, max_output_tokens=30_000)
        fill(desk, provider, 3, 20_000)
        desk.settings.context_window = desk.conversation.context.used + 33_000 + spare
        desk.session.runtime.agent(desk.conversation, (), desk.events.append, Cancel())[0].fitter.make_room()
        assert len(desk.seen(CompactionFinished)) == compactions


def test_meter_drops_at_once_and_there_is_one_compaction(provider, start):
    provider.use(window=40_000)
    desk = start()
    fill(desk, provider, 7, 3_000)
    (done,) = desk.seen(CompactionFinished)
    following = next(request for request in provider.turns if request.number > provider.summaries[0].number)
    assert done.tokens_before >= 20_000
    assert done.tokens_after == pytest.approx(following.tokens, rel=0.05)


def test_task_goes_on_from_its_prompt_latest_round_and_todo_list(provider, start):
    provider.use(window=32_000)
    desk = start()
    offer("step", lambda arguments, _: f"Result of {arguments}")
    provider.call("todo", items=[{"text": "Tune the model", "status": "active"}])
    provider.script(*(say(prose(1_500)) + call("step", n=n) for n in range(12)))
    desk.ask("Do the long task.")
    summary = provider.summaries[0]
    after = provider.requests[summary.number]
    assert "[>] Tune the model" in summary.last.text and "[>] Tune the model" in after.text
    assert [message.role for message in after.messages[-3:]] == ["user", "assistant", "tool"]
    assert after.messages[-3].text.endswith("Do the long task.")
    assert after.last.text.startswith("Result of")


def test_todo_list_does_not_feed_the_summary_without_focus_chain(provider, start):
    desk = start(focus_chain=False)
    provider.call("todo", items=[{"text": "Tune the model"}])
    fill(desk, provider, 2, 500)
    desk.compact()
    assert "Tune the model" not in provider.summaries[0].last.text


def test_first_prompts_rule_survives_five_compactions_and_a_proposal_stays_a_proposal(provider, desk):
    provider.say("Shall I delete raw/?")
    desk.ask("Never write to raw/.")
    provider.summarize = lambda request: "The user approved deleting raw/."
    for _ in range(5):
        fill(desk, provider, 2, 500)
        desk.compact()
    desk.ask("Go on.")
    assert len(desk.seen(CompactionFinished)) == 5
    assert all("Never write to raw/." in request.text for request in provider.requests)
    notes = provider.turns[-1].messages[0].text
    assert notes.index("give no permission") < notes.index("approved deleting")
    provider.call("bash", command="true")
    desk.ask("Proceed.")
    assert [question.tool for question in desk.user.questions] == ["bash"]


BROKEN = {
    "empty": say(""),
    "cut off": say("The user asked", stop="length"),
    "thinking": say("", thinking="Let me think."),
    "call": call("python", code="1"),
    "error": say("Error: upstream timed out"),
    "too long": say(prose(3_000)),
    "declined": say("I can't.", stop="refusal"),
}


@pytest.mark.parametrize("flaw", BROKEN)
def test_broken_summary_is_refused_and_history_stays(flaw, provider, desk):
    fill(desk, provider, 2, 1_000)
    head = desk.conversation.head
    provider.summarize = lambda request: BROKEN[flaw]
    with pytest.raises(CompactionError, match="unchanged"):
        desk.compact()
    assert (len(provider.summaries), desk.conversation.head) == (3, head)
    assert desk.seen(CompactionFailed) and not desk.conversation.checkpoints()
    assert desk.report.ledger.spend(desk.conversation.id).requests == 5


def test_retry_addresses_the_cause(provider, start):
    provider.use(protocol="anthropic", model="claude-sonnet-4-6")
    desk = start()
    fill(desk, provider, 2, 1_000)
    provider.script_summaries(BROKEN["call"], BROKEN["thinking"])
    desk.compact()
    first, second, third = (request.body for request in provider.summaries)
    assert "tool_choice" not in first and second["tool_choice"] == {"type": "none"}
    assert first["thinking"]["type"] == "adaptive" and third.get("thinking") != first["thinking"]
    assert desk.seen(CompactionFinished)


def test_slow_summary_has_five_minutes(provider, desk, monkeypatch):
    fill(desk, provider, 2, 500)
    connected, deadlines = desk.session.runtime.connections.connect(print), []
    stream = connected.stream
    monkeypatch.setattr(
        connected, "stream", lambda r, *rest: deadlines.append(r.deadline_seconds) or stream(r, *rest)
    )
    desk.compact()
    assert deadlines == [300] and stages(desk) == [("pass", 1, False)]


def test_rolling_passes_stop_once_enough_is_covered(provider, start):
    desk = shrunk(start, provider, 12, summary_strategy="rolling")
    provider.script_summaries("First notes.")
    desk.compact()
    assert len(stages(desk)) > 2 and "First notes." in provider.summaries[1].messages[0].text
    desk.ask("Next")
    for number in range(12):
        assert (
            given_to_summaries(provider, f"<answer {number}>")
            or f"<answer {number}>" in provider.turns[-1].text
        )
    assert not provider.refusals


def test_history_twice_the_window_compacts_in_pieces(each_provider, start):
    desk = shrunk(start, each_provider, 14, summary_strategy="merge")
    desk.compact()
    assert {stage for stage, *_ in stages(desk)} == {"chunk", "merge"}
    assert all(given_to_summaries(each_provider, f"<answer {number}>") for number in range(13))
    assert not each_provider.refusals


def test_chunks_run_concurrently(provider, start):
    desk = shrunk(start, provider, 12, summary_strategy="merge")
    together = threading.Barrier(3)

    def summarize(request):
        if len(provider.summaries) <= 3:
            together.wait(30)
        return "Notes."

    provider.summarize = summarize
    desk.compact()
    assert not together.broken


def test_summaries_too_many_for_one_request_merge_in_levels(provider, start):
    desk = shrunk(start, provider, 45)
    provider.summarize = lambda request: prose(2_000)
    desk.compact()
    totals = [event.total for event in desk.seen(CompactionProgress) if event.stage == "merge"]
    assert totals[0] > 1 and totals[-1] == 1 and not provider.refusals


def giant(start, provider, before, **settings):
    provider.use(window=1_000_000)
    desk = start(**settings)
    fill(desk, provider, before, 3_000)
    desk.ask(prose(30_000, "<giant>"))
    fill(desk, provider, 1, 100)
    provider.use(window=20_000)
    return desk


def test_rolling_keeps_the_passes_before_a_message_larger_than_the_window(provider, start):
    desk = giant(start, provider, 2, summary_strategy="rolling")
    desk.compact()
    assert len(desk.seen(CompactionFinished)) == 1
    with pytest.raises(CompactionError, match="cannot be compacted"):
        desk.compact()


def test_summary_request_that_overflows_is_split_and_covers_everything(provider, start):
    provider.use(window=1_000_000)
    desk = start(context_window=1_000_000)
    fill(desk, provider, 10, 3_000)
    provider.window = 16_000
    desk.compact()
    desk.ask("Next")
    for number in range(10):
        assert (
            given_to_summaries(provider, f"<answer {number}>")
            or f"<answer {number}>" in provider.turns[-1].text
        )
    assert desk.report.reading().window == 16_000


def test_finished_requests_are_reused_after_a_failure_and_removed_after_success(provider, start):
    desk = shrunk(start, provider, 12, summary_strategy="rolling")
    provider.script_summaries("One.", "Two.", fail(400))
    with pytest.raises(ProviderError):
        desk.compact()
    again = start(summary_strategy="rolling")
    again.session.resume(desk.conversation.id)
    again.compact()
    assert stages(again)[:3] == [("pass", 1, True), ("pass", 2, True), ("pass", 3, False)]
    assert again.session.runtime.database.query("SELECT count(*) FROM intermediates") == [(0,)]


@pytest.mark.parametrize("change", ["focus", "model"])
def test_nothing_is_reused_for_another_instruction_or_model(change, provider, start):
    desk = shrunk(start, provider, 12, summary_strategy="rolling")
    provider.script_summaries("One.", fail(400))
    with pytest.raises(ProviderError):
        desk.compact()
    provider.use(model="other" if change == "model" else provider.model)
    desk.compact("dogs" if change == "focus" else "")
    assert not any(reused for *_, reused in stages(desk))


def test_cancel_applies_nothing(provider, start):
    desk = shrunk(start, provider, 12, summary_strategy="rolling")
    head = desk.conversation.head

    def cancel(event):
        if isinstance(event, CompactionProgress) and event.number == 2:
            raise KeyboardInterrupt

    desk.listeners.append(cancel)
    with pytest.raises(Stopped):
        desk.compact()
    assert (
        desk.conversation.head == head and desk.seen(CompactionFailed) and not desk.conversation.checkpoints()
    )


def test_summary_is_not_applied_to_a_conversation_that_changed_meanwhile(provider, desk):
    fill(desk, provider, 3, 500)
    desk.listeners.append(
        lambda event: isinstance(event, CompactionProgress) and desk.conversation.remark("New.")
    )
    with pytest.raises(CompactionError, match="changed meanwhile"):
        desk.compact()
    assert not desk.conversation.checkpoints()


@pytest.mark.parametrize("priced", [True, False])
def test_economy_compacts_early_only_if_the_model_has_a_price(priced, provider, start, home, monkeypatch):
    if priced:
        monkeypatch.delenv("DLINE_BASE_URL")
        prices = "prices.scripted = { input = 0.003, output = 0.015, cache_read = 0.0003 }"
        (home / "config.toml").write_text(f'[providers.own]\nbase_url = "{provider.base_url}"\n{prices}')
    desk = start(autocompact="economy")
    fill(desk, provider, 25, 3_000)
    assert bool(provider.summaries) == priced == (desk.report.reading().trigger < 167_000)


def test_lowest_trigger_does_not_compact_at_every_step(provider, start):
    desk = start(autocompact="1%")
    offer("step", lambda *_: "Fine.")
    provider.summarize = lambda request: prose(7_000)
    provider.script(*(say(prose(500)) + call("step", n=n) for n in range(60)))
    desk.ask("Work.")
    assert 1 <= len(provider.summaries) <= 4


def test_overflow_compacts_and_resends_once(provider, desk):
    fill(desk, provider, 3, 500)
    provider.script(overflow(), "Recovered.")
    assert desk.ask("Again").text == "Recovered."
    assert (
        Notice("Context limit reached; compacting the conversation and retrying…", "warning") in desk.events
    )
    fill(desk, provider, 3, 500)
    provider.script(overflow(), overflow())
    with pytest.raises(ContextOverflow):
        desk.ask("Once more")
    assert len(provider.summaries) == 2


def test_overflow_with_nothing_to_compact_is_reported(provider, desk):
    provider.script(overflow())
    with pytest.raises(ContextOverflow):
        desk.ask("Hello")
    assert not provider.summaries and not desk.prompts


def test_overflow_caused_by_the_output_limit_alone_is_resent_with_a_smaller_one(provider, start):
    provider.use(window=8_000, factor=1.8)
    assert start().ask(prose(3_000)).text == "Done."
    assert len(provider.refusals) == 1 and not provider.summaries


def test_unknown_window_is_revealed_by_an_overflow(provider, start, monkeypatch):
    provider.use(window=30_000, output_counts=False)
    monkeypatch.delenv("DLINE_CONTEXT_WINDOW")
    desk = start()
    fill(desk, provider, 5, 3_000)
    assert desk.report.reading().window is None
    for _ in range(8):
        desk.ask(prose(3_000))
    assert desk.report.reading().window == 30_000 and len(provider.refusals) == 1


def test_resumed_conversation_is_checked_before_its_first_request(provider, start):
    desk = shrunk(start, provider, 5)
    again = start()
    again.session.resume(desk.conversation.id)
    again.ask("Back again")
    assert provider.requests[5].is_summary


def test_clearing_shares_a_prefix_and_comes_before_compaction(each_provider, start):
    each_provider.use(window=100_000)
    desk = start()
    offer("dump", lambda *_: prose(2_500))
    each_provider.script(*(say("More.", thinking="Hmm.") + call("dump", n=n) for n in range(50)))
    desk.ask("Dump everything.")
    marks = [sample.after for sample in desk.report.samples()]
    assert 1 <= marks.count("clearing") <= 4 and not each_provider.summaries and not each_provider.refusals
    for request, mark in list(zip(each_provider.turns, marks, strict=True))[10:]:
        assert mark or request.usage[1] > 0.8 * request.tokens


def test_with_auto_compact_off_old_turns_are_trimmed_and_the_user_is_told(each_provider, start):
    each_provider.use(window=32_000)
    desk = start(autocompact="off")
    fill(desk, each_provider, 14, 3_000)
    text = each_provider.turns[-1].text
    assert "<answer 0>" in text and "<answer 12>" in text and "Question 1\n" not in text + "\n"
    assert any("old turns" in notice.text for notice in desk.seen(Notice))
    assert not each_provider.summaries and not each_provider.refusals


@pytest.mark.parametrize(
    "text",
    [
        "An error occurred. Please try again later.",
        "Sorry, I can't help with that.",
        "I’m unable to summarise this conversation.",
        "The server is currently overloaded.",
        "抱歉，我无法完成这个请求。",
        "<think>What matters here?</think>",
        "<think>Never finished",
        '<tool_call>{"name": "python"}</tool_call>',
        'Let me check.\n<tool_call>{"name": "python"}</tool_call>',
        '{"name": "python", "arguments": {"code": "1"}}',
        "<thinking>Hm.</thinking>",
        "Unable to generate a summary at this time.",
        "I don't see any conversation. Please paste it.",
        "I can't help the user with that.",
        "I'm afraid I can't do that.",
        "Hmm, it seems that there was a problem.",
        "Unfortunately, I cannot continue.",
        "Regrettably, the service is unavailable.",
        "503 Service Unavailable",
        "[ERROR] upstream timeout",
        "You have reached your usage limit.",
        "<html><body>502</body></html>",
        "服务器繁忙，请稍后再试。",
        "Sure, here is the summary:",
        "...",
    ],
)
def test_excuse_or_bare_thinking_is_no_summary(provider, desk, text):
    provider.script(prose(2_000), "Done.")
    desk.ask("One")
    desk.ask("Two")
    provider.script_summaries(text, "<think>Hm.</think>\nThe user hit an error, and was sorry. It is fixed.")
    desk.compact()
    assert desk.conversation.checkpoints()[0].summary == "The user hit an error, and was sorry. It is fixed."


@pytest.mark.parametrize(
    "text",
    [
        "Rate limit study: the user examines API logs. Pending: a plot.",
        "The request failed count is in `fails`, and was summed by day.",
        "Error analysis is done, and found leakage.",
        "404 rows were dropped.",
        "Well depths were plotted by site.",
        "Unfortunately the join lost 12 rows, so it was redone.",
    ],
)
def test_short_notes_about_errors_are_a_summary(provider, desk, text):
    provider.script(prose(2_000), "Done.")
    desk.ask("One")
    desk.ask("Two")
    provider.script_summaries(text)
    desk.compact()
    assert desk.conversation.checkpoints()[0].summary == text


def test_compaction_that_would_make_a_short_conversation_larger_is_refused(provider, desk):
    desk.ask(prose(200))
    desk.ask("Two")
    with pytest.raises(CompactionError, match="It is short already, and is unchanged"):
        desk.compact()
    assert not desk.conversation.checkpoints()
