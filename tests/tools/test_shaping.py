import os
import re
import stat
from pathlib import Path

import msgspec
import pytest

from dline_jupyter.context import tokens
from dline_jupyter.messages import Call, Change, Image, Outcome, Task
from dline_jupyter.settings import folders
from dline_jupyter.tools.cutting import size
from dline_jupyter.tools.results import outputs
from dline_jupyter.tools.results.shaping import kept, shape, whole

PLOT = Image("AAAA", "image/png", 560, 560)  # 400 tokens


def shaped(outcome, **options):
    defaults = {"previewed": True, "outputs": folders.outputs_folder("c"), "tokens": None, "images": True}
    return shape(Call("call", "bash", "{}"), kept(outcome), **defaults | options)


def lines(count):
    return "HEAD\n" + "".join(f"line {number}\n" for number in range(count)) + "TAIL"


def saved_path(message):
    return Path(re.search(r"is in (\S+) for read", message.text)[1])


def test_status_comes_first_and_output_is_as_printed():
    message = shaped(Outcome('{"a":   1}\n', is_error=True, status="Exit code 2", stderr="oops\n"))
    assert message.text == 'Exit code 2\n{"a":   1}\n[stderr]\noops\n'
    assert (message.role, message.call_id, message.is_error) == ("tool", "call", True)


def test_there_are_no_empty_fields():
    assert shaped(Outcome(status="Exit code 0")).text == "Exit code 0"
    assert shaped(Outcome()).text == "(no output)"


def test_short_result_is_neither_counted_nor_saved(monkeypatch):
    monkeypatch.delattr(tokens, "count")
    assert shaped(Outcome("x" * 16_000), tokens=50_000).text == "x" * 16_000
    assert not folders.outputs_folder().exists()


def test_result_over_the_preview_is_saved_privately_at_a_path_of_its_own():
    message = shaped(Outcome(text := lines(3_000)))
    path = saved_path(message)
    assert 15_000 < size(message.text) < 16_500 and "HEAD" in message.text and message.text.endswith("TAIL")
    assert path.read_text() == text
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    assert shaped(Outcome(text)) == message
    assert saved_path(shaped(Outcome(text + "!"))) != path


def test_saved_file_says_that_an_earlier_cut_is_gone():
    outcome = kept(Outcome(lines(100_000), stderr=lines(100_000)))
    assert outcome.truncated and size(outcome.text) + size(outcome.stderr) <= 100 * 1024
    message = shaped(outcome)
    assert "the middle is gone" in message.text and message.text.count("TAIL") == 2
    assert saved_path(message).read_text() == whole(outcome)
    assert "was not kept" in whole(outcome)


def test_text_stays_in_the_result_if_it_cannot_be_saved():
    folders.outputs_folder().write_text("a file is in the way")
    assert shaped(Outcome(lines(3_000))).text == lines(3_000)
    assert 60_000 < size(shaped(Outcome(lines(100_000))).text) <= 64_000


def test_read_is_exempt_from_the_preview_but_not_from_the_largest_size():
    assert shaped(Outcome(lines(3_000)), previewed=False).text == lines(3_000)
    assert size(shaped(Outcome("中" * 30_000, status="s" * 9_000), previewed=False).text) <= 64_000


@pytest.mark.parametrize("allowed", [20, 40, 60, 80, 120, 200, 500, 2_000, 10_000])
@pytest.mark.parametrize(
    "body", ["word " * 50_000, "数据😀" * 20_000, "1.5,2\n" * 40_000], ids=["words", "cjk", "numbers"]
)
def test_result_keeps_status_head_and_tail_within_any_allowance(allowed, body):
    message = shaped(
        Outcome(f"HEAD{body}TAIL", status="Exit code 3", stderr="failed", images=(PLOT,)), tokens=allowed
    )
    assert tokens.of_message(message) <= allowed
    assert message.text.startswith("Exit code 3")
    if allowed >= 60:
        assert "HEAD" in message.text and "TAIL" in message.text and "failed" in message.text


def test_images_that_do_not_fit_or_cannot_be_seen_are_named():
    outcome = Outcome("plotted", images=(PLOT,) * 3)
    assert len(shaped(outcome).images) == 3
    assert len((tight := shaped(outcome, tokens=900)).images) == 2 and "1 image" in tight.text
    assert not (blind := shaped(outcome, images=False)).images and "3 images" in blind.text


@pytest.mark.parametrize(
    "text", ["<|endoftext|>", "a\0b", "a\ud800b", "a\u2028b", "a" * 1_000_000], ids=range(5)
)
def test_odd_output_is_ordinary_text(text):
    outcome = kept(Outcome(text, stderr=text, displays=({"text/html": text},)))
    message = shaped(outcome, tokens=1_000)
    assert message.text.count(text[0]) >= 2 and tokens.of_message(message) <= 1_000
    assert msgspec.json.decode(msgspec.json.encode(outcome), type=Outcome) == outcome


def test_no_field_keeps_a_key(key):
    displays = ({"application/json": {key: [{"nested": key}]}},)
    change = Change(key, key, 1, 1, "", "")
    outcome = kept(
        Outcome(f"{key} " * 9_000, False, key, key, displays=displays, change=change, todo=(Task(key),))
    )
    assert "QZJX" not in repr(outcome) + saved_path(shaped(outcome)).read_text()


def test_oldest_saved_outputs_of_any_conversation_make_way(monkeypatch):
    monkeypatch.setattr(outputs, "MAX_TOTAL_BYTES", 70_000)
    monkeypatch.setattr(outputs, "SWEEP_EVERY_BYTES", 1)
    paths = []
    for number in range(6):
        paths.append(saved_path(shaped(Outcome("x" * 20_000), outputs=folders.outputs_folder(f"c{number}"))))
        os.utime(paths[-1], (number, number))
    assert [path.parent.exists() for path in paths] == [False] * 3 + [True] * 3
