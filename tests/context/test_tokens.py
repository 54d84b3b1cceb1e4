import base64
import hashlib
import random

import pytest

from dline_jupyter.context import tokens
from dline_jupyter.messages import Call, Image, Message


def test_shipped_vocabulary_is_o200k_base():
    expected = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
    assert hashlib.sha256(tokens.vocabulary()).hexdigest() == expected
    assert tokens.count("hello world") == 2


@pytest.mark.parametrize(
    "text",
    [
        "这份数据里有多少缺失值，请按地区分组统计。" * 20,
        " ".join(f"{n * 7.31:.2f}" for n in range(100)),
        base64.b64encode(random.Random(1).randbytes(900)).decode(),
    ],
    ids=["chinese", "numbers", "base64"],
)
def test_dense_text_is_counted_by_the_tokenizer(text):
    assert tokens.count(text) > len(text) / 2.2


@pytest.mark.parametrize(
    "text",
    ["<|endoftext|>", "a\0b", "\ud800", "\u2028", "a" * 10**6, " " * 10**6],
    ids=lambda text: ascii(text[:9]),
)
def test_odd_text_is_ordinary_text(text):
    assert tokens.of_message(Message("user", text)) > tokens.MESSAGE_TOKENS


def test_image_counts_by_its_pixels():
    plot = Image("A" * 1_600_000, "image/png", 840, 560)
    assert tokens.of_message(Message("user", images=(plot,))) == 600 + tokens.MESSAGE_TOKENS


def test_call_arguments_are_counted():
    call = Call("1", "python", '{"code": "' + "word " * 500 + '"}')
    assert tokens.of_message(Message("assistant", calls=(call,))) > 500


def test_only_short_plain_text_is_ever_guessed():
    for text in ("数据" * 50, "1 2 " * 500):
        assert tokens.rough(text) == tokens.count(text)


def test_cut_keeps_head_and_tail_within_the_limit():
    text = tokens.cut("HEAD " + "word " * 5_000 + "TAIL", 100)
    assert text.startswith("HEAD") and text.endswith("TAIL") and "characters left out" in text
    assert 80 < tokens.count(text) <= 100
