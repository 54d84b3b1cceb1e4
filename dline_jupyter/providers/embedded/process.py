"""The kernel's side of the child process, which downloads, converts and serves, so the kernel stays light.

The child reads its order from its standard input and ends when that closes, however the kernel ends.
It answers in lines of JSON: progress, and then an address or an error.
"""

import atexit
import contextlib
import importlib.util
import json
import secrets
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from typing import IO, cast

from dline_jupyter import forks
from dline_jupyter.errors import ProviderError, SettingError
from dline_jupyter.events import Listener, Preparing
from dline_jupyter.settings import keys

EXTRA_MODULES = ("filelock", "gguf", "huggingface_hub", "ml_dtypes", "safetensors", "xllamacpp")
EXIT_SECONDS = 0.8
LOG_TAIL_BYTES = 600
# OpenMP's threads spin while they wait for each other, which slows a busy machine to a crawl.
BRIEF_SPINNING = {"GOMP_SPINCOUNT": "2000"}


@dataclass(frozen=True)
class Server:
    base_url: str
    key: str = field(repr=False)


class _Child:
    """One running process, with its log."""

    def __init__(self, model: str, window: int) -> None:
        self.order = (model, window)
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (open as long as the process)
        self.process = subprocess.Popen(
            # -P: a file in the user's working directory must not stand in for a library.
            [sys.executable, "-P", "-m", f"{__package__}.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            bufsize=0,
            env=BRIEF_SPINNING | keys.environment_without_keys(),
            # Jupyter interrupts the kernel's whole process group.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.orders = cast(IO[bytes], self.process.stdin)
        self.reports = cast(IO[bytes], self.process.stdout)
        self.server: Server | None = None
        self.is_inherited = False  # from the process that this one is a fork of

    @property
    def is_alive(self) -> bool:
        # A fork can't ask after its parent's child. It shares the server, rather than load the model again.
        return self.is_inherited or self.process.poll() is None

    def wait_until_ready(self, emit: Listener) -> Server:
        model, window = self.order
        keys.guard(key := secrets.token_urlsafe(32))
        with contextlib.suppress(BrokenPipeError):
            self.orders.write(json.dumps({"model": model, "window": window, "key": key}).encode() + b"\n")
        for line in self.reports:
            report = json.loads(line)
            if "address" in report:
                return Server(f"{report['address']}/v1", key)
            if "error" in report:
                raise SettingError(report["error"])
            emit(Preparing(report["text"], report["fraction"]))
        code = self.process.wait()
        self.log.seek(max(0, self.log.tell() - LOG_TAIL_BYTES))
        tail = self.log.read().decode(errors="replace").strip()
        raise ProviderError(
            f"llama.cpp could not run {model} (exit code {code}). Check that the file is a whole GGUF model "
            f"and that it fits in memory, or lower context_window.\n{tail}"
        )

    def end(self) -> None:
        self.orders.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(EXIT_SECONDS)
        self.process.kill()
        self.process.wait()
        self.reports.close()
        self.log.close()


_lock = threading.RLock()
_child: _Child | None = None


def available() -> bool:
    return all(importlib.util.find_spec(name) for name in EXTRA_MODULES)


def start(model: str, window: int, emit: Listener) -> Server:
    """The server of this model. One is kept running, so asking for it again costs nothing."""
    global _child
    with _lock:
        if _child and _child.server and _child.order == (model, window) and _child.is_alive:
            return _child.server
        if not available():
            raise SettingError(f'{model} needs the local extra: %pip install "dline-jupyter[local]"')
        stop()
        try:
            _child = _Child(model, window)
            emit(Preparing("Starting the embedded model…"))
            _child.server = _child.wait_until_ready(emit)
            return _child.server
        except BaseException:
            stop()
            raise
        finally:
            emit(Preparing(""))


def is_running(key: str) -> bool:
    """Whether the server that was started with this key still runs."""
    child = _child
    return bool(child and child.server and child.server.key == key and child.is_alive)


@atexit.register
def stop() -> None:
    global _child
    child, _child = _child, None
    if child and not child.is_inherited:
        child.end()


def _disown() -> None:
    """A forked worker's copy of the pipe would keep the server alive after the kernel."""
    global _lock
    _lock = threading.RLock()
    if _child:
        _child.is_inherited = True
        _child.orders.close()


forks.register(after_in_child=_disown)
