"""The commands that act on a conversation."""

from pathlib import Path

from dline_jupyter.commands.arguments import CommandLine, unquoted
from dline_jupyter.commands.extension import Extension
from dline_jupyter.commands.printed import Printed
from dline_jupyter.commands.script import scripts
from dline_jupyter.conversation import branches
from dline_jupyter.errors import ApprovalUnavailable, SettingError
from dline_jupyter.phrases import plural
from dline_jupyter.session.run import Run
from dline_jupyter.tools.files.places import write_atomically
from dline_jupyter.views.html.export import exported
from dline_jupyter.views.html.static import View
from dline_jupyter.views.panels import lists


def compact(extension: Extension, arguments: CommandLine) -> View | Run[None]:
    session = extension.session
    if not session.conversation.prompts:
        return extension.say("There is nothing to compact yet.")
    return session.compact(arguments.text, extension.host.cell())


def restore(extension: Extension, arguments: CommandLine) -> View:
    if not (number := arguments.number()):
        return lists.Checkpoints(extension.session.report, extension.run).view()
    extension.session.restore(number)
    return extension.say(
        f"Restored the conversation to before compaction {number}. Files and variables are untouched."
    )


def rewind(extension: Extension, arguments: CommandLine) -> View | Run[View]:
    session = extension.session
    conversation = session.conversation
    way_back = f"/resume {conversation.id}@{conversation.head} undoes this."

    def done(_: None = None) -> View:
        return extension.say(f"Rewound to before turn {len(conversation.prompts) + 1}. {way_back}")

    if "--summarize" in arguments.flags:
        return session.recap(arguments.number(), extension.host.cell()).then(done)
    session.rewind(arguments.number())
    return done()


def resume(extension: Extension, arguments: CommandLine) -> View:
    session = extension.session
    if not arguments.text:
        session.catch_up()
        return lists.Conversations(session.report, extension.run).view()
    session.resume(arguments.text)
    turns = plural(len(session.conversation.prompts), "turn")
    return extension.say(f"Resumed conversation {session.conversation.id}, with {turns}.")


def clear(extension: Extension, arguments: CommandLine) -> View:
    session = extension.session
    previous = session.conversation
    session.clear(extension.host.cell())
    if not previous.prompts or previous.id == session.conversation.id:
        return extension.say("Started a new conversation.")
    return extension.say(f"Started a new conversation. /resume {previous.id} returns to the last one.")


def code(extension: Extension, arguments: CommandLine) -> View:
    report = extension.session.report
    turns = report.exchanges()
    sources = scripts(report.history())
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


def export(extension: Extension, arguments: CommandLine) -> View:
    if not arguments.text:
        raise arguments.error("Name the file to write.")
    report = extension.session.report
    if not report.exchanges():
        raise SettingError("This conversation has no turn yet, so there is nothing to export.")
    data = exported(report.conversation_id, report.history()).encode(errors="replace")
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


def delete(extension: Extension, arguments: CommandLine) -> View:
    session = extension.session
    id = branches.resolve(session.conversation.tree, arguments.text)
    title = next((f" ({row.title})" for row in session.report.listings() if row.reference == id), "")
    if session.unreadable and not arguments.text:
        raise session.unreadable
    if not (title or arguments.text or session.conversation.path):
        raise SettingError("This conversation is empty. To delete another, give its id; /resume lists them.")
    if not _confirmed(extension, arguments, f"Delete conversation {id}{title} and its branches for good?"):
        return extension.say("Nothing was deleted.")
    session.delete(id)
    return extension.say(
        f"Deleted conversation {id} and its saved outputs. Its cost stays in the statistics."
    )


def _confirmed(extension: Extension, arguments: CommandLine, question: str) -> bool:
    answer = "--yes" in arguments.flags or extension.host.confirm(question)
    if answer is None:
        raise ApprovalUnavailable(f"{question} To confirm, run the command again with --yes.")
    return answer
