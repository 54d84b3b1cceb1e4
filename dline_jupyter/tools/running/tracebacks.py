"""Errors as the model reads them: the user's own frames, and little of a library's."""

from itertools import groupby
from traceback import FrameSummary, StackSummary, TracebackException
from types import TracebackType

from dline_jupyter.libraries import in_library


class _Stack(StackSummary):
    def format(self, **_: object) -> list[str]:
        lines: list[str] = []
        for library, run in groupby(self, lambda frame: in_library(frame.filename)):
            frames: list[FrameSummary] = list(run)
            if library and len(frames) > 2:
                lines.append(f"  [{len(frames) - 1} library frames left out]\n")
                del frames[:-1]
            lines += StackSummary(frames).format()
        return lines


def formatted(error: BaseException, frames: TracebackType | None) -> str:
    """Python's traceback, with only the last of each long run of library frames."""
    report = TracebackException(type(error), error, frames, compact=True)
    pending = [report]
    while pending:
        link = pending.pop()
        link.stack = _Stack(link.stack)
        pending += filter(None, (link.__cause__, link.__context__, *(link.exceptions or ())))
    return "".join(report.format())
