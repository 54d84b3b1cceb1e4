"""The commands that act on a conversation."""

from pathlib import Path

from dline_jupyter.agent import branches, record
from dline_jupyter.commands.arguments import Arguments, unquoted
from dline_jupyter.commands.extension import Extension
from dline_jupyter.commands.printed import Printed
from dline_jupyter.commands.script import scripts
from dline_jupyter.errors import ApprovalUnavailable, SettingError
from dline_jupyter.tools.files import write_atomically
from dline_jupyter.views import listing
from dline_jupyter.views.view import View


def compact(extension: Extension, arguments: Arguments) -> None:
    with extension.watching():
        extension.session.compact(arguments.text, extension.host.cell())


def restore(extension: Extension, arguments: Arguments) -> View:
    if number := arguments.number():
        return extension.say(extension.session.restore(number))
    return listing.checkpoints(extension.session, extension.run)


def rewind(extension: Extension, arguments: Arguments) -> View:
    number = arguments.number()
    if "--summarize" not in arguments.flags:
        return extension.say(extension.session.rewind(number, summarize=False))
    with extension.watching():
        text = extension.session.rewind(number, summarize=True, cell=extension.host.cell())
    return extension.say(text)


def resume(extension: Extension, arguments: Arguments) -> View:
    if arguments.text:
        return extension.say(extension.session.resume(arguments.text))
    return listing.listings(extension.session, extension.run)


def clear(extension: Extension, arguments: Arguments) -> View:
    return extension.say(extension.session.clear(extension.host.cell()))


def code(extension: Extension, arguments: Arguments) -> View:
    conversation = extension.session.conversation
    turns, sources = conversation.turns(), scripts(conversation.record())
    number = arguments.number() or max(sources, default=len(turns))
    branches.pick(turns, number, "turn", "/history")
    if not (source := sources.get(number)):
        return extension.say(f"Turn {number} ran no Python code successfully.")
    if extension.host.new_cell(source):
        return extension.say(f"The code of turn {number} is in the next cell.")
    if notebook := extension.host.notebook():
        reply = notebook({"action": "insert", "source": source, "kind": "code"})
        if "error" not in reply:
            return extension.say(f"The code of turn {number} is in a new cell.")
    return Printed(source)


def export(extension: Extension, arguments: Arguments) -> View:
    if not arguments.text:
        raise arguments.error("Name the file to write.")
    conversation = extension.session.conversation
    if not conversation.turns():
        raise SettingError("This conversation has no turn yet, so there is nothing to export.")
    data = record.markdown(conversation).encode(errors="replace")
    name = unquoted(arguments.text)
    try:
        path = Path(name).expanduser().resolve()
        if name.endswith("/") or (path.exists() and not path.is_file()):
            raise SettingError(f"{name} is not a file. Name one, such as conversation.md.")
        # An earlier export that this one only adds to can go without asking.
        lost = path.exists() and not (path.stat().st_size <= len(data) and data.startswith(path.read_bytes()))
        if lost and not _confirmed(extension, arguments, f"{path} already exists. Replace it?"):
            return extension.say("Nothing was written.")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
    except (OSError, RuntimeError, ValueError) as error:
        raise SettingError(
            f"Can't write {name}: {getattr(error, 'strerror', error)}. Try another path."
        ) from None
    return extension.say(f"Wrote the conversation to {path}.")


def delete(extension: Extension, arguments: Arguments) -> View:
    session = extension.session
    id = branches.resolve(session.conversation.tree, arguments.text)
    title = next((f" ({row.title})" for row in session.listings() if row.reference == id), "")
    if not arguments.text:
        session.check_readable()
    if not (title or arguments.text or session.conversation.path):
        raise SettingError("This conversation is empty. To delete another, give its id; /resume lists them.")
    if not _confirmed(extension, arguments, f"Delete conversation {id}{title} and its branches for good?"):
        return extension.say("Nothing was deleted.")
    return extension.say(session.delete(id))


def _confirmed(extension: Extension, arguments: Arguments, question: str) -> bool:
    answer = "--yes" in arguments.flags or extension.host.confirm(question)
    if answer is None:
        raise ApprovalUnavailable(f"{question} To confirm, run the command again with --yes.")
    return answer
