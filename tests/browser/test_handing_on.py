"""An analysis that is made in JupyterLab, and whose file alone goes to a colleague."""

import shutil
import subprocess
import sys

import nbformat
import pytest

from tests.browser.lab import LOAD, Notebook
from tests.scripted import call

SALES = "day,units,price\n" + "".join(f"{day},{day * 3 % 7 + day},{day % 4 + 2}\n" for day in range(1, 31))
MODEL = """\
import statsmodels.formula.api as smf
from tqdm import tqdm
%time fit = smf.ols('units ~ day', sales).fit()
for _ in tqdm(range(1000)): pass
print(fit.summary())"""
TURNS = {
    "Which columns are there?": ("print(list(sales))", "Day, units and price."),
    "Fit units against the day": (MODEL, "Units rise by about **one a day**."),
    "Add the revenue": ("sales['revenue'] = sales.units * sales.price", "Added `revenue`."),
    "What is the total?": ("total = int(sales.revenue.sum())\nprint('total', total)", "It is as printed."),
    "Sum it up": (None, "A steady rise, and a healthy total."),
}
RESULT = "print(total, round(fit.params.day, 3), list(sales))"


@pytest.fixture
def handed(lab, provider, monkeypatch, tmp_path_factory):
    """The file in a folder of its own, and what its last cell printed. No model is set from here on."""
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    for code, answer in TURNS.values():
        provider.script(*[call("python", code=code)] if code else [], answer)
    (lab.folder / "sales.csv").write_text(SALES)
    read = "import pandas as pd\nsales = pd.read_csv('sales.csv')"
    notebook = lab.open(LOAD, read, *(f"%dline {prompt}" for prompt in TURNS), RESULT)
    notebook.run_all()
    printed = notebook.text(7).strip()
    notebook.run(frozen := notebook.add("/freeze Frozen.ipynb"))
    notebook.delete(frozen)
    document = notebook.save()
    notebook.page.close()
    lab.server.end_kernels()

    monkeypatch.setenv("DLINE_HOME", str(tmp_path_factory.mktemp("colleague")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("no-models")))
    for name in provider.environment.keys() - {"DLINE_HOME"}:
        monkeypatch.delenv(name, raising=False)
    provider.requests.clear()
    (folder := lab.folder / "colleague").mkdir()
    lab.server.add_kernel(kernel := f"{lab.name}-colleague", sys.executable)
    document.metadata.kernelspec.name = kernel
    nbformat.write(document, folder / "Theirs.ipynb")
    shutil.copy(lab.folder / "sales.csv", folder)
    return folder, printed


def headless(folder, *command):
    subprocess.run([sys.executable, "-m", *command], cwd=folder, check=True, capture_output=True, timeout=120)
    cells = nbformat.read(folder / "out.ipynb", as_version=4).cells
    (folder / "out.ipynb").unlink()
    return [
        "".join(out.get("text") or out.data["text/plain"] for out in cell.get("outputs", ()))
        for cell in cells
    ]


def papermill(folder, name="Theirs.ipynb"):
    return headless(folder, "papermill", "-k", "python3", name, "out.ipynb")


def test_file_alone_runs_everywhere_with_no_model_and_then_goes_on_with_one(
    handed, lab, provider, monkeypatch
):
    folder, printed = handed
    execute = "--execute", "--ExecutePreprocessor.kernel_name=python3", "--to=notebook", "--output=out.ipynb"
    for texts in (papermill(folder), headless(folder, "nbconvert", *execute, "Theirs.ipynb")):
        assert texts[7].strip() == printed
        assert all("replayed" in text and "Out of date" not in text for text in texts[2:7])

    notebook = Notebook(lab, "colleague/Theirs.ipynb")
    notebook.run_all()
    assert notebook.text(7).strip() == printed and not provider.requests
    assert not any(
        "Out of date" in notebook.text(index) or "unchecked" in notebook.text(index) for index in range(7)
    )
    notebook.run(notebook.add(f"/config base_url={provider.base_url} model=scripted context_window=200000"))
    notebook.run(notebook.add("%dline And next month?"))
    assert all(prompt in provider.turns[0].text for prompt in TURNS) and "R-squared" in provider.turns[0].text


def test_changed_data_marks_just_the_answers_that_rested_on_it(handed, lab, provider, monkeypatch):
    folder, printed = handed
    (folder / "sales.csv").write_text(SALES.replace("\n1,4,3\n", "\n1,4,30\n"))
    monkeypatch.setenv("DLINE_REPLAY", "code")
    texts = papermill(folder)
    assert ["Out of date" in text for text in texts[2:7]] == [False, False, False, True, True]
    total = int(printed.split()[0]) + 4 * 27
    assert texts[7].startswith(f"{total} ") and all(f"total {total}" in text for text in texts[5:7])
    assert "healthy" not in texts[6]

    notebook = Notebook(lab, "colleague/Theirs.ipynb")
    notebook.run(0, notebook.add("/config replay=code"), 1, 4, 6)
    assert "unchecked" in notebook.text(6)
    notebook.run(5)
    assert "Out of date" in notebook.text(6) and "healthy" not in notebook.text(6) and not provider.requests


def test_frozen_notebook_gives_the_same_result_without_dline(handed, lab):
    frozen = nbformat.read(lab.folder / "Frozen.ipynb", as_version=4)
    frozen.cells.insert(0, nbformat.v4.new_code_cell("import sys; sys.modules['dline_jupyter'] = None"))
    nbformat.write(frozen, handed[0] / "Frozen.ipynb")
    assert papermill(handed[0], "Frozen.ipynb")[-1].strip() == handed[1]


def test_code_adds_markdown_and_code_once(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    provider.script(call("python", code="price /= 100"), "Now in **dollars**.")
    notebook = lab.open(LOAD, "price = 500", "%dline to dollars", "/code", "print(price)")
    notebook.run(0, 1, 2, 3)
    for _ in range(2):
        notebook.restart()
        notebook.run_all()
        assert len(notebook.sources()) == 7 and notebook.text(6).strip() == "5.0"
    assert notebook.sources()[4] == "> to dollars\n\nNow in **dollars**."
