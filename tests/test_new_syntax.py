"""What users can write in the newest Pythons."""

import sys

import pytest

from dline_jupyter import SettingError
from dline_jupyter.agent.descriptions import describe
from dline_jupyter.structured.answer_type import AnswerType
from dline_jupyter.tools.function import from_function
from tests.undo.conftest import bench as bench
from tests.undo.conftest import start as start

pytestmark = pytest.mark.skipif(sys.version_info < (3, 15), reason="the syntax is Python 3.15's")


def defined(source):
    namespace = {}
    exec(f"from typing import Annotated, Literal\n{source}", namespace)
    return namespace["made"]


def test_name_that_is_imported_lazily_is_no_variable_and_its_first_use_is_no_change(bench):
    bench.user("lazy import fractions\nlazy from decimal import Decimal\nlazy import nonesuch")
    bench.user("def half(): return fractions.Fraction(1, 2)")
    assert bench.turn("half(); Decimal(1)") == ""
    assert "half: function" in bench.sent and "lazy_import" not in bench.sent


def test_lazy_import_that_fails_is_the_error_of_the_code_that_uses_it(bench):
    bench.user("lazy import nonesuch")
    assert bench.turn("nonesuch.run()") == ""
    assert "No module named 'nonesuch'" in bench.provider.turns[-1].last.text


def test_undo_restores_what_was_imported_lazily(bench, tmp_path, monkeypatch):
    (tmp_path / "price_list.py").write_text("RATES = [1]")
    monkeypatch.syspath_prepend(tmp_path)
    bench.user("lazy from price_list import RATES\nlazy import fractions")
    assert bench.turn("RATES.append(2); fractions = 3") == "fractions: replaced · RATES: 1 → 2 items"
    bench.undo()
    bench.user("assert RATES == [1] and fractions.Fraction(1) == 1")


def test_undo_restores_what_a_frozendict_holds(bench):
    bench.user("MISSING = sentinel('MISSING'); plan = frozendict(steps=[1], rest=MISSING)")
    assert bench.turn("plan['steps'].append(2)") == "plan: contents changed"
    bench.undo()
    assert bench.variables["plan"]["steps"] == [1]


@pytest.mark.parametrize(
    "made",
    [
        "@dataclasses.dataclass(slots=True)\nclass Box:\n    items: list[int]",
        "@dataclasses.dataclass(frozen=True)\nclass Box[T]:\n    items: list[T]\n    type Key = str",
        "class Box(typing.NamedTuple):\n    items: list[Undefined]",
        "class Box:\n    size: int = 1\n    def __init__[T](self, items: T) -> None: self.items = items",
    ],
)
def test_undo_restores_an_annotated_class_and_its_instance(bench, made):
    bench.user(f"import dataclasses, typing\n{made}\nbox = Box([1]); Box.label = 'old'")
    bench.turn("box.items.append(2); Box.label = 'new'; box.label")
    assert "Not restored" not in bench.undo()
    bench.user("assert box.items == [1] and box.label == 'old'")


def test_frozendict_is_described_as_a_dict_is_with_its_secrets_masked():
    value = defined("made = frozendict(host='db', password='hunter2-Zq81')")
    told = describe("login", value, samples=True)
    assert told == "frozendict, 2 items\n{'host': 'db', 'password': [redacted key]}"


def test_alias_is_the_schema_that_it_stands_for():
    alias = AnswerType(defined("type Mood = Literal['good', 'bad']\ntype made = list[Mood]"))
    assert alias.strict_schema == AnswerType(defined("made = list[Literal['good', 'bad']]")).strict_schema
    assert alias.read('{"value": ["bad"]}') == ["bad"]


def test_tool_takes_a_parameters_description_from_an_alias():
    plain = from_function(defined("def made(city: Annotated[str, 'In English']): pass"))
    aliased = from_function(defined("type City = Annotated[str, 'In English']\ndef made(city: City): pass"))
    assert aliased.definition == plain.definition


def test_tool_whose_annotation_names_nothing_is_refused_with_the_name():
    with pytest.raises(SettingError, match=r"made can't be a tool: .*Customer"):
        from_function(defined("def made(customer: Customer): pass"))
