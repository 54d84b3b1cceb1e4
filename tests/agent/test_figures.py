import random
import re

import pytest

from dline_jupyter.archive.entries import Node, Result
from dline_jupyter.conversation.figures import Sources, figures_in
from dline_jupyter.events import FiguresUnfound
from dline_jupyter.messages import Message
from tests import transcript
from tests.replay.pages import Page
from tests.scripted import call


def node(id, text):
    return Node(id, 0, 0, Result(Message("tool", text), 0, status="finished"))


def unfound(answer, output):
    return Sources().unfound(answer, [node(1, output)])


@pytest.mark.parametrize(
    ("answer", "output"),
    [
        ("$1,234,567.89", "1234567.891"),
        ("1.234.567,89 €", "1234567.891"),
        ("1 234 568", "1234567.891"),
        ("12,34,568", "1234567.891"),
        ("1.23 million, or $1.2M, or 1,235K", "1.234568e+06"),
        ("about 1,000,000", "1234567"),
        ("123.5万", "1234567"),
        ("平均值为42.7，共有350行", "42.68 350"),
        ("12.3% and 12 percent", "0.12345"),
        ("0.12", "12.3%"),
        ("−0.85", "r = -0.8462"),
        ("p = 3.2e-5, or $3.2 \\times 10^{-5}$", "0.0000321"),
        ("$1{,}235$ and $45.6\\%$", "1234.9 0.456"),
        ("456 and 789.5", "123,456,789.5"),
        ("123,456", "x,123,456,y"),
        ("4,950", "[4950 rows x 3 columns]"),
        ("5,000", "4987"),
        ("120 and 340", "Oslo 120 340"),
        ("38.5", "Wert;38,5"),
        ("2.5 and 0.25", "(2.5, .25)"),
        ("512", "size=512MB"),
        ("In 2023, 3 of the 12 stores, on 2024-03-15 at 14:30, March 28, the 21st", ""),
        ("Version 1.24.3, Q34, m123, #4321, `head(50)`, https://example.com/4567, ISO-8859, 100%", ""),
        ("21. A point\n```\nx = 9876\n```", ""),
    ],
)
def test_figure_that_is_in_an_output_or_is_no_claim_is_not_marked(answer, output):
    assert unfound(answer, output) == ()


@pytest.mark.parametrize(
    ("figure", "output"),
    [
        ("1,234,576", "1234567"),
        ("123,457", "1234567"),
        ("42.86", "42.68"),
        ("42.6", "42.68"),
        ("5.980", "5.979"),
        ("21.3%", "0.123"),
        ("1.23%", "0.123"),
        ("1.3 million", "1234567"),
        ("5,000", "4,820"),
        ("234", "1234"),
        ("12.5", ""),
    ],
)
def test_miscopied_figure_is_marked(figure, output):
    assert unfound(f"It is **{figure}**, or (`{figure}`).", output) == (figure,)


def test_real_answers_figures_are_seldom_marked_wrongly_and_are_marked_once_miscopied():
    sources, path, given = Sources(), [], set()
    chance = random.Random(0)
    copied, marked, miscopied, caught = 0, 0, 0, 0
    for row in transcript.rows():
        if row["role"] != "assistant":
            path.append(node(len(path), row["text"]))
            given |= set(re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", row["text"])))
            continue
        missing = sources.unfound(row["text"], path)
        for written in {figure.written for figure in figures_in(row["text"])}:
            if re.sub(r"[^\d.]", "", written) in given:
                copied += 1
                marked += written in missing
                miscopied += 1
                caught += bool(sources.unfound(f"{written[0]}{chance.randrange(10**4, 10**5)}.7", path))
    assert copied > 20 and marked < copied / 20 and caught > miscopied * 0.95


def test_turn_checks_its_answer_against_prompts_and_all_earlier_results_and_so_does_its_replay(
    provider, start, tmp_path
):
    page = Page(start, tmp_path / "a.ipynb", "total?", "and over 250?").restart()
    provider.script(call("python", code="4812.46"), "It is 4,812.", "Of 4,812.5, over 250 are 4,182.")
    for _ in range(2):
        page.run_all().save()
        assert [cell.last(FiguresUnfound) for cell in page.cells] == [None, FiguresUnfound(("4,182",))]
        page.restart()
    assert page.states == ["current"] * 2
