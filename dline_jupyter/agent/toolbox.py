"""The tools that one agent may call, and the steps that each call goes through."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dline_jupyter.agent.permissions import Permissions
from dline_jupyter.archive.tree import Tree
from dline_jupyter.concurrency import Cancel, Inbox
from dline_jupyter.events import CallOutput, Listener
from dline_jupyter.host import Host
from dline_jupyter.messages import Call, Message, Outcome
from dline_jupyter.settings import folders
from dline_jupyter.tools.base import Action, Scope, Tool, ToolError
from dline_jupyter.tools.results.shaping import shape


@dataclass(frozen=True)
class Toolbox:
    """Turns a call into an action, and its outcome into a message. Each of the agent's rounds uses it."""

    tools: Mapping[str, Tool]
    permissions: Permissions
    host: Host
    tree: Tree
    outputs: Path  # where long results are saved
    sees_images: Callable[[], bool]
    delegate: Callable[[str, Scope], Outcome]
    emit: Listener
    cancel: Cancel
    inbox: Inbox
    assigned: dict[str, object] = field(default_factory=dict)

    def prepare(self, call: Call, share: Callable[[], int | None]) -> Action | Outcome:
        """The call's action, or else the outcome that says what is wrong with the call."""
        if call.name not in self.tools:
            names = ", ".join(self.tools)
            return Outcome(f"There is no tool named {call.name}. Use one of: {names}.", is_error=True)
        try:
            return self.tools[call.name].prepare(call.arguments, self._scope(call, share))
        except Exception as error:
            return failure(error)

    def shaped(self, call: Call, outcome: Outcome, share: int | None) -> Message:
        tool = self.tools.get(call.name)
        return shape(
            call,
            outcome,
            previewed=not tool or tool.previewed,
            outputs=self.outputs,
            tokens=share,
            images=self.sees_images(),
        )

    def _scope(self, call: Call, share: Callable[[], int | None]) -> Scope:
        return Scope(
            self.host,
            folders.working_directory(),
            self.outputs,
            self.tree,
            self.cancel,
            lambda text: self.emit(CallOutput(call.id, text)),
            share,
            self.delegate,
            self.assigned,
        )


def failure(error: Exception) -> Outcome:
    text = str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
    return Outcome(text, is_error=True)
