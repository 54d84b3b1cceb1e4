"""The host for a plain script: a namespace of its own, and a terminal to ask at if there is one."""

import getpass
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from dline_jupyter.host import Activity, Decision, Question
from dline_jupyter.messages import Outcome
from dline_jupyter.tools.python import execute


class ScriptHost:
    """Works on the variables of the script that is running, as a notebook's host works on the kernel's."""

    def __init__(self) -> None:
        self._namespace = vars(sys.modules["__main__"])

    def approve(self, question: Question) -> Decision | None:
        return None

    def confirm(self, question: str) -> bool | None:
        return None

    def secret(self, prompt: str) -> str | None:
        return getpass.getpass(prompt) if sys.stdin and sys.stdin.isatty() else None

    def run_python(self, code: str, on_output: Callable[[str], None]) -> Outcome:
        return execute(code, self._namespace, on_output)

    def variables(self) -> Mapping[str, object]:
        items = list(self._namespace.items())
        return {name: value for name, value in items if name[:1] != "_" and type(value) is not ModuleType}

    def activity(self) -> Activity:
        return Activity()

    def notebook(self) -> Callable[[dict[str, Any]], dict[str, Any]] | None:
        return None
