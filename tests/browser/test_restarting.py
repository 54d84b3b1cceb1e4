"""Restarting, re-running and Run All, as people do them."""

import json

import pytest

from tests.browser.lab import LOAD
from tests.scripted import call, say

LONG_ANSWER = "The figures rise steadily. " * 150


@pytest.fixture(autouse=True)
def no_questions(home, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")


def turn(provider, code, answer):
    provider.script(call("python", code=code).but(cost=0.01), say(answer, cost=0.01))


def again(notebook):
    notebook.restart()
    notebook.run_all()


def replayed(notebook, index):
    return "replayed" in notebook.text(index).lower()


def test_run_all_after_a_restart_replays_an_untidy_notebook_for_nothing(lab, provider):
    notebook = lab.open(
        LOAD,
        "prices = [3, 4, 5]",
        "%dline sum the prices",
        "%dline find the dearest",
        "%dline find the cheapest",
        "%compact",
        "%%dline\ncount them",
        "%dline and the mean?",
        "print(total, dearest, cheapest, count, mean)",
        "%usage local",
    )
    notebook.run(0, 1)
    assert "NameError" in notebook.run(8)
    turn(provider, "total = sum(prices)", LONG_ANSWER)
    notebook.run(2)
    notebook.run(scratch := notebook.add("scratch = prices * 2\n1 / 0"))
    notebook.delete(scratch)
    turn(provider, "cheapest = min(prices)", LONG_ANSWER)
    turn(provider, "dearest = max(prices)", LONG_ANSWER)
    notebook.run(4, 3)
    provider.say("An aside.", cost=0.01)
    notebook.run(aside := notebook.add("%dline an aside"))
    notebook.delete(aside)
    assert "Compacted" in notebook.run(5)
    provider.fail(400)
    turn(provider, "count = len(prices)", "Three.")
    notebook.run(6, 6)
    turn(provider, "mean = total / count", "Four.")
    notebook.run(7)
    bill, requests = json.loads(notebook.run(9)), len(provider.requests)

    again(notebook)
    assert len(provider.requests) == requests
    assert [index for index in range(10) if replayed(notebook, index)] == [2, 3, 4, 5, 6, 7]
    assert notebook.text(8).strip() == "12 5 3 3 4.0"
    assert json.loads(notebook.text(9))["total_cost_usd"] == bill["total_cost_usd"] > 0


def test_changed_data_goes_to_the_model_from_the_turn_that_sees_it(lab, provider):
    (lab.folder / "prices.txt").write_text("3 4 5")
    notebook = lab.open(LOAD, "%dline set the rate", "%dline read the prices", "%dline conclude")
    turn(provider, "rate = 2", "Set.")
    turn(provider, "print(open('prices.txt').read())", "Three prices.")
    provider.say("Cheap.")
    notebook.run_all()

    (lab.folder / "prices.txt").write_text("30 40")
    provider.script("Two prices.", "Dear.")
    again(notebook)
    assert replayed(notebook, 1)
    assert "Two prices." in notebook.text(2)
    assert "Dear." in notebook.text(3)
    assert not replayed(notebook, 3)
    assert ["30 40" in request.text for request in provider.turns[5:]] == [True, True]
    assert "3 4 5" not in provider.turns[-1].text


@pytest.mark.parametrize("restarted", [True, False])
def test_every_later_turn_sees_an_edit_to_the_first_prompt(lab, provider, restarted):
    notebook = lab.open(LOAD, "%dline use metres", "%dline how tall?", "%dline how wide?")
    notebook.run_all()
    notebook.edit(1, "%dline use furlongs")
    if restarted:
        notebook.restart()
    notebook.run_all()
    seen = [("furlongs" in request.text, "metres" in request.text) for request in provider.turns[3:]]
    assert seen == [(True, False)] * 3
    assert provider.turns[-1].text.count("how tall?") == 1


def test_replay_never_overwrites_a_file_that_was_edited_by_hand(lab, provider):
    provider.script(call("write", path="notes.txt", content="by the agent\n"), "Written.", "I kept yours.")
    notebook = lab.open(LOAD, "%dline write notes")
    notebook.run_all()
    (lab.folder / "notes.txt").write_text("by hand\n")
    again(notebook)
    assert (lab.folder / "notes.txt").read_text() == "by hand\n"
    assert "I kept yours." in notebook.text(1)


def test_new_cell_continues_the_conversation_and_its_summary_after_a_restart(lab, provider):
    provider.script(LONG_ANSWER, LONG_ANSWER)
    provider.script_summaries("The user asked about penguins.")
    notebook = lab.open(LOAD, "%dline first", "%dline second", "%compact")
    notebook.run_all()
    notebook.save()
    notebook.restart()
    notebook.run(0, notebook.add("%dline third"))
    assert "The user asked about penguins." in provider.turns[-1].text


def test_two_open_notebooks_keep_their_conversations_apart(lab, provider):
    lab.write(LOAD, "%dline about owls", "%dline more", name="Owls.ipynb")
    notebook = lab.open(LOAD, "%dline about cats", "%dline more", name="Cats.ipynb")
    for name, cells in ("Cats", (0, 1)), ("Owls", (0, 1)), ("Cats", (2,)), ("Owls", (2,)):
        notebook.show(f"{name}.ipynb")
        notebook.run(*cells)
    seen = [("about cats" in request.text, "about owls" in request.text) for request in provider.turns]
    assert seen == [(True, False), (False, True)] * 2


def test_next_untitled_notebook_inherits_nothing(lab, provider):
    notebook = lab.open(LOAD, "%dline about cats", name="Untitled.ipynb")
    notebook.run_all()
    notebook.page.close()
    lab.server.end_kernels()
    lab.open(LOAD, "%dline about owls", name="Untitled.ipynb").run_all()
    assert "about owls" in provider.turns[1].text
    assert "about cats" not in provider.turns[1].text


@pytest.mark.parametrize("extension", [True, False])
def test_renamed_notebook_keeps_its_conversation(lab, provider, extension):
    notebook = lab.open(LOAD, "%dline about cats", name="Untitled.ipynb", extension=extension)
    notebook.run_all()
    notebook.rename("Cats.ipynb")
    notebook.run(notebook.add("%dline and kittens"))
    notebook = notebook.reopen(extension=extension)
    notebook.run(0, notebook.add("%dline what did I ask?"))
    assert "about cats" in provider.turns[-1].text
    assert "and kittens" in provider.turns[-1].text


def test_unsaved_notebook_keeps_its_conversation_through_a_rename_and_a_restart(lab, provider):
    notebook = lab.open(LOAD, name="Untitled.ipynb")
    notebook.run(0, notebook.add("%dline about cats"))
    notebook.rename("Cats.ipynb")
    again(notebook)
    assert replayed(notebook, 1)
    assert "Cats.ipynb" in notebook.run(notebook.add("/resume"))
