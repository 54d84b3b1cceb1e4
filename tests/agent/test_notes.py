import pytest

from dline_jupyter.events import CallStarted, NoteSent, TextDelta
from dline_jupyter.settings import keys
from tests.replay.pages import Page
from tests.scripted import call
from tests.sessions import prose


def typing(session, prompt, cell, at, note):
    """A turn in which the user types a note at the first event of one kind."""
    run, notes = session.start(prompt, cell), [note]
    run.events.add(lambda event: isinstance(event, at) and notes and run.notes.add(notes.pop()))
    return run


@pytest.mark.parametrize("at", [CallStarted, TextDelta], ids=["during a call", "during the answer"])
def test_note_is_in_the_very_next_request(each_provider, start, at):
    desk = start(permission_mode="auto")
    each_provider.script(call("python", code="1") if at is CallStarted else "All cities.", "Only Oslo.")
    answer = desk.do(typing(desk.session, "go", None, at, "only Oslo"))
    assert each_provider.turns[1].last.text.endswith("only Oslo") and not each_provider.refusals
    assert answer.text == desk.report.exchanges()[0].answer == "Only Oslo."
    assert desk.seen(NoteSent) == [NoteSent("only Oslo")] and desk.prompts == ["go"]


def test_note_is_masked_and_outlives_a_compaction_word_for_word(provider, desk):
    provider.script("First.", prose(3_000), prose(3_000))
    desk.do(typing(desk.session, "go", None, TextDelta, "never touch raw/, see postgres://u:hunter22@db"))
    desk.ask("more")
    desk.compact()
    desk.ask("next")
    assert f"never touch raw/, see postgres://u:{keys.MASK}@db" in provider.turns[-1].text
    assert provider.summaries and not any("hunter22" in request.text for request in provider.requests)


def test_notebook_carries_its_notes_to_another_machine(provider, start, tmp_path, monkeypatch):
    page = Page(start, tmp_path / "a.ipynb", "go").restart()
    provider.script("All cities.", "Only Oslo.")
    page.desk.listeners = [page.cells[0].hear]
    page.desk.do(typing(page.desk.session, "go", page.enter(page.cells[0].id), TextDelta, "only Oslo"))
    monkeypatch.setenv("DLINE_HOME", str(tmp_path / "elsewhere"))
    page.save().restart().run_all().add("and?")
    assert page.cells[0].last(NoteSent).text == "only Oslo" and page.cells[0].answer == "Only Oslo."
    assert len(provider.turns) == 3 and "only Oslo" in provider.turns[-1].text
