"""`/code` and `/freeze`, in real kernels."""

import nbformat
import pytest

from tests.kernels import Kernel
from tests.scripted import call

LOAD = "%load_ext dline_jupyter"


@pytest.fixture(autouse=True)
def no_questions(home, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")


def save(kernel, *sources):
    cells = [nbformat.v4.new_code_cell(source, id=f"c{at}") for at, source in enumerate(sources)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), kernel.directory / "analysis.ipynb")
    return [kernel.run(source, cell=f"c{at}") for at, source in enumerate(sources)]


def test_after_code_run_all_applies_nothing_twice_and_adds_no_cell(provider, tmp_path):
    provider.respond = lambda request: (
        "Divided." if request.last.role == "tool" else call("python", code="price /= 100")
    )
    sources = [LOAD, "price = 500", "%dline to dollars", "/code"]
    with Kernel(tmp_path, load=False) as kernel:
        sources.append(save(kernel, *sources)[-1].reply["payload"][0]["text"])
    with Kernel(tmp_path, load=False) as kernel:
        for _ in range(2):  # replayed, and then asked again
            runs = save(kernel, *sources)
            assert kernel.value("price") == 5 and not runs[3].reply["payload"] and "Skipped" in runs[4].text
        kernel.ok(sources[4])
        assert kernel.value("price") == 0.05
        edited = save(kernel, *sources[:4], sources[4].replace("/= 100", "/= 10"))[-1]
        assert "edited copy" in edited.error and kernel.value("price") == 5


def test_freeze_keeps_the_users_statements_in_order_around_the_prompts(kernel, provider):
    provider.script(call("python", code="b = a + 1"), "Added <script>x</script>.", "Nothing to run.")
    save(
        kernel,
        f"import math\n{LOAD}\n%config Dline.effort = 'low'",
        "a = 1\n%dline add one\nc = b",
        "%%dline\ntwo\nlines\n",
        "%context",
        "/status",
        "%dline",
    )
    kernel.ok("/freeze frozen.ipynb")
    frozen = nbformat.read(kernel.directory / "frozen.ipynb", as_version=4)
    nbformat.validate(frozen)
    assert [cell.source for cell in frozen.cells if cell.cell_type == "code"] == [
        "import math",
        "a = 1",
        "b = a + 1",
        "c = b",
    ]
    first, second = (cell.source for cell in frozen.cells if cell.cell_type == "markdown")
    assert first.startswith("> add one") and "<script>" not in first and "Nothing to run" in second


@pytest.mark.parametrize(
    ("source", "path", "message"),
    [
        ("for n in (1, 2):\n    %dline count", "f.ipynb", "Cell 1 uses Dline"),
        ("from dline_jupyter import ask", "f.ipynb", "Cell 1 uses Dline"),
        ("1 / 0\n%dline never ran", "f.ipynb", "cell 1 has no answer"),
        ("a = 1", "analysis.ipynb", "this notebook"),
        ("a = 1", "f.py", ".ipynb"),
    ],
)
def test_freeze_names_what_stops_it(source, path, message, kernel):
    save(kernel, source)
    kernel.settle()
    assert message in kernel.fails(f"/freeze {path} --yes")
    assert not list(kernel.directory.glob("f.*"))


def test_colleague_continues_from_the_last_turn_when_code_came_after_it(provider, tmp_path):
    provider.call("python", code="a = 1")
    with Kernel(tmp_path, load=False) as kernel:
        runs = save(kernel, LOAD, "%dline about owls", "/code")
    document = nbformat.read(path := tmp_path / "analysis.ipynb", as_version=4)
    for cell, run in zip(document.cells, runs, strict=True):
        cell.outputs = [nbformat.v4.new_output("display_data", output["data"]) for output in run.outputs]
    nbformat.write(document, path)
    with Kernel(tmp_path, {"DLINE_HOME": str(tmp_path / "theirs")}) as kernel:
        kernel.ok("%dline more")
    assert "about owls" in provider.turns[-1].text
