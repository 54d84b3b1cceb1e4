"""Whole conversations with real models, on a server that nobody here wrote."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import pytest

from dline_jupyter import api, ask, ask_each
from dline_jupyter.archive.entries import MessageEntry
from dline_jupyter.errors import LimitReached
from dline_jupyter.events import CompactionFailed, CompactionFinished, Notice, Replied, Retrying
from dline_jupyter.providers import embedded
from dline_jupyter.tools.running.evaluation import execute
from tests.checkups import examined, failures
from tests.kernels import Kernel
from tests.model.conftest import SMALL, TINY, started
from tests.scripted import PROTOCOLS

pytestmark = [pytest.mark.model, pytest.mark.slow, pytest.mark.timeout(1_800)]

SMALL_WINDOW = 2_048
SALES = """
import pandas as pd
sales = pd.DataFrame({"city": ["Oslo", "Lima", "Oslo", "Pune"], "units": [3, 7, 11, 20]})
"""


def diary(day):
    entries = (
        f"At {hour} o'clock the north gate counted {day * 37 + hour} walkers." for hour in range(1, 25)
    )
    return f"This is my diary for day {day}. {' '.join(entries)}\nJust say OK."


def said(desk):
    return sum(node.entry.tokens for node in desk.conversation.path if isinstance(node.entry, MessageEntry))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_conversation_runs_and_is_cached_over_each_protocol(start, monkeypatch, protocol):
    server = started(TINY, 4_096)
    monkeypatch.setenv("DLINE_API_KEY", server.key)
    desk = start(base_url=server.base_url, model="tiny", protocol=protocol, max_output_tokens=96, max_steps=3)
    for prompt in ("Say hello.", "What is the capital of France?", "Thank you."):
        with suppress(LimitReached):  # so small a model may never stop by itself
            desk.ask(prompt)

    assert desk.prompts == ["Say hello.", "What is the capital of France?", "Thank you."]
    assert desk.report.reading().budget.window == 4_096
    whole = [event.message for event in desk.seen(Replied) if not event.continues]
    assert whole and all(message.text or message.calls for message in whole)
    *_, before, last = desk.report.ledger.rows()
    assert last["cache_read_tokens"] >= 0.9 * (before["input_tokens"] + before["cache_read_tokens"])
    assert last["output_tokens"] > 0


@dataclass
class Verdict:
    mood: Literal["good", "bad"]
    is_about_tea: bool


def test_llama_cpp_holds_even_the_tiny_model_to_a_schema(start, monkeypatch):
    started(TINY, 4_096)
    desk = start(model=TINY, context_window=4_096)
    monkeypatch.setattr(api, "_runtime", lambda: desk.session.runtime)
    verdicts = ask_each("Judge this review.", ["Lovely tea.", "The kettle broke.", "Say hello."], Verdict)
    assert [type(verdict) for verdict in verdicts] == [Verdict] * 3
    assert ask("Is ice cold?", schema=bool, tools=None).value in (True, False)
    assert len(desk.report.ledger.rows()) == 4


def test_default_model_runs_code_for_a_typed_answer(start, monkeypatch):
    started(embedded.DEFAULT_MODEL, SMALL_WINDOW)
    desk = start(model=embedded.DEFAULT_MODEL, context_window=SMALL_WINDOW, max_steps=6)
    monkeypatch.setattr(api, "_runtime", lambda: desk.session.runtime)
    exec(SALES, desk.user.namespace)
    assert ask("What is the sum of the units in sales?", schema=int).value == 41


def test_with_no_key_the_model_answers_from_a_dataframe_and_leaves_a_variable(tmp_path, monkeypatch):
    started(embedded.DEFAULT_MODEL, SMALL_WINDOW)  # the download
    embedded.stop()
    monkeypatch.setattr("tests.kernels.TIMEOUT_SECONDS", 900)
    with Kernel(tmp_path, {"DLINE_PERMISSION_MODE": "auto"}) as kernel:
        kernel.ok(SALES)
        answer = kernel.ok("%dline Add up the units of each city in sales. Which has the most?").text
        assert "Pune" in answer
        assert "groupby" in answer or "idxmax" in answer

        kernel.ok("%dline Store the sum of the units column of sales in a variable named total.")
        assert kernel.value("int(total)") == 41


def test_a_conversation_of_three_windows_compacts_from_the_cache_and_is_never_refused(start):
    started(SMALL, SMALL_WINDOW)
    desk = start(model=SMALL, context_window=SMALL_WINDOW, max_steps=6)
    day = 0
    while said(desk) < 3 * SMALL_WINDOW:
        desk.ask(diary(day := day + 1))

    assert len(desk.seen(CompactionFinished)) >= 3
    assert all(event.automatic for event in desk.conversation.checkpoints())
    assert not desk.seen(Retrying | CompactionFailed)
    assert not [event for event in desk.seen(Notice) if "Context limit reached" in event.text]

    summaries = [row for row in desk.report.ledger.rows() if row["purpose"] == "summary"]
    shares = [
        row["cache_read_tokens"] / (row["cache_read_tokens"] + row["input_tokens"]) for row in summaries
    ]
    assert min(shares) >= 0.9, shares


def test_a_call_that_keeps_failing_ends_in_an_answer(start):
    started(embedded.DEFAULT_MODEL, SMALL_WINDOW)
    desk = start(model=embedded.DEFAULT_MODEL, context_window=SMALL_WINDOW, max_steps=6)
    desk.user.namespace["depths"] = [1, 2, 3]
    desk.user.run_python = lambda code, on_output: execute("raise OSError('The disk is gone')", {}, on_output)
    assert desk.ask("What is the sum of depths?").text
    assert 1 <= len(desk.user.questions) <= 4


def test_the_doctor_finds_no_fault_in_llama_cpp(start):
    started(embedded.DEFAULT_MODEL, SMALL_WINDOW)
    findings = examined(start(model=embedded.DEFAULT_MODEL, context_window=SMALL_WINDOW))
    assert not failures(findings) and findings["Cache hit"].state == "works"
