import threading
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from dline_jupyter.settings import config
from dline_jupyter.settings.schema import NAMES
from dline_jupyter.views.panels.dialog import PAGES, Dialog
from dline_jupyter.views.panels.usage_page import usage_json
from tests.scripted import Gate, call, say
from tests.usage.charges import charge
from tests.views.panels import MARKUP


@pytest.fixture
def page(desk, show):
    return lambda name: show(Dialog(desk.report, desk.settings, getattr(desk.user, "shell", None), name))


def tab(opened):
    return opened.live.select_one("[role=tab][aria-selected=true]").text


def options(opened):
    return [row.span.text for row in opened.live.select("[role=option]")]


def tiles(opened):
    return {tile.div.text: tile.select("div")[1].text for tile in opened.live.select(".dline-tile")}


def test_arrows_go_round_the_tabs(page):
    opened, seen = page("status"), []
    for key in ["ArrowRight"] * 4 + ["ArrowLeft"]:
        opened.press(key)
        seen.append(tab(opened))
    assert seen == ["Config", "Usage", "Stats", "Status", "Stats"]


@pytest.mark.parametrize("name", PAGES)
def test_opening_a_page_leaves_the_focus_with_the_notebook(page, name):
    opened = page(name)
    assert not opened.live.select("[data-focus]")
    assert not opened.static.select("input, button")
    assert f"[{name.title()}]" in opened.text


def test_status_can_be_read_while_a_turn_runs(desk, provider, page, home):
    provider.say("A long answer, held half way.", gate=(gate := Gate()))
    turn = threading.Thread(target=desk.ask, args=["Hello"])
    turn.start()
    try:
        gate.wait()
        shown = page("status").shown
    finally:
        gate.open()
        turn.join()
    for fact in (desk.conversation.id, "scripted", provider.base_url, "200,000", "167,000", str(home)):
        assert fact in shown


def test_status_and_config_work_with_a_bad_provider(desk, page, home):
    desk.settings.change({"provider": "antropic", "base_url": ""})
    assert "anthropic" in (shown := page("status").shown)
    assert str(home) in shown
    assert "antropic" in page("config").shown


def test_typing_filters_and_enter_steps_and_so_does_space_until_something_is_typed(desk, page):
    opened = page("config")
    assert len(options(opened)) == len(NAMES) + 1
    opened.do("filter", "EFF")
    assert options(opened) == ["Effort"]
    opened.press("Enter")
    assert desk.settings.effort == "high"
    opened.press(" ")
    assert desk.settings.effort == "high"
    opened.do("filter", "")
    opened.press("ArrowDown", "ArrowDown", "ArrowDown", " ")
    assert desk.settings.effort == "xhigh"
    opened.do("filter", "no such thing")
    opened.press("ArrowDown", "Enter")
    assert "Nothing matches" in opened.shown


@pytest.mark.parametrize(
    "name", sorted(set(NAMES) - {"model", "provider", "status_line", "base_url", "notebook"})
)
def test_each_setting_steps_round_to_where_it_began(desk, page, name):
    opened, first, seen = page("config"), getattr(desk.settings, name), []
    opened.do("filter", name)
    while first not in seen and len(seen) < 10:
        opened.press("Enter")
        assert not opened.live.select("[role=alert]")
        seen.append(getattr(desk.settings, name))
    assert seen[-1] == first != seen[0]


def test_clicking_a_row_changes_nothing_but_clicking_its_value_does(desk, page):
    opened = page("config")
    row = options(opened).index("Permission mode")
    opened.do("select", row)
    assert desk.settings.permission_mode == "ask"
    opened.do("activate", row)
    assert desk.settings.permission_mode == "accept-edits"


def test_any_value_can_be_typed_and_a_bad_one_changes_nothing(desk, page):
    opened = page("config")
    opened.do("filter", "max_steps=many")
    opened.press("Enter")
    assert "must be a whole number" in opened.shown
    opened.do("filter", "max_steps=42")
    opened.press("Enter")
    assert desk.settings.max_steps == 42


def test_model_picker_offers_known_models_and_takes_any_other(desk, page):
    opened = page("config")
    opened.press("Enter")
    assert options(opened)[0] == "scripted"
    assert any("claude" in option for option in options(opened))
    opened.do("filter", "my-own")
    opened.press("Enter")
    assert desk.settings.model == "my-own"
    assert options(opened)[0] == "Model"


def test_provider_picker_refuses_an_unknown_name_and_escape_leaves_it(desk, page):
    desk.settings.base_url = ""
    opened = page("config")
    opened.press("ArrowDown", "Enter")
    assert "ollama" in options(opened)
    opened.do("filter", "nobody")
    opened.press("Enter")
    assert opened.live.select("[role=alert]")
    opened.press("Escape")
    assert desk.settings.provider == ""
    assert opened.live.select_one("[role=option][aria-selected=true]").span.text == "Provider"


def test_status_line_picker_toggles_items(desk, page):
    opened = page("config")
    opened.do("filter", "status")
    opened.press("Enter", " ", "ArrowDown", " ")
    assert desk.settings.status_line == "tokens,context,cost,effort"


def test_editor_mode_is_the_shells_where_it_has_one(desk, page):
    without = page("config")
    desk.user.shell = SimpleNamespace(editing_mode="emacs")
    for opened in (without, page("config")):
        opened.do("filter", "editor")
        opened.press("Enter")
    assert "its own editor" in without.shown
    assert desk.user.shell.editing_mode == "vi"


def test_save_writes_what_was_changed_and_nothing_from_the_environment(desk, page):
    desk.settings.effort = "low"
    opened = page("config")
    assert "not saved" in opened.shown
    opened.do("save")
    assert config.read().settings == {"effort": "low"}
    assert "not saved" not in opened.shown


def test_usage_counts_the_conversation(provider, start, show):
    desk = start(permission_mode="auto")
    provider.script(call("write", path="a.txt", content="1\n2\n").but(cost=0.25), say("Written.", cost=0.5))
    desk.ask("Write it")
    numbers, opened = (
        usage_json(desk.report),
        show(Dialog(desk.report, desk.settings, getattr(desk.user, "shell", None), "usage")),
    )
    assert list(numbers) == [
        *("total_cost_usd", "requests", "unpriced_requests"),
        *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"),
        *("api_seconds", "wall_seconds", "lines_added", "lines_removed", "models"),
    ]
    sent, cached = sum(r.tokens for r in provider.requests), numbers["cache_read_tokens"]
    assert numbers["input_tokens"] + cached + numbers["cache_write_tokens"] == sent
    assert numbers["models"]["scripted"]["total_cost_usd"] == numbers["total_cost_usd"] == 0.75
    expected = {"Total cost": "$0.75", "Lines changed": "+2 −0", "Cache hit rate": f"{cached / sent:.0%}"}
    assert tiles(opened).items() >= expected.items()


@pytest.mark.parametrize("name", ["usage", "stats"])
def test_unpriced_total_is_unknown_beside_the_priced_part(desk, provider, page, name):
    provider.say("Priced.", cost=0.25)
    desk.ask("One")
    desk.ask("Two")
    opened = page(name)
    assert tiles(opened)["Total cost"] == "unknown"
    assert "$0.25 est. + 1 unpriced request" in opened.text


def test_r_cycles_the_range_and_the_heatmap_keeps_its_year(desk, page):
    for days_ago in (0, 10, 100):
        desk.report.ledger.record(charge(datetime.now() - timedelta(days_ago), conversation=str(days_ago)))
    opened, seen = page("stats"), []
    for _ in range(4):
        seen.append((opened.live.select_one("[aria-pressed=true]").text, tiles(opened)["Sessions"]))
        assert len(opened.live.select(".dline-day[title*='1 request']")) == 3
        assert [image["alt"] for image in opened.live.select("img")] == ["Cost by day", "Cost by model"]
        opened.press("r")
    assert seen == [("All time", "3"), ("Last 7 days", "1"), ("Last 30 days", "2"), ("All time", "3")]


def test_free_models_are_plotted_by_tokens(desk, page):
    desk.report.ledger.record(charge(datetime.now(), cost_usd=0.0))
    assert [image["alt"] for image in page("stats").live.select("img")] == [
        "Tokens by day",
        "Tokens by model",
    ]


@pytest.mark.parametrize("name", PAGES)
def test_markup_in_a_models_name_stays_text(desk, provider, page, name):
    desk.settings.model = MARKUP
    provider.say("Hello.", cost=1)
    desk.ask("Hello")
    page(name).assert_markup_stays_text()


@pytest.mark.parametrize("typed", [f"{MARKUP}=1", f"effort={MARKUP}"], ids=["name", "value"])
def test_markup_in_the_filter_stays_text(page, typed):
    opened = page("config")
    opened.do("filter", typed)
    opened.press("Enter")
    opened.assert_markup_stays_text()
