import pytest

from dline_jupyter.errors import Stopped
from dline_jupyter.host import Decision
from dline_jupyter.messages import Task
from dline_jupyter.views.panels import lists
from dline_jupyter.views.panels.history import history
from dline_jupyter.views.widgets.surface import Gesture
from tests.scripted import call, say
from tests.sessions import offer, prose
from tests.views.hostile import ATTACK, Page, assert_inert, assert_safe

TEXT = ATTACK.replace("\ud800", "")  # which JSON can't bring from a provider


@pytest.fixture
def compacted(provider, start):
    desk = start(notebook="/<script>.ipynb")
    provider.script(
        say(TEXT, thinking="PONDERING" + TEXT) + call("python", code=f"print('PRINTED', {TEXT!r})"),
        call("read", path="<img src=x onerror=x>"),
        prose(3_000),
    )
    provider.script_summaries(TEXT)
    desk.ask(TEXT, "a")
    desk.ask("And then?", "b")
    desk.compact()
    return desk


def restoring(desk):
    def run(line):
        desk.session.restore(int(line[9:]))
        return lists.message("Restored the conversation.")

    return lists.Checkpoints(desk.report, run).view()


def test_markup_stays_text_in_every_plain_view(compacted):
    for view in (lists.message(ATTACK), lists.help([(ATTACK, ATTACK)]), lists.todo([Task(ATTACK)])):
        assert_safe(view)
    assert_safe(history(compacted.session.report))
    for panel in (lists.Conversations(compacted.session.report, print).view(), restoring(compacted)):
        assert_safe(panel)
        assert_inert(panel.html)
        panel.close()


def test_history_has_what_a_saved_turn_leaves_out(compacted):
    for form in history(compacted.session.report)._repr_mimebundle_().values():
        assert all(text in form for text in ("PONDERING", "PRINTED", "lazy old dog", "And then?"))


def history_text(desk):
    return Page(history(desk.session.report)._repr_mimebundle_()["text/html"]).text


def test_history_shows_a_denied_call_as_denied_with_the_reason(desk, provider):
    desk.user.decision = Decision("deny", "Use a copy.")
    provider.call("python", code="del sales")
    desk.ask("Tidy up.")
    text = history_text(desk)
    assert "⊘" in text and "Use a copy." in text and "failed" not in text


def test_history_shows_an_interrupted_call_as_stopped(desk, provider):
    def interrupted(arguments, scope):
        raise KeyboardInterrupt

    offer("slow", interrupted)
    provider.call("slow")
    with pytest.raises(Stopped):
        desk.ask("Go.")
    desk.ask("Never mind.")
    text = history_text(desk)
    assert "stopped" in text and "denied" not in text and "failed" not in text


def test_history_folds_a_search_into_one_line(desk, provider):
    provider.call("search", pattern="revenue")
    desk.ask("Look.")
    assert "Search revenue" in history_text(desk) and "pattern" not in history_text(desk)


def test_restore_asks_before_it_acts(compacted):
    panel, head = restoring(compacted), compacted.conversation.head
    assert "/restore 1" in Page(panel._repr_mimebundle_()["text/html"]).text
    panel.act(Gesture("offer", "1"))
    assert "Restore Task Only" in panel.html
    assert compacted.conversation.head == head
    panel.act(Gesture("restore", "1"))
    assert "Restored the conversation" in panel.html
    assert compacted.conversation.head != head
    panel.close()


def test_restore_refuses_a_panel_from_another_conversation(compacted):
    panel, earlier = restoring(compacted), compacted.conversation.id
    compacted.session.clear()
    panel.act(Gesture("restore", "1"))
    assert f"/resume {earlier}" in panel.html
    panel.close()


def test_resume_button_switches_conversation(compacted):
    session, earlier = compacted.session, compacted.conversation.id
    session.clear()
    panel = lists.Conversations(session.report, lambda line: session.resume(line.split()[1])).view()
    (button,) = Page(panel.html).having("dline-button")
    panel.act(Gesture(button["data-action"], button["data-value"]))
    assert session.conversation.id == earlier
    assert "current" in panel.html
    panel.close()


def test_empty_lists_say_so(provider, start):
    session = start().session
    views = (
        history(session.report),
        lists.todo(()),
        lists.Conversations(session.report, print).view(),
        lists.Checkpoints(session.report, print).view(),
    )
    assert all(" no " in view.text or "empty" in view.text for view in views)


def test_commands_in_a_message_stand_out_and_paths_do_not():
    html = lists.message("Wrote /data/x.md and /x.md. /resume ab12@4 undoes this, and /help lists more.").html
    assert html.count("<code") == 2
    assert ">/resume ab12@4</code>" in html
