"""What a piece of code prints, displays and raises, gathered into a call's outcome."""

import base64
import functools
import json
import os
import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from dline_jupyter import interrupts
from dline_jupyter.messages import Image, Outcome
from dline_jupyter.settings import folders
from dline_jupyter.tools import images
from dline_jupyter.tools.base import Interrupted, ToolError
from dline_jupyter.tools.results.capture import LIVE_SECONDS, Capture
from dline_jupyter.tools.running import diverting, tracebacks
from dline_jupyter.tools.running.writes import Writes

MAX_DISPLAYS = 50
MAX_DISPLAY_BYTES = 20_000_000
FILE_PREFIX = "<python-"  # of the file name that the agent's code has in a traceback


class Recording:
    """The output of one call so far. `record` makes it, and the code's own threads add to it."""

    def __init__(self, on_output: Callable[[str], None]) -> None:
        self.stdout = Capture(on_output)
        self.stderr = Capture(on_output)
        self.interrupted = False
        self._displays: list[dict[str, Any]] = []
        self._display_bytes = 0
        self._images: list[Image] = []
        self._failed = False

    def attempt(self, step: Callable[[], object], file: str = FILE_PREFIX) -> None:
        """Run a step that an interrupt may cut short. What it raises is recorded, as `fail` does."""
        try:
            interrupts.exposed(step)
        except KeyboardInterrupt:
            self.interrupted = True
        except BaseException as error:
            self.fail(error, file)

    def display(self, bundle: Mapping[str, Any]) -> None:
        """Record a MIME bundle: its text and picture for the model, and all of it for the user."""
        encoded = json.dumps(dict(bundle), default=_plain, skipkeys=True)
        data: dict[str, Any] = json.loads(encoded, parse_constant=lambda _: None)
        if text := data.get("text/markdown") or data.get("text/plain"):
            self.stdout.write(f"{text}\n")
        if picture := data.get("image/png") or data.get("image/jpeg"):
            self._picture(picture)
        fits = len(self._displays) < MAX_DISPLAYS and self._display_bytes + len(encoded) <= MAX_DISPLAY_BYTES
        if fits and data.keys() - {"text/plain"}:
            self._displays.append(data)
            self._display_bytes += len(encoded)

    def clear(self) -> None:
        """Forget what was displayed, as an animation does before each frame."""
        self._displays, self._display_bytes, self._images = [], 0, []

    def fail(self, error: BaseException, file: str = FILE_PREFIX) -> None:
        """Record a traceback from the first frame in `file`, which leaves Dline's own frames out."""
        frames = error.__traceback__
        while frames and not frames.tb_frame.f_code.co_filename.startswith(file):
            frames = frames.tb_next
        self.stderr.write(tracebacks.formatted(error, frames))
        self._failed = True

    def outcome(self) -> Outcome:
        return Outcome(
            text=self.stdout.finish(),
            stderr=self.stderr.finish(),
            is_error=self._failed,
            truncated=self.stdout.truncated or self.stderr.truncated,
            images=tuple(self._images),
            displays=tuple(self._displays),
        )

    def _picture(self, encoded: str) -> None:
        try:
            if len(self._images) == images.MAX_PER_CALL:
                raise ToolError(images.TOO_MANY)
            self._images.append(images.load(base64.b64decode(encoded)))
        except (ToolError, ValueError, TypeError) as error:
            self.stdout.write(f"[Image left out. {error}]\n")


def _plain(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def record(work: Callable[[Recording], None], on_output: Callable[[str], None]) -> Outcome:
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
