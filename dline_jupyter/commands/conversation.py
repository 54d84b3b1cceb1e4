"""The commands that act on a conversation."""

from functools import partial

from dline_jupyter.archive import directory, notebooks, rows
from dline_jupyter.archive.entries import Ending, Prompt
from dline_jupyter.commands.arguments import CommandLine
from dline_jupyter.commands.extension import Extension
from dline_jupyter.conversation import branches
from dline_jupyter.errors import SettingError
from dline_jupyter.phrases import plural
from dline_jupyter.session.run import Run
from dline_jupyter.session.session import Done, Session
from dline_jupyter.views.html.static import View
from dline_jupyter.views.panels import lists

AS_BEFORE = "Rewound as before. Run the cell again to rewind the conversation as it is now."


def compact(extension: Extension, arguments: CommandLine) -> Run[None]:
    return extension.session.compact(arguments.text, extension.host.cell()).then(lambda _: None)


def restore(extension: Extension, arguments: CommandLine) -> View:
    session = extension.session
    is_last = arguments.text.lower() == "last"
    if not (number := max(1, len(session.conversation.checkpoints())) if is_last else arguments.number()):
        return lists.Checkpoints(session.report, extension.run).view()
    place = _Place(session)
    done = session.restore(number, extension.host.cell())
    text = f"Restored the conversation to before compaction {number}. Files and variables are untouched."
    if not done.replayed and session.conversation.context.items and not _ends_a_turn(session):
        text += f" Turn {len(session.conversation.prompts)} is unfinished there, so ask it to continue."
    return extension.say(text + place.way_back(done), done.record)


def rewind(extension: Extension, arguments: CommandLine) -> View | Run[View]:
    session = extension.session
    number = arguments.number()
    cell = extension.host.cell()
    place = _Place(session)

    def said(done: Done) -> str:
        if done.replayed:
            return AS_BEFORE
        return f"Rewound to before turn {len(session.conversation.prompts) + 1}.{place.way_back(done)}"

    if "--summarize" in arguments.flags:
        return session.recap(number, cell).then(lambda done: extension.say(said(done)))
    done = session.rewind(number, cell)
    return extension.say(said(done), done.record)


def undo(extension: Extension, arguments: CommandLine) -> View:
    text, done = extension.session.undo(partial(extension.confirmed, arguments), extension.host.cell())
    return extension.say(text, done.record)


def resume(extension: Extension, arguments: CommandLine) -> View:
    session = extension.session
    text = arguments.text
    if not text or _is_search(session, text):
        session.catch_up()
        return lists.Conversations(session.report, extension.run, text).view()
    session.resume(arguments.text, extension.host.cell())
    turns = plural(len(session.conversation.prompts), "turn")
    return extension.say(f"Resumed conversation {session.conversation.id}, with {turns}.")


def _is_search(session: Session, text: str) -> bool:
    """Whether the text is no conversation's id, and is in the title or the notebook's path of one."""
    is_id = directory.matching(session.runtime.database, text.partition("@")[0])
    return not is_id and session.report.count_conversations(text) > 0


def clear(extension: Extension, arguments: CommandLine) -> View:
    session = extension.session
    previous = session.conversation
    done = session.clear(extension.host.cell())
    text = "Started a new conversation."
    if done.replayed:
        turns = plural(len(session.conversation.prompts), "turn")
        text = (
            f"Back in the conversation that this cell began, with {turns}. Run it again to start a new one."
        )
    elif previous.prompts:
        text += (
            f" /resume {previous.id} returns to the last one, with {plural(len(previous.prompts), 'turn')}."
        )
    return extension.say(text, done.record)


def delete(extension: Extension, arguments: CommandLine) -> View:
    if arguments.text == "rows":
        return _delete_rows(extension, arguments)
    session = extension.session
    id = branches.resolve(session.conversation.tree, arguments.text)
    title = next((f" ({row.title})" for row in session.report.listings() if row.reference == id), "")
    if session.unreadable and not arguments.text:
        raise session.unreadable
    if not (title or arguments.text or session.conversation.path):
        raise SettingError("This conversation is empty. To delete another, give its id; /resume lists them.")
    question = f"Delete conversation {id}{title} and its branches for good?"
    others = [path for path in notebooks.using(session.runtime.database, id) if path != session.notebook.path]
    also = f" It is also the conversation of {', '.join(others)}." if others else ""
    if not extension.confirmed(arguments, question + also):
        return extension.say("Nothing was deleted.")
    session.delete(id)
    return extension.say(
        f"Deleted conversation {id} and its saved outputs. Its cost stays in the statistics."
        + also.replace(" is also ", " was also ")
    )


def _delete_rows(extension: Extension, arguments: CommandLine) -> View:
    database = extension.session.runtime.database
    if not (count := rows.count(database)):
        return extension.say("No answers of ask_each are stored.")
    answers = plural(count, "stored answer")
    if not extension.confirmed(
        arguments, f"Delete {answers} of ask_each, from all your notebooks, for good?"
    ):
        return extension.say("Nothing was deleted.")
    rows.delete(database)
    return extension.say(f"Deleted {answers}. Their cost stays in the statistics.")


class _Place:
    """Where the conversation stood before a command."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._prompts = set(session.conversation.prompts)
        self._reference = f"{session.conversation.id}@{session.conversation.head}"

    def way_back(self, done: Done) -> str:
        if done.replayed:
            return ""
        lost = len(self._prompts - self._session.conversation.prompts.keys())
        counted = f" {plural(lost, 'turn')} {'was' if lost == 1 else 'were'} set aside." if lost else ""
        return f"{counted} /resume {self._reference} undoes this."


def _ends_a_turn(session: Session) -> bool:
    marks = (node.entry for node in reversed(session.conversation.path))
    return not isinstance(next((mark for mark in marks if isinstance(mark, Prompt | Ending)), None), Prompt)
