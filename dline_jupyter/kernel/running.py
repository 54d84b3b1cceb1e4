"""Running the agent's code in the user's namespace, with nothing of it reaching their cell."""

import functools
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from dline_jupyter import forks
from dline_jupyter.compat import open_figures
from dline_jupyter.host import OnOutput
from dline_jupyter.interrupts import on_main_thread
from dline_jupyter.kernel import descriptors
from dline_jupyter.kernel.containing import contained, sparing_output_widgets
from dline_jupyter.kernel.tap import has_page
from dline_jupyter.messages import Outcome
from dline_jupyter.tools.displays import frames
from dline_jupyter.tools.running.awaiting import wait
from dline_jupyter.tools.running.evaluation import Figures, evaluate
from dline_jupyter.tools.running.recording import Recording, record


def run(shell: Any, code: str, on_output: OnOutput) -> Outcome:
    """Run IPython code. `run_cell` won't do: it can't await in a running cell, and it swallows interrupts."""
    if on_main_thread() and not forks.in_fork():
        _flush_inline_figures()  # the user's, from earlier in this cell
        return record(functools.partial(_in_the_cell, shell, code), on_output)
    return record(functools.partial(_beside_the_cells, shell, code), on_output)


def _in_the_cell(shell: Any, code: str, recording: Recording) -> None:
    """None of the user's cells can run meanwhile, so the process's descriptors and figures are the call's."""
    figures = Figures()
    values: list[object] = []

    def show_figures() -> None:
        _flush_inline_figures()
        figures.show_new(recording, values and values[0])  # under any other backend

    with ExitStack() as stack:
        for name, capture in (("stdout", recording.stdout), ("stderr", recording.stderr)):
            stack.enter_context(descriptors.captured(name, capture, in_terminal=not has_page(shell)))
        stack.enter_context(contained(shell, recording))
        stack.enter_context(sparing_output_widgets(code))
        stack.enter_context(shell.builtin_trap)
        run = functools.partial(wait, without_loop=shell.loop_runner)
        recording.attempt(lambda: values.append(_shown_value(shell, code, run)))
        recording.attempt(show_figures)


def _beside_the_cells(shell: Any, code: str, recording: Recording) -> None:
    figures = Figures()
    with contained(shell, recording):
        recording.attempt(lambda: figures.show_new(recording, _shown_value(shell, code, wait)))
    figures.close_new()


def _shown_value(shell: Any, code: str, run: Callable[[Any], object]) -> object:
    with frames.widened(code):
        value = evaluate(shell.transform_cell(code), shell.user_ns, run)
        if value is not None and not any(value is figure for figure in open_figures()):
            bundle, metadata = shell.display_formatter.format(value)
            shell.display_pub.publish(bundle, metadata)
    return value


def _flush_inline_figures() -> None:
    if inline := sys.modules.get("matplotlib_inline.backend_inline"):
        inline.flush_figures()
