"""A summary that is written on another thread, while the task goes on or the user reads."""

import threading
import time
from collections.abc import Callable

from dline_jupyter.compaction.compactor import Written
from dline_jupyter.concurrency import POLL_SECONDS, WIND_DOWN_SECONDS, Cancel
from dline_jupyter.errors import DlineError, Stopped
from dline_jupyter.events import (
    CompactionFailed,
    CompactionProgress,
    CompactionStarted,
    Event,
    Listener,
    Retrying,
    SummaryWritten,
)
from dline_jupyter.model import Model

type Write = Callable[[Model, Listener, Cancel], Written]


class Preparation:
    """Owns that thread. It changes no conversation: the fitter applies what it has `written`."""

    def __init__(self, write: Write, model: Model, head: int, tokens: int) -> None:
        self.head = head  # where the conversation stood
        self.model = model
        self.written: Written | None = None
        self.error: BaseException | None = None
        self._cancel = Cancel()
        self._events: list[Event] = [CompactionStarted(tokens, automatic=True, cancel=self._cancel.set)]
        self._listeners: list[Listener] = []
        self._lock = threading.RLock()
        self._thread = threading.Thread(target=self._run, args=(write,), name="dline-summary", daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    @property
    def failure(self) -> str:
        """Its `error`, for the user."""
        if isinstance(self.error, Stopped):
            return "Cancelled."
        return str(self.error) if isinstance(self.error, DlineError) else f"{type(self.error).__name__}."

    def follow(self, listener: Listener) -> None:
        """Have a listener catch up on the summary so far, and hear the rest."""
        with self._lock:
            if listener not in self._listeners:
                self._listeners.append(listener)
                for event in self._events:
                    listener(event)

    def unfollow(self, listener: Listener) -> None:
        with self._lock:
            self._listeners = [each for each in self._listeners if each != listener]

    def wait(self, seconds: float, cancel: Cancel) -> None:
        """Until it ends, for at most this long. It sleeps, since an interrupt can break `Thread.join`."""
        deadline = time.monotonic() + seconds
        pause = 0.001
        while self.is_running and time.monotonic() < deadline:
            cancel.check()
            time.sleep(pause)
            pause = min(2 * pause, POLL_SECONDS / 5)

    def cancel(self) -> None:
        """Waits a moment, so that what it has cost is recorded."""
        self._cancel.set()
        self.wait(WIND_DOWN_SECONDS, Cancel())

    def _run(self, write: Write) -> None:
        try:
            self.written = write(self.model, self._emit, self._cancel)
            self._emit(SummaryWritten())
        except BaseException as error:
            self.error = error
            self._emit(CompactionFailed(self.failure))

    def _emit(self, event: Event) -> None:
        if isinstance(event, Retrying):  # a listener would take it for the reply's
            return
        with self._lock:
            if isinstance(event, CompactionProgress):
                del self._events[1:]
            self._events.append(event)
            for listener in self._listeners:
                listener(event)
