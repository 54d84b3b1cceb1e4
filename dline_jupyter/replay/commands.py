"""Commands in cells. By hand they act on the conversation as it is, and under Run All as they did before."""

import time
from dataclasses import replace

from dline_jupyter.host import Cell
from dline_jupyter.replay import plan, recording
from dline_jupyter.replay.notebook import Filed
from dline_jupyter.replay.progress import Mode, Progress
from dline_jupyter.replay.record import Kind, Record, new_id


def replay(progress: Progress, text: str, cell: Cell | None, mode: Mode) -> Filed | None:
    """If this is Run All meeting a recorded command, do what that did and return its record."""
    filed = progress.matching(cell, text, mode)
    if not filed or progress.is_steered:
        return None
    record = filed.record
    notebook = progress.notebook
    is_run_all = progress.outcomes or not record.after or plan.is_above_every_turn(notebook, filed)
    is_stale = record.kind != "clear" and plan.is_overtaken(notebook, filed, progress.outcomes)
    if not is_run_all or (is_stale and mode == "auto"):
        return None
    progress.note(filed)
    conversation = notebook.opened(filed.conversation)
    if record.kind == "clear":
        notebook.switch(conversation)
    elif notebook.latest(conversation) == record.after:
        conversation.move(filed.entry)
    return filed


def done_before(progress: Progress, text: str, cell: Cell | None) -> Filed | None:
    """The record of a command that a cell does only once, if this cell has done it in any kernel."""
    own = (each for each in progress.notebook.filed.values() if cell and each.cell == cell.id)
    same = (each for each in own if each.record.text == text)
    return progress.matching(cell, text, "auto") or next(same, None)


def file(progress: Progress, text: str, cell: Cell | None, kind: Kind, after: str) -> Record | None:
    """Record a command that has just acted. Before it, the conversation stood at the record `after`."""
    notebook = progress.notebook
    if not notebook.is_stored:
        return None
    conversation = notebook.conversation
    summary = conversation.path[-1] if conversation.path and kind in ("compact", "recap") else None
    target = ""
    if kind in ("move", "recap"):
        target = notebook.latest(conversation, summary.parent if summary else None)
    steps = recording.summary_steps(summary) if summary else ()
    record = Record(new_id(), notebook.lineage(), time.time(), text, kind, after, target, steps=steps)
    for id, old in list(notebook.filed.items()):
        if cell and (old.cell, old.record.text) == (cell.id, text) and id not in progress.records_of_run:
            notebook.file(replace(old, replaced=True))
    notebook.file(filed := Filed(record, cell.id if cell else "", conversation.id, conversation.head))
    progress.note(filed)
    return record
