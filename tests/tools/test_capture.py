import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dline_jupyter.settings import keys
from dline_jupyter.tools.cutting import clip, cut, cut_both, size
from dline_jupyter.tools.results.capture import Capture


def original_size(text):
    head, lost, tail = re.split(r"\n\[… ([\d,]+) bytes left out …\]\n", text)
    return size(head) + int(lost.replace(",", "")) + size(tail)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("aé中😀\n", min_size=200), st.integers(50, 199))
def test_cut_keeps_whole_characters_at_both_ends_and_counts_the_rest(text, limit):
    short = cut(text, limit)
    head, tail = re.split(r"\n\[….*…\]\n", short)
    assert size(short) <= limit
    assert text.startswith(head) and text.endswith(tail) and head and tail
    assert original_size(short) == size(text)


def test_second_cut_counts_what_the_first_left_out():
    assert original_size(cut(cut("x" * 1_000_000, 5_000), 500)) == 1_000_000


def test_short_stream_is_not_cut_for_a_long_one():
    assert cut_both("o" * 9_000, "error", 1_000)[1] == "error"
    assert cut_both("out", "e" * 9_000, 1_000)[0] == "out"
    assert [size(part) > 450 for part in cut_both("o" * 9_000, "e" * 9_000, 1_000)] == [True, True]


def test_clip_never_leaves_the_start_of_a_key(key):
    for characters in range(60):
        assert "sk" not in clip(f"key: {key} and more", characters)


def test_stream_at_its_limit_is_whole():
    stream = Capture(len, limit=99 + 1)
    stream.write("中" * 33 + "!")
    assert (stream.take(), stream.truncated) == ("中" * 33 + "!", False)


def test_stream_past_its_limit_keeps_head_and_tail():
    stream = Capture(len, limit=100)
    for number in range(100_000):
        stream.write(f"{number}中\n")
    text = stream.take()
    assert stream.truncated and text.startswith("0中\n1中") and text.endswith("99999中\n")
    assert original_size(text) == sum(size(f"{number}中\n") for number in range(100_000))


@pytest.mark.parametrize("limit", [10, 30, 50, 1_000])
def test_key_is_hidden_wherever_a_write_or_the_cut_splits_it(key, limit):
    for at in range(len(key)):
        live = []
        stream = Capture(live.append, limit)
        stream.write("." * at + key[:at])
        stream.show()
        stream.write(key[at:] + "." * at)
        assert not re.search("sk-|QZ|JX|WV", stream.take() + "".join(live))


def test_live_output_waits_only_for_what_may_be_a_key(key):
    live = []
    stream = Capture(live.append)
    stream.write(f"token: {key[:20]}")
    stream.show()
    assert live == ["token: "]
    stream.write(f"{key[20:]} sk")
    assert stream.take() == "".join(live) == f"token: {keys.MASK} sk"


def test_flood_reaches_the_listener_as_a_few_short_updates():
    live = []
    stream = Capture(live.append)
    for number in range(200_000):
        stream.write(f"{number}\n")
        if number % 10_000 == 0:
            stream.show()
    stream.take()
    assert len(live) < 500 and max(map(len, live)) < 5_000 and live[-1].endswith("199999\n")
