"""The meter's figures at one moment, as the grid, the footer and the status bar show them."""

from dataclasses import dataclass
from typing import Literal

from dline_jupyter.context.budget import Budget


@dataclass(frozen=True)
class Reading:
    """The size of the next request. Up to the window: used + reserved + free = window."""

    model: str
    system: int
    tools: int
    messages: int
    budget: Budget | None  # None while the window is unknown
    measured: bool  # False until a request of this conversation has reported its usage
    instructions: int = 0  # the part of `system` that is from AGENTS.md files

    @property
    def used(self) -> int:
        return self.system + self.tools + self.messages

    @property
    def window(self) -> int | None:
        return self.budget.window if self.budget else None

    @property
    def trigger(self) -> int | None:
        return self.budget.trigger if self.budget and self.budget.automatic else None

    @property
    def reserved(self) -> int:
        if self.window is None or self.trigger is None:
            return 0
        return max(0, self.window - max(self.trigger, self.used))

    @property
    def free(self) -> int:
        return max(0, self.window - self.reserved - self.used) if self.window else 0

    @property
    def excess(self) -> int:
        return max(0, self.used - self.window) if self.window else 0

    @property
    def warning(self) -> str:
        return self.budget.warning(self.used) if self.budget else ""


@dataclass(frozen=True)
class Weight:
    """One message that is sent, for the list of the largest."""

    id: str  # as `recall` knows it
    label: str  # prompt, answer, summary, note, or a tool's name
    excerpt: str
    tokens: int


@dataclass(frozen=True)
class Sample:
    """The size of one request, and the edit that came just before it."""

    tokens: int
    after: Literal["", "clearing", "compaction", "trim"] = ""
