import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dline_jupyter.context.allowance import Allowance
from dline_jupyter.context.budget import Policy, divide
from dline_jupyter.context.reading import Reading

RULES = Policy(), Policy("80%"), Policy("reserve"), Policy("reserve", point=50)


@pytest.mark.parametrize(
    ("window", "triggers"),
    [
        (8_192, [4_096, 5_504, 5_504, 2_688]),
        (128_000, [95_000, 102_400, 117_500, 92_500]),
        (200_000, [167_000, 160_000, 188_500, 164_500]),
        (1_048_576, [1_015_576, 838_860, 1_013_076, 1_013_076]),
    ],
)
def test_each_rule_places_its_trigger(window, triggers):
    assert [divide(window, policy).trigger for policy in RULES] == triggers


def test_max_context_caps_a_larger_window_and_never_raises_a_smaller_one():
    assert divide(1_048_576, Policy(max_context=200)).trigger == 167_000
    assert divide(128_000, Policy(max_context=200)).window == 128_000


def test_unknown_window_has_no_budget():
    assert divide(None, Policy()) is None


@pytest.mark.parametrize(("window", "trigger"), [(8_000, 2_000), (200_000, 8_000)])
def test_trigger_has_a_lowest_value(window, trigger):
    budget = divide(window, Policy("1%"))
    assert (budget.trigger, budget.bound) == (trigger, "lowest")


@pytest.mark.parametrize(("pays", "trigger"), [(50_000, 50_000), (190_000, 167_000), (float("inf"), 167_000)])
def test_economy_is_never_later_than_default(pays, trigger):
    assert divide(200_000, Policy("economy"), pays).trigger == trigger


@pytest.mark.parametrize(
    ("automatic", "used", "warning"),
    [
        (True, 133_600, ""),
        (True, 133_601, "19% until auto-compact"),
        (True, 199_000, "0% until auto-compact"),
        (False, 160_000, ""),
        (False, 180_000, "Context low (10% remaining) · Run /compact to compact & continue"),
    ],
)
def test_warning_shows_under_a_fifth_of_the_budget(automatic, used, warning):
    assert divide(200_000, Policy(automatic=automatic)).warning(used) == warning


@settings(derandomize=True, database=None, deadline=None)
@given(
    window=st.integers(1_000, 2_000_000),
    rule=st.sampled_from(["default", "reserve", "economy", "1%", "50%", "97%"]),
    point=st.integers(1, 97),
    reserves=st.tuples(st.integers(0, 3_000), st.integers(0, 3_000)).map(sorted),
    automatic=st.booleans(),
    share=st.floats(0, 1),
)
def test_parts_always_add_up_to_the_window(window, rule, point, reserves, automatic, share):
    budget = divide(window, Policy(rule, automatic, point, *reserves))
    assert budget.trigger + budget.reserve + budget.margin == window
    assert budget.reserve >= 0
    reading = Reading("m", 0, 0, int(window * share), budget, True)
    assert reading.used + reading.reserved + reading.free == window


def test_each_return_divides_the_rest_of_the_allowance_again():
    allowance = Allowance(20_000, 4, floor=3_000)
    assert allowance.share() == 4_000
    allowance.take(1_000)
    assert allowance.share() == 5_000
    assert allowance.leaves_floor(taking=16_000) and not allowance.leaves_floor(taking=16_001)
