"""Chunks and merge: parts of the history are summarised side by side, and then their summaries."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from dline_jupyter.compaction import plan, wording
from dline_jupyter.compaction.writer import Writer
from dline_jupyter.concurrency import Cancel, Inbox
from dline_jupyter.context.sent import Item
from dline_jupyter.events import CompactionProgress

CONCURRENT_REQUESTS = 8

type Stage = Literal["chunk", "merge"]


def merge(writer: Writer, items: Sequence[Item]) -> str:
    sizes = writer.sizes
    first, *others = plan.chunks(items, sizes)
    if not others:
        return _alone(writer, "chunk", first, sizes.chunk_summary, "")
    chunks = [first, *([wording.CONTINUED, *chunk] for chunk in others)]
    summaries = _side_by_side(writer, "chunk", chunks, sizes.chunk_summary, wording.PART)
    while len(groups := plan.merges(summaries, sizes)) > 1:
        odd = groups.pop() if len(groups[-1]) == 1 else []
        summaries = _side_by_side(writer, "merge", groups, sizes.summary, wording.MERGE) + odd
    return _alone(writer, "merge", groups[0], sizes.summary, wording.MERGE)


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
    cancel = Cancel()
    finished = itertools.count(1)
    worker = replace(writer, cancel=cancel)

    def write(group: list[Item]) -> Item:
        starts: list[bool] = []
        summary = worker.write(group, limit, remark=remark, announce=starts.append, shown=False)
        writer.emit(CompactionProgress(stage, next(finished), len(groups), reused=starts[0]))
        return wording.notes(summary)

    writer.emit(CompactionProgress(stage, 0, len(groups)))
    # At a server that answers one request at a time, the others would spend their time limit in its queue.
    at_once = 1 if writer.model.provider.profile.is_serial else CONCURRENT_REQUESTS
    work = [functools.partial(write, group) for group in groups]
    summaries = dict[int, Item]()
    with writer.cancel.calling(cancel.set):
        Inbox().side_by_side(work, summaries.__setitem__, at_once, cancel)
    return [summaries[index] for index in sorted(summaries)]
