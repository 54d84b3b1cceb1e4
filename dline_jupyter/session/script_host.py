"""The host for a plain script: a namespace of its own, and a terminal to ask at if there is one."""

import getpass
import sys
from collections.abc import Callable, Mapping
from typing import Any

from dline_jupyter.host import Activity, Decision, OnOutput, Question, own_variables
from dline_jupyter.messages import Outcome
from dline_jupyter.settings import folders
from dline_jupyter.tools.running.evaluation import execute


class ScriptHost:
    """Works on the variables of the script that is running, as a notebook's host works on the kernel's."""

    def __init__(self) -> None:
        self.starting_folder = folders.working_directory()
        self.namespace = vars(sys.modules["__main__"])

    def approve(self, question: Question) -> Decision | None:
        return None

    def confirm(self, question: str) -> bool | None:
        return None

    def secret(self, prompt: str) -> str | None:
        return getpass.getpass(prompt) if sys.stdin and sys.stdin.isatty() else None

    def run_python(self, code: str, on_output: OnOutput) -> Outcome:
        return execute(code, self.namespace, on_output)

    def variables(self) -> Mapping[str, object]:
        return own_variables(self.namespace)

    def activity(self) -> Activity:
        return Activity()

    def notebook(self) -> Callable[[dict[str, Any]], dict[str, Any]] | None:
        return None
