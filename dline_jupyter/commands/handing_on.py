"""The commands that hand the agent's work on: `/code`, `/freeze` and `/export`."""

import os
from pathlib import Path

from dline_jupyter.commands.arguments import CommandLine, unquoted
from dline_jupyter.commands.extension import Extension
from dline_jupyter.commands.freezing import frozen
from dline_jupyter.commands.printed import Printed
from dline_jupyter.commands.script import as_markdown, scripts
from dline_jupyter.conversation import branches
from dline_jupyter.errors import SettingError
from dline_jupyter.kernel import copies
from dline_jupyter.replay import commands
from dline_jupyter.settings import folders
from dline_jupyter.tools.files.places import write_atomically
from dline_jupyter.views.html.export import exported
from dline_jupyter.views.html.static import View

ALREADY_COPIED = "This cell has already added its code. To add it again, run /code in another cell."


def code(extension: Extension, arguments: CommandLine) -> View:
    session = extension.session
    host = extension.host
    text = f"/code {arguments.text}".strip()
    cell = host.cell()
    if filed := commands.done_before(session.progress, text, cell):
        return extension.say(ALREADY_COPIED, filed.record)
    turns = session.report.exchanges()
    sources = scripts(session.report.history())
    number = arguments.number() or max(sources, default=len(turns))
    turn = branches.pick(turns, number, "turn", "/history")
    if not (source := sources.get(number)):
        return extension.say(f"Turn {number} ran no Python code successfully.")
    if (filed := session.notebook.turn(number)) and filed.cell:
        source = copies.marked(filed.record.id, source)
    if not (_inserted(extension, as_markdown(turn), source) or host.new_cell(source)):
        return Printed(source)
    after = session.notebook.latest(session.conversation)
    record = commands.file(session.progress, text, cell, "code", after) if cell else None
    return extension.say(f"The code of turn {number} is in a new cell.", record)


def _inserted(extension: Extension, markdown: str, source: str) -> bool:
    """Only the Lab extension can add Markdown."""
    if not (page := extension.host.notebook()):
        return False
    reply = page({"action": "insert", "source": markdown, "kind": "markdown"})
    if "error" not in reply:
        reply = page({"action": "insert", "source": source, "kind": "code", "after": reply["cell"]})
    return "error" not in reply


def freeze(extension: Extension, arguments: CommandLine) -> View:
    name = unquoted(arguments.text)
    if not name.endswith(".ipynb"):
        raise arguments.error("Name the .ipynb file to write.")
    own = extension.session.notebook.path
    if own and os.path.realpath(own) == os.path.realpath(os.path.expanduser(name.replace("\0", ""))):  # noqa: PTH111
        raise SettingError("That is this notebook. Name a new file.")
    path = _written(extension, arguments, frozen(extension.session))
    return extension.say(f"Wrote {path}, which needs no Dline." if path else "Nothing was written.")


def export(extension: Extension, arguments: CommandLine) -> View:
    if not arguments.text:
        raise arguments.error("Name the file to write.")
    report = extension.session.report
    if not report.exchanges():
        raise SettingError("This conversation has no turn yet, so there is nothing to export.")
    data = exported(report.conversation_id, report.history()).encode(errors="replace")
    path = _written(extension, arguments, data)
    return extension.say(f"Wrote the conversation to {path}." if path else "Nothing was written.")


def _written(extension: Extension, arguments: CommandLine, data: bytes) -> Path | None:
    """The file that the command names. None if the user would not have it replaced."""
    name = unquoted(arguments.text)
    try:
        path = Path(name).expanduser().resolve()
        if name.endswith("/") or (path.exists() and not path.is_file()):
            raise SettingError(f"{name} is not a file. Name one, such as conversation.md.")
        # An earlier file that this one only adds to can go without asking.
        lost = path.exists() and not (path.stat().st_size <= len(data) and data.startswith(path.read_bytes()))
        if lost and not extension.confirmed(arguments, f"{path} already exists. Replace it?"):
            return None
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
    except (OSError, RuntimeError, ValueError) as error:
        raise SettingError(
            f"Can't write {name}: {getattr(error, 'strerror', error)}. Try another path."
        ) from None
    here = folders.working_directory()
    return path.relative_to(here) if path.is_relative_to(here) else path  # the notebook may be shared
