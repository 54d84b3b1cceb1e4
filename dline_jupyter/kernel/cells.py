"""The cells that the user ran since the last prompt. It listens from the start, so it imports little."""

import re
import traceback
from collections import deque
from typing import Any

from dline_jupyter.errors import DlineError
from dline_jupyter.libraries import in_library

MAX_CELLS = 500
MAX_SHOWN_CELLS = 20
TIMING = re.compile(r"\A%%(?:time|capture)\b.*\n|(?m:^%time )")  # what follows runs as it stands
MAX_CHARACTERS = 8_000  # what is sent is masked and then cut far shorter, so this cut splits no secret in it


class Cells:
    """The user's recent cells and their last error, gathered from IPython's events."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._sources: deque[str] = deque(maxlen=MAX_CELLS)
        self._error = ""
        self._own = True  # the cell that loads Dline
        # People load Dline in order to ask about the cell that has just failed.
        if (last := shell.last_execution_result) and not last.success:
            self._note(last)
        shell.events.register("pre_run_cell", self._started)
        shell.events.register("post_run_cell", self._finished)

    def close(self) -> None:
        self._shell.events.unregister("pre_run_cell", self._started)
        self._shell.events.unregister("post_run_cell", self._finished)

    def claim(self) -> None:
        """Mark the running cell as Dline's own, which is no news to the model."""
        self._own = True

    def take(self) -> tuple[tuple[str, ...], str, tuple[str, ...]]:
        """The fields of `Activity`. The error of the user's last cell stays until they run another."""
        sources = list(self._sources)
        self._sources.clear()
        shown = tuple(source[:MAX_CHARACTERS] for source in sources[-MAX_SHOWN_CELLS:])
        return shown, self._error, tuple(map(self._python, dict.fromkeys(sources)))

    def _python(self, source: str) -> str:
        try:
            return str(self._shell.input_transformer_manager.transform_cell(TIMING.sub("", source)))
        except (SyntaxError, RuntimeError):
            return ""

    def _started(self, info: Any) -> None:
        if info.store_history:
            self._own = False

    def _finished(self, result: Any) -> None:
        # Front ends and magics run code of their own, which they keep out of the history.
        if result is None or not result.info.store_history:
            return
        error = result.error_in_exec
        if isinstance(error, DlineError) or (self._own and not isinstance(error, Exception)):
            return
        self._note(result)

    def _note(self, result: Any) -> None:
        if source := result.info.raw_cell.strip():
            error = result.error_before_exec or result.error_in_exec
            text = "".join(traceback.format_exception_only(error)).strip() if error else ""
            self._sources.append(source)
            self._error = (text + self._place(result.error_in_exec))[:MAX_CHARACTERS]

    def _place(self, error: BaseException | None) -> str:
        """The cell's line, and the last one in a file of the user's. Source is left out: it may hold data."""
        cell = file = ""
        for frame, line in traceback.walk_tb(error.__traceback__ if error else None):
            code = frame.f_code
            if frame.f_globals is self._shell.user_global_ns:
                cell = cell or f"\nRaised at line {line} of the cell"
            elif cell and not in_library(code.co_filename) and code.co_filename.endswith(".py"):
                file = f", in {code.co_filename}:{line}"
        return cell + file
