"""Cells, restarts and replay. A restart here is a new session with a new namespace."""

import itertools
import json

import pytest

from dline_jupyter.agent import kernel_news
from dline_jupyter.errors import ProviderError
from dline_jupyter.events import CompactionFinished, Notice, TurnFinished
from dline_jupyter.host import Decision
from tests.scripted import call, fail
from tests.sessions import prose


def save(path, *cells):
    path.write_text(json.dumps({"cells": [{"id": cell} for cell in cells]}))
    return path


@pytest.fixture
def restart(provider, start, tmp_path, monkeypatch):
    kernels = itertools.count()

    def restart(notebook=tmp_path / "a.ipynb", **variables):
        monkeypatch.setattr(kernel_news, "KERNEL", f"kernel {next(kernels)}")
        provider.requests.clear()
        desk = start(notebook, permission_mode="auto")
        desk.user.namespace.update(variables)
        return desk

    return restart


def replayed(desk):
    return [event.replayed for event in desk.seen(TurnFinished)]


def work(desk, provider, cell, code):
    provider.script(call("python", code=code), prose(200, cell))
    desk.ask(f"Prompt {cell}", cell)


def run_all(desk, cells):
    return [desk.ask(f"Prompt {cell}", cell).text for cell in cells]


def test_running_a_cell_again_branches_and_asks_afresh(provider, restart):
    desk = restart()
    run_all(desk, "abc")
    desk.ask("Prompt a", "a")
    assert desk.prompts == ["Prompt a"] and len(provider.requests) == 4
    (notice,) = desk.seen(Notice)
    assert notice.text.startswith("2 later turns were set aside")
    desk.session.resume(notice.text.split("/resume ")[1].split()[0])
    assert len(desk.prompts) == 3


def test_failed_rerun_sets_nothing_aside(provider, restart):
    desk = restart()
    run_all(desk, "abc")
    provider.script(fail(400))
    with pytest.raises(ProviderError):
        desk.ask("Edited", "a")
    assert len(desk.prompts) == 3 and not desk.seen(Notice)


def test_prompts_of_one_run_follow_each_other_and_replay(provider, restart):
    for kernel in range(2):
        desk = restart()
        cell = desk.run("loop")
        for prompt in ("Same", "Same", "Other"):
            desk.ask(prompt, cell)
        assert desk.prompts == ["Same", "Same", "Other"] and len(provider.requests) == (0 if kernel else 3)
    desk.ask("Same", "loop")
    assert desk.prompts == ["Same"] and not any("set aside" in notice.text for notice in desk.seen(Notice))


def test_run_all_after_a_restart_is_free_however_the_cells_were_run(provider, restart):
    desk = restart(rows=[1, 2], scratch=5)
    work(desk, provider, "a", "total = sum(rows); print(total, object())")
    work(desk, provider, "a", "total = sum(rows); print(total, object())")
    work(desk, provider, "c", "double = [row * 2 for row in rows]")
    work(desk, provider, "deleted", "unused = 1")
    work(desk, provider, "b", "1 / 0")
    provider.script(fail(400))
    with pytest.raises(ProviderError):
        desk.ask("Prompt d", "d")
    work(desk, provider, "d", "half = total / 2")
    desk.compact(cell="compact")
    work(desk, provider, "e", "print(half)")
    answers, head = (
        {turn.prompt[7:]: turn.answer for turn in desk.report.exchanges()},
        desk.conversation.head,
    )

    desk = restart(rows=[1, 2], unrelated="x")
    assert run_all(desk, "abcd") == [answers[cell] for cell in "abcd"]
    desk.compact(cell="compact")
    run_all(desk, "e")
    assert (
        not provider.requests and replayed(desk) == [True] * 5 and desk.seen(CompactionFinished)[0].replayed
    )
    assert (desk.user.namespace["half"], desk.user.namespace["double"]) == (1.5, [2, 4])
    assert desk.conversation.head == head


def test_turn_that_sees_changed_data_and_those_after_it_go_to_the_model(provider, restart):
    desk = restart(rows=[1, 2], runs=[])
    work(desk, provider, "a", "len(rows)")
    work(desk, provider, "b", "runs.append(1); sum(rows)")
    work(desk, provider, "c", "1")
    desk = restart(rows=[1, 9], runs=[])
    run_all(desk, "abc")
    assert replayed(desk) == [True, False, False] and desk.user.namespace["runs"] == [1]
    assert provider.turns[0].last.text.strip() == "10" and not provider.refusals
    desk = restart(rows=[1, 9], runs=[])
    run_all(desk, "abc")
    assert not provider.requests


def test_changed_description_attachment_or_model_asks_the_model(provider, restart):
    restart(rows=[1], name="x").ask("Describe rows and @name", "a")
    for variables, model in [
        ({"rows": {}, "name": "x"}, "scripted"),
        ({"rows": [1], "name": "y"}, "scripted"),
        ({"rows": [1], "name": "x"}, "other"),
    ]:
        provider.use(model=model)
        restart(**variables).ask("Describe rows and @name", "a")
        assert len(provider.requests) == 1
    restart(rows=[1], name="x").ask("Describe rows and @name", "a")
    assert not provider.requests


def test_edit_to_the_first_prompt_is_carried_down(provider, restart):
    run_all(restart(), "abc")
    desk = restart()
    desk.ask("Edited", "a")
    run_all(desk, "bc")
    assert len(provider.requests) == 3 and all("Edited" in request.text for request in provider.requests)


@pytest.fixture
def edited(provider, restart, tmp_path):
    """A file that one turn read and edited, and the next edited again."""
    (file := tmp_path / "m.py").write_text("a = 1\n")
    desk = restart()
    provider.script(call("read", path="m.py"), call("edit", path="m.py", old="1", new="2"), "Edited.")
    provider.script(call("write", path="m.py", content="a = 3\n"), "Written.")
    run_all(desk, "ab")
    return file


@pytest.mark.parametrize("content", ["a = 1\n", "a = 3\n"], ids=["as before", "already there"])
def test_replayed_file_changes_apply_once(content, edited, provider, restart):
    edited.write_text(content)
    run_all(restart(), "ab")
    assert edited.read_text() == "a = 3\n" and not provider.requests


def test_replay_never_overwrites_a_file_edited_by_hand(edited, provider, restart):
    edited.write_text("a = 'mine'\n")
    run_all(restart(), "b")
    assert edited.read_text() == "a = 'mine'\n" and "has changed since" in provider.turns[0].last.text


def test_replayed_bash_needs_approval_in_every_mode_and_a_denied_call_stays_unrun(provider, restart):
    desk = restart()
    desk.settings.permission_mode, desk.user.decision = "ask", Decision("deny")
    work(desk, provider, "a", "ran = True")
    desk.settings.permission_mode = "auto"
    provider.call("bash", command="echo hi")
    run_all(desk, "b")
    desk = restart()
    run_all(desk, "ab")
    assert [question.tool for question in desk.user.questions] == ["bash"]
    assert "ran" not in desk.user.namespace and not provider.requests


@pytest.mark.parametrize(("content", "free"), [("old", True), ("new", False)])
def test_subagent_replays_while_what_it_read_is_the_same(content, free, provider, restart, tmp_path):
    (tmp_path / "f.txt").write_text("old")
    provider.script(call("subagent", task="Read f.txt"), call("read", path="f.txt"), "It says old.", "Old.")
    run_all(restart(), "a")
    (tmp_path / "f.txt").write_text(content)
    run_all(restart(), "a")
    assert (not provider.requests) == free


def test_new_cell_continues_after_a_restart_and_says_the_variables_are_gone(provider, restart):
    desk = restart()
    work(desk, provider, "a", "x = 1")
    work(desk, provider, "b", "y = 1")
    provider.script_summaries("We set x.")
    desk.compact(cell="compact")
    desk = restart()
    run_all(desk, "yz")
    first, second = provider.turns
    assert (
        "We set x." in first.text and "restarted" in first.last.text and "restarted" not in second.last.text
    )


def test_notebooks_keep_apart_and_a_new_file_at_an_old_path_inherits_nothing(restart, tmp_path):
    untitled = save(tmp_path / "Untitled.ipynb", "a")
    run_all(restart(untitled), "a")
    for path in (tmp_path / "other.ipynb", "", save(untitled, "new")):
        run_all(desk := restart(path), "n")
        assert desk.prompts == ["Prompt n"]


@pytest.mark.parametrize("is_copy", [True, False])
def test_renamed_notebook_keeps_its_conversation_and_a_copy_gets_its_own(is_copy, restart, tmp_path):
    first = restart(save(tmp_path / "Untitled.ipynb", "a")).ask("Prompt a", "a").conversation
    save(tmp_path / "Untitled.ipynb", "a" if is_copy else "other")
    desk = restart(save(tmp_path / "named.ipynb", "a"))
    run_all(desk, "b")
    assert len(desk.prompts) == 2 and (desk.conversation.id != first) == is_copy


def test_second_live_kernel_gets_its_own_branch(restart):
    first = restart()
    run_all(first, "a")
    second = restart()
    run_all(second, "b")
    run_all(first, "c")
    run_all(second, "d")
    assert (first.prompts, second.prompts) == (["Prompt a", "Prompt c"], ["Prompt a", "Prompt b", "Prompt d"])


def test_run_all_through_a_clear_cell_is_free(provider, restart):
    for _ in range(2):
        desk = restart()
        run_all(desk, "a")
        desk.session.clear(desk.run("clear"))
        run_all(desk, "b")
    assert not provider.requests and desk.prompts == ["Prompt b"]


def test_denied_call_stays_unrun_after_a_replay_that_went_to_the_model(provider, restart):
    desk = restart(n=1)
    desk.settings.permission_mode = "ask"
    desk.user.approve = lambda question: Decision("deny" if "ran" in question.detail else "allow")
    provider.script(call("python", code="print(n)") + call("python", code="ran = True"))
    run_all(desk, "a")
    for _ in range(2):
        run_all(desk := restart(n=2), "a")
        assert "ran" not in desk.user.namespace
    assert not provider.requests


def test_run_all_that_stopped_half_way_is_still_free_the_next_time(provider, restart):
    run_all(restart(), "axbc")
    run_all(restart(), "a")
    run_all(restart(), "abc")
    assert not provider.requests


def test_edit_to_a_top_cell_that_first_ran_last_is_carried_down(provider, restart, tmp_path):
    save(tmp_path / "a.ipynb", *"abc")
    run_all(restart(), "bca")
    desk = restart()
    desk.ask("Edited", "a")
    run_all(desk, "bc")
    assert desk.prompts == ["Edited", "Prompt b", "Prompt c"] and len(provider.requests) == 3


def test_replay_does_not_bring_back_a_turn_that_was_replaced(restart):
    run_all(restart(), "abc")
    run_all(desk := restart(), "c")
    desk.ask("Edited", "c")
    run_all(desk, "a")
    assert desk.prompts == ["Prompt a", "Prompt b", "Edited"]


def test_file_left_by_another_branch_is_not_taken_for_the_replayed_one(provider, restart, tmp_path):
    desk = restart()
    for content in ("v1", "v2"):
        provider.script(call("write", path="f", content=content), "Written.")
        desk.ask(f"Write {content}", "a")
    restart().ask("Write v1", "a")
    assert "has changed since" in provider.turns[0].last.text


def test_answer_that_a_variable_is_missing_is_not_replayed_once_it_exists(provider, restart):
    restart().ask("Describe df", "a")
    restart(df=[1]).ask("Describe df", "a")
    assert len(provider.requests) == 1


@pytest.mark.parametrize(("source", "free"), [("x = 1", True), ("x = 2", False)])
def test_turn_that_read_the_notebook_replays_while_those_cells_are_the_same(source, free, provider, restart):
    def page(*sources):
        cells = [{"id": str(at), "cell_type": "code", "source": text} for at, text in enumerate(sources)]
        desk = restart()
        desk.user.notebook = lambda: lambda request: {"cells": cells}
        return desk

    provider.call("notebook", action="read")
    run_all(page("x = 1"), "a")
    run_all(page(source, "added = True"), "a")
    assert (not provider.requests) == free


def test_rewind_with_a_summary_replays_and_its_prompts_stay_in_later_briefs(provider, restart):
    provider.respond = lambda request: prose(300)
    for _ in range(2):
        desk = restart()
        run_all(desk, "abc")
        desk.do(desk.session.recap(2, desk.run("rewind")))
        run_all(desk, "d")
    assert not provider.requests and desk.prompts == ["Prompt a", "Prompt d"]
    desk.compact()
    run_all(desk, "e")
    assert "Prompt b" in provider.turns[0].text


def test_command_above_the_first_prompt_does_not_decide_the_conversation(provider, restart):
    for _ in range(2):
        desk = restart()
        desk.run("status")
        run_all(desk, "a")
        desk.session.clear(desk.run("clear"))
        run_all(desk, "b")
    assert not provider.requests


def test_resuming_in_another_notebook_does_not_take_the_conversation_away(provider, restart, tmp_path):
    id = restart().ask("Prompt a", "a").conversation
    other = restart(tmp_path / "b.ipynb")
    other.run("resume")
    other.session.resume(id)
    run_all(restart(), "a")
    assert not provider.requests


def test_cell_with_an_idle_compact_and_a_prompt_asks_once(provider, restart):
    provider.respond = lambda request: prose(300)
    run_all(desk := restart(), "a")
    desk.compact()
    for _ in range(2):
        desk.compact(cell=(cell := desk.run("both")))
        desk.ask("Question", cell)
    assert desk.prompts == ["Prompt a", "Question"]
