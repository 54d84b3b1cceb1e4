"""Which calls run at once, which wait for the user, and which are refused."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from dline_jupyter.errors import ApprovalUnavailable
from dline_jupyter.host import Decision, Question
from dline_jupyter.masking import mask
from dline_jupyter.messages import Outcome
from dline_jupyter.settings import Dline
from dline_jupyter.tools.base import Access

UNASKED: dict[str, tuple[Access, ...]] = {
    "read-only": ("free",),
    "ask": ("free",),
    "accept-edits": ("free", "edit"),
    "auto": ("free", "read", "edit", "run"),
}


class Refusal(Outcome, frozen=True):
    """What the model is told of a call that may not run."""

    reason: str = ""  # in the user's own words


class Grants:
    """What the user allowed for this kernel. Setting the permission mode, even to what it was, ends it."""

    def __init__(self, settings: Dline) -> None:
        self._settings = settings
        self._given: set[tuple[str, Access]] = set()
        self._as_of = 0

    @property
    def current(self) -> set[tuple[str, Access]]:
        """By tool and access, since edits to the project don't imply writing anywhere else."""
        if self._as_of != (times := self._settings.times_set["permission_mode"]):
            self._as_of = times
            self._given.clear()
        return self._given


@dataclass(frozen=True)
class Permissions:
    settings: Dline
    grants: Grants
    ask: Callable[[Question], Decision | None]

    def refusal(
        self, question: Question, access: Access, caveat: Callable[[], str] = str, *, insist: bool = False
    ) -> Refusal | None:
        """None if the call may run. `caveat` is called only for a question. `insist` always asks."""
        mode = self.settings.permission_mode
        grant = (question.tool, access)
        if mode == "read-only" and access in ("edit", "run"):
            text = "Refused: the permission mode is read-only, so nothing may run or change. Tell the user."
            return Refusal(text, is_error=True)
        if grant in self.grants.current or (access in UNASKED[mode] and not insist):
            return None
        decision = self.ask(replace(question, caveat=caveat()))
        if decision is None:
            raise ApprovalUnavailable(
                f"A call to {question.tool} needs approval, and there is nobody to ask, so it did not run. "
                "To let calls run unattended, set DLINE_PERMISSION_MODE=auto."
            )
        if decision.verdict == "allow-for-kernel":
            self.grants.current.add(grant)
        if decision.verdict != "deny":
            return None
        reason = mask(decision.reason)
        return Refusal(
            "The user denied this call." + (reason and f" Their reason: {reason}"), True, reason=reason
        )
