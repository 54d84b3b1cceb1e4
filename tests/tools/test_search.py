import json
import os

import pytest

from dline_jupyter.errors import Stopped
from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.builtin import search
from dline_jupyter.tools.results.digests import digest


def found(bench, pattern, **arguments):
    return bench.run("search", pattern=pattern, **arguments).text


def test_names_and_lines_are_found(bench):
    bench.file("data/sales.csv", "a,b\n")
    bench.file("report.py", "import os\r\nload('Sales')\r\n")
    assert found(bench, "sales") == "Files:\ndata/sales.csv\nLines:\nreport.py:2: load('Sales')"
    assert found(bench, r"Sales'\)$") == "Lines:\nreport.py:2: load('Sales')"
    assert found(bench, "SALES") == "No matches."


@pytest.mark.parametrize("pattern", ["*.csv", "**/*.csv", "data/*.csv", r"\.csv$", "sal*.csv"])
def test_glob_finds_names(bench, pattern):
    bench.file("data/sales.csv", "")
    bench.file("data/notes.txt", "")
    assert found(bench, pattern) == "Files:\ndata/sales.csv"


def test_invalid_expression_is_taken_literally(bench):
    bench.file("a.py", "load(x)")
    assert "a.py:1: load(x)\n[Not a valid regular" in found(bench, "load(")


def test_private_files_are_skipped(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("DLINE_HOME", str(bench.directory / "dline"))
    for name in (".env", ".git/needle", "dline/config.toml", "../outside/needle", "node_modules/a", "a.txt"):
        bench.file(name, "needle")
    bench.file("a.bin", b"\0needle")
    os.mkfifo(bench.directory / "pipe")
    links = {
        "file": "../outside/needle",
        "folder": "../outside",
        "dot": ".env",
        "self": ".",
        "b.txt": "a.txt",
    }
    for name, target in links.items():
        (bench.directory / name).symlink_to(target)
    assert found(bench, "needle") == "Lines:\na.txt:1: needle\nb.txt:1: needle" + (
        f"\n[{search.BINARY}: a.bin]\n[{search.LINKS}: dot, file, folder, self]"
    )


def test_saved_outputs_can_be_searched(bench):
    path = bench.file(bench.scope.outputs / "a.txt", "one\nneedle\n")
    for place in (path, path.parent):
        assert found(bench, "needle", path=str(place)) == f"Lines:\n{path}:2: needle"


def test_notebook_is_searched_as_read_shows_it(bench):
    cell = {"cell_type": "code", "source": "x\nneedle", "outputs": [{"data": {"image/png": "needle"}}]}
    bench.file("a.ipynb", json.dumps({"cells": [cell]}))
    assert found(bench, "needle") == "Lines:\na.ipynb:3: needle"


def test_saving_a_turn_in_the_notebook_does_not_change_what_its_search_finds(bench):
    own = {"cell_type": "code", "source": "needle = 1"}
    turn = {"cell_type": "code", "source": "%dline find needle", "outputs": [{"text": "Search for needle"}]}
    bench.file("a.ipynb", json.dumps({"cells": [own]}))
    before = bench.run("search", pattern="needle")
    bench.file("a.ipynb", json.dumps({"cells": [turn, own]}))
    after = bench.run("search", pattern="needle")
    assert after.text == "Lines:\na.ipynb:6: needle = 1"
    assert digest(after) == digest(before)
    assert "4: Search for needle" in bench.run("search", pattern="needle", path="a.ipynb").text
    bench.file("b.py", "needle")
    assert digest(bench.run("search", pattern="needle")) != digest(before)


def test_line_numbers_hold_across_blocks(bench):
    bench.file("a.txt", ("hay\n" * 299_999 + "needle\n") * 3)
    assert [line.split(":")[1] for line in found(bench, "needle").split("\n")[1:]] == [
        "300000",
        "600000",
        "900000",
    ]


def test_results_are_bounded_and_say_so(bench):
    for number in range(30):
        bench.file(f"{number}.txt", ("x" * 5_000 + "needle" + "x" * 5_000 + "\n") * 30)
    lines = found(bench, "needle").split("\n")
    assert len(lines) < 210 and max(map(len, lines)) < 300 and "needle" in lines[1]
    assert "More in 0.txt" in lines[21] and "Narrow" in lines[-1]


def test_key_cannot_be_guessed_by_matching(bench, key):
    bench.file("a.txt", f"token = {key}")
    assert found(bench, key[:12]) == "No matches."


@pytest.mark.parametrize("form", ["{}|redacted", "{}|KEY", r"{}|\[", "{}|= .r", "{}|", "{}|key.$"])
def test_pattern_that_also_matches_a_mask_tells_nothing_of_the_key(bench, key, form):
    bench.file("a.txt", f"token = {key}")
    assert found(bench, form.format(key[:12])) == found(bench, form.format("sk-test-WXYZ"))


def test_lines_are_counted_through_blocks_that_lack_the_word(bench, monkeypatch):
    monkeypatch.setattr(search, "BLOCK_CHARACTERS", 100)
    bench.file("a.txt", "hay\n" * 1_000 + "needle\n")
    assert found(bench, "needle") == found(bench, "n[e]edle") == "Lines:\na.txt:1001: needle"


def test_pathological_pattern_ends_with_what_was_found(bench, monkeypatch):
    monkeypatch.setattr(search, "MATCH_SECONDS", 0.2)
    bench.file("1.txt", "aa")
    bench.file("2.txt", "a" * 200 + "!")
    assert "1.txt:1: aa\n[Stopped at the time limit" in found(bench, "^(a|aa)+$")
    with pytest.raises(ToolError, match="repeat counts"):
        found(bench, "((a{1000}){1000}){1000}")


def test_cancel_stops_a_search(bench):
    bench.file("a.txt", "")
    bench.scope.cancel.set()
    with pytest.raises(Stopped):
        found(bench, "x")


def test_missing_path_is_an_error(bench):
    with pytest.raises(ToolError, match="does not exist"):
        found(bench, "x", path="nowhere")
