import re
import time

import pytest
from playwright.sync_api import expect

from dline_jupyter.archive.database import Database
from dline_jupyter.archive.ledger import Charge, Ledger
from dline_jupyter.messages import Usage
from dline_jupyter.settings import config
from tests.browser.lab import look
from tests.sessions import prose

LOAD = "%load_ext dline_jupyter"
DAY_SECONDS = 86_400
TRIGGER = """from dline_jupyter.commands.extension import current
print(f'{current().session.report.reading().trigger:,}')"""


def drag(panel, name, share, meanwhile=lambda: None):
    """Take a slider's handle to that share of its track, and call `meanwhile` before letting go."""
    slider, mouse = panel.get_by_role("slider", name=name), panel.page.mouse
    slider.scroll_into_view_if_needed()
    box = slider.bounding_box()
    start = slider.evaluate("({value, min, max}) => (value - min) / (max - min)")

    def point(share):
        return box["x"] + 7 + share * (box["width"] - 14), box["y"] + box["height"] / 2

    mouse.move(*point(start))
    mouse.down()
    mouse.move(*point(share), steps=6)
    value = slider.input_value()
    meanwhile()
    mouse.up()
    return value


def reserved_cells(panel):
    return panel.locator(".dline-cell", has_text="×")


@pytest.fixture
def history(home):
    database = Database(home)
    for days_ago in (0, 10, 100):
        at = time.time() - days_ago * DAY_SECONDS
        Ledger(database).record(Charge(at, str(days_ago), "turn", "acme", "large", Usage(4_200), 1.5, 1))
    database.close()


def test_trigger_grid_and_next_request_follow_each_slider(lab, provider):
    notebook = lab.open(LOAD, "%dline one", "%dline two", "%autocompact", TRIGGER, "%dline three")
    provider.script(prose(4_000), prose(4_000))
    notebook.run(0, 1, 2, 3)
    panel = notebook.output(3)
    trigger = panel.locator(".dline-trigger")
    expect(trigger).to_have_text("167,000")

    drag(panel, "Compression point (%)", 0, lambda: expect(trigger).to_have_text("164,500"))
    expect(panel).to_contain_text("The maximum reserve decides")
    drag(panel, "Maximum reserve", 1, lambda: expect(trigger).to_have_text("94,500"))
    expect(reserved_cells(panel)).to_have_count(53)
    drag(panel, "Compression point (%)", 1, lambda: expect(trigger).to_have_text("188,500"))
    expect(panel).to_contain_text("The compression point decides")
    drag(panel, "Minimum reserve", 1, lambda: expect(trigger).to_have_text("94,500"))
    expect(panel).to_contain_text("The minimum reserve decides")
    assert notebook.run(4).strip() == "94,500"

    drag(panel, "Maximum context", 0.4, lambda: expect(trigger).to_have_text("8,000"))
    expect(panel.locator(".dline-cell")).to_have_count(100)
    assert not provider.summaries
    notebook.run(5)
    assert provider.summaries
    assert not notebook.errors


def test_sliders_refuse_bad_values_follow_commands_and_save(lab, provider):
    notebook = lab.open(LOAD, "%autocompact", "%autocompact 80%", "%config Dline.min_reserve = 20")
    notebook.run(0, 1)
    panel = notebook.output(1)
    trigger, box = panel.locator(".dline-trigger"), panel.get_by_role("textbox", name="Minimum reserve")
    for typed, message in [
        ("31", "Minimum reserve cannot exceed maximum reserve."),
        ("2.5", "Reserve values must be whole numbers from 0 to 2147483."),
    ]:
        box.clear()
        box.press_sequentially(typed)
        box.press("Enter")
        expect(panel.get_by_role("alert")).to_contain_text(message)
        expect(trigger).to_have_text("167,000")

    box.blur()
    notebook.run(2)
    expect(trigger).to_have_text("160,000")
    notebook.run(3)
    expect(box).to_have_value("20")
    expect(panel.get_by_role("slider", name="Minimum reserve")).to_have_value("20")

    panel.get_by_role("button", name="Save").click()
    expect(panel).to_contain_text("Saved to")
    assert config.read().settings["min_reserve"] == 20
    panel.get_by_role("switch", name="Auto Compact").click()
    expect(panel.get_by_role("slider")).to_have_count(0)
    expect(reserved_cells(panel)).to_have_count(0)


def test_dialog_is_worked_by_keys_that_never_reach_the_notebook(lab, provider, history):
    sources = [LOAD, "%dline /status", "%dline /effort"]
    notebook = lab.open(*sources)
    notebook.run(0, 1)
    panel, keys = notebook.output(1), notebook.page.keyboard
    tab, rows = panel.get_by_role("tab", selected=True), panel.get_by_role("option")

    def press(key, page):
        keys.press(key)
        expect(tab).to_have_text(page)

    panel.get_by_text("Version").click()
    press("ArrowRight", "Config")
    panel.get_by_text("Theme").click()  # away from the filter, where these letters would delete the cell
    keys.type("ddamb")
    expect(panel).to_contain_text("Nothing matches")
    keys.press("Escape")
    expect(panel.get_by_role("textbox")).to_have_value("")
    keys.type("effort")
    expect(rows).to_have_count(1)
    keys.press("Enter")
    expect(rows).to_contain_text("high")
    keys.press("Enter")
    expect(rows).to_contain_text("xhigh")

    keys.press("Escape")
    expect(rows.first).to_contain_text("Model")
    keys.press("Enter")
    expect(rows.first).to_contain_text("in use")
    keys.type("my-model")
    keys.press("Enter")
    expect(rows.first).to_contain_text("Modelmy-model")
    keys.press("ArrowUp")
    expect(rows.last).to_be_in_viewport()

    press("ArrowRight", "Usage")
    press("ArrowRight", "Stats")
    sessions = panel.locator(".dline-tile", has_text="Sessions")
    for label, count in [("Last 7 days", 1), ("Last 30 days", 2), ("All time", 3)]:
        keys.press("r")
        expect(panel.get_by_role("button", pressed=True)).to_have_text(label)
        expect(sessions).to_have_text(f"Sessions{count}")
    keys.type("ddm")

    day = panel.locator(".dline-day[title*='1 request']").first
    day.hover()
    assert "1 request, 4.2K tokens, cost $1.50" in day.evaluate(
        "day => getComputedStyle(day, '::after').content"
    )
    press("ArrowLeft", "Usage")

    assert notebook.sources() == sources
    assert notebook.evaluate("return cells.every(cell => cell.model.type === 'code')")
    assert "xhigh" in notebook.run(2)
    assert not notebook.errors


def test_static_forms_survive_an_untrusted_notebook(lab, provider, history):
    notebook = lab.open(LOAD, "%context", "%dline /stats")
    notebook.run(0, 1, 2)
    notebook = notebook.reopen(trusted=False, kernel=False, width=700)

    cells = notebook.output(1).locator(".dline-cell")
    expect(cells).to_have_count(100)
    boxes = cells.evaluate_all("cells => cells.map(cell => cell.getBoundingClientRect().toJSON())")
    assert len({box["x"] for box in boxes}) == len({box["y"] for box in boxes}) == 10

    stats = notebook.output(2)
    day = stats.locator(".dline-day[title*='1 request']").first
    expect(day).to_be_visible()
    assert day.bounding_box()["height"] > 5
    assert stats.get_by_alt_text("Cost by day").evaluate(
        "image => image.decode().then(() => image.naturalWidth)"
    )


def test_forecast_follows_a_drag(lab, provider, home):
    prices = "input = 0.002\noutput = 0.01\ncache_read = 0.0001\n"
    table = f'[providers.p]\nbase_url = "{provider.base_url}"\n[providers.p.prices.scripted]\n{prices}'
    (home / "config.toml").write_text(f'provider = "p"\n{table}')
    (lab.folder / "AGENTS.md").write_text("Answer in metres.")
    provider.respond = lambda request: prose(1_500)
    talk = "%%capture\nfor _ in range(50):\n    %dline go on"
    notebook = lab.open("%load_ext dline_jupyter", talk, "%autocompact 80%", "%autocompact")
    notebook.run(0, 1, 2, 3)
    forecast, real = (notebook.output(3).locator(".dline-tile").nth(at) for at in range(2))
    expect(forecast).to_contain_text("0 summaries")
    cost = real.inner_text()
    notebook.output(3).get_by_role("slider", name="Compact at (%)").fill("10")
    expect(forecast).to_contain_text(re.compile("[3-6] summaries"))
    assert real.inner_text() == cost
    look(notebook, 3, "forecast")
    notebook.theme("dark")
    notebook.width(620)
    look(notebook, 3, "forecast-dark")
