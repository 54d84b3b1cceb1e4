"""The tours run top to bottom, with nobody there to click."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from dline_jupyter.archive.database import Database
from dline_jupyter.archive.ledger import Ledger
from dline_jupyter.messages import RECORD_TYPE, WIDGET_TYPE
from dline_jupyter.providers import embedded
from tests.needs import missing
from tests.scripted import call
from tests.sessions import prose

TOURS = Path(__file__).parents[1] / "notebooks"
PATIENCE_SECONDS = 1_800  # the first tour may have to download the model

# What each must show, whatever the model says.
SIGHTS = {
    "quickstart": [
        "715",
        "average_price",
        "Changed sales",
        "Undid turn 3",
        "quickstart-frozen.ipynb",
        "Context Usage",
        "Total cost",
    ],
    "context-and-compaction": ["until auto-compact", "Compacted", "Restored", " compaction"],
    "many-rows": ["Answered 5 of 6 rows", "5 from an earlier run", "Ticket("],
    "thresholds": ["Compression point (%)", "economy", "Context Usage", '"trigger": 2000'],
    "cost-and-usage": ["Cache hit rate", '"unpriced_requests": 0', "sample-large", "Longest streak"],
}
IS_SAVING = bool(os.environ.get("SAVE_TOURS"))
LONGEST = "context-and-compaction"  # four minutes on the model, so it is scripted unless it is being saved


def read(name):
    return nbformat.read(TOURS / f"{name}.ipynb", as_version=4)


def executed(name, folder):
    """The tour as it is after a run in this folder, where it is also left to read after a failure."""
    nbformat.write(read(name), folder / f"{name}.ipynb")
    notebook = NotebookClient(read(name), resources={"metadata": {"path": folder}}).execute()
    nbformat.write(notebook, folder / f"{name}.ipynb")
    return notebook


def shown(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return "\n".join(output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs)


def save(notebook, name):
    """Without records, so that a reader's first run asks their own model."""
    notebook.metadata = read(name).metadata
    for cell in notebook.cells:
        cell.metadata = {}
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop(RECORD_TYPE, None)
    nbformat.write(notebook, TOURS / f"{name}.ipynb")


def test_every_tour_is_listed_here():
    assert {path.stem for path in TOURS.glob("*.ipynb") if "frozen" not in path.stem} == set(SIGHTS)


@pytest.mark.parametrize("name", SIGHTS)
def test_tour_reads_well_unrun_and_holds_no_path_or_private_name(name):
    notebook, text = read(name), (TOURS / f"{name}.ipynb").read_text("utf-8")
    assert [sight for sight in SIGHTS[name] if sight not in shown(notebook)] == []
    assert not re.search(r"""["' >]/(tmp|home|root|Users|work|var)/|site-packages|127\.0\.0\.1""", text)
    assert not re.search(r"(from|import) dline_jupyter\.", text) and WIDGET_TYPE not in text


@pytest.mark.slow
@pytest.mark.parametrize("length", [30, 150])
def test_context_tour_shows_what_it_promises_however_wordy_the_model(
    length, provider, home, tmp_path, monkeypatch
):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    step = call("python", code="print(trips.groupby('city')['km'].sum())")
    provider.respond = lambda request: prose(length) if request.last.call_id else step
    notebook = executed(LONGEST, tmp_path)
    assert [sight for sight in SIGHTS[LONGEST] if sight not in shown(notebook)] == []
    assert not (home / "config.toml").exists()


@pytest.mark.model
@pytest.mark.timeout(PATIENCE_SECONDS)
@pytest.mark.parametrize("name", [name for name in SIGHTS if IS_SAVING or name != LONGEST])
def test_tour_runs_and_leaves_settings_and_statistics_true(name, home, tmp_path, monkeypatch):
    if not embedded.available():
        missing("install the local extra")
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    monkeypatch.setenv("DLINE_MAX_STEPS", "5")  # a model that goes round in circles makes a poor tour
    monkeypatch.setenv("DLINE_MODEL", embedded.DEFAULT_MODEL)
    notebook = executed(name, tmp_path)
    if IS_SAVING:
        save(notebook, name)

    assert [sight for sight in SIGHTS[name] if sight not in shown(notebook)] == []
    assert not (home / "config.toml").exists()
    database = Database(home)
    models = {row["model"] for row in Ledger(database).rows()}
    database.close()
    assert models == {embedded.DEFAULT_MODEL}
