from datetime import date, timedelta

import pytest
from bs4 import BeautifulSoup

from dline_jupyter.events import Spend
from dline_jupyter.messages import Usage
from dline_jupyter.views.panels.heatmap import heatmap

SATURDAY = date(2027, 1, 2)


def spend(tokens):
    return Spend(Usage(tokens), 0.5, 2)


def tooltips(block):
    return [day["title"] for day in BeautifulSoup(block.html, "html.parser").select(".dline-day")]


@pytest.mark.parametrize("today", [SATURDAY + timedelta(days) for days in range(7)])
def test_each_day_of_the_last_year_has_one_tooltip_and_no_later_day_has(today):
    days = [title.partition(":")[0] for title in tooltips(heatmap({}, today))]
    assert len(days) == len(set(days)) == 365 + today.weekday()
    assert f"{today:%a, %b} {today.day}, 2027" in days


def test_tooltip_gives_the_days_figures():
    titles = tooltips(heatmap({SATURDAY: spend(12_400)}, SATURDAY))
    assert "Sat, Jan 2, 2027: 2 requests, 12.4K tokens, cost $0.50 est." in titles
    assert "Fri, Jan 1, 2027: no requests" in titles


def test_text_has_months_on_top_and_one_huge_day_hides_no_other():
    days = {SATURDAY - timedelta(weeks=week): spend(size) for week, size in enumerate([10**9, 30, 20, 0])}
    months, *rows, _ = heatmap(days | {date(2020, 1, 1): spend(5)}, SATURDAY).text.splitlines()
    assert " ".join(months.split()) == "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
    assert len(rows) == 7
    assert rows[5].endswith("·░▒▓█")
    assert len(rows[6]) == len(rows[5]) - 1
