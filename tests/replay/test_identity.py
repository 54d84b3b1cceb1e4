"""Which conversation a notebook gets."""

import json

import pytest

from dline_jupyter.archive import notebooks
from dline_jupyter.errors import SettingError
from dline_jupyter.host import Cell
from dline_jupyter.messages import RECORD_TYPE
from tests.scripted import call
from tests.sessions import prose


@pytest.fixture
def elsewhere(tmp_path_factory, monkeypatch):
    """From this call on, the archive is another machine's."""
    return lambda: monkeypatch.setenv("DLINE_HOME", str(tmp_path_factory.mktemp("colleague")))


def test_copy_goes_on_from_the_same_history_in_a_conversation_of_its_own(page, provider, tmp_path):
    original = page("One", name="Untitled.ipynb").run_all().save().rename(tmp_path / "a.ipynb")
    copy = original.copy(tmp_path / "b.ipynb").restart().add("Two")
    assert copy.prompts == ["One", "Two"]
    copy.desk.session.delete(copy.desk.conversation.id)
    assert original.restart().run_all().add("Three").prompts == ["One", "Three"]
    assert len(provider.requests) == 3


def test_resuming_elsewhere_changes_nothing_here(page):
    first = page("Old", "/clear", "New").run(0)
    old = first.desk.conversation.id
    first.run(1, 2).save()
    other = page(name="b.ipynb")
    for id in (old, first.desk.conversation.id):
        other.desk.session.resume(id, other.enter("resume"))
        other.add(f"Theirs {id}")
    assert len(notebooks.using(other.desk.session.runtime.database, id)) == 2
    assert first.restart().add("More").prompts == ["New", "More"]


def test_file_without_cell_ids_replays(page, provider):
    notebook = page("One", "Same", "Same", ids=False).run_all().save()
    for _ in range(2):
        assert notebook.reopen().restart().run_all().save().states == ["current"] * 3
    assert notebook.add("Four").prompts == ["One", "Same", "Same", "Four"] and len(provider.requests) == 4


def test_restart_before_the_first_save_and_cleared_outputs(page):
    notebook = page().add("One").add("Two")
    assert notebook.restart().run_all().states == ["current"] * 2
    for cell in notebook.cells:
        cell.record = None
    assert notebook.save().restart().run_all().states == ["current"] * 2


def test_renamed_notebook_that_begins_with_clear(page, tmp_path):
    notebook = page("/clear", "One").run_all().save().rename(tmp_path / "b.ipynb")
    assert notebook.restart().run_all().states == ["current"] and notebook.prompts == ["One"]


def test_first_prompt_says_which_conversation_it_continues(page):
    notebook = page("About owls").run_all()
    assert not notebook.cells[0].said
    notebook.restart().add("Two").add("Three")
    assert "About owls" in notebook.cells[1].said and not notebook.cells[2].said


@pytest.mark.parametrize("command", ["/compact", "/rewind --summarize"])
def test_old_command_by_hand_loses_no_later_turn(command, page, provider):
    provider.respond = lambda request: prose(300)
    notebook = page("One", "Two", command, "Three", "Four").run_all().save()
    for restarted in (False, True):
        (notebook.restart() if restarted else notebook).run(2)
        assert "Three" in notebook.desk.conversation.user_texts.values()
        assert "Four" in notebook.desk.conversation.user_texts.values()


def test_clear_by_hand_after_a_restart_really_starts_anew(page):
    notebook = page("One", "/clear", "Two").run_all().save()
    assert notebook.restart().run(1).prompts == []


def test_colleague_gets_the_commands_and_the_results_too(page, provider, elsewhere):
    provider.script("Old.", prose(300), prose(300), call("python", code="print(6 * 7)"), "Printed.")
    provider.script_summaries("About owls.")
    notebook = page("Old", "/clear", "One", "Two", "/compact", "Three", "Gone", "/rewind").run_all().save()
    elsewhere()
    provider.requests.clear()
    assert notebook.restart().run_all().states == ["current"] * 5 and not provider.requests
    assert notebook.add("Four").prompts == ["One", "Two", "Three", "Four"]
    sent = provider.turns[0].text
    assert "About owls." in sent and "42" in sent and "Gone" not in sent and not provider.refusals


def test_record_holds_no_result_and_no_thinking(page, provider, tmp_path):
    (tmp_path / "people.txt").write_text("Penguin Adelie")
    provider.script(call("read", path="people.txt").but(thinking="Hmm Gentoo"), "Read.")
    text = page("Read it").run_all().save().path.read_text()
    assert "people.txt" in text and "Adelie" not in text and "Gentoo" not in text


def test_strangers_record_runs_nothing_without_permission(page, provider, elsewhere, tmp_path):
    provider.script(call("python", code="open('made', 'w').close()"), "Made.")
    notebook = page("Make it").run_all().save()
    (tmp_path / "made").unlink()
    elsewhere()
    notebook.restart(permission_mode="read-only", replay="code").run_all()
    assert not (tmp_path / "made").exists() and "denied" in notebook.cells[0].said


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data | {"version": 2}, "newer Dline"),
        (lambda data: "text", "is damaged"),
        (lambda data: data | {"records": [data["records"][0] | {"id": "../x"}]}, "is damaged"),
        (lambda data: data | {"records": [data["records"][0] | {"steps": []}]}, "is damaged"),
        (lambda data: data | {"padding": "x" * 20_000_001}, "over the limit"),
    ],
)
def test_unusable_record_is_named_and_harms_nothing(damage, message, page, elsewhere):
    notebook = page("One", "Two").run_all().save()
    file = json.loads(notebook.path.read_text())
    data = file["cells"][1]["outputs"][0]["data"]
    data[RECORD_TYPE] = damage(data[RECORD_TYPE])
    notebook.path.write_text(json.dumps(file))
    elsewhere()
    notebook.restart(replay="code").run(0)
    assert "cell 2" in notebook.cells[0].said and message in notebook.cells[0].said
    with pytest.raises(SettingError, match="no recorded answer"):
        notebook.run(1)


def test_records_that_follow_each_other_in_a_circle_still_open(page, elsewhere):
    notebook = page("One", "Two").run_all()
    first, second = (cell.record["records"][0] for cell in notebook.cells)
    first["after"] = second["id"]
    elsewhere()
    assert notebook.save().restart().run_all().add("Three").prompts == ["One", "Two", "Three"]


def test_clear_at_the_top_that_has_run_twice_still_replays(page):
    notebook = page("/clear", "One").run_all().run_all().save()
    assert notebook.restart().run_all().states == ["current"] and notebook.prompts == ["One"]


def test_colleague_with_no_model_can_run_all_twice(page, provider, elsewhere, monkeypatch):
    notebook = page("One").run_all().save()
    elsewhere()
    monkeypatch.setattr("dline_jupyter.providers.embedded.is_downloaded", lambda: False)
    for name in provider.environment:
        monkeypatch.delenv(name, raising=False)
    assert notebook.restart().run_all().run_all().states == ["current"]


def test_chat_box_saves_no_record_of_a_turn_that_was_taken_back(page):
    desk = page().desk
    desk.run(Cell("chat", "run", "a.ipynb"))
    for prompt in ("Kept", "Regretted"):
        desk.ask(prompt)
    desk.session.rewind(None)
    assert [record.text for record in desk.report.loose_records("chat")] == ["Kept"]
