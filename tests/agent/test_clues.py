"""What the model is told beside the output of its code."""

import pandas as pd
import polars as pl
import pytest

from tests.replay.pages import Page
from tests.scripted import call


@pytest.fixture
def told(provider, desk):
    desk.user.namespace["pd"] = pd
    desk.user.namespace["shop"] = pd.DataFrame(
        {"Unit Price": ["3.5", "n/a"], " depth": [1.0, None], "tea": [1, 2], "password": ["hunter2!x", "b"]}
    )
    desk.user.namespace["polar"] = pl.DataFrame({"Unit Price": [1]})

    def run(code):
        provider.call("python", code=code)
        desk.ask("Go")
        return provider.turns[-1].last.text

    return run


@pytest.mark.parametrize(
    ("code", "clue"),
    [
        ("mean = shop['tea'].mean()", "mean: 1.5"),
        ("shop['twice'] = shop['tea'] * 2", "shop (column 'twice')"),
        ("shop['unit_price']", "The nearest is shop['Unit Price']"),
        ("polar['unit price']", "The nearest is polar['Unit Price']"),
        ("shop['depth']", "begins with a space, so write shop[' depth']"),
        ("shop[shop['kind'] == 'tea']", "shop['tea'] is a column"),
        ("shop['Unit Price'].astype(float)", "such as 'n/a'"),
        ("shop[' depth'].astype(int)", "has 1 missing value"),
        ("print(shop[' depth'].to_numpy().mean())", "has 1 missing value"),
        ("pd.read_csv('shop.csv')", "Already in memory"),
    ],
)
def test_result_points_to_what_the_model_lacks(told, code, clue):
    assert clue in told(code)


@pytest.mark.parametrize(
    "code", ["word = shop['password'][0]", "pin_password = 24681357", "shop.password + 1"]
)
def test_no_clue_gives_away_text_or_a_secret(told, code):
    result = told(code)
    assert "hunter2" not in result and "2468" not in result


def test_output_that_speaks_for_itself_gets_no_clue(told):
    assert told("total = 3\nprint(total)").strip() == "3"


def test_with_kernel_context_off_there_are_none(told, desk):
    desk.settings.change({"kernel_context": "off"})
    assert "1.5" not in told("mean = shop['tea'].mean()") and "Unit Price" not in told("shop['unit_price']")


def test_answer_that_rests_on_what_silent_code_assigned_is_asked_again_when_that_changes(
    provider, start, tmp_path
):
    (number := tmp_path / "number.txt").write_text("41")
    page = Page(start, tmp_path / "a.ipynb", "Store it").restart()
    provider.script(
        call("python", code="n = int(__import__('pathlib').Path('number.txt').read_text())"), "Yes."
    )
    page.run_all().save().restart().run_all()
    assert len(provider.turns) == 2
    number.write_text("42")
    page.restart().run_all()
    assert "n: 42" in provider.turns[2].text
