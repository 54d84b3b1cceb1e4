"""What every tool is: a definition, and a way to turn arguments into an action that can be approved."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dline_jupyter.cancel import Cancel
from dline_jupyter.host import Host
from dline_jupyter.messages import Definition, Outcome

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")  # what every provider accepts as a tool's name

# free: no approval in any mode. read: reads something that is not free to read.
# edit: changes an ordinary file in the working directory, or a cell. run: anything else.
Access = Literal["free", "read", "edit", "run"]

# What a replay does with a call. run: runs it again. ask: runs it again, with approval in every mode.
# keep: takes the recorded result, because running it again would tell nothing or do it twice.
Replay = Literal["run", "ask", "keep"]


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
    free_area: Path  # the folder in which the kernel started, resolved
    outputs: Path  # this conversation's `tool-outputs`
    cancel: Cancel
    on_output: Callable[[str], None]
    share: Callable[[], int | None]  # the tokens that its result may take, as of now
    assigned: dict[str, object]  # the variables that this turn's code has assigned, off the main thread


@dataclass(frozen=True)
class Action:
    """A call whose arguments are valid. Nothing happens until `run`."""

    access: Access
    title: str
    run: Callable[[], Outcome]
    detail: str = ""  # the exact code, command, diff or arguments
    language: str = "text"


@dataclass(frozen=True)
class Tool:
    definition: Definition
    prepare: Callable[[str, Scope], Action]  # from JSON arguments; it and `Action.run` may raise ToolError
    ordered: bool = False  # runs alone, in order, on the turn's own thread
    previewed: bool = True  # the model sees a preview of a long result
    replay: Replay = "run"
