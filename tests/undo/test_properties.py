"""Whatever a turn does, undoing it leaves everything as it was, or names what it does not."""

import collections
import copy
import os
import random
import re
import types
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dline_jupyter.errors import DlineError
from tests.scripted import call, fail

pytestmark = pytest.mark.filterwarnings("ignore")

SEEDS = range(int(os.environ.get("UNDO_SEEDS", 40)))
WORLD = """
import collections, dataclasses, functools, os, pathlib, shutil
import numpy as np, pandas as pd, polars as pl
df = pd.DataFrame({
    "a": [1.0, np.nan, 3.0, 4.0], "b": [4.0, 3.0, 2.0, 1.0], "n": [1, 2, 3, 4], "s": list("wxyz"),
    "c": pd.Categorical(list("uvuv")), "i": pd.array([1, None, 3, 4], "Int64"),
    "t": pd.date_range("2020", periods=4), "tags": [[1], [2], [], [{"k": 1}]],
}, index=[10, 11, 12, 13])
df.attrs["units"] = {"a": "cm"}
alias = df
column = df["b"]
top = df.iloc[:2]
grouped = df.groupby("s")
series = pd.Series([3, 1, 2], name="v")
table = pl.DataFrame({"a": [1, 2, 3], "s": ["x", "y", None]})
same_table = table
strand = pl.Series("v", [3, 1, 2])
grid = np.arange(24.0).reshape(4, 6)
view = grid[::2, 1:]
flat = grid.ravel()
fortran = np.asfortranarray(np.arange(6).reshape(2, 3))
shared = pd.DataFrame(fortran, copy=False)
objects = np.array([[1], "x", None], dtype=object)
masked = np.ma.array([1, 2, 3], mask=[0, 1, 0])
records = np.zeros(2, dtype=[("x", "i4"), ("when", "M8[s]")])
nest = {"rows": [{"id": 1, "tags": {"p"}}, {"id": 2}], "frame": df, "pair": (grid, [0])}
nest["self"] = nest
inner = nest["rows"][0]
queue = collections.deque([1, 2, 3], maxlen=3)
ordered = collections.OrderedDict(a=1, b=2)
counts = collections.Counter("aab")
raw = bytearray(b"abc")
add = nest["rows"].append
rate = 2
@dataclasses.dataclass
class Config:
    limits: list
    name: str = "first"
    def rename(self): self.name += "!"; counts["z"] += 1
class Point:
    __slots__ = ("x", "y")
    seen = []
config = Config([1, 2])
point = Point(); point.x = [1]
def clean(): df.dropna(inplace=True)
def bump():
    global rate
    rate += 1
def indirect(): clean(); bump()
def make():
    total = 0
    def count():
        nonlocal total
        total += 1
    return count
count = make()
def remember(item, memory=[]): memory.append(item)
zero = functools.partial(np.copyto, flat, 0)
@functools.cache
def cached(): queue.rotate(1)
"""
STEPS = """
df.dropna(inplace=True)
alias.loc[df.index[0], "a"] = -1
df["b"] *= 2
df.iloc[0, 1] = 99
df.drop(columns="n", inplace=True)
df.rename(columns={"s": "text"}, inplace=True)
df.sort_values("b", inplace=True)
df.reset_index(drop=True, inplace=True)
df.fillna({"a": 0, "i": 0}, inplace=True)
df.insert(0, "new", 1)
del df["t"]
df.loc[99] = df.iloc[0]
df.loc[df.index[0], "c"] = "v"
df.loc[df.index[0], "i"] = 7
df.loc[df.index[0], "t"] = pd.Timestamp("1999")
df.loc[df.index[0], "s"] = "changed"
df["n"] = df["n"].astype(float)
df.index.name = "id"
df.columns = [name.upper() for name in df.columns]
df.attrs["units"]["a"] = "m"
df["tags"].iloc[0].append(5)
df["b"].array[0] = -5
df["c"].values[1] = "u"
df["b"].values[1] = -7
df.update(pd.DataFrame({"b": [0.0]}, index=[10]))
df = df.head(2)
del df
column.iloc[0] = -3
top.iloc[0, 0] = -4
grouped.obj["g"] = 1
series.sort_values(inplace=True)
series[7] = 0
series.name = "w"
series += 1
table[0, "a"] = 9
same_table.drop_in_place("s")
table.extend(table.head(1))
table.insert_column(0, pl.Series("z", range(table.height)))
table.columns = [name + "_" for name in table.columns]
table = table.head(1)
strand.sort(in_place=True)
strand[0] = 8
strand.append(pl.Series([5]))
grid[1] = 0
view *= -1
flat[::5] = np.nan
view.base[0] = 77
np.add(grid, 1, out=grid)
grid.sort(axis=0)
fortran[0, 1] = 9
shared.iloc[0, 0] = 8
objects[0].append(2)
objects[1] = "y"
masked[0] = np.ma.masked
masked[1] = 5
records["x"] += 1
zero()
nest["rows"].pop()
nest["rows"][0]["tags"].add("q")
nest["frame"]["viaNest"] = 0
nest["pair"][0][0, 0] = -9
nest["pair"][1].append(1)
nest.clear()
inner["id"] = True
add({"id": 3})
queue.append(4)
ordered.move_to_end("a")
counts.update("bc")
raw += b"d"
raw[0] = 0
config.limits.reverse()
config.rename()
config.extra = 1
Config.name = "second"
point.y = 2
del point.x
Point.seen.append(1)
clean()
indirect()
count()
remember(1)
cached()
globals()["ordered"]["c"] = 3
exec("queue.clear()")
[each.clear() for each in (ordered, counts)]
rate = 5
made = [grid, 1]
made.append(df)
def clean(): pass
import json
open("notes.txt", "w").write("new")
with open("notes.txt", "a") as file: file.write("more")
pathlib.Path("data/rows.csv").write_text("x")
df.to_csv("data/rows.csv")
table.write_csv("data/rows.csv")
table.write_parquet("fresh.parquet")
np.save("grid", grid)
os.remove("notes.txt")
os.rename("notes.txt", "moved.txt")
os.replace("data/rows.csv", "notes.txt")
os.rename("data", "archive")
shutil.rmtree("data")
shutil.copy("notes.txt", "data/deep/keep.bin")
os.makedirs("out/a/b", exist_ok=True); open("out/a/b/c", "w").close()
os.truncate("notes.txt", 1)
os.chmod("notes.txt", 0o600)
open("link", "w").write("through")
os.unlink("link")
open(".env", "w").write("A=1")
1 / 0
""".strip().splitlines()
TOOL_CALLS = [
    call("write", path="notes.txt", content="written"),
    call("write", path="new/folder/file.md", content="written"),
    call("edit", path="data/rows.csv", old="1,2", new="3,4"),
]


def picture(value, seen):
    """A copy of all that a value holds, made in a way that shares nothing with what is tested."""
    if isinstance(value, str | int | float | None | types.ModuleType):
        return type(value), repr(value)
    if id(value) in seen:
        return "again", list(seen).index(id(value))
    seen[id(value)] = value
    if isinstance(value, pd.DataFrame | pd.Series):
        axes = [(axis.tolist(), list(axis.names), str(axis.dtype)) for axis in value.axes]
        return repr(
            [
                axes,
                value.to_numpy(object).tolist(),
                str(value.dtypes),
                value.attrs,
                value.ndim == 1 and value.name,
            ]
        )
    if isinstance(value, pl.DataFrame):
        return repr([value.schema, value.rows()])
    if isinstance(value, pl.Series):
        return repr([value.name, value.dtype, value.to_list()])
    if isinstance(value, np.ndarray):
        return repr([value.dtype, value.tolist(), np.asarray(value).tolist()])
    if isinstance(value, dict):
        return [(key, picture(item, seen)) for key, item in value.items()]
    if isinstance(value, list | tuple | collections.deque):
        return [picture(item, seen) for item in value]
    if isinstance(value, set | bytearray):
        return copy.copy(value)
    if isinstance(value, types.FunctionType):
        return picture([value.__defaults__, *(cell.cell_contents for cell in value.__closure__ or ())], seen)
    if isinstance(value, type):
        return picture([getattr(value, "name", None), getattr(value, "seen", None)], seen)
    return [picture(getattr(value, name, None), seen) for name in ("limits", "name", "extra", "x", "y")]


def state(variables):
    found = {name: (id(value), picture(value, {})) for name, value in variables.items() if name[0] != "_"}
    for path in Path().rglob("*"):
        content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        found[str(path)] = content, path.lstat().st_mode
    return found


@pytest.fixture
def world(bench):
    Path("data/deep").mkdir(parents=True)
    for name, text in {
        "notes.txt": "notes",
        "data/rows.csv": "a,b\n1,2\n",
        "data/deep/keep.bin": "\0",
    }.items():
        Path(name).write_text(text)
    Path("link").symlink_to("notes.txt")
    bench.user(WORLD)
    return bench


def differing(before, after):
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


def test_each_step_alone_is_told_and_undone_exactly(world):
    held = dict(world.variables)  # so that no id is used again
    before = state(held)
    for step in [*STEPS, *TOOL_CALLS]:
        line = world.turn(step)
        changed = differing(before, state(world.variables)) & before.keys()
        assert bool(line) or not changed, step
        said = world.undo()
        assert not differing(before, state(world.variables)), step
        assert "Not restored" not in said.replace("Not restored: grouped (a pandas.DataFrameGroupBy).", "")
        assert not world.questions, step


@pytest.mark.parametrize("seed", SEEDS)
def test_turns_of_many_steps_are_undone_one_by_one(world, seed):
    chance = random.Random(seed)
    states, held = [], []
    for _ in range(3):
        held.append(dict(world.variables))
        states.append(state(world.variables))
        calls = ["\n".join(chance.sample(STEPS, chance.randint(1, 3))) for _ in range(chance.randint(1, 4))]
        calls.insert(chance.randint(0, 4), chance.choice(TOOL_CALLS))
        if chance.random() < 0.7:
            world.turn(*calls)
            continue
        ending = chance.choice([fail(400), call("python", code="grid[0] = 5; raise KeyboardInterrupt")])
        world.provider.script(
            *(call("python", code=each) if isinstance(each, str) else each for each in calls), ending
        )
        with pytest.raises(DlineError):
            world.desk.ask("go")
    while states:
        world.undo()
        assert not differing(states.pop(), state(world.variables))
    assert not world.questions and not world.desk.prompts


@pytest.mark.parametrize("seed", SEEDS)
def test_with_little_memory_whatever_is_not_restored_is_named(world, seed):
    chance = random.Random(seed)
    world.desk.settings.undo_memory = f"{chance.choice([0, 1, 2, 5, 10])}kB"
    held = dict(world.variables)
    before = state(held)
    world.turn(*chance.sample(STEPS, 4))
    left = set(re.findall(r"[\w./]+", world.undo().partition("Not restored:")[2]))
    unnamed = differing(before, state(world.variables)) - left
    # The named variable's other names, and what holds it, differ with it.
    assert not unnamed or (left & before.keys() and not any(map(os.path.lexists, unnamed - {"link"})))
