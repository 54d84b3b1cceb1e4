import pytest

from dline_jupyter.compaction import plan
from dline_jupyter.context import tokens
from dline_jupyter.context.budget import Policy, divide
from dline_jupyter.context.sent import Item, counted, split
from dline_jupyter.messages import Call, Image, Message
from tests.context.histories import History

# The trigger is 167,000 and the reserve 27,500.
ROOM = plan.SummarySizes(divide(200_000, Policy()), fixed=0, instruction=0, max_output=64_000)


def turns(*sizes):
    history = History()
    for size in sizes:
        history.turn(size)
    return history.context.items


def turns_taken(*sizes, base=0):
    return plan.next_pass(turns(*sizes), base, ROOM) / 2


def test_pass_takes_whole_turns_up_to_exactly_the_trigger():
    assert turns_taken(100_000, 67_000, 20_000) == 2


def test_turn_that_overshoots_by_half_the_reserve_joins_the_pass():
    assert turns_taken(100_000, 67_000 + 13_750) == 2


def test_turn_that_overshoots_by_one_token_more_waits_for_the_next_pass():
    assert turns_taken(100_000, 67_000 + 13_751) == 1


def test_no_turn_follows_the_one_that_crosses_the_trigger():
    assert turns_taken(100_000, 67_001, 1) == 2


def test_previous_summary_is_part_of_the_input():
    assert turns_taken(100_000, 80_000, base=8_000) == 1


def test_turn_too_large_alone_is_split_with_each_call_beside_its_results():
    history = History()
    history.prompt()
    last = history.round(60_000, 60_000)[-1]
    history.round(10_000, 60_000)
    items = history.context.items
    assert items[plan.next_pass(items, 0, ROOM) - 1].id == last


@pytest.mark.parametrize(("size", "taken"), [(197_000, 1), (197_001, 0)])
def test_message_past_the_trigger_gets_its_own_pass_up_to_the_window_less_3000(size, taken):
    assert plan.next_pass(turns(size, 10)[1:], 0, ROOM) == taken


def test_own_pass_may_use_the_models_window_beyond_max_context():
    room = plan.SummarySizes(divide(200_000, Policy(max_context=50)), 0, 0, 64_000)
    assert plan.next_pass(turns(150_000)[1:], 0, room) == 1


@pytest.mark.parametrize(
    ("policy", "size", "enough"),
    [(Policy(), 159_999, True), (Policy(), 160_000, False), (Policy("50%"), 100_000, False)],
)
def test_compaction_stops_below_both_four_fifths_and_the_trigger(policy, size, enough):
    assert plan.SummarySizes(divide(200_000, policy), 0, 0, 64_000).enough(size) == enough


@pytest.mark.parametrize(
    ("sizes", "rolls"),
    [([50_000] * 3, True), ([50_000] * 8, True), ([50_000] * 10, False), ([10, 250_000], False)],
)
def test_auto_rolls_unless_that_needs_a_third_pass_or_meets_too_large_a_message(sizes, rolls):
    assert plan.suits_rolling([], turns(*sizes), 0, ROOM) == rolls


@pytest.mark.parametrize(
    ("window", "max_output", "limits"),
    [(200_000, 64_000, (8_192, 4_096)), (8_000, 64_000, (1_000, 1_000)), (200_000, 2_000, (2_000, 2_000))],
)
def test_summaries_have_output_limits(window, max_output, limits):
    room = plan.SummarySizes(divide(window, Policy()), 0, 0, max_output)
    assert (room.summary, room.chunk_summary) == limits


def test_current_prompt_and_latest_round_stay():
    history = History()
    history.turn(50_000)
    prompt = history.prompt()
    older = history.round(1_000)[0]
    history.round(90_000, 10)
    covered = plan.select(history.context.items, prompt, ROOM)
    assert covered[-1].id == older
    assert prompt not in [item.id for item in plan.newly_covered(covered, prompt)]


def test_latest_round_that_the_window_cannot_hold_is_covered():
    history = History()
    prompt = history.prompt()
    history.round(300_000)
    assert plan.select(history.context.items, prompt, ROOM) == history.context.items


@pytest.mark.parametrize(("ending", "covered"), [(500, 3), (60_000, 4)])
def test_last_answer_of_an_earlier_turn_stays_if_it_is_small(ending, covered):
    assert len(plan.select(turns(100_000, ending), 0, ROOM)) == covered


def test_chunks_fit_keep_their_order_and_part_no_round():
    history = History()
    for _ in range(40):
        history.prompt()
        history.round(20_000, 25_000)
    chunks = plan.chunks(history.context.items, ROOM)
    assert [item for chunk in chunks for item in chunk] == history.context.items
    assert all(counted(chunk) + 4_096 + 5_500 <= 200_000 and chunk[0].kind != "result" for chunk in chunks)


def test_round_larger_than_a_chunk_is_cut_into_text_that_holds_all_of_it():
    text = "".join(f"line {n}\n" for n in range(9_000))
    plot = Image("BASE64" * 99, "image/png", 640, 480)
    messages = (
        Message("assistant", calls=(Call("1", "bash", '{"command": "cat log"}'),)),
        Message("tool", text, (plot,), call_id="1"),
    )
    items = [
        Item(1, "answer", messages[0], 50),
        Item(2, "result", messages[1], tokens.of_message(messages[1])),
    ]
    chunks = plan.chunks(items, plan.SummarySizes(divide(8_000, Policy()), 500, 200, 8_000))
    pieces = [item.message for chunk in chunks for item in chunk]
    joined = "".join(piece.text.split("\n", 1)[1] for piece in pieces)
    assert text in joined and "cat log" in joined and "640×480" in joined and "BASE64" not in joined
    assert all(tokens.of_message(piece) <= 8_000 - 700 - 1_000 for piece in pieces)


def test_native_prefix_is_the_longest_that_fits():
    items = turns(100_000, 97_000, 1)
    assert split(items[: plan.native_prefix(items, 0, ROOM)], at="turn")[1] == items[2:4]
    assert items[plan.native_prefix(items, 0, ROOM)].tokens == 1
