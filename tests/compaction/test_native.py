"""`/responses/compact`, on the scripted provider, which refuses an altered compaction item."""

import pytest

from dline_jupyter.errors import CompactionError, SettingError
from dline_jupyter.events import CompactionFinished
from tests.compaction.test_summaries import fill, shrunk
from tests.scripted import fail
from tests.sessions import prose


@pytest.fixture(autouse=True)
def responses(provider):
    provider.use(protocol="openai-responses")


def compaction_items(request):
    return [item for item in request.body["input"] if item.get("type") == "compaction"]


def test_output_is_resent_after_a_restart_and_its_usage_is_counted(provider, desk, start):
    fill(desk, provider, 3, 1_000)
    desk.compact()
    again = start()
    again.session.resume(desk.conversation.id)
    again.ask("Next")
    assert [request.is_native for request in provider.summaries] == [True]
    assert len(compaction_items(provider.turns[-1])) == 1 and "<answer 0>" not in provider.turns[-1].text
    assert provider.turns[-1].text.count("Question 0") == 1
    assert desk.seen(CompactionFinished)[0].spend.usage.prompt_tokens == provider.summaries[0].tokens
    assert not provider.refusals


def test_input_too_large_is_compacted_prefix_by_prefix(provider, start):
    desk = shrunk(start, provider, 15)
    desk.compact()
    assert len(provider.summaries) >= 3 and all(map(compaction_items, provider.summaries[1:]))
    assert len(desk.conversation.checkpoints()) == 1 and not provider.refusals


def test_each_attempt_has_ten_minutes(provider, desk, monkeypatch):
    fill(desk, provider, 2, 500)
    connected, deadlines = desk.session.runtime.connections.connect(print), []
    compact = connected.compact
    monkeypatch.setattr(
        connected, "compact", lambda r, c: deadlines.append(r.deadline_seconds) or compact(r, c)
    )
    desk.compact()
    assert deadlines == [600]


def test_failure_saves_nothing_and_names_the_way_to_a_text_summary(provider, desk):
    fill(desk, provider, 3, 1_000)
    provider.script_summaries(fail(404))
    with pytest.raises(CompactionError, match="summary_strategy"):
        desk.compact()
    assert len(provider.summaries) == 1 and not desk.conversation.checkpoints()


def test_another_model_is_told_to_switch_back_or_branch(provider, desk):
    fill(desk, provider, 3, 1_000)
    desk.compact()
    provider.use(model="other")
    with pytest.raises(SettingError, match=r"Switch back.*/restore 1"):
        desk.ask("Next")
    desk.session.restore(1)
    desk.ask("Next")
    assert "<answer 0>" in provider.turns[-1].text


def test_text_summary_after_a_native_one_covers_only_later_messages(provider, desk):
    fill(desk, provider, 3, 1_000)
    desk.compact()
    fill(desk, provider, 3, 1_000)
    desk.settings.summary_strategy = "rolling"
    provider.script_summaries("Later notes.")
    desk.compact()
    desk.ask("Next")
    assert compaction_items(provider.turns[-1]) and "Later notes." in provider.turns[-1].text
    assert not provider.refusals


def test_focus_is_sent_with_it_and_does_not_stay(provider, start):
    provider.use(protocol="openai-responses")
    desk = start()
    provider.say(prose(2_000))
    desk.ask("One")
    desk.ask("Two")
    desk.compact("the refunds")
    desk.ask("Three")
    assert b"the refunds" in provider.summaries[0].raw and b"the refunds" not in provider.turns[-1].raw
