"""Installing into a new environment, away from the checkout and with no Node."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from dline_jupyter.version import __version__
from tests.needs import missing

ROOT = Path(__file__).parents[1]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture
def run(tmp_path, provider):
    """Runs a command with only git and the new environment on the path."""
    (programs := tmp_path / "programs").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    ours = ("PYTHON", "JUPYTER", "IPYTHON", "VIRTUAL_ENV")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)} | {
        "PATH": os.pathsep.join(map(str, (tmp_path / "environment/bin", programs))),
        "JUPYTER_CONFIG_DIR": str(tmp_path / "config"),
        "JUPYTER_DATA_DIR": str(tmp_path / "data"),
        "IPYTHONDIR": str(tmp_path / "ipython"),
        "DLINE_PERMISSION_MODE": "auto",
    }

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    run(sys.executable, "-m", "venv", "environment")
    return run


def wheel(run, folder):
    run("pip", "wheel", "--no-deps", "--wheel-dir", "wheels", ROOT)
    [built] = (folder / "wheels").iterdir()
    return built


def repository(run, folder):
    if not (ROOT / ".git").exists():
        missing("this is not a git clone")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, repository])
def test_installed_package_runs_the_quickstart_and_jupyterlab_lists_its_extension(
    source, run, tmp_path, provider
):
    run("pip", "install", "--no-compile", source(run, tmp_path), "jupyterlab")

    [listed] = [
        line for line in run("jupyter", "labextension", "list").splitlines() if "dline-jupyter" in line
    ]
    assert "enabled" in listed
    assert "OK" in listed

    provider.call("python", code="total = sum(prices)")
    provider.say("The total is twelve.")
    sources = (
        "%load_ext dline_jupyter\nprices = [3, 4, 5]",
        "%dline add up the prices",
        "%context",
        "import dline_jupyter\nprint(total, dline_jupyter.__file__)",
    )
    path = tmp_path / "job.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))), path)
    run("jupyter", "execute", "--inplace", path)
    _, turn, grid, check = (json.dumps(cell.outputs) for cell in nbformat.read(path, as_version=4).cells)
    assert "The total is twelve." in turn
    assert "Context Usage" in grid
    assert f"12 {tmp_path / 'environment'}" in check

    run("pip", "install", "--no-compile", "pandas")
    shutil.copy(ROOT / "notebooks/quickstart.ipynb", tmp_path)
    run("jupyter", "execute", "quickstart.ipynb")
    assert "dline_jupyter" not in (tmp_path / "quickstart-frozen.ipynb").read_text("utf-8")


def test_extension_has_the_version_of_the_package():
    assert json.loads((ROOT / "labextension/bundle/package.json").read_text())["version"] == __version__
