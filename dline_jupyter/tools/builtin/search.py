"""The `search` tool."""

import fnmatch
import hashlib
import math
import os
import re
import time
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TextIO

import msgspec

from dline_jupyter.masking import MASK, mask
from dline_jupyter.messages import Outcome
from dline_jupyter.settings import keys
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope, ToolError
from dline_jupyter.tools.files import ipynb
from dline_jupyter.tools.files.credentials import holds_credentials
from dline_jupyter.tools.files.places import Area, Place, access_to_read, explained, locate, open_regular
from dline_jupyter.tools.files.text import NotText, is_utf_8, opened_as_text

MAX_SECONDS = 20.0
MATCH_SECONDS = 2.0  # for one match in one block
MAX_PATTERN_CHARACTERS = 2_000
MAX_REPEATS = 100_000
MAX_NAMES = 200
MAX_LINES = 200
MAX_LINES_PER_FILE = 20  # when there are other files to hear from
LINE_CHARACTERS = 240
MAX_NOTED_NAMES = 10
BLOCK_CHARACTERS = 1024 * 1024
MAX_FILE_BYTES = 50_000_000  # a larger file is searched only when it is named
NOTEBOOK_LINE = re.compile(r"(?<=\.ipynb:)\d+")  # moves with each output above it, so a replay ignores it
PLAIN_WORDS = re.compile(r"(?:[\w |/@=:,-]|\\\.)+")
SKIPPED_FOLDERS = ("node_modules", "__pycache__", "site-packages")
CREDENTIALS = "Not searched, as they may hold credentials and need approval"
LINKS = "Not searched, as they are links to a folder or to a file that needs approval"
UNREADABLE = "Not searched, as they can't be read"
BINARY = "Searched by name only, as they are binary"
LARGE = "Searched by name only, as they are large. Name one as `path` to search it"


class _Arguments(msgspec.Struct):
    pattern: Annotated[str, msgspec.Meta(max_length=MAX_PATTERN_CHARACTERS)]
    path: Annotated[str, msgspec.Meta(description="A folder or a file.")] = "."


def _prepare(arguments: _Arguments, scope: Scope) -> Action:
    place = locate(arguments.path, scope.directory, scope.host.starting_folder)
    search = _Search(_composed(arguments.pattern), scope)
    where = "" if place.path == scope.directory else f" {place.name}"
    title = f"Search{where} for {arguments.pattern}"
    return Action(access_to_read(place, scope), title, lambda: search.run(place), arguments.pattern)


class _OutOfTime(Exception):
    """Not a TimeoutError, which is an OSError and would pass for a file that can't be read."""


class _Search:
    """One call's pattern, and what it has found so far."""

    def __init__(self, pattern: str, scope: Scope) -> None:
        self._scope = scope
        self._names: list[str] = []
        self._lines: list[str] = []
        self._notes: list[str] = []
        self._noted: dict[str, list[str]] = defaultdict(list)  # files, by what there is to say of them
        self._deadline = 0.0
        self._keys = keys.known()
        self._glob = pattern.removeprefix("./").replace("**/", "*").lower()
        self._expression = None if pattern.startswith("*") or not pattern else self._compiled(pattern)
        # Masking can't make such words appear, so a block that lacks them is spared it.
        self._is_plain = bool(PLAIN_WORDS.fullmatch(pattern)) and not re.search(pattern, MASK, re.IGNORECASE)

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
        found = "\n".join([*(parts or ["No matches."]), *self._notes])
        # A replay does not mind which files were passed over: the turn itself may since have saved a plot.
        steady = NOTEBOOK_LINE.sub("", found).encode(errors="replace")
        text = "\n".join([found, *(_note(remark, names) for remark, names in self._noted.items())])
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
        for path, relative in self._files(place.path):
            name = relative if place.name == "." else f"{place.name.removesuffix('/')}/{relative}"
            if self._names_match(_composed(relative)):
                self._names.append(name)
            if self._expression and len(self._lines) < MAX_LINES:
                self._look_in_one_of_many(path, name)

    def _look_in_one_of_many(self, path: Path, name: str) -> None:
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                self._noted[LARGE].append(name)
            else:
                self._look_in(path, name, named=False)
        except NotText:
            self._noted[BINARY].append(name)
        except (OSError, ToolError):
            self._noted[UNREADABLE].append(name)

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
                self._noted[UNREADABLE].append(prefix or ".")
                continue
            if prefix and any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
                continue
            for entry in entries:
                self._check()
                if entry.name.startswith(".") or area.is_dlines(entry.path):
                    continue
                if holds_credentials(entry.name):
                    self._noted[CREDENTIALS].append(prefix + entry.name)
                elif entry.is_symlink():
                    place = locate(entry.path, root, root)
                    if place.ordinary and os.path.isfile(place.path):  # noqa: PTH113 (never raises)
                        yield place.path, prefix + entry.name
                    else:
                        self._noted[LINKS].append(prefix + entry.name)
                elif entry.is_file():
                    yield folder / entry.name, prefix + entry.name
                elif entry.is_dir() and entry.name not in SKIPPED_FOLDERS:
                    folders.append((Path(entry.path), f"{prefix}{entry.name}/"))

    def _look_in(self, path: Path, name: str, *, named: bool) -> None:
        with open_regular(path, name) as file:
            if not self._expression:
                self._names.append(name)
            elif ipynb.is_notebook(name):
                # A saved turn quotes its own search, which would then find itself and never replay.
                self._collect(ipynb.opened_as_cells(file, name, "whole" if named else "none"), name, named)
            else:
                with opened_as_text(file, name) as text:
                    if not is_utf_8(text.encoding):
                        self._noted[f"Not UTF-8, and read as {text.encoding}"].append(name)
                    self._collect(text, name, named)

    def _collect(self, text: TextIO, name: str, named: bool) -> None:
        most = MAX_LINES if named else MAX_LINES_PER_FILE
        for found, line in enumerate(self._matches(text)):
            if len(self._lines) >= MAX_LINES:
                return
            if found == most:
                self._lines.append(f"[More in {name}. Search that file to see them.]")
                return
            self._lines.append(f"{name}:{line}")

    def _matches(self, file: TextIO) -> Iterator[str]:
        number = 1
        while block := file.read(BLOCK_CHARACTERS) + file.readline(MAX_FILE_BYTES):
            text = _composed(block)
            if self._is_plain and not self._find(text, 0):
                number += text.count("\n")
                continue
            # Masked first: whether a pattern matches would otherwise tell a secret letter by letter.
            text = mask(text, self._keys)
            at = 0
            while at < len(text):
                match = self._find(text, at)
                if not match or (match.start() == len(text) and text.endswith("\n")):
                    break
                number += text.count("\n", at, match.start())
                start = text.rfind("\n", 0, match.start()) + 1
                end = found if (found := text.find("\n", match.start())) >= 0 else len(text)
                left = max(start, min(match.start() - LINE_CHARACTERS // 3, end - LINE_CHARACTERS))
                right = min(end, left + LINE_CHARACTERS)
                yield f"{number}: {'…' if left > start else ''}{text[left:right]}{'…' if right < end else ''}"
                number = number + 1
                at = end + 1
            number += text.count("\n", at)


def _composed(text: str) -> str:
    """A Mac often saves ü as u and a separate accent."""
    return unicodedata.normalize("NFC", text)


def _note(remark: str, names: list[str]) -> str:
    more = [f"and {len(names) - MAX_NOTED_NAMES:,} more"] if len(names) > MAX_NOTED_NAMES else []
    return f"[{remark}: {', '.join([*names[:MAX_NOTED_NAMES], *more])}]"


TOOL = typed_tool(
    "search",
    "Find files by name and lines by content, as path:line: text. `pattern` is a regular expression, which "
    "ignores case if it is all lower case, or a glob such as *.csv for names alone. Skips dotfiles, binary "
    "files, credentials, installed packages, and a notebook's outputs unless `path` names it.",
    _Arguments,
    _prepare,
    subject="pattern",
    for_subagents=True,
)
