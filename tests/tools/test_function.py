import asyncio
import dataclasses
import datetime
import json
from typing import Annotated, Literal

import pandas as pd
import pytest

from dline_jupyter.errors import SettingError
from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.function import from_function


@dataclasses.dataclass
class Book:
    title: str
    sequel: "Book | None" = None


def call(bench, function, **arguments):
    bench.offer(from_function(function))
    return bench.run(function.__name__, **arguments)


def test_schema_comes_from_annotations_and_docstring():
    def weather(city: Annotated[str, "In English."], unit: Literal["C", "F"] = "C", book: Book | None = None):
        """Today's weather."""

    tool = from_function(weather)
    schema = tool.definition.schema
    assert (tool.definition.name, tool.definition.description) == ("weather", "Today's weather.")
    assert tool.ordered and schema["required"] == ["city"] and "$ref" not in json.dumps(schema)
    assert schema["properties"]["city"] == {"type": "string", "description": "In English."}
    assert schema["properties"]["unit"] == {"type": "string", "enum": ["C", "F"], "default": "C"}
    assert '"title": {"type": "string"}' in json.dumps(schema["properties"]["book"])


def test_every_array_in_a_schema_has_items():
    def plot(values: list, size: tuple[int, int], rows: list[list] | None = None): ...

    values, size, rows = from_function(plot).definition.schema["properties"].values()
    assert values["items"] == size["items"] == rows["anyOf"][0]["items"]["items"] == {}
    assert size["maxItems"] == 2


def test_arguments_arrive_as_their_types(bench):
    def lend(book: Book, /, day: datetime.date, *rest, tags: list[str] = ["new"], loose=None):  # noqa: B006
        print("lending")
        return {"title": book.title, "year": day.year, "tags": tags, "loose": loose}

    outcome = call(bench, lend, book={"title": "活着"}, day="2024-05-01", loose=[1])
    assert outcome.text == 'lending\n{"title":"活着","year":2024,"tags":["new"],"loose":[1]}\n'
    assert bench.prepare("lend", book={"title": "a"}, day="2024-05-01").access == "run"
    with pytest.raises(ToolError, match="day"):
        bench.run("lend", book={"title": "a"}, day="soon")


def test_coroutine_is_awaited(bench):
    async def later() -> str:
        return await asyncio.sleep(0, "done")

    assert call(bench, later).text == "done\n"


def test_frame_is_text_for_the_model_and_a_table_for_the_user(bench):
    def table():
        return pd.DataFrame({"price": [3]})

    outcome = call(bench, table)
    assert "price" in outcome.text and "<table" in outcome.displays[0]["text/html"]


def test_exception_is_a_result_with_the_functions_own_traceback(bench):
    def broken():
        return {}["nothing"]

    outcome = call(bench, broken)
    assert outcome.is_error and "KeyError: 'nothing'" in outcome.stderr
    assert "function.py" not in outcome.stderr.replace("test_function.py", "")


def test_function_that_cannot_be_a_tool_is_refused_with_the_cure():
    def fit(frame: pd.DataFrame): ...

    with pytest.raises(SettingError, match=r"fit can't be a tool: .*DataFrame.*Annotate"):
        from_function(fit)
    with pytest.raises(SettingError, match="Rename <lambda>"):
        from_function(lambda: None)
