"""Keeping the user's edits to a file that replayed Python would write again."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dline_jupyter.archive import notebooks
from dline_jupyter.archive.entries import Result
from dline_jupyter.archive.tree import Tree
from dline_jupyter.messages import FileWrite
from dline_jupyter.tools.running.writes import DIGEST_CHARACTERS, short_digest


def edited_files(tree: Tree, folder: Path, written: Sequence[FileWrite]) -> list[Path]:
    """Those of these files that are neither as the agent once found them nor as it once left them."""
    if not written:
        return []
    results = [node.entry for node in tree.nodes.values() if isinstance(node.entry, Result)]
    agents = {each.after for result in results for each in result.written}
    agents |= {result.change.after[:DIGEST_CHARACTERS] for result in results if result.change}
    edited = []
    for each in written:
        path = (folder / each.path.replace("\0", "")).resolve()
        if path.is_relative_to(folder) and path.is_file():
            known = {each.before, notebooks.last_written(tree.database, str(path)), *agents}
            if short_digest(path) not in known:
                edited.append(path)
    return edited


@contextmanager
def put_back(paths: Sequence[Path]) -> Iterator[None]:
    """The code still runs, for its variables. The copies lie beside the files, in case of a crash."""
    copies = {}
    for path in paths:
        with tempfile.NamedTemporaryFile(
            prefix=f"{path.name}.", suffix=".yours", dir=path.parent, delete=False
        ) as copy:
            copies[path] = shutil.copy2(path, copy.name)
    try:
        yield
    finally:
        for path, copy_name in copies.items():
            Path(copy_name).replace(path)
