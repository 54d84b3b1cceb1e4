"""A piece of work that takes time: a turn or a compaction."""

from collections.abc import Callable

from dline_jupyter import interrupts
from dline_jupyter.agent.notes import Notes
from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import DlineError, Stopped
from dline_jupyter.events import Event, Events, Listener, Notice
from dline_jupyter.session import registry


class Run[T]:
    """Work that is ready to be done. Listen to its `events`, and then call `result`, which does it.

    It runs on the caller's thread, because the agent's Python belongs on the kernel's main one.
    """

    def __init__(self, work: Callable[[Listener, Cancel], T], notes: Notes | None = None) -> None:
        self.events = Events()
        self.notes = notes  # of a turn, for what the user types while it runs
        self.was_cancelled = False
        self._work = work
        self._cancel = Cancel()
        self._is_on_main_thread = False

    def then[U](self, convert: Callable[[T], U]) -> "Run[U]":
        """A run of the same work, with another result."""
        return Run(lambda emit, cancel: convert(self._work(emit, cancel)))

    def cancel(self) -> None:
        """Stop the work, from any thread."""
        self.was_cancelled = True
        if self._is_on_main_thread:
            interrupts.interrupt()
        else:
            self._cancel.set()

    def result(self) -> T:
        """Raises DlineError if the work does not finish."""
        try:
            self._is_on_main_thread = interrupts.on_main_thread()
            return self._work(self._emit, self._cancel)
        except DlineError:
            raise
        except BaseException as error:
            # An interrupt inside a library's clean-up, as in Thread.start, can come out as another error.
            if any(isinstance(cause, KeyboardInterrupt) for cause in (error, error.__context__)):
                raise Stopped("Stopped. What was finished is kept.") from None
            raise
        finally:
            self._is_on_main_thread = False
            self._cancel.set()

    def _emit(self, event: Event) -> None:
        self.events.emit(event)
        for warning in registry.notify(event):
            self.events.emit(Notice(warning, "warning"))
