import msgspec
import pytest

from dline_jupyter.context import tokens
from dline_jupyter.messages import Task
from dline_jupyter.tools import builtin
from dline_jupyter.tools.base import ToolError


def definitions(small):
    return msgspec.json.encode(
        [
            tool.definition
            for tool in builtin.offered(small=small, has_page=False)
            if tool.name not in ("recall", "subagent")
        ]
    ).decode()


def test_definitions_are_small():
    assert tokens.count(definitions(False)) < 1_200
    assert tokens.count(definitions(True)) < 90


def test_only_tools_that_change_state_keep_their_order(bench):
    assert [name for name, tool in bench.tools.items() if not tool.ordered] == [
        "bash",
        "read",
        "search",
        "recall",
        "subagent",
    ]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ('{"path": "a', "one JSON object"),
        ("[]", "one JSON object"),
        ('{"path": ' + "[" * 100_000, "one JSON object"),
        ('{"path": "\\ud800"}', "one JSON object"),
        ("", r"missing required field `path`. read takes: path, offset \(optional\), limit \(optional\)"),
        ('{"file": "a"}', "no argument `file`"),
        ('{"path": null}', "Expected `str`"),
        ('{"path": "a", "limit": 0}', ">= 1"),
    ],
    ids=range(8),
)
def test_malformed_arguments_say_what_is_wrong(bench, arguments, error):
    with pytest.raises(ToolError, match=error):
        bench.tools["read"].prepare(arguments, bench.scope)


def test_numbers_in_quotes_and_nulls_are_understood(bench):
    bench.file("a", "x\ny")
    assert bench.run("read", path="a", offset="2", limit=None).text == "2\ty"


def test_todo_takes_items_strings_and_checklists(bench):
    items = [
        {"text": "load", "status": "done"},
        {"content": "fit", "status": "in_progress"},
        "- [x] a",
        "plot",
    ]
    action = bench.prepare("todo", items=items)
    outcome = action.run()
    assert outcome.todo == (Task("load", "done"), Task("fit", "active"), Task("a", "done"), Task("plot"))
    assert (outcome.text, action.access) == ("2 / 4 done", "free")
    assert bench.run("todo", items=[]).todo == ()


@pytest.mark.parametrize("item", ["", {"status": "done"}, {"text": "a", "status": "maybe"}, 3])
def test_bad_todo_item_is_an_error(bench, item):
    with pytest.raises(ToolError):
        bench.run("todo", items=[item])
