import gc
import sqlite3
import tracemalloc
import weakref
from pathlib import Path

import pandas as pd
import pytest

from dline_jupyter.errors import DlineError, SettingError
from dline_jupyter.events import Notice
from dline_jupyter.undo import memory
from tests.replay.pages import Page
from tests.scripted import call, fail

pytestmark = pytest.mark.filterwarnings("ignore")  # pandas warns of `inplace`

ORDERS = """
import numpy as np, pandas as pd, polars as pl
orders = pd.DataFrame({"delay": np.arange(5000.0), "price": 500.0, "city": "Oslo"})
orders.loc[:49, "city"] = None
table = pl.DataFrame({"a": [1, 2], "b": [3, 4]})
grid = np.zeros((2, 3)); row = grid[0]; rows = [1]; rate = 2
"""


@pytest.mark.parametrize(
    ("code", "line"),
    [
        (
            "orders.dropna(inplace=True); orders['delay'] += 1",
            "orders: 5,000 → 4,950 rows, values of delay changed",
        ),
        ("orders = orders.dropna()", "orders: 5,000 → 4,950 rows"),
        ("orders = orders.dropna().reset_index(drop=True)", "orders: 5,000 → 4,950 rows"),
        ("orders.sort_values('delay', ascending=False, inplace=True)", "orders: rows reordered"),
        ("orders['net'] = 1; del orders['city']", "orders: column net added, column city removed"),
        ("orders['price'] = orders['price'].astype(int)", "orders: type of price changed"),
        ("orders.loc[3, 'price'] = 1", "orders: values of price changed"),
        ("table[0, 'b'] = 9", "table: values of b changed"),
        ("row[0] = 1", "row: values changed · grid: values changed"),
        ("rows.append(2); rate = 3", "rate: replaced · rows: 1 → 2 items"),
        ("del rate", "rate: deleted"),
        ("open('a.txt', 'w').close()", "a.txt: created"),
        ("total = orders.describe(); grid.sum(); rate = 2; orders = orders.copy(); import numpy as np", ""),
    ],
)
def test_one_line_tells_the_user_and_then_the_model_what_changed(bench, code, line):
    bench.user(ORDERS)
    assert bench.turn(code) == line
    bench.turn()
    assert (f"Your last turn changed {line}\n" in bench.sent) == bool(line)


def test_undo_takes_the_turn_out_of_the_conversation_and_says_what_it_did(bench):
    bench.user(ORDERS)
    bench.turn(prompt="first")
    bench.turn("rate = 3; total = 1; open('a.txt', 'w').close()", prompt="second")
    assert bench.undo() == "Undid turn 2. Restored rate. Removed total and a.txt."
    assert bench.desk.prompts == ["first"]
    assert bench.undo() == "Undid turn 1. It had changed no variable or file."
    assert bench.undo() == "There is no turn to undo."


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("orders.loc[100, 'delay'] = -1", "orders"),
        ("orders = orders.head()", "orders"),
        ("row[1] = 5", "grid"),
        ("made['inner'].append(1)", "made"),
        ("copy['x'] = 1", "copy"),
        ("figure.fitted = True", "figure"),
        ("import pathlib; pathlib.Path('a.txt').write_text('mine')", "a.txt"),
    ],
)
def test_undo_asks_before_it_discards_what_the_user_changed_since(bench, change, name):
    bench.user(ORDERS)
    made = "made = {'inner': []}; copy = orders.copy(); import io; figure = io.StringIO()"
    bench.turn(f"orders['price'] /= 100; grid[1] = 1; {made}; open('a.txt', 'w').close()")
    bench.user(change)
    assert bench.undo(agree=False) == "Nothing was undone."
    assert name in bench.questions[0] and bench.variables["orders"]["price"].iloc[0] == 5
    bench.undo()
    assert bench.variables["orders"]["price"].tolist() == [500] * 5000 and not Path("a.txt").exists()


def test_change_to_something_else_is_kept_with_no_question(bench):
    bench.user(ORDERS)
    bench.turn("orders['price'] /= rate; print(rows, grid)")
    bench.user("rows.append(2); grid[0] = 7; orders.describe(); mine = 1")
    bench.undo()
    assert not bench.questions
    assert (bench.variables["rows"], bench.variables["row"][0], bench.variables["mine"]) == ([1, 2], 7, 1)


@pytest.mark.parametrize(
    ("step", "named"),
    [
        ("db.execute('create table t (a)')", "db (a sqlite3.Connection); changes to a database"),
        ("import subprocess; subprocess.run(['true'])", "what a program that it starts does"),
        ("next(held['numbers'])", "held (the generator in it)"),
        ("grid[0] = 1", "grid (past undo_memory)"),
        (call("bash", command="true"), "bash call"),
    ],
)
def test_what_cannot_be_restored_is_named_at_the_approval_at_undo_and_to_the_model(bench, step, named):
    bench.desk.settings.change({"permission_mode": "ask", "undo_memory": "1MB"})
    bench.user("import numpy as np; grid = np.zeros(10**6); held = {'numbers': (n for n in range(3))}")
    bench.variables["db"] = db = sqlite3.connect(":memory:")
    bench.turn(step)
    assert named in bench.desk.user.questions[0].caveat
    assert named in bench.undo().partition("Not restored:")[2]
    bench.turn()
    assert named in bench.sent
    db.close()


def test_ordinary_code_has_no_caveat_and_data_past_the_limit_is_named_only_if_it_changed(bench):
    bench.desk.settings.change({"permission_mode": "ask", "undo_memory": "1MB"})
    bench.user(ORDERS + "big = np.zeros(10**6)")
    bench.turn("orders.dropna(inplace=True); np.sqrt(rate)", "big.sum()")
    assert bench.desk.user.questions[0].caveat == ""
    assert bench.undo() == "Undid turn 1. Restored orders."


def test_oldest_turns_are_let_go_first_and_their_memory_is_freed(bench):
    bench.desk.settings.undo_memory = "20MB"
    bench.user("import numpy as np; a, b, c = (np.zeros(10**6) for _ in range(3))")
    first = weakref.ref(bench.variables["a"])
    for name in "abc":
        bench.turn(f"{name} = 0")
    gc.collect()
    assert first() is None
    assert [bench.undo() for _ in "abc"] == [
        "Undid turn 3. Restored c.",
        "Undid turn 2. Restored b.",
        "Undid turn 1. Not restored: a (past undo_memory).",
    ]


def test_nothing_is_removed_that_may_be_the_only_copy(bench, tmp_path_factory):
    bench.desk.settings.undo_memory = "1MB"
    outside = tmp_path_factory.mktemp("downloads") / "only.csv"
    outside.write_text("data")
    Path("big.bin").write_bytes(bytes(2_000_000))
    bench.turn("import os; os.rename('big.bin', 'moved.bin')")
    assert "big.bin (past undo_memory); moved.bin (it may hold" in bench.undo()
    bench.turn(f"import shutil; shutil.move({str(outside)!r}, 'only.csv')")
    assert "only.csv (outside the working directory)" in bench.undo()
    assert Path("moved.bin").exists() and Path("only.csv").read_text() == "data"


def test_file_that_compiled_code_writes_under_a_made_up_name_is_named(bench):
    bench.user(ORDERS)
    assert bench.turn("table.write_csv(f'part{rate}.csv')") == "part2.csv: created"
    assert "Not restored: part2.csv (written by a library" in bench.undo()


def test_function_in_a_module_of_the_users_is_followed(bench, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("team_cache.py").write_text("ROWS = [1]\ndef forget():\n    ROWS.clear()\n")
    bench.user("from team_cache import forget, ROWS as rows")
    assert "rows: 1 → 0 items" in bench.turn("forget()")
    bench.undo()
    assert bench.variables["rows"] == [1]


def test_only_what_the_code_can_reach_is_copied_and_that_once(bench):
    bench.user("import numpy as np; far = np.ones(10**7); near = np.ones(10**7); view = near[::2]")
    if int(pd.__version__[0]) >= 3:
        bench.user("import pandas as pd; frame = pd.DataFrame({'a': far, 'b': far})")
    bench.turn("1")
    tracemalloc.start()
    try:
        bench.turn("print('far', near.sum())", "view[0] = 2; made = near", "len(frame)", "made[1] = 3")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 80e6 < peak < 100e6


def test_limit_follows_a_containers_memory(tmp_path, monkeypatch):
    files = {
        "memory.max": "2000000000",
        "memory.current": "1900000000",
        "memory.stat": "inactive_file 300000000",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    assert memory.Memory("auto").allows(100_000_000) and not memory.Memory("auto").allows(100_000_001)


@pytest.mark.parametrize("text", ["lots", "-1", "2000000000", "5 parsecs"])
def test_limit_that_is_no_size_is_refused(bench, text):
    with pytest.raises(SettingError, match="undo_memory must be auto, or a size with its unit"):
        bench.desk.settings.undo_memory = text


def test_editing_and_running_a_prompt_again_divides_once(bench):
    bench.user(ORDERS)
    bench.turn(
        "orders['price'] /= 100; orders['unit'] = 'usd'", cell="a", prompt="convert to dollars, in place"
    )
    bench.turn("orders['price'] /= 100", cell="a", prompt="convert cents to dollars, in place")
    assert bench.variables["orders"]["price"][0] == 5
    assert "'unit'" not in bench.sent
    assert bench.desk.seen(Notice)[-1].text == "Undid this cell's earlier turn. Restored orders."


def test_several_prompts_of_one_cell_are_undone_together(bench):
    bench.user("rows = []")
    for _ in range(2):
        cell = bench.desk.run("a")
        bench.turn("rows.append(1)", cell=cell, prompt="one")
        bench.turn("rows.append(2)", cell=cell, prompt="two")
    assert bench.variables["rows"] == [1, 2]


def test_model_is_told_what_a_replaced_turn_did_if_that_cannot_be_undone(bench):
    bench.user(ORDERS)
    bench.turn("orders['price'] /= 100", cell="a")
    bench.user("orders['mine'] = 1")
    bench.turn(cell="a")
    assert "mine" in bench.variables["orders"] and bench.variables["orders"]["price"][0] == 5
    assert "values of price changed" in bench.sent and "orders['price'] /= 100" in bench.sent
    assert "was not undone: orders has been changed since" in bench.desk.seen(Notice)[-1].text


def test_model_is_told_of_the_undoing_when_the_second_run_failed(bench):
    bench.user("rows = []")
    bench.turn("rows.append(1)", cell="a")
    bench.provider.script(fail(400))
    with pytest.raises(DlineError):
        bench.desk.ask("again", "a")
    bench.turn(cell="b")
    assert "has since been undone" in bench.sent and bench.variables["rows"] == []


def test_run_all_undoes_as_before_and_a_replay_can_be_undone(provider, start, tmp_path):
    page = Page(start, tmp_path / "a.ipynb", "one", "two", "/undo").restart({"rows": []})
    provider.script(call("python", code="rows.append(1)"), call("write", path="a.txt", content="x"), "Done.")
    provider.script(call("python", code="rows.append(2)"), "Done.")
    page.run_all().save().restart({"rows": []}).run_all()
    assert page.desk.user.namespace["rows"] == [1] and page.prompts == ["one"] and len(provider.turns) == 5
    said = page.desk.session.undo(bool)[0]
    assert said == "Undid turn 1. Restored rows. Not restored: a.txt (changed before the kernel started)."


def test_turn_from_before_a_restart_says_that_nothing_was_restored(provider, start, tmp_path):
    page = Page(start, tmp_path / "a.ipynb", "one").restart()
    provider.script(call("write", path="a.txt", content="x"), "Done.")
    page.run_all().save().restart().enter("other")
    assert "Not restored: anything that its calls changed" in page.desk.session.undo(bool)[0]
