"""`ask()` and `requests()` beside the magics."""

import os
import subprocess
import sys

import pytest

from dline_jupyter import SettingError, simulate


def test_each_ask_starts_anew_unless_it_is_given_a_conversation(kernel, provider):
    kernel.ok(
        "from dline_jupyter import ask\n"
        "one, two = ask('Apples'), ask('Pears')\n"
        "three = ask('Plums', conversation=one.conversation)\n"
        "four = ask('Figs', conversation=three)"
    )
    assert ["Apples" in request.text for request in provider.turns] == [True, False, True, True]
    assert "Plums" in provider.turns[3].text and "Pears" not in provider.turns[3].text
    assert kernel.value("one.conversation == four.conversation != two.conversation")


def test_requests_gives_rows_that_pandas_accepts(kernel, provider):
    provider.say("Hello.", cost=0.25)
    kernel.ok("%dline Hello")
    kernel.ok("import pandas as pd\nfrom dline_jupyter import requests\nrows = pd.DataFrame(requests())")
    assert kernel.value("rows[['model', 'cost_usd']].values.tolist()") == [["scripted", 0.25]]


def test_simulated_task_compacts_more_and_costs_less_under_an_earlier_trigger():
    late, early = simulate("default"), simulate("50%")
    assert (late.trigger, early.trigger) == (167_000, 100_000) and max(early.sizes) < early.trigger
    assert early.compactions > late.compactions and early.cost_usd < late.cost_usd
    with pytest.raises(SettingError, match="economy"):
        simulate("econmy")


def test_sample_statistics_leave_the_users_own_alone(kernel):
    assert "sample-large" in kernel.ok("%dline /stats sample").text
    assert kernel.value("__import__('dline_jupyter').requests()") == []


def test_ask_runs_code_in_a_bare_ipython_shell(provider):
    provider.call("python", code="print(6 * 7)")
    code = "import IPython, dline_jupyter; IPython.InteractiveShell.instance(); dline_jupyter.ask('Go')"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"DLINE_PERMISSION_MODE": "auto"}, check=True
    )
    assert provider.turns[-1].last.text == "42\n"
