"""What commands say of the turns that they take away, and how a kernel finds its notebook."""

import nbformat
import pytest

from tests.kernels import Kernel
from tests.sessions import prose


def saved_with_answer(kernel, path):
    [output] = kernel.ok("%dline about owls", cell="a").outputs
    outputs = [nbformat.v4.new_output("display_data", output["data"])]
    cell = nbformat.v4.new_code_cell("%dline about owls", id="a", outputs=outputs)
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), path)
    kernel.ok("%reload_ext dline_jupyter")


def test_restore_counts_the_turns_that_it_sets_aside_and_names_the_way_back(kernel, provider):
    provider.respond = lambda request: prose(300)
    kernel.ok("%dline one\n%dline two\n%compact\n%dline three\n%dline four")
    said = kernel.ok("/restore 1").text
    assert "2 turns were set aside" in said
    assert "4 turns" in kernel.ok("/resume " + said.split("/resume ")[1].split()[0]).text


def test_delete_names_another_notebook_that_would_lose_its_conversation(kernel, provider):
    kernel.ok("%dline one")
    id = kernel.value(
        "__import__('dline_jupyter.commands.extension').commands.extension.current().session.conversation.id"
    )
    with Kernel(kernel.directory, notebook="other.ipynb") as other:
        assert "analysis.ipynb" in other.fails(f"/delete {id}", stdin=False)


def test_vs_code_names_the_notebook_and_its_cell_ids_are_not_the_files(kernel, provider):
    saved_with_answer(kernel, path := kernel.directory / "analysis.ipynb")
    kernel.ok(f"__import__('os').environ.pop('JPY_SESSION_NAME'); __vsc_ipynb_file__ = {str(path)!r}")
    assert "replayed" in kernel.ok("%dline about owls", cell="vscode-notebook-cell:/a#W0").text


@pytest.mark.parametrize("is_named", [True, False])
def test_headless_run_among_two_notebooks_with_one_prompt_needs_the_setting(is_named, kernel, provider):
    saved_with_answer(kernel, kernel.directory / "first.ipynb")
    kernel.ok("/config replay=off")
    saved_with_answer(kernel, kernel.directory / "second.ipynb")
    kernel.ok("%config Dline.replay = 'auto'")
    kernel.ok(f"%config Dline.notebook = {'first.ipynb' if is_named else ''!r}")
    text = kernel.ok("%dline about owls", cell="", stdin=False).text
    assert ("replayed" in text, "DLINE_NOTEBOOK" in text) == (is_named, not is_named)


def test_conversation_in_vs_code_goes_on_and_replays_though_its_cells_are_numbered_anew(provider, tmp_path):
    """VS Code sends a cell's URI as its id, which goes by the cell's place when the file was opened."""
    path, prompts = tmp_path / "analysis.ipynb", ["%dline about owls", "%dline about bats"]
    start = f"__import__('os').environ.pop('JPY_SESSION_NAME'); __vsc_ipynb_file__ = {str(path)!r}"

    def session(sources, first):
        with Kernel(tmp_path, provider.environment, load=False) as kernel:
            kernel.ok(start, cell="")
            runs = [
                kernel.ok(source, cell=f"vscode-notebook-cell:{path}#W{number}sZmlsZQ%3D%3D")
                for number, source in enumerate(["%load_ext dline_jupyter", *sources], first)
            ]
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        for cell, run in zip(cells, runs[1:], strict=True):
            cell.outputs = [nbformat.v4.new_output("display_data", each["data"]) for each in run.outputs]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
        return ["replayed" in run.text for run in runs[1:]]

    assert session(prompts, 0) == [False, False]
    assert session([*prompts, "%dline and moths"], 1) == [True, True, False]
    assert len(provider.turns) == 3 and "owls" in provider.turns[2].text and "bats" in provider.turns[2].text


def test_resume_counts_the_older_conversations_and_finds_them(kernel, provider):
    kernel.ok("from dline_jupyter import ask\nask('About Penguins')\nfor n in range(24): ask(f'Row {n}')")
    listed = kernel.ok("/resume").text
    assert "And 5 older" in listed and "Penguins" not in listed
    found = kernel.ok("/resume penguins").text
    assert "About Penguins" in found and "Row" not in found
    assert "no conversation" in kernel.fails("/resume walruses")
