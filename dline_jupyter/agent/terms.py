"""What one call of `ask()` sets for itself: the model, the tools, the system prompt and the answer's type."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dline_jupyter.agent.prompts import TOOLLESS_SYSTEM, TRUST
from dline_jupyter.errors import SettingError
from dline_jupyter.phrases import nearest
from dline_jupyter.tools.base import Tool

if TYPE_CHECKING:
    from dline_jupyter.structured.answer_type import AnswerType


@dataclass(frozen=True)
class TurnTerms:
    """The terms of one turn. Each default is what `%dline` has."""

    model: str = ""
    tools: tuple[str, ...] | None = None  # None is all of them
    system: str = ""
    answer_type: "AnswerType | None" = None

    @property
    def has_tools(self) -> bool:
        return self.tools != ()

    def chosen_tools(self, offered: Mapping[str, Tool]) -> dict[str, Tool]:
        for name in self.tools or ():
            if name not in offered:
                raise SettingError(f"There is no tool named {name}. {nearest(name, offered)}")
        return {name: tool for name, tool in offered.items() if self.tools is None or name in self.tools}

    def system_prompt(self, usual: str) -> str:
        if not self.has_tools:
            return self.system or TOOLLESS_SYSTEM
        return f"{self.system}\n\n{TRUST}" if self.system else usual


USUAL_TERMS = TurnTerms()
