"""What every tool is: a definition, and a way to turn arguments into an action that can be approved."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dline_jupyter.archive.tree import Tree
from dline_jupyter.concurrency import Cancel
from dline_jupyter.host import Host, OnOutput
from dline_jupyter.messages import Call, Definition, Outcome
from dline_jupyter.undo.journal import Journal

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")  # what every provider accepts as a tool's name

# free: no approval in any mode. read: reads something that is not free to read.
# edit: changes an ordinary file, or a cell. run: anything else.
type Access = Literal["free", "read", "edit", "run"]

# What a replay does with a call.
#   run      runs it again.
#   ask      runs it again, with approval in every mode.
#   keep     takes the recorded result, because running it again would tell nothing or do it twice.
#   reread   reads the file again, unless the agent itself has changed that since.
#   rewrite  makes the change again, if the file is as it was before.
type Replay = Literal["run", "ask", "keep", "reread", "rewrite"]


class ToolError(Exception):
    """A call can't be carried out. The message goes to the model, and says what to do instead."""


class Interrupted(KeyboardInterrupt):
    """An interrupt that cut a call short, with what the call had produced by then."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__()
        self.outcome = outcome


@dataclass(frozen=True)
class Scope:
    """What one call may use."""

    host: Host
    directory: Path  # the working directory, resolved
    outputs: Path  # this conversation's `tool-outputs`
    tree: Tree  # its archive
    cancel: Cancel
    on_output: OnOutput
    share: Callable[[], int | None]  # the tokens that its result may take, as of now
    delegate: Callable[[str, "Scope"], Outcome]  # gives a task to a subagent
    assigned: dict[str, object]  # the variables that this turn's code has assigned, off the main thread
    journal: Journal | None = None  # of a turn that can be undone
    in_view: Callable[[], set[int]] = set  # the entries that the model is sent whole
    clue: Callable[[str, Outcome], str] = lambda code, outcome: ""  # for the outcome of some Python


@dataclass(frozen=True)
class Action:
    """A call whose arguments are valid. Nothing happens until `run`."""

    access: Access
    title: str
    run: Callable[[], Outcome]
    detail: str = ""  # the exact code, command, diff or arguments
    language: str = "text"
    foresee: Callable[[], list[str]] = list  # what undoing could not take back, of a tool that is undoable


@dataclass(frozen=True)
class Tool:
    """Something that the model can call. All that the rest of Dline knows of a tool is said here."""

    definition: Definition
    prepare: Callable[[str, Scope], Action]  # from JSON arguments; it and `Action.run` may raise ToolError
    subject: str = ""  # the argument that labels a past call
    language: str = ""  # that argument's, if it is code
    replay: Replay | Callable[[Call], Replay] = "run"
    undoable: bool = False  # it tells the scope's journal what it is about to change
    ordered: bool = False  # runs alone, in order, on the turn's own thread
    previewed: bool = True  # the model sees a preview of a long result
    terse: str = ""  # its description for a small window, which does without the tools that have none
    for_subagents: bool = False
    needs_page: bool = False  # works only through the Lab extension

    @property
    def name(self) -> str:
        return self.definition.name

    def replay_of(self, call: Call) -> Replay:
        return self.replay if isinstance(self.replay, str) else self.replay(call)
