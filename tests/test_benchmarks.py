"""The benchmarks drive Dline's insides, so Dline's half of them runs here, without the peers."""

import importlib
import re

import pytest

from benchmarks import histories, report
from benchmarks.figures import Figures, under
from benchmarks.measures import steps
from benchmarks.peers import DLINE, FLOOR


@pytest.mark.parametrize("contender", [DLINE, FLOOR], ids=lambda contender: contender.name)
def test_an_agent_takes_up_a_made_up_history_and_makes_each_step(contender):
    (seconds,) = steps.own_seconds(contender, histories.made_up(8), steps=2)
    assert seconds > 0


def test_the_page_has_a_place_for_each_measure():
    places = set(
        re.findall(
            r"<!-- figures: (\w+) -->", report.PAGE.read_text("utf-8") + report.LISTING.read_text("utf-8")
        )
    )
    measures = {path.stem for path in (report.ROOT / "benchmarks/measures").glob("[a-z]*.py")}
    assert places == measures | {"targets", "versions"}
    assert all(importlib.import_module(f"benchmarks.measures.{name}").run for name in measures)


def test_saving_one_measure_keeps_the_others_and_shows_a_miss(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "SAVED", tmp_path / "figures.json")
    monkeypatch.setattr(report, "PAGE", page := tmp_path / "page.md")
    monkeypatch.setattr(report, "LISTING", page)
    page.write_text(
        "".join(f"Text.\n<!-- figures: {name} -->\n<!-- end -->\n" for name in ("targets", "a", "b"))
    )
    for name, seconds in (("a", 3), ("b", 0.2), ("a", 2)):
        report.save({name: Figures([["Time"], [f"{name}={seconds}"]], [under(name, seconds, 1)])}, "ab")

    text = page.read_text()
    assert re.findall(r"\w=[\d.]+", text) == ["a=2", "b=0.2"]
    assert "| a | 2 s | under 1 s | **no** |\n| b | 200 ms | under 1 s | yes |" in text
    assert text.count("Text.") == 3
