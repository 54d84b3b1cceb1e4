import json
import random
import statistics

import pytest

from dline_jupyter.archive.entries import Clearing, Remark, Reply, Result, Summary
from dline_jupyter.context import tokens
from dline_jupyter.context.economy import Rates, break_even
from dline_jupyter.messages import Call, Message, Opaque, Usage
from tests import transcript
from tests.context.histories import History
from tests.sessions import prose
from tests.sessions import start as start


def errors(rows, least):
    """Each prediction's error as a share of what its step added."""
    history, last = History(), None
    for row in rows:
        if row["role"] != "assistant":
            message = Message(row["role"], row["text"], call_id=row.get("call_id", ""))
            history.add((Remark if row["role"] == "user" else Result)(message, tokens.of_message(message)))
            continue
        usage = Usage(*(row["usage"][kind] for kind in ("input", "cache_read", "cache_write", "output")))
        if last and (added := usage.prompt_tokens - last) >= least:
            yield abs(history.context.used - usage.prompt_tokens) / added
        last = usage.prompt_tokens or last
        calls = tuple(Call(call["id"], call["name"], json.dumps(call["arguments"])) for call in row["calls"])
        message = Message("assistant", row["text"], calls=calls)
        history.add(Reply(message, tokens.of_message(message), usage))


@pytest.mark.parametrize("least", [1_000, 300])
def test_real_requests_are_predicted_within_three_percent_of_what_was_added(least):
    found = list(errors(transcript.rows(), least))
    assert len(found) >= 25
    assert statistics.median(found) <= 0.03


@pytest.mark.parametrize("ratio", [0.8, 1.0, 1.35, 1.9])
def test_any_tokenizers_ratio_is_learned(ratio):
    history, size, sizes = History(500), 900, random.Random(7)
    for _ in range(12):
        history.answer(50, Usage(size, output_tokens=round(50 * ratio)))
        history.prompt(added := sizes.randint(200, 3_000))
        size += round((50 + added) * ratio)
    assert history.context.used == pytest.approx(size, abs=0.02 * added)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("protocol", "factor"), [("anthropic", 1.25), ("openai-responses", 0.9)])
def test_any_mix_of_pastes_and_one_word_turns_is_within_three_percent(
    provider, start, protocol, factor, seed
):
    provider.use(protocol=protocol, factor=factor, window=1_000_000)
    chance, desk, shares = random.Random(seed), start(), []
    provider.respond = lambda request: shares.append(desk.conversation.context.used / request.tokens) or "Ok."
    for _ in range(seed):
        desk.ask("go on")
    desk.ask(prose(4_000))  # nothing tells a model's tokenizer before its first long text
    for _ in range(25):
        desk.ask(prose(chance.choice([3_000, 15_000])) if chance.random() < 0.2 else "go on")
    assert shares[-25:] == pytest.approx([1] * 25, abs=0.03)


def test_large_system_prompt_and_tools_are_counted():
    history = History(30_000)
    history.prompt(10)
    assert history.context.used == 30_010


def test_cached_tokens_are_part_of_the_size():
    history = History(100)
    history.prompt(10_000)
    history.answer(10, Usage(5, 9_000, 3_000, 20))
    assert history.context.used == 12_025


def test_meter_drops_as_soon_as_a_summary_is_applied():
    history = History(1_000)
    history.prompt(100)
    history.answer(100_000, Usage(1_100, output_tokens=125_000))
    history.prompt(100)
    through = history.answer(10, Usage(126_225, output_tokens=12))
    history.add(Summary(Message("user", "notes"), 800, "notes", "", 0, through))
    assert history.context.used == pytest.approx(2_000, abs=5)


def test_reply_without_usage_is_counted():
    history = History(100)
    history.prompt(50)
    history.answer(200)
    assert history.context.used == 350


def test_bound_thinking_leaves_the_request_and_the_meter_after_an_edit():
    history = History()
    history.prompt(100)
    history.answer(10, Usage(100, output_tokens=5_010), opaque=Opaque("claude", "[]", bound=True))
    assert history.context.used == 5_110
    history.add(Clearing(0))
    assert (history.context.used, history.context.messages[-1].opaque) == (110, None)


def test_economy_compacts_later_when_rereading_is_cheaper_or_growth_is_faster():
    slow, fast = History(2_000), History(2_000)
    for _ in range(50):
        slow.turn(300)
        fast.turn(3_000)
    claude, cheap_reads = Rates(0.3, 3.75, 15), Rates(0.03, 3.75, 15)
    assert break_even(slow.context, claude) < break_even(fast.context, claude)
    assert break_even(slow.context, claude) < break_even(slow.context, cheap_reads)
    assert break_even(slow.context, None) == break_even(slow.context, Rates(0, 0, 0)) == float("inf")
