import collections
import dataclasses
import datetime
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

from dline_jupyter.agent.descriptions import describe
from dline_jupyter.agent.mentions import attachments
from tests.tools.watching import picture

DATA = {"name": ["Zelda", "Yuri"], "age": [4711, 4712]}


class Remote:
    """Records any use, as a remote table would run a query."""

    used = False

    def use(self, *arguments):
        Remote.used = True
        raise RuntimeError

    __repr__ = __str__ = __len__ = __iter__ = __getattr__ = __bool__ = use
    shape = __class__ = property(use)


class RemoteList(list):
    __repr__ = __len__ = __iter__ = Remote.use


@dataclasses.dataclass
class Login:
    password: str


def figure():
    figure = Figure()
    figure.subplots().set_title("Zelda")
    return figure


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (pd.DataFrame({"age": [4711]}), "pandas.DataFrame, 1 row × 1 column: 'age' int64"),
        (pd.DataFrame({"a": [1.5]}, pd.Index([4711], name="id")), "'a' float64; index: 'id' int64"),
        (pd.DataFrame(DATA).set_index(["name", "age"]), "'age' int64"),
        (pd.Series([4711], name="age"), "pandas.Series 'age', 1 row, int64"),
        (pd.Index([4711]), "pandas.Index, 1 row, int64"),
        (pl.DataFrame(DATA), "polars.DataFrame, 2 rows × 2 columns: 'name' String, 'age' Int64"),
        (pl.Series("age", [4711]), "polars.Series 'age', 1 row, Int64"),
        (pl.Series("c", ["Zelda"], pl.Enum(["Zelda"])), "polars.Series 'c', 1 row, Enum"),
        (np.full((3, 4), 4711, "int32"), "numpy.ndarray, shape (3, 4), int32"),
        (np.float64(4711), "numpy.float64"),
        (figure(), "matplotlib.Figure, 6.4×4.8 inches, 1 axes"),
        ("Zelda\n", "str, 6 characters"),
        (4711, "int"),
        (datetime.date(4711, 1, 1), "datetime.date"),
        ({"Zelda": [1]}, "dict, 1 item"),
        (collections.Counter(["Zelda"]), "collections.Counter, 1 item"),
        ([(4711, None)], "list, 1 item"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_show_only_as_samples(value, expected):
    schema, full = describe("x", value, samples=False), describe("x", value, samples=True)
    assert schema.endswith(expected) and "\n" not in schema and full.startswith(schema)
    assert "Zelda" not in schema and "4711" not in schema
    assert "Zelda" in full or "4711" in full


@pytest.mark.parametrize("library", [pd, pl])
def test_frame_with_2000_columns_is_short(library):
    frame = library.DataFrame({f"column {n}": ["long text " * 100] * 50 for n in range(2_000)})
    assert "2,000 columns" in (schema := describe("x", frame, samples=False)) and "1,960 more" in schema
    assert len(schema) < 1_200 and len(describe("x", frame, samples=True)) < 6_100


def test_unknown_object_is_never_asked_anything():
    remote = Remote()
    cells = np.empty(1, object)
    cells[0] = remote
    holders = [[remote], {"a": remote}, cells, pd.DataFrame({"a": pd.Series(cells, dtype=object)})]
    Remote.used = False
    assert describe("x", remote, samples=True) == "tests.Remote"
    assert describe("x", RemoteList([1]), samples=True) == "tests.RemoteList, 1 item\n[1]"
    assert all("<tests.Remote>" in describe("x", holder, samples=True) for holder in holders)
    assert not Remote.used


def test_lazy_values_are_not_consumed():
    numbers = iter([1, 2])
    query = pl.LazyFrame(DATA).map_batches(lambda frame: pytest.fail("it ran"))
    assert describe("x", query, samples=True) == "polars.LazyFrame, lazy"
    assert describe("x", numbers, samples=True) == "list_iterator" and next(numbers) == 1


def test_huge_and_circular_values_are_short():
    circle = []
    circle.append(circle)
    for value in (circle, 10**100_000, "x" * 10**7, list(range(10**6)), set(range(10**5)), np.zeros(10**7)):
        assert len(describe("x", value, samples=True)) < 1_100


def test_other_objects_show_their_outline():
    assert describe("x", Login("hunter2"), samples=True) == "tests.Login, fields: password"
    assert describe("x", lambda a, b="hunter2": a, samples=True) == "function <lambda>(a, b)"
    assert describe("x", pd, samples=True) == "module pandas"


def test_samples_hold_no_piece_of_a_key(key):
    for value in (key, ["padding " * 3 + key], pd.DataFrame({"k": [key]})):
        assert "sk-" not in describe("x", value, samples=True)


def test_descriptions_import_no_data_library_and_are_the_same_in_every_kernel():
    script = """
import sys
from dline_jupyter.agent import descriptions
from dline_jupyter.tools import builtin
from dline_jupyter.tools.mcp import servers
print([descriptions.describe("x", value, samples=True) for value in (set("abcdefgh"), object(), [object()])])
assert not {"pandas", "polars", "numpy", "matplotlib", "PIL", "mcp", "regex", "asyncio"} & sys.modules.keys()
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize("prompt", ["@df", "plot @df.", "(@df), @df?", "@df.head() fails", "分析@df的分布"])
def test_mention_attaches_a_variable_once(bench, prompt):
    text = attachments(prompt, {"df": pd.DataFrame(DATA), "d": 1}, bench.directory)
    assert text.count("@") == 1 and text.startswith("@df is a variable: pandas.DataFrame") and "Zelda" in text


@pytest.mark.parametrize(
    "prompt", ["me@df.org", "@dfx", "@nobody", "a @ b", "@.", "@/", "@" + "x" * 999, '@"\0"']
)
def test_word_that_names_nothing_is_plain_text(bench, prompt):
    assert attachments(prompt, {"df": 1}, bench.directory) == ""


def test_mention_attaches_the_start_of_a_file(bench):
    bench.file("data/big.csv", "a,b\n" * 100_000)
    bench.file("my notes.txt", "remember")
    bench.file("plot.png", picture())
    text = attachments('See @data/big.csv, @"my notes.txt", @plot.png and @data/.', {}, bench.directory)
    assert len(text) < 1_000
    for part in ("400,000 bytes\n1\ta,b", "1\tremember", "an image", "holds:\nbig.csv"):
        assert part in text


def test_file_wins_over_the_variable_that_starts_its_name(bench):
    bench.file("sales.csv", "a,b")
    assert attachments("@sales.csv", {"sales": 1}, bench.directory).startswith("@sales.csv: a file")


def test_mention_never_attaches_a_private_file(bench):
    bench.file(".env", "secret")
    outside = bench.file("../outside.txt", "secret")
    (bench.directory / "link").symlink_to(outside)
    os.mkfifo(bench.directory / "pipe")
    assert attachments(f"@.env @../outside.txt @link @{outside} @pipe", {}, bench.directory) == ""
