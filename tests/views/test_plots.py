import base64
import subprocess
import sys
from datetime import date
from xml.etree import ElementTree

import matplotlib
from bs4 import BeautifulSoup

from dline_jupyter.context.reading import Sample
from dline_jupyter.views.html import numbers
from dline_jupyter.views.panels import plots
from tests.views.panels import MARKUP

SAMPLES = [Sample(1_000), Sample(9_000), Sample(5_000, "clearing"), Sample(2_000, "compaction")]


def drawing(block):
    return base64.b64decode(BeautifulSoup(block.html, "html.parser").img["src"].partition(",")[2])


def labels(block):
    return [text.text for text in ElementTree.fromstring(drawing(block)).findall(".//{*}text")]


def test_timeline_names_each_kind_of_edit():
    block = plots.timeline(SAMPLES, 10_000)
    assert block.text == "4 requests, 1 compaction, 1 clearing. The largest had 9K tokens."
    assert "trigger at 10K" in block.html


def test_long_timeline_stays_small_and_keeps_its_peak():
    samples = [Sample(1_000 + number % 7) for number in range(50_000)]
    samples[31_337] = Sample(90_000)
    assert 31_337 in plots._outline([sample.tokens for sample in samples])
    assert len(drawing(plots.timeline(samples, None))) < 60_000


def test_users_style_neither_reaches_a_plot_nor_is_changed():
    plain = plots.timeline(SAMPLES, None)
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "red", "font.size": 30}):
        theirs = dict(dict.items(matplotlib.rcParams))
        assert plots.timeline(SAMPLES, None) == plain
        assert dict(dict.items(matplotlib.rcParams)) == theirs


def test_pyplot_is_never_imported():
    script = """
import sys
from dline_jupyter.views.panels import plots
plots.by_model({"a": 1}, str, "")
assert "matplotlib.figure" in sys.modules and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_smaller_models_are_summed_and_names_stay_text():
    amounts = {f"model-{number}": 1.0 for number in range(9)} | {MARKUP: 50.0, "$a^{$": 20.0}
    written = labels(plots.by_model(amounts, numbers.dollars, "Cost by model"))
    assert written[1:4] == ["$50.00", "$a^{$", "$20.00"]
    assert written[-2:] == ["6 others", "$6.00"]


def test_days_are_labelled_up_to_the_last():
    block = plots.by_day({date(2027, 1, 1): 2.0}, date(2026, 12, 27), date(2027, 1, 2), str, "Cost by day")
    assert {"Dec 27", "Jan 2"} <= set(labels(block))


def test_name_in_any_script_is_left_for_the_browser_to_draw():
    source = BeautifulSoup(plots.by_model({"通义千问": 1}, numbers.dollars, "").html, "html.parser").img[
        "src"
    ]
    assert "通义千问" in base64.b64decode(source.partition(",")[2]).decode()
