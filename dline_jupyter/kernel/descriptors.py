"""Capturing file descriptors 1 and 2, where child processes and C code write."""

import codecs
import io
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from dline_jupyter.kernel.replacing import replaced
from dline_jupyter.tools.results.capture import Capture
from dline_jupyter.tools.running import diverting

PIPE_BYTES = 64 * 1024
DRAIN_SECONDS = 0.3  # a child left in the background keeps its pipe open, so the end may never come
DESCRIPTORS = {"stdout": 1, "stderr": 2}
FORK_SERVER = "multiprocessing.forkserver"  # imported as the server starts


@contextmanager
def captured(name: str, capture: Capture, *, in_terminal: bool) -> Iterator[None]:
    """The descriptor is the whole process's, so the user's own threads are led round the capture."""
    descriptor = DESCRIPTORS[name]
    stream = getattr(sys, name)
    stream.flush()
    source, sink = os.pipe()
    outlet = _Outlet(capture, descriptor)
    reader = threading.Thread(target=outlet.drain, args=(source,), name="dline-output", daemon=True)
    reader.start()
    with ExitStack() as stack:
        stack.callback(outlet.end_call)
        stack.callback(reader.join, DRAIN_SECONDS)
        stack.callback(os.close, sink)
        stack.callback(os.close, original := os.dup(descriptor))
        stack.enter_context(_sparing_children(name, original))
        if in_terminal:  # there the stream itself writes to the descriptor
            stack.enter_context(_sparing_prints(stream, original))
        stack.callback(os.dup2, original, descriptor)
        os.dup2(sink, descriptor)
        if buffered := getattr(sys, f"__{name}__"):
            stack.callback(buffered.flush)
        yield


class _Outlet:
    """Where a call's pipe leads. Once the call is over, what its children still write is dropped.

    The fork server is the exception. Every later process pool, the user's too, gets its workers from it.
    """

    def __init__(self, capture: Capture, descriptor: int) -> None:
        self._capture = capture
        self._descriptor = descriptor
        self._had_fork_server = FORK_SERVER in sys.modules
        self._feeds_from_fork_server = False
        self._is_over = False

    def end_call(self) -> None:
        self._feeds_from_fork_server = FORK_SERVER in sys.modules and not self._had_fork_server
        self._is_over = True

    def drain(self, source: int) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with io.FileIO(source) as pipe:
            while data := pipe.read(PIPE_BYTES):
                if not self._is_over:
                    self._capture.write(decoder.decode(data))
                elif self._feeds_from_fork_server:
                    os.write(self._descriptor, data)


@contextmanager
def _sparing_children(name: str, original: int) -> Iterator[None]:
    start = subprocess.Popen.__init__

    def start_elsewhere(process: Any, *arguments: Any, **options: Any) -> None:
        if not diverting.current() and len(arguments) <= 1 and options.get(name) is None:
            options[name] = original
        start(process, *arguments, **options)

    with replaced(subprocess.Popen, __init__=start_elsewhere):
        yield


@contextmanager
def _sparing_prints(stream: Any, original: int) -> Iterator[None]:
    write = stream.write

    def write_elsewhere(text: str) -> int:
        if diverting.current():
            return int(write(text))
        os.write(original, text.encode(errors="replace"))
        return len(text)

    with replaced(stream, write=write_elsewhere):
        yield
