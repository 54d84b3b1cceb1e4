import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError


@pytest.fixture
def notebook(provider, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    provider.call("python", code="open('made', 'w').close()")
    provider.say("All made.")
    sources = "%load_ext dline_jupyter", "%dline make it", "%context", "/status"
    return nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))


def test_approval_that_nobody_can_give_fails_the_cell(notebook, tmp_path):
    with pytest.raises(CellExecutionError, match="DLINE_PERMISSION_MODE"):
        NotebookClient(notebook).execute(cwd=tmp_path)
    assert not (tmp_path / "made").exists()
    assert notebook.cells[2].outputs == []


def test_notebook_runs_unattended_and_saves_no_widget(notebook, tmp_path, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    NotebookClient(notebook).execute(cwd=tmp_path)
    assert (tmp_path / "made").exists()
    assert "All made." in notebook.cells[1].outputs[0].data["text/html"]
    assert "Context Usage" in notebook.cells[2].outputs[0].data["text/html"]
    assert "widget-view" not in nbformat.writes(notebook)
    assert "model_name" not in nbformat.writes(notebook)
