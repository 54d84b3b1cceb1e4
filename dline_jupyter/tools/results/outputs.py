"""`tool-outputs`: long results, saved where the model can read the rest of them."""

import hashlib
from contextlib import suppress
from pathlib import Path

from dline_jupyter.settings import folders
from dline_jupyter.tools.files.places import write_atomically

MAX_TOTAL_BYTES = 256 * 1024 * 1024
SWEEP_EVERY_BYTES = 8 * 1024 * 1024
NAME_CHARACTERS = 12

_unswept_bytes = SWEEP_EVERY_BYTES  # so that a kernel's first save sweeps


def path_for(text: str, folder: Path) -> Path:
    return folder / f"{hashlib.sha256(text.encode()).hexdigest()[:NAME_CHARACTERS]}.txt"


def save(text: str, folder: Path) -> None:
    """Write the text to its `path_for`. Raises OSError."""
    global _unswept_bytes
    for parent in (folders.data_folder(), folders.outputs_folder(), folder):
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path_for(text, folder), data := text.encode(), mode=0o600, durable=False)
    _unswept_bytes += len(data)
    if _unswept_bytes >= SWEEP_EVERY_BYTES:
        _unswept_bytes = 0
        _sweep()


def _sweep() -> None:
    """Remove the oldest files of all conversations, down to the limit."""
    files = []
    for path in folders.outputs_folder().glob("*/*.txt"):
        with suppress(OSError):  # another kernel may be sweeping too
            status = path.stat()
            files.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        if (total := total + size) > MAX_TOTAL_BYTES:
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()
