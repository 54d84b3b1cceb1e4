"""Which notebook a kernel is serving. Records and cell ids say so, and a name alone never does."""

from pathlib import Path

from dline_jupyter.archive import notebooks
from dline_jupyter.archive.database import Database
from dline_jupyter.archive.notebooks import Standing
from dline_jupyter.errors import SettingError
from dline_jupyter.host import Cell
from dline_jupyter.replay import first_release, rebuilding, saved
from dline_jupyter.replay.notebook import Notebook, filed_in
from dline_jupyter.replay.saved import SavedNotebook


def of_cell(database: Database, cell: Cell) -> Notebook:
    """The notebook at the path that the front end gives."""
    file = saved.read(cell.notebook) if cell.notebook else None
    return _identified(Notebook(database, cell.notebook, cell.loader, file), cell.id)


def by_name(database: Database, path: str) -> Notebook:
    """For a headless run that the `notebook` setting guides. It gets a copy, as with `by_prompt`."""
    if not (file := saved.read(path)):
        raise SettingError(f"The setting notebook names {path}, which can't be read as a notebook.")
    return _identified(Notebook(database, saved=file), "")


def by_prompt(database: Database, folder: Path, prompt: str) -> Notebook | str:
    """For papermill and nbconvert, which give no path. Failing that, a sentence on why, or nothing.

    The run gets a copy of the conversation, because what it makes goes into another file.
    """
    holders = {}
    problems = []
    for path, file in saved.in_folder(folder):
        if ids := [id for id, record in file.records.items() if record.text == prompt]:
            holders[path] = ids[0], file
        elif any(prompt in cell.source for cell in file.cells):
            problems += [f"{path.name}: {problem}" for problem in file.problems]
    if len({id for id, _ in holders.values()}) > 1:
        names = ", ".join(path.name for path in holders)
        return f"Several notebooks hold this prompt ({names}). To replay one, name it in DLINE_NOTEBOOK."
    if not holders:
        return " ".join(problems)
    # The output of a run that is under way holds only some of its input's records.
    file = max((file for _, file in holders.values()), key=lambda file: len(file.records))
    return _identified(Notebook(database, saved=file), "")


def _identified(notebook: Notebook, running: str) -> Notebook:
    database = notebook.database
    file = notebook.saved or SavedNotebook()
    holders = notebooks.holding(database, file.records, {running, *file.cell_ids})
    here = notebooks.at_path(database, notebook.path)
    if here and (here in holders or _is_same_without_records(notebook, here)):
        notebook.load(here)
    elif holders and _has_moved(notebook, holders[0]):
        notebook.load(holders[0])
        notebook.store()
    elif holders:
        rebuilding.copy(notebook, filed_in(database, holders[0].id)[0], {running, *file.cell_ids})
    else:
        first_release.adopt(notebook, running)
    rebuilding.take_in(notebook)
    return notebook


def _is_same_without_records(notebook: Notebook, here: Standing) -> bool:
    """For a file that can't be read, was never saved, or has neither outputs nor cell ids."""
    file = notebook.saved
    if not file or (notebook.loader and notebook.loader == here.loader):
        return True
    if file.cell_ids:
        return here.loader in file.cell_ids
    prompts = [each.record.text for each in filed_in(notebook.database, here.id)[0].values()]
    return any(prompt in cell.source for prompt in prompts for cell in file.cells)


def _has_moved(notebook: Notebook, before: Standing) -> bool:
    """Whether this is that notebook renamed, and no copy: no other file near either holds the same."""
    if not notebook.path:
        return False
    file = notebook.saved or SavedNotebook()
    ours = {*file.records, *file.cell_ids}
    for folder in {Path(path).parent for path in (notebook.path, before.path) if path}:
        for other in (other for path, other in saved.in_folder(folder) if str(path) != notebook.path):
            holders = notebooks.holding(notebook.database, other.records, other.cell_ids)
            if before in holders or not ours.isdisjoint({*other.records, *other.cell_ids}):
                return False
    # One with no path was a headless run, or has lost its name to a newer notebook.
    return bool(before.path) or not file.records
