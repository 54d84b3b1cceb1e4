from collections import Counter

import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from dline_jupyter.context.budget import Policy, divide
from dline_jupyter.context.reading import Reading
from dline_jupyter.views.panels import grid
from dline_jupyter.views.panels.squares import apportion, caution, cells, parts
from tests.scripted import call
from tests.sessions import prose
from tests.views.panels import MARKUP


def reading(messages, window=200_000, system=2_000, tools=4_000, **policy):
    return Reading("model", system, tools, messages, divide(window, Policy(**policy)), measured=True)


def marks(page):
    return "".join(cell.text or "." for cell in page.select(".dline-cell"))


def glyphs(text):
    return "".join(line[:19].replace(" ", "") for line in text.splitlines() if line[:1] in "⛁⛀⛶⛝")


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        pytest.param(reading(0, system=0, tools=0, automatic=False), "." * 100, id="nothing"),
        pytest.param(reading(1_000), "STTM" + "." * 80 + "×" * 16, id="nearly empty"),
        pytest.param(reading(160_999), "STT" + "M" * 80 + "." + "×" * 16, id="nearly full"),
        pytest.param(reading(174_000), "STT" + "M" * 87 + "×" * 10, id="past the trigger"),
        pytest.param(reading(194_000), "STT" + "M" * 97, id="full"),
        pytest.param(reading(394_000), "ST" + "M" * 98, id="overfull"),
        pytest.param(reading(94_000, automatic=False), "STT" + "M" * 47 + "." * 50, id="off"),
        pytest.param(reading(4_000, window=None), "S" * 20 + "T" * 40 + "M" * 40, id="unknown window"),
    ],
)
def test_cells_follow_the_parts_and_differ_without_colour(state, expected):
    block = cells(state)
    assert marks(BeautifulSoup(block.html, "html.parser")) == expected
    as_text = expected.translate(str.maketrans("STM.×", "⛁⛁⛁⛶⛝"))
    assert glyphs(block.text).replace("⛀", "⛁") == as_text


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.tuples(*[st.integers(0, 300) | st.integers(0, 300_000)] * 3),
    st.integers(1_000, 1_048_576),
    st.sampled_from(["default", "reserve", "1%", "97%"]),
    st.booleans(),
)
def test_there_are_always_100_cells_and_the_parts_add_up(sizes, window, rule, automatic):
    state = reading(sizes[0], window, *sizes[1:], rule=rule, automatic=automatic)
    tokens = parts(state)
    counts, total = apportion(tokens), sum(tokens.values())
    assert total == window + state.excess
    assert sum(counts.values()) == 100
    assert set(counts) == {kind for kind, size in tokens.items() if size}
    assert all(abs(count - 100 * tokens[kind] / total) < len(counts) for kind, count in counts.items())


def test_a_cell_that_is_mostly_empty_shows_as_partly_full():
    assert glyphs(cells(reading(1_200, system=100)).text)[:6] == "⛀⛁⛁⛀⛶⛶"


def test_overfull_says_by_how_much():
    assert "Over the window by 12,345 tokens" in caution(reading(206_345)).text
    assert glyphs(cells(reading(206_345)).text) == "⛁" * 100


def test_unknown_window_says_how_to_set_it():
    assert "context_window=" in caution(reading(10, window=None)).text


def test_grid_is_an_estimate_until_the_first_request(desk, show):
    opened = show(grid.Grid(desk.report))
    assert "An estimate" in opened.shown
    desk.ask("Hello")
    assert "An estimate" in opened.shown
    opened.do("refresh")
    assert "As of the last request" in opened.shown


def test_grid_drops_at_a_compaction_and_the_timeline_marks_it(provider, start, show):
    provider.use(window=32_000)
    desk = start(autocompact="reserve")
    for size in (3_000, 9_000, 3_000, 10):
        desk.ask(prose(size, f"size{size}"))
    before = show(grid.Grid(desk.report))
    assert "size9000" in before.text.split("Largest messages\n")[1].splitlines()[0]

    desk.compact()
    after, numbers = show(grid.Grid(desk.report)), grid.context_json(desk.report)
    assert marks(after.live) == marks(after.static)
    assert len(marks(after.live)) == len(glyphs(after.text)) == 100
    assert Counter(marks(after.live))["M"] < Counter(marks(before.live))["M"] / 3
    assert sum(numbers[part] for part in ("system", "tools", "messages", "reserved", "free")) == 32_000

    desk.ask("Go on")
    assert "5 requests, 1 compaction" in grid.static(desk.report).text


def test_markup_in_a_model_or_a_message_stays_text(provider, start, show):
    desk = start(model=MARKUP)
    provider.say(MARKUP)
    desk.ask(MARKUP)
    desk.ask(MARKUP)
    show(grid.Grid(desk.report)).assert_markup_stays_text()


def test_largest_result_is_named_by_its_call_and_its_body_is_not_saved(provider, start):
    desk = start(permission_mode="auto")
    provider.script(call("bash", command="seq -f secret%g 500"), "Done.")
    desk.ask("Look")
    saved = str(grid.static(desk.report)._repr_mimebundle_())
    assert "secret1 " in " ".join(provider.requests[-1].last.text.split())
    assert "seq -f" in saved and "secret1" not in saved
