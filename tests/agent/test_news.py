"""What a prompt tells the model of the kernel."""

import sqlite3
import time

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pytest
import sqlalchemy

from dline_jupyter.agent import assignments
from dline_jupyter.agent.descriptions import describe
from dline_jupyter.agent.mentions import attachments
from dline_jupyter.host import Activity
from tests.scripted import call


def test_imports_are_left_out_and_the_surroundings_are_told_once(provider, start, tmp_path):
    desk = start(tmp_path / "Sales.ipynb")
    code = "from math import pi, sqrt\nfrom numpy import mean, sin\n"
    code += "from pathlib import Path as P\ndef mine(): pass"
    desk.user.namespace["__name__"] = "__main__"
    exec(code, desk.user.namespace)
    desk.ask("one", "a")
    desk.ask("two", "b")
    first, second = (request.last.text for request in provider.turns)
    assert first.partition("Variables:\n")[2].partition("\nWorking")[0] == "mine: function mine()"
    assert all(fact in first for fact in ("Sales.ipynb", time.strftime("%Y-%m-"), f"pandas {pd.__version__}"))
    assert second == "two"


def test_schema_is_sent_once_however_many_frames_have_it_and_however_they_grow(provider, desk):
    frame = pd.DataFrame({"unusual": [1, 2], "b": [3, 4]})
    desk.user.namespace.update(first=frame, second=frame.head(1))
    desk.ask("one")
    desk.user.namespace.update(
        first=frame.head(0), third=frame, other=frame.rename(columns={"b": "rare"})[["rare"]]
    )
    desk.ask("two, with @other")
    sent = provider.turns[-1].text
    assert sent.count("'unusual' int64") == sent.count("'rare' int64") == 1
    assert "first: pandas.DataFrame, 0 rows × 2 columns, listed before" in sent


def test_two_columns_never_look_alike_for_being_cut_short():
    lead = "How satisfied were you, on the whole, with the following part of your stay: "
    names = [
        lead + end
        for end in ("the room", "the food", f"the spa, {'x' * 90} early", f"the spa, {'x' * 90} late")
    ]
    for frame in (pd.DataFrame(columns=names), pl.DataFrame(schema=names)):
        text = describe("survey", frame, samples=False)
        assert all(part in text for part in ("the room", "the food", "early", "late")) and lead not in text


@pytest.mark.parametrize(
    ("cell", "told"),
    [
        ("rate = 'SECRET'", "rate"),
        ("df['net'] = 1\ndf.loc[df.city == 'SECRET', ['net', 'city']] = 0", "df (columns 'net' and 'city')"),
        ("df.loc['net'] = 1\nsettings['SECRET'] = 1", "df and settings"),
        ("df.net += 1", "df (column 'net')"),
        ("df.dropna(inplace=True)", "df"),
        ("for rate, *rest in []: pass", "rate"),
        ("def f():\n    rate = 1\n[rate for rate in df]\nprint(df)", ""),
    ],
)
def test_users_assignments_are_told_by_name_alone(cell, told):
    variables = {"df": pd.DataFrame(columns=["net", "city"]), "rate": 1, "settings": {"SECRET": 1}}
    assert assignments.summary([cell], variables) == told


def test_column_that_the_user_overwrote_is_news_though_no_description_changed(provider, desk):
    desk.user.namespace["df"] = pd.DataFrame({"price": [1]})
    desk.ask("one")
    desk.user.recent = Activity(python=("df['price'] /= 100",))
    desk.ask("two")
    assert (
        "assigned to: df (column 'price')" in provider.turns[-1].last.text
        and "100" not in provider.turns[-1].last.text
    )


def test_mentioned_connection_or_lazy_frame_gives_its_columns_and_reads_no_data(tmp_path):
    lite, duck, statements = sqlite3.connect(tmp_path / "a.sqlite"), duckdb.connect(), []
    for connection in (lite, duck):
        connection.execute("""create table "odd ' name" (city text); """)
        connection.execute("""insert into "odd ' name" values ('Oslo')""")
        connection.commit()
    lite.set_trace_callback(statements.append)
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path}/a.sqlite")
    lazy = pl.LazyFrame({"city": ["Oslo"]}).map_batches(lambda _: 1 / 0)
    variables = {
        "lite": lite,
        "duck": duck,
        "engine": engine,
        "lazy": lazy,
        "rows": duck.table('"odd \' name"'),
    }
    duck.execute("select 42")
    for name in [*variables, "a.sqlite"]:
        text = attachments(f"what is in @{name}?", variables, tmp_path)
        assert "'city' " in text and "Oslo" not in text, text
    assert duck.fetchall() == [(42,)] and not any("FROM odd" in each for each in statements)
    lite.close()
    engine.dispose()
    assert "closed database" in attachments("@lite", variables, tmp_path)


def test_parquet_and_excel_files_give_their_columns_when_read_or_mentioned(provider, desk, tmp_path):
    pd.DataFrame({"city": ["Oslo"] * 3}).to_parquet("a.parquet")
    book = openpyxl.Workbook()
    for row in (["Sales of 2026"], [], ["city", "units"], ["Oslo", 3]):
        book.active.append(row)
    book.save("b.XLSX")
    (tmp_path / "c.xlsx").write_text("not a workbook")
    provider.script(
        call("read", path="a.parquet") + call("read", path="b.XLSX") + call("read", path="c.xlsx")
    )
    desk.ask("see @a.parquet and @b.XLSX")
    prompt, _, parquet, excel, damaged = (message.text for message in provider.turns[-1].messages)
    assert "a, 3 rows: 'city' " in parquet and "names in row 3: 'city', 'units'" in excel
    assert parquet in prompt and excel in prompt and "Oslo" not in prompt
    assert "c.xlsx can't be read as a .xlsx file" in damaged
