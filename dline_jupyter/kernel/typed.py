"""Questions that the user answers by typing, where no button can reach the kernel."""

import builtins
import getpass
import re
import sys
from typing import Any

from dline_jupyter import forks
from dline_jupyter.host import Decision, Question
from dline_jupyter.interrupts import on_main_thread
from dline_jupyter.kernel.invisible import labelled
from dline_jupyter.kernel.tap import has_page
from dline_jupyter.settings import keys

CHOICES = "[y] Allow  [k] Allow for this kernel  [n] Deny, or type a reason: "


def approve(shell: Any, question: Question) -> Decision | None:
    if not _someone_can_type(shell):
        return None
    shown = keys.redact(f"Dline asks for approval: {question.title}\n{question.detail}").rstrip("\n")
    shown += question.caveat and f"\n{question.caveat}"
    print(labelled(shown, lambda character: ascii(character)[1:-1]))
    answer = _read(shell, CHOICES)
    if answer is None:
        return None
    if answer.lower() in ("y", "yes", "allow"):
        return Decision("allow")
    if answer.lower() in ("k", "allow for this kernel"):
        return Decision("allow-for-kernel")
    return Decision("deny", re.sub(r"(?i)^(n|no|deny)([,:.]\s*|$)|^n\s+", "", answer))


def confirm(shell: Any, question: str) -> bool | None:
    answer = _read(shell, f"{question} [y/N] ")
    return None if answer is None else answer.lower() in ("y", "yes")


def secret(shell: Any, prompt: str) -> str | None:
    if key := _read(shell, f"{prompt.rstrip(': ')}: ", hidden=True):
        keys.guard(key)
    return key


def _read(shell: Any, prompt: str, *, hidden: bool = False) -> str | None:
    if not _someone_can_type(shell):
        return None
    try:
        # Looked up now: a kernel replaces both functions while a cell runs.
        return (getpass.getpass if hidden else builtins.input)(prompt).strip()
    except EOFError:
        return None


def _someone_can_type(shell: Any) -> bool:
    if not on_main_thread() or forks.in_fork():
        return False
    if not has_page(shell):
        return sys.stdin is not None and sys.stdin.isatty()
    # Only a running cell has an input box. A widget's message has none, and would wait for ever.
    return bool(shell.kernel.get_parent().get("content", {}).get("allow_stdin"))
