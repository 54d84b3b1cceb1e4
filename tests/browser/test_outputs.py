"""The agent's rich outputs, beside the same code in the user's own cell."""

import re

import pytest
import vl_convert
from playwright.sync_api import expect

from tests.browser.lab import LOAD, look
from tests.scripted import Gate, call, say

SET_UP = f"""{LOAD}
%config Dline.permission_mode = "auto"
import time, altair as alt, ipywidgets as widgets, pandas as pd, plotly.express as px
from bokeh.plotting import figure, output_notebook, show
from bokeh.resources import INLINE
from tqdm.auto import tqdm
output_notebook(INLINE, hide_banner=True)
sales = pd.DataFrame({{"city": ["Oslo", "Lima", "Pune"], "units": [120, 340, 210]}})"""
# By name: the code, what it draws, and something that the model is told.
OUTPUTS = {
    "plotly": (
        "px.bar(sales, x='city', y='units', title='Units').show()",
        ".js-plotly-plot .point, img.plot-img:visible",
        "120, 340, 210",
    ),
    "altair": (
        "alt.Chart(sales, title='Units', width=300, height=160).mark_bar().encode(x='units', y='city')",
        ".vega-embed canvas, .vega-embed svg.marks",
        "x = units: 120, 340, 210",
    ),
    "bokeh": (
        "plot = figure(x_range=sales.city, title='Units', height=220)\n"
        "plot.vbar('city', top='units', width=0.8, source=sales)\nshow(plot)",
        ".bk-Figure canvas",
        "top: 120, 340, 210",
    ),
    "styler": ("sales.style.background_gradient()", "td.data", "| Lima | 340 |"),
    "slider": ("widgets.IntSlider(7, description='Week')", ".widget-slider", "IntSlider(value=7"),
    "tqdm": ("for _ in tqdm(range(30)): time.sleep(0.01)", ".progress-bar-success", "30/30"),
}
WIDGETS = ("slider", "tqdm")


@pytest.fixture(autouse=True)
def vega_without_a_network(lab):
    """altair's page loads its three scripts from a CDN. vl-convert ships them as one."""
    script = f"(() => {{ {vl_convert.javascript_bundle('window.vegaEmbed = vegaEmbed')} }})()"
    lab.profile.route(
        re.compile(r"https://"),
        lambda route: (
            route.fulfill(body=script, content_type="text/javascript; charset=utf-8")
            if "/npm/vega" in route.request.url
            else route.abort()
        ),
    )


def colours(output):
    return output.locator("td.data").evaluate_all(
        "cells => cells.map(c => getComputedStyle(c).backgroundColor)"
    )


@pytest.mark.parametrize("name", OUTPUTS)
def test_output_looks_as_in_a_cell_live_in_the_chat_box_and_after_reopening(lab, provider, name):
    code, drawn, told = OUTPUTS[name]
    notebook = lab.open(SET_UP, code, "%dline show the sales", "%dline")
    notebook.width(1100, 1800)
    notebook.run(0, 1)
    expect(notebook.output(1).locator(drawn).first).to_be_visible()
    look(notebook, 1, f"{name}-own")

    def shown(notebook, index, moment):
        notebook.cell(index).scroll_into_view_if_needed()
        expect(notebook.output(index).locator(drawn).first).to_be_visible()
        assert notebook.output(index).locator(drawn).count() <= notebook.output(1).locator(drawn).count()
        assert colours(notebook.output(index)) == colours(notebook.output(1))
        look(notebook, index, f"{name}-{moment}")

    provider.script(
        call("python", code=f"print('Before')\n{code}"), say("Lima sold most.", gate=(gate := Gate()))
    )
    notebook.start(2)
    gate.wait()
    shown(notebook, 2, "live")
    assert any(told in message.text for message in provider.turns[-1].messages if message.role == "tool")
    gate.open()
    notebook.wait()
    expect(notebook.output(2).locator(".dline-surface")).to_have_count(0)
    shown(notebook, 2, "finished")

    notebook.run(3)
    provider.script(call("python", code=code), "Here it is again.")
    notebook.output(3).get_by_label("Prompt").fill("again")
    notebook.output(3).get_by_label("Prompt").press("Enter")
    expect(notebook.output(3)).to_contain_text("Here it is again.")
    shown(notebook, 3, "chat")
    assert not notebook.errors

    notebook = notebook.reopen()
    if name in WIDGETS:
        assert told in str(notebook.outputs(2))
    else:
        notebook.width(1100, 1800)
        expect(notebook.output(1).locator(drawn).first).to_be_visible()
        shown(notebook, 2, "reopened")


def test_progress_moves_while_the_call_runs_and_an_output_widget_gets_what_is_shown_in_it(lab, provider):
    code = """import os
display(box := widgets.Output())
for step in tqdm(range(4), mininterval=0):
    while step == 2 and not os.path.exists('go'):
        time.sleep(0.05)
with box:
    print('IN', 'THE BOX')"""
    provider.script(call("python", code=code), "Done.")
    notebook = lab.open(SET_UP, "%dline train")
    notebook.run(0)
    notebook.start(1)
    expect(notebook.output(1)).to_contain_text("2/4")
    (lab.folder / "go").touch()
    notebook.wait()
    expect(notebook.output(1)).to_contain_text("4/4")
    expect(notebook.output(1).locator(".widget-output")).to_contain_text("IN THE BOX")


def test_undo_button_asks_before_discarding_and_marks_the_turn(lab, provider):
    code = (
        "sales['units'] //= 10\nsales.drop(index=2, inplace=True)\nsales.plot.bar(x='city', figsize=(5, 2));"
    )
    answer = "Lima leads with 34 tens, which is 73.9% of the total."
    provider.script(call("python", code=code), answer, answer)
    notebook = lab.open(SET_UP, "%dline in tens, without Pune", "sales['mine'] = 1", "sales.units.tolist()")
    notebook.run(0, 1, 2)
    turn = notebook.output(1)
    expect(turn.locator(".dline-changes")).to_contain_text("sales: 3 → 2 rows, values of units changed")
    expect(turn.get_by_title("Not found in any output")).to_have_text(["73.9%"])
    look(notebook, 1, "changed")
    turn.get_by_role("button", name="Undo").click()
    expect(notebook.page.locator(".jp-Dialog")).to_contain_text("sales changed after that turn")
    look(notebook, None, "undo-question")
    notebook.page.get_by_role("button", name="Discard and Undo").click()
    expect(turn.locator(".dline-changes")).to_contain_text("Undone.")
    expect(turn.locator("img")).to_have_count(1)
    assert "[120, 340, 210]" in notebook.run(3)
    notebook.theme("dark")
    look(notebook, None, "undone")


@pytest.mark.parametrize("place", ["cell", "chat box"])
def test_note_typed_during_a_turn_is_in_the_very_next_request(lab, provider, place):
    gates = Gate(), Gate()
    first = say("Let me look at all the cities.", gate=gates[0]) + call("python", code="len(sales)")
    provider.script(first, say("There are three cities.", gate=gates[1]), "Two, without Oslo.")
    notebook = lab.open(SET_UP, "%dline count" if place == "cell" else "%dline", "1")
    notebook.run(0)
    notebook.start(1)
    output = notebook.output(1)
    field = output.get_by_label("Note" if place == "cell" else "Prompt", exact=True)
    if place == "chat box":
        field.fill("count")
        field.press("Enter")
    for gate, note in zip(gates, ("dd only big ones", "and not Oslo"), strict=True):
        gate.wait()
        field.press_sequentially(note)
        field.press("Enter")
        expect(output.get_by_title("Waiting to be sent")).to_have_text(note)
        look(notebook, 1, f"note-{place}")
        if note == "and not Oslo":
            field.focus()
        gate.open()
    expect(output).to_contain_text("Two, without Oslo.")
    assert [request.last.text.split("\n")[-1] for request in provider.turns[1:]] == [
        "dd only big ones",
        "and not Oslo",
    ]
    notebook.wait()
    notebook.page.keyboard.type("add x")  # the rest of a note that came too late must not edit the notebook
    assert len(notebook.sources()) == 3
    assert not provider.refusals
