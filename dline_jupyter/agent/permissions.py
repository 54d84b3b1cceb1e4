"""Which calls run at once, which wait for the user, and which are refused."""

from collections.abc import Callable
from dataclasses import dataclass

from dline_jupyter.errors import ApprovalUnavailable
from dline_jupyter.host import Decision, Question
from dline_jupyter.settings import Dline
from dline_jupyter.tools.base import Access

UNASKED: dict[str, tuple[Access, ...]] = {
    "read-only": ("free",),
    "ask": ("free",),
    "accept-edits": ("free", "edit"),
    "auto": ("free", "read", "edit", "run"),
}


@dataclass(frozen=True)
class Permissions:
    settings: Dline
    # What the user allowed for this kernel. Edits to the project don't imply writing anywhere else.
    grants: set[tuple[str, Access]]
    ask: Callable[[Question], Decision | None]

    def refusal(self, question: Question, access: Access, *, insist: bool = False) -> str:
        """Why the call may not run, for the model; empty if it may. `insist` asks in every mode."""
        mode, grant = self.settings.permission_mode, (question.tool, access)
        if mode == "read-only" and access in ("edit", "run"):
            return "Refused: the permission mode is read-only, so nothing may run or change. Tell the user."
        if grant in self.grants or (access in UNASKED[mode] and not insist):
            return ""
        decision = self.ask(question)
        if decision is None:
            raise ApprovalUnavailable(
                f"A call to {question.tool} needs approval, and there is nobody to ask, so it did not run. "
                "To let calls run unattended, set DLINE_PERMISSION_MODE=auto."
            )
        if decision.verdict == "allow-for-kernel":
            self.grants.add(grant)
        if decision.verdict != "deny":
            return ""
        return "The user denied this call." + (f" Their reason: {decision.reason}" if decision.reason else "")
