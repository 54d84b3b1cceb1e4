"""Notebook files through `read`, `search`, `edit` and `write`."""

import json

import nbformat
import pytest
from nbformat import v3, v4

from dline_jupyter.tools.base import ToolError


def saved(bench, *sources, name="a.ipynb", outputs=()):
    cells = [v4.new_code_cell(source, outputs=list(outputs)) for source in sources]
    return bench.file(name, nbformat.writes(v4.new_notebook(cells=cells, metadata={"own": "kept"})) + "\n")


@pytest.mark.parametrize("new", ['print("hi")', "a = 1\nb = '\\n'", "名前\t😀", ""])
@pytest.mark.parametrize("name", ["a.ipynb", "A.IPYNB"])
def test_edit_changes_one_cells_source_and_nothing_else(bench, new, name):
    path = saved(
        bench, "x = 0", 'if x:\n    say("old")\n', name=name, outputs=[v4.new_output("stream", text="old")]
    )
    expected = nbformat.read(path, 4)
    expected.cells[1].source = f"{new}\n"
    outcome = bench.run("edit", path=name, old='if x:\n    say("old")', new=new)
    assert path.read_text() == nbformat.writes(expected) + "\n"
    assert '@@ cell 2\n-if x:\n-    say("old")\n' in outcome.change.diff


@pytest.mark.parametrize(
    ("old", "error"), [("x", "in cells 1, 2"), ('"cell_type"', "not found"), ("1\nx", "any one cell")]
)
def test_edit_that_fits_no_single_cell_changes_nothing(bench, old, error):
    before = (path := saved(bench, "x = 1", "x = 2")).read_bytes()
    with pytest.raises(ToolError, match=error):
        bench.run("edit", path="a.ipynb", old=old, new="y")
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "content",
    [
        "# Cell 1 [code]\nx = 1",
        "[]",
        '{"cells": []}',
        '{"cells": [{"cell_type": "code", "source": "x"}], "metadata": {}, "nbformat": 4}',
    ],
)
def test_write_never_leaves_an_invalid_notebook(bench, content):
    before = (path := saved(bench, "x = 1")).read_bytes()
    for name in ("a.ipynb", "new.ipynb"):
        with pytest.raises(ToolError, match="not a valid notebook"):
            bench.run("write", path=name, content=content)
    assert path.read_bytes() == before and list(bench.directory.iterdir()) == [path]


def test_write_takes_a_valid_notebook(bench):
    bench.run("write", path="a.ipynb", content=json.dumps(v4.new_notebook(cells=[v4.new_code_cell("x")])))
    assert nbformat.read(bench.directory / "a.ipynb", 4).cells[0].source == "x"


def test_long_outputs_are_searched_whole_and_read_by_head_and_tail(bench):
    log = "".join(f"epoch {number}\n" for number in range(5_000))
    others = [v4.new_output("stream", text=f"part {number}") for number in range(20)]
    saved(bench, "train()", outputs=[v4.new_output("stream", text=f"{log}accuracy 0.93"), *others])
    for pattern in ("accuracy 0.93", "epoch 2500", "part 10"):
        assert f": {pattern}" in bench.run("search", pattern=pattern, path="a.ipynb").text
    read = bench.run("read", path="a.ipynb").text
    assert all(part in read for part in ("epoch 0", "accuracy 0.93", "part 19")) and len(read) < 2_000


def test_format_3_is_converted(bench):
    sheet = v3.new_worksheet(cells=[v3.new_code_cell("old = 3", outputs=[v3.new_output("pyout", "three")])])
    bench.file("a.ipynb", v3.writes_json(v3.new_notebook(worksheets=[sheet])))
    assert "old = 3" in (read := bench.run("read", path="a.ipynb").text) and "three" in read
    assert "old = 3" in bench.run("search", pattern="old").text
