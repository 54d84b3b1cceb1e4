import pytest

from dline_jupyter.errors import SettingError
from dline_jupyter.events import CompactionFinished
from dline_jupyter.views.html.export import exported
from tests.scripted import call
from tests.sessions import offer, prose


@pytest.fixture
def three(provider, desk):
    for name in ("One", "Two", "Three"):
        provider.say(prose(300, f"<{name}>"))
        desk.ask(name)
    return desk


def test_restore_returns_to_before_a_compaction_and_keeps_the_branch(provider, three):
    three.compact()
    three.ask("Four")
    three.session.restore(three.seen(CompactionFinished)[0].checkpoint)
    three.ask("Five")
    assert "<One>" in provider.turns[-1].text and three.prompts == ["One", "Two", "Three", "Five"]
    (branch,) = (listing for listing in three.session.report.listings() if listing.branch)
    three.session.resume(branch.reference)
    assert three.prompts[-1] == branch.title == "Four"


def test_timeline_shows_a_compaction_before_the_next_request(three):
    three.compact()
    assert [sample.after for sample in three.session.report.samples()] == ["", "", "", "compaction"]
    three.ask("Four")
    assert len(three.session.report.samples()) == 4


def test_rewind_branches_and_says_how_to_undo_it(three):
    way_back = f"{three.conversation.id}@{three.conversation.head}"
    three.session.rewind(2)
    assert three.prompts == ["One"]
    three.session.resume(way_back)
    assert three.prompts == ["One", "Two", "Three"]


def test_rewind_with_summarize_replaces_only_the_later_turns(each_provider, three):
    each_provider.script_summaries("We tried two things.")
    three.do(three.session.recap(2))
    three.ask("Four")
    asked, sent = each_provider.summaries[0].text, each_provider.turns[-1].text
    assert "<Two>" in asked and "<Three>" in asked and "<One>" not in asked
    assert "<One>" in sent and "We tried two things." in sent and "<Two>" not in sent and "Three" in sent
    three.session.restore(1)
    assert three.prompts == ["One", "Two", "Three"]


def test_todo_list_goes_back_with_the_conversation(provider, desk):
    desk.ask("One")
    provider.call("todo", items=["Load"])
    desk.ask("Two")
    assert [task.text for task in desk.conversation.todo] == ["Load"]
    desk.session.rewind(None)
    assert desk.conversation.todo == ()


def test_clear_starts_anew_and_resume_takes_a_prefix(provider, three):
    id = three.conversation.id
    three.session.clear()
    three.ask("Fresh")
    assert "One" not in provider.turns[-1].text
    assert [(it.title, it.turns, it.current) for it in three.session.report.listings()] == [
        ("Fresh", 1, True),
        ("One", 3, False),
    ]
    three.session.resume(id[:6])
    assert three.prompts == ["One", "Two", "Three"]


@pytest.mark.parametrize(
    ("go", "message"),
    [
        (lambda session: session.restore(1), "no checkpoint yet"),
        (lambda session: session.rewind(4), "no turn 4"),
        (lambda session: session.rewind(0), "no turn 0"),
        (lambda session: session.resume("zzz"), "no conversation zzz"),
        (lambda session: session.resume(f"{session.conversation.id}@999"), "no branch 999"),
    ],
)
def test_place_that_does_not_exist_changes_nothing(go, message, three):
    with pytest.raises(SettingError, match=message):
        go(three.session)
    assert len(three.prompts) == 3


def test_delete_leaves_no_text_and_no_saved_output(provider, desk, home):
    offer("dump", lambda *_: prose(9_000, "confidential"))
    provider.script(call("dump"), call("subagent", task="A confidential task"))
    id = desk.ask("A confidential prompt").conversation
    assert list((home / "tool-outputs" / id).iterdir())
    desk.session.delete(id)
    assert not any(b"confidential" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert desk.report.ledger.spend(id).requests == 4 and not desk.prompts


def test_export_renders_answers_and_lets_no_html_through(provider, start):
    desk = start(permission_mode="auto")
    provider.script(call("python", code="print('```')"), "<script>alert(1)</script>\n\na|b\n-|-\n1|2")
    desk.ask("Hello")
    text = exported(desk.conversation.id, desk.report.history())
    assert "````python\nprint('```')\n````" in text and "<script" not in text
    assert "&lt;script>alert(1)" in text and "\n\n| a | b |\n| --- | --- |\n| 1 | 2 |\n" in text


def test_grid_before_the_first_request_uses_what_another_conversation_measured(provider, start):
    provider.use(factor=1.5)
    first = start()
    first.ask("Hello")
    measured, estimated = first.session.report.reading(), start().session.report.reading()
    assert (measured.measured, estimated.measured) == (True, False)
    assert estimated.used == pytest.approx(measured.system + measured.tools, abs=2)


def test_many_conversations_from_a_loop_hide_neither_this_one_nor_a_notebooks(three, start):
    start("a.ipynb").ask("In a notebook", "a")
    for _ in range(25):
        start().ask("A row")
    assert {"One", "In a notebook"} <= {listing.title for listing in three.session.report.listings()}
