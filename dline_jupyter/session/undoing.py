"""`/undo`: taking back what a conversation's last turn changed, and saying how far that went."""

from collections.abc import Callable
from dataclasses import replace

from dline_jupyter.archive.entries import Prompt, Reply, Result
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.messages import Change, FileWrite
from dline_jupyter.phrases import listed
from dline_jupyter.replay.notebook import Filed, Notebook
from dline_jupyter.settings import folders
from dline_jupyter.undo.journals import MAX_TURNS, Journals, PastTurn

MAX_NAMES = 20
NOT_KEPT = (
    "Not restored: anything that its calls changed. Dline keeps that until the kernel restarts, "
    f"for the last {MAX_TURNS} turns."
)


def last_turn(journals: Journals, conversation: Conversation, confirm: Callable[[str], bool]) -> str:
    """Returns what to tell the user, or nothing if they declined. The conversation is not moved."""
    prompt = next(reversed(conversation.prompts))
    lead = f"Undid turn {len(conversation.prompts)}."
    if past := journals.of_prompt(conversation.id, prompt):
        touched = past.journal.touched()
        question = touched and f"{listed(touched, MAX_NAMES)} changed after that turn. Discard that too?"
        return f"{lead} {_undo(journals, past, conversation)}" if not question or confirm(question) else ""
    entries = (node.entry for node in conversation.path if node.id > prompt)
    if (conversation.id, prompt) in journals.undone:
        return f"{lead} Its changes had been undone already."
    if any(isinstance(entry, Reply) and entry.message.calls for entry in entries):
        journals.remarks.append("The user took back a turn, but what its calls changed was not restored.")
        return f"{lead} {NOT_KEPT}"
    return f"{lead} It had changed no variable or file."


def as_before(journals: Journals, notebook: Notebook, filed: Filed) -> str:
    """Under Run All the turn has just run again, and so it is undone again."""
    conversation = notebook.opened(filed.conversation)
    nodes = conversation.tree.nodes
    for past in reversed(journals.turns):
        is_there = past.conversation == conversation.id and past.prompt in nodes
        if is_there and notebook.latest(conversation, nodes[past.prompt].parent) == filed.record.target:
            # The user's cells between the two ran then as well, and they agreed to what that discards.
            return f"Undid the turn as before. {_undo(journals, past, conversation)}"
    return "Undid the turn as before. It has not run in this kernel, so there was nothing to restore."


def _undo(journals: Journals, past: PastTurn, conversation: Conversation) -> str:
    unkept = [f"{name} (changed before the kernel started)" for name in _unkept_files(past, conversation)]
    restoration = journals.undo(past)
    restoration = replace(restoration, left=[*restoration.left, *unkept])
    if restoration.left:
        journals.remarks.append(f"The user undid a turn, except for: {'; '.join(restoration.left)}.")
    if past.on_undone:
        past.on_undone()
    return str(restoration)


def _unkept_files(past: PastTurn, conversation: Conversation) -> list[str]:
    """Those that a replay found as the turn had left them, and so never changed."""
    if not past.is_replay:
        return []
    names: dict[str, None] = {}
    inside = {past.prompt}
    for node in conversation.tree.nodes.values():
        if node.parent in inside and not isinstance(node.entry, Prompt):
            inside.add(node.id)
            if isinstance(result := node.entry, Result):
                files: list[FileWrite | Change] = [*result.written, *filter(None, [result.change])]
                names |= {file.path: None for file in files if file.before != file.after}
    folder = folders.working_directory()
    return [name for name in names if not past.journal.holds(folder / name)]
