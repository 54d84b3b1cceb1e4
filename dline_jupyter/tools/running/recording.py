"""What a piece of code prints, displays and raises, gathered into a call's outcome."""

import functools
import os
import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from dline_jupyter import interrupts
from dline_jupyter.host import OnOutput
from dline_jupyter.messages import Outcome
from dline_jupyter.settings import folders
from dline_jupyter.tools.base import Interrupted
from dline_jupyter.tools.results.capture import LIVE_SECONDS, Capture
from dline_jupyter.tools.running import diverting, tracebacks
from dline_jupyter.tools.running.outputs import RichOutputs
from dline_jupyter.tools.running.writes import Writes

FILE_PREFIX = "<python-"  # of the file name that the agent's code has in a traceback


class Recording:
    """The output of one call so far. `record` makes it, and the code's own threads add to it."""

    def __init__(self, on_output: OnOutput) -> None:
        self.stdout = Capture(on_output)
        self.stderr = Capture(on_output)
        self.interrupted = False
        self.outputs = RichOutputs(self.stdout, on_output)
        self._failed = False

    def attempt(self, step: Callable[[], object], file: str = FILE_PREFIX) -> None:
        """Run a step that an interrupt may cut short. What it raises is recorded, as `fail` does."""
        try:
            interrupts.exposed(step)
        except KeyboardInterrupt:
            self.interrupted = True
        except BaseException as error:
            self.fail(error, file)

    def display(self, bundle: Mapping[str, Any], source: object = None) -> None:
        """Record a MIME bundle, which is of the object `source`."""
        self.outputs.add(bundle, {}, "", source)

    def fail(self, error: BaseException, file: str = FILE_PREFIX) -> None:
        """Record a traceback from the first frame in `file`, which leaves Dline's own frames out."""
        frames = error.__traceback__
        while frames and not frames.tb_frame.f_code.co_filename.startswith(file):
            frames = frames.tb_next
        self.stderr.write(tracebacks.formatted(error, frames))
        self._failed = True

    def outcome(self) -> Outcome:
        return replace(
            self.outputs.outcome(),
            stderr=self.stderr.take(),
            is_error=self._failed,
            truncated=self.stdout.truncated or self.stderr.truncated,
        )


def record(work: Callable[[Recording], None], on_output: OnOutput) -> Outcome:
    """Run `work`, and return what it printed and recorded. An interrupt raises Interrupted with that."""
    recording = Recording(on_output)

    def recorded() -> Outcome:
        stdout = functools.partial(_write, os.getpid(), recording.stdout, 1)
        stderr = functools.partial(_write, os.getpid(), recording.stderr, 2)
        with _showing(recording), diverting.claimed(stdout, stderr):
            writes = Writes(folders.working_directory())
            work(recording)
        return replace(recording.outcome(), written=writes.made())

    outcome, interrupted = interrupts.shielded(recorded)
    if interrupted or recording.interrupted:
        raise Interrupted(outcome)
    return outcome


def _write(process: int, capture: Capture, descriptor: int, text: str) -> int:
    if not isinstance(text, str):
        raise TypeError(f"write() argument must be str, not {type(text).__name__}")
    if os.getpid() == process:
        return capture.write(text)
    os.write(descriptor, text.encode(errors="replace"))  # a fork's copy of the capture is never read
    return len(text)


@contextmanager
def _showing(recording: Recording) -> Iterator[None]:
    """Pass the output on from another thread, so that a slow listener doesn't hold up the code."""
    ended: queue.SimpleQueue[None] = queue.SimpleQueue()

    def keep_showing() -> None:
        while True:
            try:
                return ended.get(timeout=LIVE_SECONDS)
            except queue.Empty:
                recording.stdout.show()
                recording.stderr.show()

    thread = threading.Thread(target=keep_showing, name="dline-live-output", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.put(None)
        thread.join()
