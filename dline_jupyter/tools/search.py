"""The `search` tool."""

import fnmatch
import hashlib
import math
import os
import re
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec

from dline_jupyter import keys
from dline_jupyter.messages import Outcome
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope, ToolError
from dline_jupyter.tools.files import Area, Place, access_to_read, explained, locate, open_regular
from dline_jupyter.tools.text import opened_as_text, seen

MAX_SECONDS = 20.0
MATCH_SECONDS = 2.0  # for one match in one block
MAX_PATTERN_CHARACTERS = 2_000
MAX_REPEATS = 100_000
MAX_NAMES = 200
MAX_LINES = 200
MAX_LINES_PER_FILE = 20  # when there are other files to hear from
LINE_CHARACTERS = 240
BLOCK_BYTES = 1024 * 1024
MAX_FILE_BYTES = 50_000_000  # a larger file is searched only when it is named
NOTEBOOK_LINE = re.compile(r"(?<=\.ipynb:)\d+")  # moves with each output above it, so a replay ignores it
SKIPPED_FOLDERS = ("node_modules", "__pycache__", "site-packages")


class Arguments(msgspec.Struct):
    pattern: Annotated[str, msgspec.Meta(max_length=MAX_PATTERN_CHARACTERS)]
    path: Annotated[str, msgspec.Meta(description="A folder or a file.")] = "."


def _prepare(arguments: Arguments, scope: Scope) -> Action:
    place = locate(arguments.path, scope.directory)
    search = _Search(arguments.pattern, scope)
    where = "" if place.path == scope.directory else f" {place.name}"
    title = f"Search{where} for {arguments.pattern}"
    return Action(access_to_read(place, scope), title, lambda: search.run(place), arguments.pattern)


class _OutOfTime(Exception):
    """Not a TimeoutError, which is an OSError and would pass for a file that can't be read."""


class _Search:
    def __init__(self, pattern: str, scope: Scope) -> None:
        self._scope = scope
        self._names: list[str] = []
        self._lines: list[str] = []
        self._notes: list[str] = []
        self._deadline = 0.0
        self._glob = pattern.removeprefix("./").replace("**/", "*").lower()
        self._expression = None if pattern.startswith("*") or not pattern else self._compiled(pattern)

    def _compiled(self, pattern: str) -> Any:
        import regex  # unlike `re`, it can be given a time limit

        # Compiling, which has no time limit, unrolls counted repeats, and those of nested groups multiply.
        counts = [(group, max(1, int(count))) for group, count in re.findall(r"(\)?)\s*\{(\d+)", pattern)]
        innermost = max((count for group, count in counts if not group), default=1)
        if innermost * math.prod(count for group, count in counts if group) > MAX_REPEATS:
            raise ToolError("The pattern's repeat counts are too large. Use + or * instead.")
        flags = regex.MULTILINE | (regex.IGNORECASE if re.sub(r"\\.", "", pattern).islower() else 0)
        try:
            return regex.compile(pattern, flags)
        except (regex.error, RecursionError) as error:
            self._notes.append(f"[Not a valid regular expression ({error}), so it was taken literally.]")
            return regex.compile(regex.escape(pattern), flags)

    def run(self, place: Place) -> Outcome:
        self._deadline = time.monotonic() + MAX_SECONDS
        try:
            with explained(place.name):
                is_folder = place.path.is_dir()
                if not is_folder:
                    self._look_in(place.path, place.name, named=True)
            if is_folder:
                self._look_under(place)
        except _OutOfTime:
            self._notes.append("[Stopped at the time limit. Narrow the path or simplify the pattern.]")
        if (more := len(self._names) - MAX_NAMES) > 0:
            self._names[MAX_NAMES:] = [f"[{more:,} more files. Narrow the pattern or the path.]"]
        if len(self._lines) >= MAX_LINES:
            self._notes.append("[Stopped at the limit of lines. Narrow the pattern or the path.]")
        parts = [
            *(["Files:", *self._names] if self._names else []),
            *(["Lines:", *self._lines] if self._lines else []),
        ]
        text = "\n".join([*(parts or ["No matches."]), *self._notes])
        steady = NOTEBOOK_LINE.sub("", text).encode(errors="replace")
        return Outcome(text, basis=(hashlib.sha256(steady).hexdigest(),))

    def _check(self) -> None:
        self._scope.cancel.check()
        if time.monotonic() > self._deadline:
            raise _OutOfTime

    def _find(self, text: str, start: int) -> Any:
        self._check()
        try:
            expression = self._expression
            return expression and expression.search(text, start, concurrent=True, timeout=MATCH_SECONDS)
        except TimeoutError:
            raise _OutOfTime from None

    def _look_under(self, place: Place) -> None:
        large = []
        for path, relative in self._files(place.path):
            name = relative if place.name == "." else f"{place.name.removesuffix('/')}/{relative}"
            if self._names_match(relative):
                self._names.append(name)
            if self._expression and len(self._lines) < MAX_LINES:
                try:
                    with explained(name):
                        if path.stat().st_size > MAX_FILE_BYTES:
                            large.append(name)
                        else:
                            self._look_in(path, name, named=False)
                except ToolError:
                    continue  # binary, unreadable or gone
        if large:
            self._notes.append(f"[{len(large)} large files, such as {large[0]}, are only searched by name.]")

    def _names_match(self, relative: str) -> bool:
        forms = relative.lower(), relative.lower().rpartition("/")[2]
        if not self._glob or any(fnmatch.fnmatchcase(form, self._glob) for form in forms):
            return True
        return bool(self._find(relative, 0))

    def _files(self, root: Path) -> Iterator[tuple[Path, str]]:
        """The ordinary files, nearest first, since in a large tree those are the likeliest to be meant."""
        area = Area(root)
        folders = deque([(root, "")])
        while folders:
            folder, prefix = folders.popleft()
            try:
                with os.scandir(folder) as found:
                    entries = sorted(found, key=lambda entry: entry.name)
            except OSError:
                continue
            if prefix and any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
                continue
            for entry in entries:
                self._check()
                if entry.name.startswith(".") or area.is_dlines(entry.path):
                    continue
                if entry.is_symlink():
                    place = locate(entry.path, root)
                    if place.ordinary and os.path.isfile(place.path):  # noqa: PTH113 (never raises)
                        yield place.path, prefix + entry.name
                elif entry.is_file():
                    yield Path(entry.path), prefix + entry.name
                elif entry.is_dir() and entry.name not in SKIPPED_FOLDERS:
                    folders.append((Path(entry.path), f"{prefix}{entry.name}/"))

    def _look_in(self, path: Path, name: str, *, named: bool) -> None:
        most = MAX_LINES if named else MAX_LINES_PER_FILE
        with open_regular(path, name) as file:
            if not self._expression:
                self._names.append(name)
                return
            # A saved turn quotes its own search, which would then find itself and never replay.
            text = opened_as_text(file, name, sources_only=not named)
            for found, line in enumerate(self._matches(text)):
                if len(self._lines) >= MAX_LINES:
                    return
                if found == most:
                    self._lines.append(f"[More in {name}. Search that file to see them.]")
                    return
                self._lines.append(f"{name}:{line}")

    def _matches(self, file: BinaryIO) -> Iterator[str]:
        number = 1
        while block := file.read(BLOCK_BYTES) + file.readline(MAX_FILE_BYTES):
            # Redacted first: whether a pattern matches would otherwise tell a key letter by letter.
            text, at = keys.redact(seen(block)), 0
            while at < len(text):
                match = self._find(text, at)
                if not match or (match.start() == len(text) and text.endswith("\n")):
                    break
                number += text.count("\n", at, match.start())
                start = text.rfind("\n", 0, match.start()) + 1
                end = found if (found := text.find("\n", match.start())) >= 0 else len(text)
                left = max(start, min(match.start() - LINE_CHARACTERS // 3, end - LINE_CHARACTERS))
                right = min(end, left + LINE_CHARACTERS)
                yield f"{number}: {'…' * (left > start)}{text[left:right]}{'…' * (right < end)}"
                number, at = number + 1, end + 1
            number += text.count("\n", at)


TOOL = typed_tool(
    "search",
    "Find files by name and lines by content, as path:line: text. `pattern` is a regular expression, which "
    "ignores case if it is all lower case, or a glob such as *.csv for names alone. Skips dotfiles, binary "
    "files, installed packages, and a notebook's outputs unless `path` names it.",
    Arguments,
    _prepare,
)
