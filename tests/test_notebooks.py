"""The tours run top to bottom on the embedded model, with nobody there to click."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from dline_jupyter.archive.database import Database
from dline_jupyter.archive.ledger import Ledger
from dline_jupyter.providers import embedded
from tests.needs import missing

TOURS = Path(__file__).parents[1] / "notebooks"
PATIENCE_SECONDS = 1_800  # the first tour may have to download the model

# What each must show, whatever the model says.
SIGHTS = {
    "quickstart": ["715", "average_price", "Context Usage", "Total cost"],
    "context-and-compaction": ["until auto-compact", "Compacted", "Restored", "1 compaction"],
    "thresholds": ["Compression point (%)", "economy", '"trigger": 2000'],
    "cost-and-usage": ["Cache hit rate", '"unpriced_requests": 0', "sample-large", "Longest streak"],
}


def read(name):
    return nbformat.read(TOURS / f"{name}.ipynb", as_version=4)


def shown(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return "\n".join(output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs)


def test_every_tour_is_listed_here_and_kept_without_outputs():
    assert {path.stem for path in TOURS.glob("*.ipynb")} == set(SIGHTS)
    assert not any(cell.get("outputs") for name in SIGHTS for cell in read(name).cells)


@pytest.mark.model
@pytest.mark.timeout(PATIENCE_SECONDS)
@pytest.mark.parametrize("name", SIGHTS)
def test_tour_runs_and_leaves_settings_and_statistics_true(name, home, tmp_path, monkeypatch):
    if not embedded.available():
        missing("install the local extra")
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    monkeypatch.setenv("DLINE_MAX_STEPS", "5")  # a model that goes round in circles makes a poor tour
    monkeypatch.setenv("DLINE_MODEL", embedded.DEFAULT_MODEL)
    notebook = NotebookClient(read(name), resources={"metadata": {"path": tmp_path}}).execute()
    nbformat.write(notebook, tmp_path / f"{name}.ipynb")  # to read after a failure

    assert [sight for sight in SIGHTS[name] if sight not in shown(notebook)] == []
    assert not (home / "config.toml").exists()
    database = Database(home)
    models = {row["model"] for row in Ledger(database).rows()}
    database.close()
    assert models == {embedded.DEFAULT_MODEL}
