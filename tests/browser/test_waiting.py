"""A question that waits can always be answered, or else the turn stops by itself."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import LOAD
from tests.browser.test_turn import button
from tests.scripted import Gate, call, say

either_way = pytest.mark.parametrize("extension", [True, False], ids=["extension", "no extension"])


def waiting(lab, provider, *more, **page):
    provider.call("python", code="first = 1")
    notebook = lab.open(LOAD, "%dline Go", "'first' in globals()", *more, **page)
    notebook.run(0)
    notebook.start(1)
    expect(button(notebook, 1, "Allow")).to_be_visible()
    return notebook


@either_way
def test_rerun_stops_the_old_turn_and_asks_afresh(lab, provider, extension):
    notebook = waiting(lab, provider, extension=extension)
    provider.call("python", code="second = 2")
    notebook.edit(1, "%dline Go, edited")
    notebook.start(1)
    expect(notebook.output(1).locator(".dline-question")).to_contain_text("second = 2")
    button(notebook, 1, "Allow").click()
    expect(notebook.output(1)).to_contain_text("Done.")
    assert notebook.run(2).endswith("False") and "first = 1" not in provider.turns[-1].text
    assert not notebook.errors


def test_rerun_stops_a_turn_that_needs_no_approval(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    provider.script((say("Working. " * 9) + call("python", code="unseen = 1")).but(gate=(gate := Gate())))
    notebook = lab.open(LOAD, "%dline Go", "'unseen' in globals()")
    notebook.run(0)
    notebook.start(1)
    expect(notebook.output(1)).to_contain_text("Working.")
    notebook.start(1)
    expect(notebook.output(1)).to_contain_text("Done.")
    gate.open()
    assert notebook.run(2).endswith("False")


@either_way
def test_question_comes_back_when_its_output_is_cleared(lab, provider, extension):
    notebook = waiting(lab, provider, extension=extension)
    for command in ("notebook:clear-cell-output", "notebook:clear-all-cell-outputs"):
        notebook.command(command)
        expect(button(notebook, 1, "Allow")).to_be_hidden()
        expect(button(notebook, 1, "Allow")).to_be_visible()
    notebook.page.wait_for_timeout(5_000)  # longer than a page that is missed is waited for
    button(notebook, 1, "Allow").click()
    expect(notebook.output(1).locator(".dline-turn")).to_contain_text("Done.")
    assert notebook.run(2).endswith("True") and len(notebook.outputs(1)) == 1 and not notebook.errors


@either_way
def test_deleting_the_cell_stops_the_turn_and_the_next_cell_runs(lab, provider, extension):
    notebook = waiting(lab, provider, extension=extension)
    notebook.command("notebook:delete-cell")
    assert notebook.run(1).endswith("False") and not notebook.errors


@either_way
def test_reloading_the_page_stops_the_turn_and_the_next_cell_runs(lab, provider, extension):
    notebook = waiting(lab, provider, "%dline Again", extension=extension)
    notebook.save()
    notebook.page.reload()
    notebook.until("return !!kernel && cells.length === 4", "the notebook")
    assert notebook.run(2).endswith("False")
    assert "Done." in notebook.run(3) and "Not run" in provider.turns[-1].text


def test_work_goes_on_after_a_reload_until_it_needs_an_approval(lab, provider):
    provider.script((say("Working. " * 9) + call("python", code="first = 1")).but(gate=(gate := Gate())))
    notebook = lab.open(LOAD, "%dline Go", "'first' in globals()")
    notebook.run(0)
    notebook.start(1)
    expect(notebook.output(1)).to_contain_text("Working.")
    notebook.save()
    notebook.page.reload()
    notebook.until("return !!kernel && cells.length === 3", "the notebook")
    notebook.page.wait_for_timeout(5_000)
    gate.open()
    assert notebook.run(2).endswith("False")
    assert "Python · not run" in notebook.text(notebook.add("/history")) + notebook.run(3).replace(
        "\n", " · "
    )


def test_cell_that_is_deleted_before_its_turn_begins_does_not_block_the_kernel(lab, provider):
    provider.call("python", code="first = 1")
    notebook = lab.open(LOAD, "import time; time.sleep(2)", "%dline Go", "'first' in globals()")
    notebook.run(0)
    notebook.start(1)
    notebook.start(2)
    notebook.delete(2)
    expect(notebook.page.locator(".dline-meter")).to_contain_text("waiting")
    notebook.wait()
    assert notebook.run(2).endswith("False")


def test_second_page_does_not_stop_a_question_that_the_first_still_shows(lab, provider):
    notebook = waiting(lab, provider)
    notebook.evaluate("kernel.clone().requestKernelInfo()")
    notebook.page.wait_for_timeout(6_000)
    button(notebook, 1, "Allow").click()
    notebook.wait()
    assert notebook.run(2).endswith("True")


def test_question_in_the_chat_box_does_not_outlive_the_box(lab, provider):
    provider.call("python", code="first = 1")
    notebook = lab.open(LOAD, "%dline", "'first' in globals()")
    notebook.run(0, 1)
    notebook.output(1).get_by_label("Prompt").fill("Go")
    button(notebook, 1, "Send").click()
    expect(button(notebook, 1, "Allow")).to_be_visible()
    notebook.select(1)
    notebook.command("notebook:clear-cell-output")
    assert notebook.run(2).endswith("False")


def test_status_bar_says_that_dline_waits_and_a_click_goes_there(lab, provider):
    notebook = waiting(lab, provider, *["\n" * 20] * 8)
    meter = notebook.page.locator(".dline-meter")
    expect(meter).to_contain_text("Dline is waiting for your approval")
    notebook.evaluate("await panel.content.scrollToItem(cells.length - 1)")
    expect(notebook.page.locator(".dline-question")).not_to_be_in_viewport()
    meter.click()
    expect(notebook.page.locator(".dline-question")).to_be_in_viewport()
    button(notebook, 1, "Allow").click()
    expect(meter).not_to_contain_text("waiting")


def test_space_in_the_config_filter_is_text(lab, provider):
    notebook = lab.open(LOAD, "/config", "/config permission_mode")
    notebook.run(0, 1)
    field = notebook.output(1).get_by_label("Filter, or type name=value")
    field.press_sequentially("permission mode", delay=60)
    expect(field).to_have_value("permission mode")
    expect(notebook.output(1).get_by_role("option")).to_have_count(1)
    assert "permission_mode = ask" in notebook.run(2)
