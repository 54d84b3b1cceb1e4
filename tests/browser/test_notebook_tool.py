"""The `notebook` tool, whose every reply has to reach a kernel that is busy with the turn."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import LOAD, Notebook
from tests.scripted import call


def results(provider):
    return [message.text for message in provider.turns[-1].messages if message.call_id]


@pytest.mark.parametrize("app", ["lab", "notebook"])
def test_reading_needs_no_approval_and_sees_unsaved_cells_during_run_all(lab, provider, app):
    provider.call("notebook", action="read")
    plot = "import matplotlib.pyplot as plt; plt.plot([1, 2]); print(6 * 7)"
    notebook = lab.open("# saved", plot, LOAD, "%dline read it", "# queued", app=app)
    notebook.edit(0, "# unsaved")
    notebook.run_all()
    [text] = results(provider)
    assert f"# Cell {notebook.ids()[0]} [code]\n# unsaved" in text
    assert "42" in text
    assert "[image/png]" in text
    assert len(text) < 2_000


def test_edit_shows_a_diff_waits_for_approval_and_can_be_undone(lab, provider):
    notebook = lab.open(LOAD, "rate = 1\ntotal = rate", "%dline double the rate")
    provider.call("notebook", action="edit", cell=notebook.ids()[1], source="rate = 2\ntotal = rate")
    notebook.run(0)
    notebook.start(2)
    allow = notebook.output(2).get_by_role("button", name="Allow", exact=True)
    allow.wait_for()
    expect(notebook.output(2)).to_contain_text("rate = 2")
    assert notebook.sources()[1] == "rate = 1\ntotal = rate"
    allow.click()
    notebook.wait()
    assert notebook.sources()[1] == "rate = 2\ntotal = rate"
    notebook.cell(1).locator(".cm-content").click()
    notebook.page.keyboard.press("Control+z")
    assert notebook.sources()[1] == "rate = 1\ntotal = rate"


def test_cell_that_the_user_changed_meanwhile_is_left_alone(lab, provider):
    notebook = lab.open(LOAD, "rate = 1", "%dline double the rate")
    provider.call("notebook", action="edit", cell=notebook.ids()[1], source="rate = 2")
    notebook.run(0)
    notebook.start(2)
    allow = notebook.output(2).get_by_role("button", name="Allow", exact=True)
    allow.wait_for()
    notebook.edit(1, "rate = 5")
    allow.click()
    notebook.wait()
    assert notebook.sources()[1] == "rate = 5"
    assert "changed in the meantime" in results(provider)[0]


def test_inserted_cells_keep_their_order_undo_one_by_one_and_are_not_replayed(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "accept-edits")
    provider.script(
        call("notebook", action="insert", source="# Title", kind="markdown")
        + call("notebook", action="insert", source="a = 1")
        + call("notebook", action="insert", source="b = 2")
    )
    notebook = lab.open(LOAD, "%dline add cells", "# last")
    notebook.run(0, 1)
    assert notebook.sources()[2:] == ["# Title", "a = 1", "b = 2", "# last"]
    notebook.command("notebook:undo-cell-action")
    assert notebook.sources()[2:] == ["# Title", "a = 1", "# last"]
    notebook.restart()
    notebook.run_all()
    assert notebook.sources()[2:] == ["# Title", "a = 1", "# last"]
    assert len(provider.turns) == 2


def test_mistakes_come_back_as_errors_that_say_what_to_do(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    notebook = lab.open(LOAD, "locked = True", "%dline try")
    notebook.evaluate("cells[1].model.setMetadata('editable', false)")
    provider.script(
        call("notebook", action="edit", cell="nowhere", source="x")
        + call("notebook", action="edit", source="x")
        + call("notebook", action="insert")
        + call("notebook", action="edit", cell=notebook.ids()[1], source="x")
    )
    notebook.run(0, 2)
    hints = "No cell has the id nowhere", "give its id", "give its whole text", "locked"
    for hint, result in zip(hints, results(provider), strict=True):
        assert hint in result
    assert notebook.sources() == [LOAD, "locked = True", "%dline try"]


def test_read_only_mode_changes_no_cell(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "read-only")
    provider.call("notebook", action="insert", source="a = 1")
    notebook = lab.open(LOAD, "%dline add a cell")
    notebook.run(0, 1)
    assert len(notebook.sources()) == 2
    assert "read-only" in results(provider)[0]


def test_only_the_page_that_ran_the_prompt_acts(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "accept-edits")
    first = lab.open(LOAD, "%dline hello", "%dline add a cell")
    first.run(0, 1)
    second = Notebook(lab, first.name)
    provider.call("notebook", action="insert", source="a = 1")
    second.run(2)
    first.wait()
    assert (len(first.sources()), len(second.sources())) == (3, 4)
