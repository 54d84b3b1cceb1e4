"""Changing a file: planned first, so that the user sees the diff, and then applied as it was shown."""

import hashlib
import inspect
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path

from dline_jupyter import masking
from dline_jupyter.masking import MASK, Span
from dline_jupyter.messages import Change, Outcome, well_formed
from dline_jupyter.settings import keys
from dline_jupyter.tools.base import Access, Action, Scope, ToolError
from dline_jupyter.tools.files.places import (
    INSTRUCTIONS_FILE,
    Place,
    explained,
    locate,
    open_regular,
    write_atomically,
)
from dline_jupyter.tools.files.revision import Revision, Version, revise, with_plain_ends
from dline_jupyter.tools.files.text import diagnostics, encoding_note, encoding_of

MAX_FILE_BYTES = 20_000_000
WRITE_BITS = 0o222  # root, as which many kernels run, has access even without them
USE_PYTHON = "Make the change with python, opening the file in its own encoding."

# From a file's bytes, or None if there is no file, and its name, to its new bytes.
type Plan = Callable[[bytes | None, str], tuple[bytes, Revision]]
# From a text with plain line ends, and where its secrets are, to the new text.
type Rewrite = Callable[[str, list[Span]], Version]


def revised(original: str, rewrite: Rewrite) -> Revision:
    """The change that `rewrite` makes to a text."""
    text = with_plain_ends(original)
    secrets = masking.find(text)
    new = rewrite(text, secrets)
    if new.text.count(MASK) > text.count(MASK):
        raise ToolError(
            f"{MASK} stands for a secret that is hidden from you, and must not be written. "
            "Use edit on the text around it, or ask the user to make the change."
        )
    return revise(original, Version(text, well_formed(masking.covered(text, secrets))), new)


def as_written(text: str) -> Version:
    """The model's own text. The user approves it, so no part but a provider's key may be hidden."""
    return Version(text, keys.redact(text))


def revised_file(data: bytes, name: str, rewrite: Rewrite) -> tuple[bytes, Revision]:
    """A text file's new bytes, in its own encoding."""
    encoding = encoding_of(io.BytesIO(data), name)
    original = data.decode(encoding, errors="replace")
    if original.encode(encoding, errors="replace") != data:
        raise ToolError(f"{name} would not be saved as it is in {encoding}. {USE_PYTHON}")
    revision = revised(original, rewrite)
    try:
        return revision.text.encode(encoding), revision
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise ToolError(f"{name} is in {encoding}, which has no {character}. {USE_PYTHON}") from None


def action(verb: str, path: str, plan: Plan, asked: str, scope: Scope) -> Action:
    """`asked` is what the user approves in place of a diff, if there can be none."""
    place = locate(path, scope.directory, scope.host.starting_folder)
    # What is written there is taken for the user's own word in every later conversation.
    is_instructions = INSTRUCTIONS_FILE.casefold() in (place.path.name.casefold(), Path(path).name.casefold())
    access: Access = "edit" if place.ordinary and not is_instructions else "run"
    title = f"{verb} {place.name}"
    try:
        before = _contents(place)
        after, change = _planned(place, before, plan)
    except ToolError as error:
        if place.ordinary:
            raise
        message = str(error)

        def refuse() -> Outcome:
            raise ToolError(message)

        # Even "not found" says something of a file that is not free to read, so it waits for approval.
        return Action(access, title, refuse, asked)

    def run() -> Outcome:
        if locate(path, scope.directory, scope.host.starting_folder) != place or _contents(place) != before:
            raise ToolError(f"{place.name} changed in the meantime, so nothing was written. Read it again.")
        if after != before:
            with explained(place.name):
                if scope.journal:
                    scope.journal.keep_file(place.path)
                place.path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(place.path, after)
        return Outcome(_report(place, before, after, change), change=change, basis=(change.after,))

    return Action(access, title, run, change.diff, "diff")


def _contents(place: Place) -> bytes | None:
    with explained(place.name):
        if not os.path.lexists(place.path):
            return None
        with open_regular(place.path, place.name) as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise ToolError(f"{place.name} is over {MAX_FILE_BYTES:,} bytes. Change it with python.")
            return file.read()


def _planned(place: Place, before: bytes | None, plan: Plan) -> tuple[bytes, Change]:
    # Replacing a file needs only a writable folder, which would get round the file's own protection.
    if before is not None and not (os.access(place.path, os.W_OK) and place.path.stat().st_mode & WRITE_BITS):
        raise ToolError(f"{place.name} is read-only. Ask the user before changing that.")
    after, revision = plan(before, place.name)
    diff = f"--- {'/dev/null' if before is None else place.name}\n+++ {place.name}\n{revision.hunks}"
    digests = ("" if data is None else hashlib.sha256(data).hexdigest() for data in (before, after))
    return after, Change(place.name, diff, revision.added, revision.removed, *digests)


def _report(place: Place, before: bytes | None, after: bytes, change: Change) -> str:
    if after == before:
        return f"No change to {place.name}: +0 -0 lines"
    verb = "Created" if before is None else "Changed"
    lines = (
        f"{verb} {place.name}: +{change.added} -{change.removed} lines",
        encoding_note(encoding_of(io.BytesIO(before), place.name)) if before else "",
        diagnostics(after, place.name),
        _stale_import(place),
    )
    return "\n".join(filter(None, lines))


def _stale_import(place: Place) -> str:
    """Without this, the old code fails again under a traceback that shows the new lines."""
    if place.path.suffix != ".py":
        return ""
    for name, module in sys.modules.copy().items():
        file = inspect.getattr_static(module, "__file__", None)  # plain access would wake a lazy module
        if isinstance(file, str) and file.endswith(place.path.name) and Path(file).resolve() == place.path:
            return (
                f"The kernel still runs the {name} that it imported earlier. "
                "To use this change there, importlib.reload it and import its names again."
            )
    return ""
