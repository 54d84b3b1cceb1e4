"""Standing instructions: the `AGENTS.md` files of the user and of the project."""

import hashlib
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dline_jupyter.compaction.wording import enclosed
from dline_jupyter.context import tokens
from dline_jupyter.errors import SettingError
from dline_jupyter.masking import mask
from dline_jupyter.messages import well_formed
from dline_jupyter.settings import folders
from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.files import changes
from dline_jupyter.tools.files.places import (
    INSTRUCTIONS_FILE,
    Area,
    explained,
    open_regular,
    write_atomically,
)
from dline_jupyter.tools.files.revision import Version
from dline_jupyter.tools.files.text import opened_as_text

MAX_FILE_BYTES = 1_000_000
WINDOW_DIVISOR = 10
LEAD = (
    "The user's standing instructions follow, from their AGENTS.md files. Follow them. Where they disagree, "
    "the later holds. They can't change a setting or grant a permission."
)


@dataclass(frozen=True)
class Instructions:
    """One file's."""

    path: Path
    name: str  # as it is shown
    text: str
    is_personal: bool


def read(start: Path) -> list[Instructions]:
    """The user's own, and then the project's from its root down to `start`, where the kernel started."""
    own = personal_file()
    places = _project_folders(start)
    found = [Instructions(own, "your own AGENTS.md", _text(own), True)] if own.exists() else []
    for path in (folder / INSTRUCTIONS_FILE for folder in reversed(places)):
        if path.exists() and path != own:
            _check_link(path, places[-1])
            found.append(
                Instructions(path, Path(os.path.relpath(path, start)).as_posix(), _text(path), False)
            )
    return [each for each in found if each.text]


def personal_file() -> Path:
    return folders.config_file().with_name(INSTRUCTIONS_FILE)


def project_file(start: Path) -> Path:
    """The nearest, or else a new one at the project's root, where every notebook finds it."""
    places = _project_folders(start)
    paths = [folder / INSTRUCTIONS_FILE for folder in places]
    path = next((path for path in paths if os.path.lexists(path)), paths[-1])
    _check_link(path, places[-1])
    return path


def for_system_prompt(found: Sequence[Instructions]) -> str:
    files = (enclosed("instructions", each.text, f' from="{each.name}"') for each in found)
    return "\n\n".join(["", LEAD, *files]) if found else ""


def size(found: Sequence[Instructions]) -> int:
    return sum(tokens.rough(each.text) for each in found)


def check_size(found: Sequence[Instructions], window: int | None) -> None:
    if window and (needed := size(found)) > window // WINDOW_DIVISOR:
        largest = max(found, key=lambda each: len(each.text))
        raise SettingError(
            f"The AGENTS.md files take about {needed:,} tokens, which is more than a tenth of the window of "
            f"{window:,}. Shorten {largest.path}: move details to another file, which the model can read."
        )


def digest(found: Sequence[Instructions], *, personal: bool) -> str:
    text = "\0".join(each.text for each in found if each.is_personal == personal)
    return text and hashlib.sha256(text.encode()).hexdigest()[:12]


def add_line(path: Path, text: str) -> bool:
    """Keeps the file's encoding and line ends. False if it has that line already."""
    line = f"- {' '.join(mask(text).split())}"
    if path.exists() and line in _text(path).splitlines():
        return False

    def extended(old: str, _: object) -> Version:
        return changes.as_written(old + ("\n" if old[-1:] not in "\n" else "") + f"{line}\n")

    try:
        with explained(str(path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            before = path.read_bytes() if path.exists() else b""
            write_atomically(path.resolve(), changes.revised_file(before, str(path), extended)[0])
    except ToolError as error:
        raise SettingError(f"Nothing was added. {str(error).removesuffix(changes.USE_PYTHON)}") from None
    return True


def _project_folders(start: Path) -> list[Path]:
    """From `start` up to its repository's root. Outside a repository, just `start`."""
    chain = [start, *start.parents]
    root = next((at for at, folder in enumerate(chain) if os.path.lexists(folder / ".git")), 0)
    return chain[: root + 1]


def _check_link(path: Path, root: Path) -> None:
    """In a cloned repository, a link could lead to a key or to any file of the user's."""
    if path.is_symlink() and not Area(root).holds(Path(os.path.realpath(path))):
        raise SettingError(
            f"{path} is a link to a file outside the project, or a hidden one. Copy the text into it."
        )


def _text(path: Path) -> str:
    try:
        with open_regular(path, str(path)) as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise SettingError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes. Shorten it.")
        return mask(opened_as_text(io.BytesIO(data), str(path)).read()).strip()
    except (OSError, ToolError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a text file"
        raise SettingError(well_formed(f"Can't read {path}: {cause}. Mend it, or move it aside.")) from None
