"""Chunks and merge: parts of the history are summarised side by side, and then their summaries."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from dline_jupyter.cancel import Cancel
from dline_jupyter.compaction import plan, wording
from dline_jupyter.compaction.writer import Writer
from dline_jupyter.context.sent import Item
from dline_jupyter.events import CompactionProgress
from dline_jupyter.threads import Inbox

CONCURRENT_REQUESTS = 8
# These answer one request at a time, so the others would spend their time limit in its queue.
SERIAL_PROVIDERS = ("local", "ollama")

Stage = Literal["chunk", "merge"]


def merge(writer: Writer, items: Sequence[Item]) -> str:
    room = writer.room
    first, *others = plan.chunks(items, room)
    if not others:
        return _alone(writer, "chunk", first, room.chunk_summary, "")
    chunks = [first, *([wording.CONTINUED, *chunk] for chunk in others)]
    summaries = _side_by_side(writer, "chunk", chunks, room.chunk_summary, wording.PART)
    while len(groups := plan.merges(summaries, room)) > 1:
        odd = groups.pop() if len(groups[-1]) == 1 else []
        summaries = _side_by_side(writer, "merge", groups, room.summary, wording.MERGE) + odd
    return _alone(writer, "merge", groups[0], room.summary, wording.MERGE)


def _alone(writer: Writer, stage: Stage, items: list[Item], limit: int, remark: str) -> str:
    return writer.write(
        items,
        limit,
        remark=remark,
        announce=lambda reused: writer.emit(CompactionProgress(stage, 1, 1, reused)),
    )


def _side_by_side(
    writer: Writer, stage: Stage, groups: list[list[Item]], limit: int, remark: str
) -> list[Item]:
    cancel, finished = Cancel(), itertools.count(1)
    worker = replace(writer, cancel=cancel)

    def write(group: list[Item]) -> Item:
        starts: list[bool] = []
        summary = worker.write(group, limit, remark=remark, announce=starts.append, shown=False)
        writer.emit(CompactionProgress(stage, next(finished), len(groups), reused=starts[0]))
        return wording.notes(summary)

    writer.emit(CompactionProgress(stage, 0, len(groups)))
    at_once = 1 if writer.model.endpoint.provider in SERIAL_PROVIDERS else CONCURRENT_REQUESTS
    work, summaries = [functools.partial(write, group) for group in groups], dict[int, Item]()
    with writer.cancel.calling(cancel.set):
        Inbox().side_by_side(work, summaries.__setitem__, at_once, cancel)
    return [summaries[index] for index in sorted(summaries)]
