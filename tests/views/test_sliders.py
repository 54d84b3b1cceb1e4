import pytest

from dline_jupyter.agent.sizing import policy_of
from dline_jupyter.settings import config
from dline_jupyter.views.panels.sliders import Sliders


@pytest.fixture
def panel(desk, show):
    return show(Sliders(desk.report, desk.settings))


def trigger(panel):
    return panel.live.select_one(".dline-trigger").text


@pytest.mark.parametrize(
    ("moves", "expected", "decider"),
    [
        ({}, "167,000", "The default rule decides: it holds back 33,000"),
        ({"autocompact": "percent"}, "160,000", "The percentage decides"),
        ({"autocompact": "97"}, "189,500", "The minimum reserve decides: 97% would leave less"),
        ({"compression_point": 90}, "174,500", "The compression point decides"),
        ({"compression_point": 50}, "164,500", "The maximum reserve decides"),
        ({"min_reserve": 20}, "174,500", "The minimum reserve decides"),
        ({"max_context": 20}, "10,000", "half the window. Maximum context caps the model's 200K"),
        ({"autocompact": "1"}, "8,000", "The lowest trigger decides"),
        ({"autocompact": "economy"}, "167,000", "not known to save money"),
    ],
)
def test_trigger_follows_and_the_panel_says_which_bound_decides(desk, panel, moves, expected, decider):
    for name, value in moves.items():
        panel.do(name, value)
    assert trigger(panel) == expected == f"{desk.report.reading().trigger:,}"
    assert decider in panel.shown
    assert decider in panel.text


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("min_reserve", "31", "Minimum reserve cannot exceed maximum reserve."),
        ("max_reserve", "4", "Minimum reserve cannot exceed maximum reserve."),
        ("min_reserve", "1.5", "Reserve values must be whole numbers from 0 to 2147483."),
        ("max_context", "2147484", "Reserve values must be whole numbers from 0 to 2147483."),
    ],
)
def test_bad_value_changes_nothing(desk, panel, name, value, message):
    policy = policy_of(desk.settings)
    panel.do(name, value)
    assert message in panel.shown
    assert policy_of(desk.settings) == policy
    panel.do("min_reserve", 6)
    assert message not in panel.shown


def test_switch_hides_the_sliders_and_remembers_the_rule(desk, panel):
    panel.do("autocompact", "70")
    panel.do("autocompact", "false")
    assert not panel.live.select("[type=range]")
    assert "Automatically compress conversation history." in panel.shown
    assert desk.report.reading().reserved == 0
    panel.do("autocompact", "true")
    assert trigger(panel) == "140,000"


def test_panels_and_settings_stay_in_step_until_closed(desk, panel, show):
    other = show(Sliders(desk.report, desk.settings))
    panel.do("compression_point", 90)
    assert trigger(other) == "174,500"
    other.panel.close()
    desk.settings.max_reserve = 10
    assert (trigger(panel), trigger(other)) == ("184,500", "174,500")


def test_track_does_not_shrink_under_the_pointer(panel):
    panel.do("max_reserve", 500)
    panel.do("max_reserve", 400)
    assert panel.live.select_one("[type=range][data-action=max_reserve]")["max"] == "500"


def test_only_save_writes_the_file(panel, home):
    panel.do("compression_point", 90)
    assert not (home / "config.toml").exists()
    panel.do("save")
    assert config.read().settings.items() >= {"autocompact": "reserve", "compression_point": 90}.items()
    assert "Saved to" in panel.shown


def test_unknown_window_still_takes_a_cap(provider, start, show, monkeypatch):
    monkeypatch.delenv("DLINE_CONTEXT_WINDOW")
    desk = start()
    panel = show(Sliders(desk.report, desk.settings))
    assert "The window is not known" in panel.shown
    panel.do("max_context", 100)
    assert trigger(panel) == "67,000"
    assert panel.live.select_one("[type=range][data-action=max_context]")["max"] == "1000"


def test_static_form_has_values_and_no_controls(panel):
    assert "Minimum reserve5K" in panel.static.text
    assert not panel.static.select("input, button")


def test_minimum_reserve_leaves_a_percentage_in_force(desk, panel):
    panel.do("autocompact", "40")
    panel.do("min_reserve", 6)
    assert (desk.settings.autocompact, desk.settings.min_reserve, trigger(panel)) == ("40%", 6, "80,000")
