"""The tools that one agent may call, and the steps that each call goes through."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dline_jupyter.agent import clues
from dline_jupyter.agent.permissions import Permissions
from dline_jupyter.archive.tree import Tree
from dline_jupyter.concurrency import Cancel, Inbox
from dline_jupyter.context.placeholders import is_placeholder_in
from dline_jupyter.events import CallDisplayed, CallOutput, Listener
from dline_jupyter.host import Host
from dline_jupyter.messages import Call, Display, Message, Outcome
from dline_jupyter.settings import folders
from dline_jupyter.tools.base import Action, Scope, Tool, ToolError
from dline_jupyter.tools.builtin import label
from dline_jupyter.tools.cutting import clip
from dline_jupyter.tools.results.shaping import shape
from dline_jupyter.undo.journal import Journal

SUBJECT_CHARACTERS = 60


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
    journal: Journal | None = None
    in_view: Callable[[], set[int]] = set
    preview_tokens: int | None = None  # a lower limit on a long output than the usual one
    assigned: dict[str, object] = field(default_factory=dict)

    def prepare(self, call: Call, share: Callable[[], int | None]) -> Action | Outcome:
        """The call's action, or else the outcome that says what is wrong with the call."""
        if call.name not in self.tools:
            names = ", ".join(self.tools)
            return Outcome(f"There is no tool named {call.name}. Use one of: {names}.", is_error=True)
        if is_placeholder_in(call):
            text = "An argument is the placeholder of a cleared one, so nothing was done. Send its real text."
            return Outcome(text, is_error=True)
        try:
            return self.tools[call.name].prepare(call.arguments, self._scope(call, share))
        except Exception as error:
            return failure(error)

    def caveat(self, call: Call, action: Action) -> str:
        """What the user should know of undoing before they approve."""
        lasting = self._lasting(call, action) or action.foresee()
        return f"/undo can't restore: {'; '.join(lasting)}." if lasting and self.journal else ""

    def run(self, call: Call, action: Action) -> Outcome:
        if self.journal and self._lasting(call, action):
            subject = clip(" ".join(label(call).subject.split()), SUBJECT_CHARACTERS)
            self.journal.note_lasting(f"what the {call.name} call {subject and f'`{subject}` '}did")
        return action.run()

    def shaped(self, call: Call, outcome: Outcome, share: int | None) -> Message:
        tool = self.tools.get(call.name)
        previewed = not tool or tool.previewed
        if previewed and self.preview_tokens:
            share = self.preview_tokens if share is None else min(share, self.preview_tokens)
        return shape(
            call,
            outcome,
            previewed=previewed,
            outputs=self.outputs,
            tokens=share,
            images=self.sees_images(),
        )

    def _lasting(self, call: Call, action: Action) -> list[str]:
        is_lasting = action.access in ("edit", "run") and not self.tools[call.name].undoable
        return [f"what this {call.name} call does"] if is_lasting else []

    def _scope(self, call: Call, share: Callable[[], int | None]) -> Scope:
        def on_output(new: str | tuple[Display, ...]) -> None:
            self.emit(CallOutput(call.id, new) if isinstance(new, str) else CallDisplayed(call.id, new))

        return Scope(
            host=self.host,
            directory=folders.working_directory(),
            outputs=self.outputs,
            tree=self.tree,
            cancel=self.cancel,
            on_output=on_output,
            share=share,
            delegate=self.delegate,
            assigned=self.assigned,
            journal=self.journal,
            in_view=self.in_view,
            clue=self._clue,
        )

    def _clue(self, code: str, outcome: Outcome) -> str:
        is_blind = self.permissions.settings.kernel_context == "off"
        return "" if is_blind else clues.clue(code, outcome, self.host.variables())


def failure(error: Exception) -> Outcome:
    text = str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
    return Outcome(text, is_error=True)
