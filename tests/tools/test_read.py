import base64
import io
import json
import os

import numpy as np
import PIL.Image
import pytest

from dline_jupyter.context import tokens
from dline_jupyter.settings import folders
from dline_jupyter.tools import images
from dline_jupyter.tools.base import ToolError
from tests.tools.watching import growth_in_megabytes, picture


def test_lines_are_numbered_whatever_their_ends(bench):
    bench.file("a.txt", b"\xef\xbb\xbfone\r\ntwo\r" + "th\u2028ree".encode())
    assert bench.run("read", path="a.txt").text == "1\tone\n2\ttwo\n3\tth\u2028ree"


@pytest.mark.parametrize("end", ["", "\n"])
def test_page_has_a_hint_for_the_rest(bench, end):
    bench.file("a.txt", "\n".join("abcde") + end)
    assert bench.run("read", path="a.txt", offset=2, limit=2).text == (
        "2\tb\n3\tc\n[Lines 2-3 of 5. Use offset=4 for more.]"
    )
    assert bench.run("read", path="a.txt", offset=-2).text == "4\td\n5\te"
    assert bench.run("read", path="a.txt", offset=4, limit=2).text == "4\td\n5\te"
    with pytest.raises(ToolError, match="only 5 lines"):
        bench.run("read", path="a.txt", offset=6)


def test_page_fits_its_share_with_whole_lines(bench):
    bench.file("a.txt", "".join(f"row {number}\n" for number in range(1, 5_000)))
    bench.change(share=lambda: 500)
    *rows, hint = (text := bench.run("read", path="a.txt").text).split("\n")
    assert tokens.count(text) < 500 and f"offset={len(rows) + 1} " in hint


def test_long_line_is_clipped_unless_it_is_asked_for_alone(bench):
    bench.file("a.txt", "x" * 30_000 + "\nnext")
    assert (text := bench.run("read", path="a.txt").text).count("x") < 2_010 and "2\tnext" in text
    assert "x" * 30_000 in bench.run("read", path="a.txt", limit=1).text


def test_clipped_line_leaves_no_piece_of_a_key(bench, key):
    bench.file("a.txt", "x" * 1_980 + key)
    assert "sk-" not in bench.run("read", path="a.txt").text


def test_gigabyte_on_one_line_takes_little_memory(bench):
    with bench.file("big.txt", "x" * 10_000).open("r+b") as file:
        file.truncate(10**9)
    arguments = json.dumps({"path": str(bench.directory / "big.txt")})
    assert growth_in_megabytes(f"assert len(read.TOOL.prepare({arguments!r}, scope).run().text) < 3_000") < 50


@pytest.mark.parametrize(
    ("name", "content", "note"),
    [
        ("a.py", "x = 1\ndef f(:\n", "error at line 2"),
        ("a.json", "{,}", "line 1"),
        ("a.toml", "a = ", "error"),
    ],
)
def test_syntax_errors_are_reported(bench, name, content, note):
    bench.file(name, content)
    assert note in bench.run("read", path=name).text.split("\n")[-1]


def test_notebook_with_plots_reads_as_cells_and_short_outputs(bench):
    blob = base64.b64encode(os.urandom(300_000)).decode()
    outputs = [
        {"output_type": "stream", "text": ["spam\n"] * 50_000},
        {"data": {"image/png": blob, "text/html": "<script>x</script>", "text/plain": ["<Figure>"]}},
        {"output_type": "error", "ename": "KeyError", "evalue": "'a'", "traceback": ["\x1b[31m"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": f"# Title ![](data:image/png;base64,{blob})"},
        {"cell_type": "code", "source": ["df.plot()\n", "df['a']"], "outputs": outputs},
    ]
    bench.file("a.ipynb", json.dumps({"cells": cells, "metadata": {}}))
    text = bench.run("read", path="a.ipynb").text
    assert len(text) < 2_000 and "<script>" not in text and blob[:40] not in text
    for part in ("# Cell 2 [code]", "df['a']", "[image/png]", "<Figure>", "KeyError: 'a'"):
        assert part in text


def test_image_is_returned_as_one(bench):
    bench.file("a.png", data := picture())
    [image] = bench.run("read", path="a.png").images
    assert (base64.b64decode(image.data), image.width, image.height) == (data, 40, 30)


@pytest.mark.parametrize(
    ("kind", "sent"), [("PNG", "image/png"), ("JPEG", "image/jpeg"), ("BMP", "image/png")]
)
def test_large_image_is_scaled_down(kind, sent):
    image = images.load(picture(4_000, 1_000, kind))
    assert (image.width, image.height, image.media_type) == (1_568, 392, sent)


@pytest.mark.parametrize(("dtype", "high"), [("uint16", 4_095), ("int32", 70_000), ("float32", 0.9)])
def test_image_with_more_than_eight_bits_keeps_its_contrast(dtype, high):
    ramp = np.linspace(high / 4, high, 100).reshape(10, 10).astype(dtype)
    PIL.Image.fromarray(ramp).save(file := io.BytesIO(), "TIFF")
    shown = np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(images.load(file.getvalue()).data))))
    assert len(np.unique(shown[..., 0])) == ramp.size


def test_directory_is_listed_without_dotfiles(bench):
    for name in ("b.txt", "a/c.txt", ".env"):
        bench.file(name, "")
    assert bench.run("read", path=".").text.split("\n")[1:] == ["a/", "b.txt"]


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("missing", "does not exist"),
        ("data.bin", "binary"),
        ("pipe", "pipe, socket or device"),
        ("/dev/zero", "pipe, socket or device"),
        ("bad.ipynb", "not a valid notebook"),
        ("cut.png", "can't be decoded"),
        ("loop", "Can't use"),
        ("a\0b", "not a valid path"),
    ],
)
def test_what_cannot_be_read_is_an_error_for_the_model(bench, name, error):
    bench.file("data.bin", b"PAR1\0\0")
    bench.file("bad.ipynb", "{}")
    bench.file("cut.png", picture(400, 400)[:200])
    os.mkfifo(bench.directory / "pipe")
    (bench.directory / "loop").symlink_to("loop")
    with pytest.raises(ToolError, match=error):
        bench.run("read", path=name)


@pytest.mark.parametrize(
    ("path", "ordinary"),
    [
        ("a.txt", True),
        ("./sub/../new/b.txt", True),
        ("inner", True),
        (".env", False),
        (".git/config", False),
        ("../work2/a.txt", False),
        ("~/a.txt", False),
        ("out/a.txt", False),
        ("to-dotfile", False),
        (".link", False),
        ("loop/../out/a.txt", False),
        ("dline/config.toml", False),
        ("DLINE/archive.db", False),
        ("dline/tool-outputs/other/a.txt", False),
    ],
)
def test_only_ordinary_files_in_the_working_directory_are_free(bench, monkeypatch, path, ordinary):
    monkeypatch.setenv("DLINE_HOME", str(bench.directory / "dline"))
    links = {"inner": "a.txt", "out": "..", "to-dotfile": ".env", ".link": "a.txt", "loop": "loop"}
    for name, target in links.items():
        (bench.directory / name).symlink_to(target)
    assert bench.prepare("read", path=path).access == ("free" if ordinary else "read")
    assert bench.prepare("search", pattern="x", path=path).access == ("free" if ordinary else "read")
    assert bench.prepare("write", path=path, content="x").access == ("edit" if ordinary else "run")


def test_dlines_files_are_not_free_when_its_home_is_the_working_directory(bench, monkeypatch):
    monkeypatch.setenv("DLINE_HOME", str(bench.directory))
    paths = ("a.txt", "config.toml", "archive.db", "tool-outputs/other/a.txt")
    assert [bench.prepare("read", path=path).access for path in paths] == ["free", "read", "read", "read"]


def test_only_this_conversations_outputs_are_free(bench):
    paths = (folders.outputs_folder(name) / "a.txt" for name in ("this", "other"))
    assert [bench.prepare("read", path=str(path)).access for path in paths] == ["free", "read"]


def test_titles_do_not_call_the_working_directory_a_dot(bench):
    assert bench.prepare("read", path=".").title == "List the working directory"
    assert bench.prepare("search", pattern="x").title == "Search for x"
