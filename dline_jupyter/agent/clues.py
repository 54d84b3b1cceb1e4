"""What the model is told beside the output of its code, where that alone would leave it guessing."""

import difflib
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from dline_jupyter.agent import assignments, descriptions
from dline_jupyter.libraries import is_frame
from dline_jupyter.masking import MASK, is_secret
from dline_jupyter.messages import Outcome
from dline_jupyter.phrases import listed, plural
from dline_jupyter.tools.cutting import clip

MAX_VARIABLES = 12
MAX_FRAMES = 3
MAX_COLUMNS = 3
MAX_WIDTH = 2_000  # of a frame whose columns are searched
SCANNED_ROWS = 20_000
CLUE_CHARACTERS = 1_500
VALUE_CHARACTERS = 40
NEAR_SIMILARITY = 0.6

QUOTED = re.compile(r"""(['"])(.{1,200}?)\1""")
LAST_ERROR = re.compile(r"(?s:.*)^(?:\w+\.)*(\w+(?:Error|Exception))\b(.*)", re.MULTILINE)
MISSING_NAME_ERRORS = ("KeyError", "AttributeError", "ColumnNotFoundError", "UndefinedVariableError")
MISSING_FILE_ERRORS = ("FileNotFoundError",)
TEXT_KINDS = {
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b.*": "dates as text, for pd.to_datetime",
    r"\d+:\d\d:\d\d(\.\d+)?": "times as text, for pd.to_timedelta",
}
POOL_CLUE = (
    "Unless it is a fork, a worker process can't see a function that was defined in the kernel. "
    "Use threads, or pass mp_context=multiprocessing.get_context('fork')."
)
NOT_A_NUMBER = re.compile(r"(?<![A-Za-z])nan(?![A-Za-z])")  # a table prints its gaps as NaN


def clue(code: str, outcome: Outcome, variables: Mapping[str, object]) -> str:
    """Empty where the output speaks for itself."""
    lines: list[str] = []
    with suppress(Exception):  # an odd frame must not cost the call its result
        lines.extend(_lines(code, outcome, variables))
    text = clip("\n".join(lines), CLUE_CHARACTERS)
    return text and f"[{text}]"


def _lines(code: str, outcome: Outcome, variables: Mapping[str, object]) -> Iterator[str]:
    if outcome.is_error:
        yield from _of_error(code, outcome.stderr, variables)
    elif not (outcome.text.strip() or outcome.images or outcome.displays):
        yield from _of_silence(code, variables)
    elif NOT_A_NUMBER.search(outcome.text):
        yield from _gaps(code, variables)


def _of_silence(code: str, variables: Mapping[str, object]) -> Iterator[str]:
    """Only numbers are shown. Code that prints nothing may well have read a secret into a variable."""
    assigned = assignments.by_variable([code], variables)
    names = [name for name in assigned if not callable(variables[name])][-MAX_VARIABLES:]
    if names:
        yield "Nothing was printed. The code assigned:"
    for name in names:
        value = variables[name]
        yield f"{name}{assignments.columns(value, assigned[name])}: {descriptions.glimpse(name, value)}"


def _of_error(code: str, traceback: str, variables: Mapping[str, object]) -> Iterator[str]:
    if "BrokenProcessPool: " in traceback and "ProcessPoolExecutor" in code:
        yield POOL_CLUE
        return
    if not (error := LAST_ERROR.match(traceback)):
        return
    kind, message = error.groups()
    if kind in MISSING_FILE_ERRORS:
        if loaded := [name for name, value in variables.items() if is_frame(value)]:
            yield f"Already in memory, with no file to read: {listed(loaded[::-1], MAX_VARIABLES)}."
    elif kind in MISSING_NAME_ERRORS and (near := list(_near_columns(code, message, variables))):
        yield from near
    elif kind not in ("KeyError", "NameError", "SyntaxError", "ImportError", "ModuleNotFoundError"):
        yield from _texts(code, variables)
        if re.search("nan|inf|missing", message, re.IGNORECASE):
            yield from _gaps(code, variables)


def _frames(code: str, variables: Mapping[str, object]) -> list[tuple[str, Any]]:
    """Those that the code names."""
    named = (name for name in dict.fromkeys(re.findall(r"\w+", code)) if name in variables)
    frames = [(name, variables[name]) for name in named if is_frame(variables[name])]
    return frames[:MAX_FRAMES]


def _labels(frame: Any) -> list[str]:
    return [label for label in frame.columns[:MAX_WIDTH] if isinstance(label, str)]


def _near_columns(code: str, message: str, variables: Mapping[str, object]) -> Iterator[str]:
    words = [*(found[2] for found in QUOTED.finditer(message)), *re.findall(r"not found: (.+)'", message)]
    asked = [word for word in dict.fromkeys(words) if re.search(rf"""['".]{re.escape(word)}(?!\w)""", code)]
    for name, frame in _frames(code, variables):
        labels = _labels(frame)
        for word in [word for word in asked if word not in labels and word != "DataFrame"][:MAX_COLUMNS]:
            if near := _nearest(word, labels):
                yield _suggestion(name, word, near)
            elif "attribute" not in message and (used := [each for each in labels if repr(each) in code]):
                yield f"{name} has no column {word!r}. {name}[{used[0]!r}] is a column. {_all(labels)}"
            elif "attribute" not in message:
                yield f"{name} has no column {word!r}. {_all(labels)}"


def _suggestion(name: str, word: str, near: str) -> str:
    """A space at either end of a name is easy to overlook, even in quotes."""
    if near == near.strip():
        return f"{name} has no column {word!r}. The nearest is {name}[{near!r}]."
    end = "begins" if near[0].isspace() else "ends"
    return f"The column's name {end} with a space, so write {name}[{near!r}]."


def _all(labels: list[str]) -> str:
    return f"It has {listed([repr(label) for label in labels], descriptions.MAX_COLUMNS)}."


def _nearest(word: str, labels: list[str]) -> str:
    """Case, spaces and punctuation are the usual slips, so they are set aside."""
    by_letters = {_letters(label): label for label in reversed(labels)}
    close = difflib.get_close_matches(_letters(word), by_letters, 1, NEAR_SIMILARITY)
    return by_letters[close[0]] if close else ""


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _used_columns(code: str, variables: Mapping[str, object]) -> Iterator[tuple[str, str, Any]]:
    """Each pandas column that the code names: as code would write it, its label, and its first rows."""
    written = {found[2] for found in QUOTED.finditer(code)} | set(re.findall(r"\.(\w+)", code))
    for name, frame in _frames(code, variables):
        for label in _labels(frame) if hasattr(type(frame), "iloc") else ():
            if label in written and (column := frame[label]).ndim == 1:
                yield f"{name}[{label!r}]", label, column.iloc[:SCANNED_ROWS]


def _texts(code: str, variables: Mapping[str, object]) -> list[str]:
    """What the columns of text that the code uses hold. Those with digits are the likely cause."""
    with_digits: list[str] = []
    others: list[str] = []
    for written, label, column in _used_columns(code, variables):
        values = column.dropna()
        if column.dtype.kind != "O" or not len(values := values[[type(each) is str for each in values]]):
            continue
        offending = values[sys.modules["pandas"].to_numeric(values.astype(object), errors="coerce").isna()]
        value = (offending if len(offending) else values).iloc[0]
        shown = MASK if is_secret(label, value) else repr(descriptions.masked_start(value, VALUE_CHARACTERS))
        kinds = (kind for pattern, kind in TEXT_KINDS.items() if re.fullmatch(pattern, value.strip()))
        kind = next(kinds, "text that is no number") if len(offending) else "numbers as text"
        is_likely = len(offending) < len(values) or any(map(str.isdigit, value))
        (with_digits if is_likely else others).append(f"{written} holds {kind}, such as {shown}.")
    return (with_digits or others)[:MAX_COLUMNS]


def _gaps(code: str, variables: Mapping[str, object]) -> list[str]:
    lines = []
    for written, _, column in _used_columns(code, variables):
        if count := int(column.isna().sum()):
            bound = "at least " if len(column) == SCANNED_ROWS else ""
            lines.append(f"{written} has {bound}{plural(count, 'missing value')}.")
    return lines[:MAX_COLUMNS]
