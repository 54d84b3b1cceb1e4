import pytest

SETUP = """
from dataclasses import asdict as _asdict
from dline_jupyter.commands.extension import current as _current
from dline_jupyter.host import Decision as _Decision, Question as _Question
_host = _current().host
_question = _Question("1", "python", "Python", "import os\\nos.remove('x')  # \\r\\x1b[2Ksafe", "python")
_host.activity();
"""


@pytest.fixture(autouse=True)
def host(kernel):
    kernel.ok(SETUP)


def test_cell_names_its_id_run_and_notebook(kernel):
    kernel.ok("a, b = _host.cell(), _host.cell()", cell="one")
    kernel.ok("c = _host.cell()", cell="one")
    kernel.ok("d = _host.cell()", cell="")
    assert kernel.value("[a.id, a.notebook, a == b, a.run == c.run, d.has_saved_id]") == [
        "one",
        str(kernel.directory / "analysis.ipynb"),
        True,
        False,
        False,
    ]


def test_variables_are_the_users_own(kernel):
    kernel.ok("import math\nx = 1\n_private = 2\nexit = 3\nx")
    assert sorted(kernel.value("list(_host.variables())")) == ["exit", "x"]


def test_activity_has_the_users_cells_and_last_error_but_not_dlines(kernel):
    kernel.ok("_host.activity();\n%dline /help")
    kernel.ok("x = 1")
    kernel.fails("{}['price']")
    kernel.ok("/help")
    kernel.fails("/effort enormous")
    assert kernel.value("_asdict(_host.activity())") == {
        "cells": ["x = 1", "{}['price']"],
        "error": "KeyError: 'price'\nRaised at line 1 of the cell",
        "python": ["x = 1\n", "{}['price']\n"],
    }


def test_error_names_the_cells_line_and_the_users_file_but_no_library(kernel):
    (kernel.directory / "loader.py").write_text("import json\ndef load():\n    json.loads('{')\n")
    kernel.fails("import runpy\nrunpy.run_path('loader.py')['load']()")
    assert kernel.value("_host.activity().error").endswith("\nRaised at line 2 of the cell, in loader.py:3")


def test_error_is_still_known_to_a_second_prompt(kernel):
    kernel.fails("1 / 0")
    assert kernel.value("[_host.activity(), _host.activity().error][1]").startswith("ZeroDivisionError")


def test_later_success_clears_the_error(kernel):
    kernel.fails("1 / 0")
    kernel.ok("x = 1")
    assert kernel.value("_host.activity().error") == ""


@pytest.mark.parametrize(
    ("typed", "verdict", "reason"),
    [
        ("y", "allow", ""),
        (" Allow ", "allow", ""),
        ("k", "allow-for-kernel", ""),
        ("", "deny", ""),
        ("n", "deny", ""),
        ("no, use the copy", "deny", "use the copy"),
        ("no deleting", "deny", "no deleting"),
        ("yes but not x", "deny", "yes but not x"),
    ],
)
def test_typed_approval(kernel, typed, verdict, reason):
    run = kernel.ok("decision = _host.approve(_question)", answers=[typed])
    assert "import os\nos.remove('x')  # \\r\\x1b[2Ksafe" in run.stdout
    assert all(word in run.prompts[0]["prompt"] for word in ("Allow", "Allow for this kernel", "Deny"))
    assert kernel.value("_asdict(decision)") == {"verdict": verdict, "reason": reason}


def test_typed_approval_spells_out_characters_that_draw_nothing(kernel):
    command = "rm é\u200b\u200f\u3164\U000e0041"
    run = kernel.ok(f"_host.approve(_Question('1', 'bash', 'Bash', {command!a}, 'bash'))", answers=["n"])
    assert r"rm é\u200b\u200f\u3164\U000e0041" in run.stdout


def test_view_is_asked_before_the_input_box(kernel):
    code = "with _host.asking(lambda q: {}): print(_host.approve(_question).verdict)"
    assert kernel.ok(code.format("_Decision('deny')")).stdout == "deny\n"
    assert kernel.ok(code.format("None"), answers=["y"]).stdout.endswith("allow\n")


def test_view_is_asked_to_confirm_where_there_is_no_input_box(kernel):
    code = "with _host.asking(lambda q: _Decision('allow')): print(_host.confirm('Sure?'))"
    assert kernel.ok(code, stdin=False).stdout == "True\n"


QUESTIONS = "[_host.approve(_question), _host.confirm('Sure?'), _host.secret('Key')]"


def test_nobody_can_be_asked_without_an_input_box(kernel):
    assert kernel.ok(f"print({QUESTIONS})", stdin=False).stdout == "[None, None, None]\n"


def test_widget_message_never_waits_for_an_input_box(kernel):
    kernel.ok("from dline_jupyter.kernel import comms")
    kernel.ok(f"comms.create('test', 'box').on_msg(lambda _: print({QUESTIONS}))")
    assert kernel.finish(kernel.send("box", {})).stdout == "[None, None, None]\n"


def test_secret_is_hidden_and_masked_from_then_on(kernel):
    run = kernel.ok(
        "key = _host.secret('Key'); print(_host.run_python('key', len).text)", answers=["sk-typed-0123456789"]
    )
    assert run.prompts == [{"prompt": "Key: ", "password": True}]
    assert "[redacted key]" in run.stdout
