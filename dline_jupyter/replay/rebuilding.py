"""Giving a notebook a conversation of its own: a copy of another's, or one rebuilt from its records."""

import re
from collections.abc import Mapping
from dataclasses import replace

from msgspec.structs import replace as amend

from dline_jupyter.archive.entries import (
    ROOT,
    Clearing,
    Ending,
    Entry,
    Prompt,
    Recap,
    Remark,
    Reply,
    Result,
    Summary,
    Trim,
)
from dline_jupyter.archive.tree import Tree
from dline_jupyter.compaction import brief, wording
from dline_jupyter.context import tokens
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.masking import mask
from dline_jupyter.messages import Call, Message
from dline_jupyter.replay.notebook import Filed, Notebook
from dline_jupyter.replay.record import Record, Step

NOT_KEPT = "[The notebook does not hold this result. Make the call again if you need it.]"
ANOTHER_KERNEL = "another"
BRIEF_TOKENS = 4_000


def copy(notebook: Notebook, theirs: Mapping[str, Filed], cells: set[str]) -> None:
    """Copy from another notebook what this one's records, or else its cells, rest on."""
    in_file = notebook.saved.records if notebook.saved else {}
    wanted = {id for id in theirs if id in in_file}
    wanted |= {id for id, each in theirs.items() if each.cell in cells and not (each.replaced or in_file)}
    for id in reversed(list(theirs)):
        if id in wanted:
            wanted.add(theirs[id].record.after)
    chosen = [each for id, each in theirs.items() if id in wanted]
    replaced = {id for each in chosen for id in each.record.replaces}
    notebook.is_stored = bool(chosen)
    with notebook.database.transaction():
        copies = {}
        for source in dict.fromkeys(each.conversation for each in chosen):
            ends = [each.entry for each in chosen if each.conversation == source]
            copies[source] = _copied_tree(Tree(notebook.database, source), ends)
        notebook.store()
        for each in chosen:
            tree, ids = copies[each.conversation]
            is_replaced = each.record.id in replaced
            notebook.file(
                replace(each, conversation=tree.id, entry=ids.get(each.entry, ROOT), replaced=is_replaced)
            )
        if chosen:
            _stand_at(notebook, notebook.filed[chosen[-1].record.id])


def take_in(notebook: Notebook) -> None:
    """File the records that only the notebook's file has, and note which cell holds each."""
    cells = notebook.saved.cells if notebook.saved else []
    known = notebook.filed.keys() | notebook.deleted
    # Of two cells that hold one record, the lower was pasted.
    held = ((record, cell.id) for cell in reversed(cells) for record in cell.records)
    new = {record.id: (record, cell_id) for record, cell_id in held if record.id not in known}
    cell_ids = {cell.id for cell in cells}
    for cell in cells:
        for filed in filter(None, (notebook.filed.get(record.id) for record in cell.records)):
            if cell.id and filed.cell and filed.cell not in cell_ids:
                filed.cell = cell.id  # it was cut and pasted
    if not new:
        return
    notebook.is_stored = True
    with notebook.database.transaction():
        notebook.store()
        for record, cell_id in sorted(new.values(), key=lambda pair: pair[0].at):
            conversation = _rebuilt(notebook, record)
            notebook.file(last := Filed(record, cell_id, conversation.id, conversation.head, foreign=True))
            for old in filter(None, map(notebook.filed.get, record.replaces)):
                notebook.file(replace(old, replaced=True))
        _stand_at(notebook, last)


def _stand_at(notebook: Notebook, filed: Filed) -> None:
    conversation = notebook.opened(filed.conversation)
    conversation.move(filed.entry)
    notebook.switch(conversation)


def _copied_tree(source: Tree, ends: list[int]) -> tuple[Tree, dict[int, int]]:
    """The entries on the way to each of `ends`, and the new id of each."""
    tree = Tree(source.database)
    ids = {ROOT: ROOT}
    needed: set[int] = set()
    for end in ends:
        while end in source.nodes and end not in needed:
            needed.add(end)
            end = source.nodes[end].parent
    originals = {id: outcome for id, outcome in source.originals() if id in needed}
    for node in map(source.nodes.__getitem__, sorted(needed)):
        tree.head = ids[node.parent]
        ids[node.id] = tree.append(_renumbered(node.entry, ids), originals.get(node.id), node.at).id
    tree.move(tree.head)
    return tree, ids


def _renumbered(entry: Entry, ids: Mapping[int, int]) -> Entry:
    def new(id: int) -> int:
        return ids.get(id, ROOT)

    match entry:
        case Prompt(link=link) if link:
            return amend(entry, link=amend(link, after=new(link.after)))
        case Ending():
            return amend(entry, prompt=new(entry.prompt))
        case Remark():
            return amend(entry, delivers=new(entry.delivers))
        case Recap():
            return amend(
                entry, source=new(entry.source), prompts={new(id): text for id, text in entry.prompts.items()}
            )
        case Summary():
            brief = re.sub(r'(?<=id="m)\d+', lambda match: str(new(int(match[0]))), entry.brief)
            return amend(entry, through=new(entry.through), kept=new(entry.kept), brief=brief)
        case Clearing():
            return Clearing(new(entry.through))
        case Trim():
            return Trim(tuple(map(new, entry.superseded)), tuple(map(new, entry.dropped)))
    return entry


def _rebuilt(notebook: Notebook, record: Record) -> Conversation:
    """Add the record's entries to the conversation that it belongs to, which then stands after them."""
    filed = notebook.filed
    fellows = (each for each in reversed(filed.values()) if each.record.conversation == record.conversation)
    # If the cell that it follows was deleted, the one before that stands in.
    earlier = filed.get(record.after) or next(fellows, None)
    if record.kind == "clear" or not earlier:
        conversation = Conversation(Tree(notebook.database))
        conversation.move(ROOT)
        notebook.switch(conversation)
    else:
        conversation = notebook.opened(earlier.conversation)
        conversation.visit(earlier.entry if record.after else ROOT)
    source = conversation.head
    if record.kind in ("move", "recap"):
        target = filed.get(record.target)
        conversation.visit(target.entry if target and target.conversation == conversation.id else ROOT)
    text = mask(record.steps[0].text) if record.steps else ""
    if record.kind == "turn":
        _add_turn(conversation, record)
    elif record.kind == "recap" and text:
        notes = wording.notes(text)
        conversation.append(Recap(notes.message, notes.tokens, text, source, 0, 0, {}))
    elif record.kind == "compact" and text and conversation.context.items:
        _add_summary(conversation, text)
    return conversation


def _add_turn(conversation: Conversation, record: Record) -> None:
    message = Message("user", mask(record.text))
    prompt = conversation.append(Prompt(message, _size(message), message.text, ANOTHER_KERNEL))
    for step in record.steps:
        _add_step(conversation, step)
    conversation.append(Ending(prompt.id))


def _add_step(conversation: Conversation, step: Step) -> None:
    for note in step.notes:
        conversation.note(mask(note))
    calls = [
        Call(f"call_{conversation.head}_{at}", call.name, call.arguments)
        for at, call in enumerate(step.calls)
    ]
    reply = Message("assistant", step.text, calls=tuple(calls))
    conversation.append(Reply(reply, _size(reply), continues=step.continues))
    for call, recorded in zip(calls, step.calls, strict=True):
        is_run = recorded.status == "finished"
        message = Message(
            "tool",
            NOT_KEPT if is_run else f"This call was {recorded.status}.",
            call_id=call.id,
            is_error=recorded.failed,
        )
        result = Result(message, _size(message), recorded.digest, recorded.change, status=recorded.status)
        conversation.append(amend(result, evidence=recorded.evidence, written=recorded.written))


def _add_summary(conversation: Conversation, text: str) -> None:
    notes = wording.notes(text)
    written = brief.write(brief.Facts(conversation.user_texts), BRIEF_TOKENS)
    through = conversation.context.items[-1].id
    before = conversation.context.used
    size = tokens.count(written)
    conversation.append(
        Summary(notes.message, notes.tokens, text, written, size, through, ROOT, before, notes.tokens + size)
    )


def _size(message: Message) -> int:
    return tokens.of_message(message, tokens.rough)
