"""Running the agent's code in the user's namespace, with nothing of it reaching their cell."""

import codecs
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from dline_jupyter.kernel.replacing import replaced
from dline_jupyter.messages import Outcome
from dline_jupyter.tools.capture import Capture
from dline_jupyter.tools.python import Recording, open_figures

PIPE_BYTES = 64 * 1024
DRAIN_SECONDS = 0.5  # a child left in the background keeps its pipe open, so the end may never come

# The streams and the shell are diverted for the whole process.
_turn = threading.RLock()


def run(shell: Any, code: str, on_output: Callable[[str], None]) -> Outcome:
    """Run IPython code. `run_cell` won't do: it can't await in a running cell, and it swallows interrupts."""
    with _turn, _interruptible():
        _flush_inline_figures()  # the user's, from earlier in this cell
        earlier = open_figures()
        stdout, stderr = sys.stdout, sys.stderr
        with (
            Recording(on_output) as recording,
            # The stream objects themselves are diverted, because logging handlers hold on to them.
            redirect_stdout(stdout),
            redirect_stderr(stderr),
            _diverted(stdout, 1, recording.stdout),
            _diverted(stderr, 2, recording.stderr),
            _contained(shell, recording),
            shell.builtin_trap,
        ):
            value = None
            with _recorded(recording):
                value = recording.evaluate(shell.transform_cell(code), shell.user_ns)
                if value is not None and not any(value is figure for figure in open_figures()):
                    recording.display(shell.display_formatter.format(value)[0])
            with _recorded(recording):
                _flush_inline_figures()
                for figure in open_figures():  # under any other backend
                    if figure not in earlier or figure is value:
                        figure.savefig(png := io.BytesIO(), format="png", bbox_inches="tight")
                        recording.display({"image/png": png.getvalue()})
        return recording.outcome()


def _flush_inline_figures() -> None:
    if inline := sys.modules.get("matplotlib_inline.backend_inline"):
        inline.flush_figures()


@contextmanager
def _recorded(recording: Recording) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        recording.fail(error)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Raise an interrupt again if the code caught it, as `!command` and a bare `except` do."""
    interrupted = False

    def note(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    on_main = threading.current_thread() is threading.main_thread()
    watching = on_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        if watching:
            signal.signal(signal.SIGINT, note)
        yield
    finally:
        if watching:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    if interrupted:
        raise KeyboardInterrupt


@contextmanager
def _diverted(stream: TextIO, descriptor: int, capture: Capture) -> Iterator[None]:
    """Capture a stream, and the file descriptor behind it, where child processes and C code write."""
    process = os.getpid()

    def write(text: str) -> int:
        if os.getpid() == process:
            return capture.write(text)
        os.write(descriptor, text.encode(errors="replace"))  # a fork's copy of the capture is never read
        return len(text)

    def drain() -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with io.FileIO(source) as pipe:
            while data := pipe.read(PIPE_BYTES):
                if not over.is_set():
                    capture.write(decoder.decode(data))

    stream.flush()
    source, sink = os.pipe()
    over = threading.Event()
    reader = threading.Thread(target=drain, name="dline-output", daemon=True)
    reader.start()
    with ExitStack() as stack:
        stack.callback(over.set)
        stack.callback(reader.join, DRAIN_SECONDS)
        stack.callback(os.close, sink)
        stack.callback(os.close, original := os.dup(descriptor))
        stack.callback(os.dup2, original, descriptor)
        os.dup2(sink, descriptor)
        if buffered := (sys.__stdout__ if descriptor == 1 else sys.__stderr__):
            stack.callback(buffered.flush)
        stack.enter_context(replaced(stream, write=write))
        yield


@contextmanager
def _contained(shell: Any, recording: Recording) -> Iterator[None]:
    """Record all that IPython would send to the front end."""
    updated: dict[object, dict[str, Any]] = {}

    def publish(data: dict[str, Any], *_: object, transient: Any = None, **__: object) -> None:
        if transient and "display_id" in transient:
            updated[transient["display_id"]] = data  # only its last state counts
        else:
            recording.display(data)

    def showtraceback(*_: object, **__: object) -> None:
        if error := sys.exception():  # one that a magic or a formatter has caught
            recording.fail(error, file="")

    def page(data: Any, **_: object) -> None:
        print(data["text/plain"] if isinstance(data, dict) else data)

    with (
        replaced(shell.display_pub, publish=publish, clear_output=lambda wait=False: recording.clear()),
        replaced(shell.hooks, show_in_pager=page),
        replaced(
            shell,
            ask_exit=sys.exit,
            set_next_input=lambda text, replace=False: print(text),
            showtraceback=showtraceback,
        ),
    ):
        yield
    for bundle in updated.values():
        recording.display(bundle)
