"""What the agent asks of the place where it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Protocol

from dline_jupyter.messages import Display, Outcome

# Hears a running call: more of its text, or all of its rich outputs so far.
type OnOutput = Callable[[str | tuple[Display, ...]], None]


@dataclass(frozen=True)
class Cell:
    """The notebook cell that is running."""

    id: str  # the same as `run`, where the front end gives none
    run: str  # differs each time that the cell is run
    notebook: str = ""  # absolute path, where the front end tells it
    loader: str = ""  # the id of the cell that loaded Dline

    @property
    def has_saved_id(self) -> bool:
        """Whether the notebook's file knows the cell by this id."""
        return self.id != self.run and not self.id.startswith("vscode-notebook-cell:")


@dataclass(frozen=True)
class Question:
    """A call that waits for approval."""

    call_id: str
    tool: str
    title: str
    detail: str  # the exact code, command, diff or arguments
    language: str  # a Pygments name for `detail`
    caveat: str = ""  # a sentence on what undoing could not take back


@dataclass(frozen=True)
class Decision:
    verdict: Literal["allow", "allow-for-kernel", "deny"]
    reason: str = ""


@dataclass(frozen=True)
class Activity:
    """What the user did in the kernel since the last prompt."""

    cells: tuple[str, ...] = ()
    error: str = ""  # type and message, if the last cell failed, however often that is asked
    python: tuple[str, ...] = ()  # of more cells, whole, and with their magics turned into Python


class Host(Protocol):
    """Called only from the thread that runs the turn. The user stops a turn by interrupting that thread."""

    starting_folder: Path
    """Where the kernel or the script started, resolved. Its ordinary files are free to read."""

    namespace: dict[str, Any]
    """The user's globals, in which code runs."""

    def approve(self, question: Question) -> Decision | None:
        """Ask the user. None means that nobody can be asked."""

    def confirm(self, question: str) -> bool | None:
        """Ask yes or no. None means that nobody can be asked."""

    def secret(self, prompt: str) -> str | None:
        """Ask for a key with a hidden prompt. None means that nobody can be asked."""

    def run_python(self, code: str, on_output: OnOutput) -> Outcome:
        """Run code in the user's namespace. An interrupt raises Interrupted."""

    def variables(self) -> Mapping[str, object]:
        """The user's own variables."""

    def activity(self) -> Activity:
        """The cells run since this was last asked, and how the last one ended."""

    def notebook(self) -> Callable[[dict[str, Any]], dict[str, Any]] | None:
        """A function that sends the open notebook a request and returns its reply, if a page offers that."""


def own_variables(namespace: Mapping[Any, object]) -> dict[str, object]:
    """The variables of a namespace, without modules, private names, and keys that code could not name."""
    return {
        name: value
        for name, value in dict(namespace).items()
        if isinstance(name, str) and name[:1] != "_" and name.isprintable() and type(value) is not ModuleType
    }
