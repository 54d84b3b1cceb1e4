"""What counts as a difference, and what is said of it."""

import time

import pandas
import pytest

from dline_jupyter.host import Activity
from tests.scripted import call


def table(rows):
    return {"sales": pandas.DataFrame({"price": range(rows)})}


def test_answer_from_an_unnamed_variables_shape(page, provider):
    notebook = page("How many rows does the dataframe have?", **table(2)).run_all()
    notebook.restart(table(5), replay="code").run_all()
    assert notebook.states == ["stale"] and "sales: 2 → 5 rows" in notebook.cells[0].said
    notebook.restart(table(5)).run_all()
    assert notebook.states == ["asked"] and "sales: 2 → 5 rows" in notebook.cells[0].said


def test_new_variables_and_unused_ones_that_are_gone_are_no_difference(page):
    notebook = page("Hello", scratch=1, **table(2)).run_all()
    assert notebook.restart(table(2) | {"new": 1}).run_all().states == ["current"]


def test_answer_about_an_error(page):
    def under(error):
        notebook.restart().desk.user.recent = Activity(("cell",), error)
        return notebook.run_all().states

    notebook = page("Why did that fail?")
    assert under("ZeroDivisionError: division by zero") == ["asked"]
    assert under("ZeroDivisionError: division by zero") == ["current"]
    assert under("FileNotFoundError: a.csv") == ["asked"]
    assert "ZeroDivisionError → FileNotFoundError" in notebook.cells[0].said


@pytest.mark.parametrize(
    ("then", "now"),
    [("0x7a6c86f1", "0x1b2c3d4e"), ("2020-01-01", "2020-01-02"), ("mean time 30 s", "mean time 45 s")],
)
def test_data_that_looks_like_an_address_or_a_time(then, now, page, provider):
    provider.script(call("python", code="print('same'); print(value)"), "Printed.")
    notebook = page("Print it", value=then).run_all()
    assert notebook.restart({"value": now}, replay="code").run_all().states == ["stale"]
    assert now in notebook.cells[0].said


@pytest.mark.parametrize(("quotes", "state"), [(False, "current"), (True, "stale")])
def test_clock_is_no_difference_unless_the_answer_quotes_it(quotes, state, page, provider):
    provider.call("python", code="import datetime; print(datetime.datetime.now().time(), object())")
    provider.respond = lambda request: f"It is {request.last.text.split()[0] if quotes else 'late'}."
    notebook = page("What time is it?").run_all()
    time.sleep(0.01)
    assert notebook.restart(replay="code").run_all().states == [state]


@pytest.mark.parametrize(("total", "state"), [(1, "current"), (2, "stale")])
def test_summary_at_the_top_is_unchecked_and_then_corrected(total, state, page, provider):
    provider.script(call("python", code="print(total)"), "One.", "In short: one.")
    notebook = page("Summarise", "Add up", total=1).run(1, 0).save()
    assert notebook.restart({"total": total}).run(0).cells[0].state == "unchecked"
    assert notebook.run(1).cells[0].state == state


def test_code_mode_runs_everything_and_marks_what_rested_on_the_change(page, provider):
    provider.script(
        "Hello.", call("python", code="print(total)"), call("python", code="last = total"), "One."
    )
    notebook = page("Greet", "Add up", "Conclude", "/clear", "Apart", total=1).run_all().save()
    provider.requests.clear()
    notebook.restart({"total": 2}, replay="code").run_all()
    assert notebook.states == ["current", "stale", "stale", "current"] and not provider.requests
    assert notebook.desk.user.namespace["last"] == 2 and "“Add up”" in notebook.cells[2].said


def test_replay_off_asks_again_in_the_same_places(page):
    notebook = page("One", "Two").run_all().restart(replay="off").run_all()
    assert notebook.states == ["asked"] * 2 and notebook.prompts == ["One", "Two"]


def test_file_that_python_wrote_follows_the_data_until_it_is_edited(page, provider, tmp_path):
    provider.script(
        call("python", code="import pathlib; done = pathlib.Path('report.md').write_text(text)"), "Written."
    )
    notebook, report = page("Report", text="a").run_all(), tmp_path / "report.md"
    for text in "bc":
        notebook.restart({"text": text}).run_all()
        assert report.read_text() == text
    report.write_text("mine")
    notebook.restart({"text": "d"}).run_all()
    assert report.read_text() == "mine" and "report.md has been edited" in notebook.cells[0].said
    assert notebook.desk.user.namespace["done"] == 1 and not list(tmp_path.glob("*.yours"))


@pytest.mark.parametrize(("columns", "states"), [("a", ["current", "current"]), ("ab", ["stale", "asked"])])
def test_summary_at_the_top_waits_for_the_turn_below_that_changes_its_variable(
    columns, states, page, provider
):
    provider.script(
        call("python", code="for name in open_columns(): sales[name] = 1"), "Added.", "Two columns."
    )
    notebook = page("Summarise", "Add", open_columns=lambda: "a", **table(2)).run(1, 0).save()
    provider.requests.clear()
    notebook.restart(table(2) | {"open_columns": lambda: columns}).run_all()
    assert notebook.states == states and len(provider.requests) == states.count("asked")


@pytest.mark.parametrize(
    "shown",
    ["time.time()", "'elapsed:', time.time() - began", "datetime.datetime.now() - start", "time.ctime()"],
)
def test_ways_of_printing_the_clock(shown, page, provider):
    timers = "import datetime, time; began = time.time(); start = datetime.datetime.now(); time.sleep(0.002)"
    provider.script(call("python", code=f"{timers}; print({shown})"), "Timed.")
    assert page("Time it").run_all().restart(replay="code").run_all().states == ["current"]


@pytest.mark.parametrize(("values", "state"), [([1, 2], "current"), ([2, 1], "stale")])
def test_chart_counts_by_its_data(values, state, page, provider):
    provider.script(call("python", code="import matplotlib.pyplot as plt; plt.plot(values);"), "It rises.")
    notebook = page("Plot it", values=[1, 2]).run_all()
    assert notebook.restart({"values": values}, replay="code").run_all().states == [state]
