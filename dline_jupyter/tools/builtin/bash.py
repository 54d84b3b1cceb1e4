"""The `bash` tool."""

import codecs
import os
import selectors
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from dline_jupyter import interrupts
from dline_jupyter.errors import Stopped
from dline_jupyter.messages import Outcome
from dline_jupyter.settings import keys
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Interrupted, Scope, ToolError
from dline_jupyter.tools.results.capture import LIVE_SECONDS, Capture

DEFAULT_SECONDS = 120
MAX_SECONDS = 86_400
POLL_SECONDS = 0.05
GRACE_SECONDS = 0.3  # to clean up after SIGTERM, and for output that is still on its way
CHUNK_BYTES = 64 * 1024
# Nobody is at a terminal to page through output or to type a password.
UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "TERM": "dumb", "NO_COLOR": "1"}
# A kernel sets these for itself. They would fill a command's output with colour codes and break its plots.
KERNEL_VARIABLES = ("CLICOLOR", "CLICOLOR_FORCE", "FORCE_COLOR", "MPLBACKEND")

type Ending = Literal["exited", "timed out", "stopped"]


class _Arguments(msgspec.Struct):
    command: str
    timeout: Annotated[float, msgspec.Meta(ge=0, le=MAX_SECONDS, description="Seconds.")] = DEFAULT_SECONDS


def _prepare(arguments: _Arguments, scope: Scope) -> Action:
    if not arguments.command.strip():
        raise ToolError("`command` is empty. Send the command to run.")
    seconds = arguments.timeout or DEFAULT_SECONDS
    return Action("run", "Bash", lambda: _run(arguments.command, seconds, scope), arguments.command, "bash")


def _run(command: str, seconds: float, scope: Scope) -> Outcome:
    stdout, stderr = (Capture(scope.on_output, bars_only=True) for _ in range(2))
    scope.cancel.check()

    def run() -> tuple[Ending, int]:
        with _start(command, scope) as process:
            ending: Ending = "stopped"
            try:
                # The thread that cancels sends the signal, in case Python exits before this one runs again.
                with suppress(KeyboardInterrupt, Stopped), scope.cancel.calling(lambda: _signal(process)):
                    ending = interrupts.exposed(lambda: _relay(process, (stdout, stderr), seconds, scope))
            finally:
                if ending != "exited":
                    _end(process)
        return ending, process.returncode

    (ending, code), interrupted = interrupts.shielded(run)
    output = Outcome(stdout.take(), stderr=stderr.take(), truncated=stdout.truncated or stderr.truncated)
    if interrupted or ending == "stopped":
        raise Interrupted(output)
    if ending == "timed out":
        status = f"Timed out after {seconds:g} s and was ended. Give it a larger timeout if it needs one."
    else:
        status = f"Exit code {code}" if code >= 0 else f"Ended by signal {-code} ({signal.strsignal(-code)})"
    return replace(output, is_error=code != 0 or ending == "timed out", status=status)


def _start(command: str, scope: Scope) -> subprocess.Popen[bytes]:
    shell = shutil.which("bash") or shutil.which("sh")
    if not shell or os.name != "posix":
        raise ToolError("There is no POSIX shell on this machine. Use python and subprocess instead.")
    try:
        return subprocess.Popen(
            [shell, "-c", command],
            cwd=scope.directory,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise ToolError(f"The command could not start: {error}. Put a long script in a file.") from None


def _environment() -> dict[str, str]:
    environment = keys.environment_without_keys() | UNATTENDED
    # A kernel is often started without activating its environment, and `pip` would then install elsewhere.
    own = str(Path(sys.executable).parent)
    folders = os.get_exec_path()
    environment["PATH"] = os.pathsep.join(folders if own in folders else [own, *folders])
    return {name: value for name, value in environment.items() if name not in KERNEL_VARIABLES}


def _relay(
    process: subprocess.Popen[bytes], captures: tuple[Capture, Capture], seconds: float, scope: Scope
) -> Ending:
    """Copy the output until the command ends or its time is up."""
    deadline = time.monotonic() + seconds
    next_show = time.monotonic() + LIVE_SECONDS
    with selectors.DefaultSelector() as selector:
        for pipe, capture in zip((process.stdout, process.stderr), captures, strict=True):
            assert pipe
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            selector.register(pipe, selectors.EVENT_READ, (capture, decoder))
        while selector.get_map() or process.poll() is None:
            scope.cancel.check()
            if not selector.get_map():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
            for key, _ in selector.select(POLL_SECONDS if selector.get_map() else 0):
                capture, decoder = key.data
                chunk = os.read(key.fd, CHUNK_BYTES)
                capture.write(decoder.decode(chunk, final=not chunk))
                if not chunk:
                    selector.unregister(key.fileobj)
            if time.monotonic() >= next_show:
                next_show = time.monotonic() + LIVE_SECONDS
                for capture in captures:
                    capture.show()
            if process.poll() is not None:
                # A job left in the background may hold the pipes open for ever.
                deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
            if time.monotonic() >= deadline:
                break
    scope.cancel.check()
    return "timed out" if process.poll() is None else "exited"


def _end(process: subprocess.Popen[bytes]) -> None:
    try:
        _signal(process)
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
    finally:
        _signal(process, signal.SIGKILL)


def _signal(process: subprocess.Popen[bytes], number: int = signal.SIGTERM) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


TOOL = typed_tool(
    "bash",
    "Run a shell command in the working directory. Returns the exit code, stdout and stderr. Each call is a "
    "new shell with no stdin: cd and exports don't carry over, and nothing interactive works. Long output is "
    "cut in the middle, so write long logs to a file and then search or tail it. Redirect the output of a "
    "background job. Prefer read, search and edit to cat, grep and sed.",
    _Arguments,
    _prepare,
    subject="command",
    language="bash",
    replay="ask",
)
