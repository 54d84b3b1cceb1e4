"""Errors as the model reads them: the user's own frames, and little of a library's."""

from itertools import groupby
from pathlib import PurePath
from traceback import FrameSummary, StackSummary, TracebackException
from types import TracebackType

from dline_jupyter.libraries import in_library
from dline_jupyter.phrases import plural


class _Stack(StackSummary):
    def format(self, **_: object) -> list[str]:
        lines: list[str] = []
        for library, run in groupby(self, lambda frame: in_library(frame.filename)):
            frames: list[FrameSummary] = list(run)
            lines += [_in_brief(frames)] if library else StackSummary(frames).format()
        return lines


def formatted(error: BaseException, frames: TracebackType | None) -> str:
    """Python's traceback, with one line for each run of library frames."""
    report = TracebackException(type(error), error, frames, compact=True)
    pending = [report]
    while pending:
        link = pending.pop()
        link.stack = _Stack(link.stack)
        if link.__cause__ and _only_repeats(link.__cause__, link):
            link.__cause__ = None
            link.__suppress_context__ = True
        pending += filter(None, (link.__cause__, link.__context__, *(link.exceptions or ())))
    return "".join(report.format())


def _in_brief(frames: list[FrameSummary]) -> str:
    last = frames[-1]
    return (
        f"  [{plural(len(frames), 'library frame')}, ending in {PurePath(last.filename).name}: {last.name}]\n"
    )


def _only_repeats(cause: TracebackException, error: TracebackException) -> bool:
    """Whether a library caught an error and raised the same again, as pandas does for a missing key."""
    is_same = list(cause.format_exception_only()) == list(error.format_exception_only())
    return is_same and all(in_library(frame.filename) for frame in cause.stack)
