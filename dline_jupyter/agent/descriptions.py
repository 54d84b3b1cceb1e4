"""What a variable or a file is, in a few words.

Only types that are known to answer at once are asked anything. Any other object is named by its type alone,
since its `repr`, its length or even an attribute may start a query, change something or never return.
"""

import builtins
import dataclasses
import itertools
import re
import sys
import types
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from dline_jupyter.libraries import full_name, is_lazy_import
from dline_jupyter.masking import MASK, is_secret, mask
from dline_jupyter.phrases import plural, shared_length
from dline_jupyter.tools.cutting import clip

MAX_COLUMNS = 40
SAMPLE_ROWS = 5
SAMPLE_COLUMNS = 20
SAMPLE_ITEMS = 10
CELL_CHARACTERS = 40
STRING_CHARACTERS = 1_000
DESCRIPTION_CHARACTERS = 6_000
MAX_INTEGER_BITS = 256
MAX_SORTED_ITEMS = 1_000

_NAMES = ("uuid.UUID", "pathlib.PosixPath", "pathlib.WindowsPath")
_SCALARS = {
    *_NAMES,
    *("builtins.NoneType", "builtins.bool", "builtins.int", "builtins.float", "builtins.complex"),
    *("builtins.range", "decimal.Decimal", "fractions.Fraction"),
    *("datetime.date", "datetime.time", "datetime.datetime", "datetime.timedelta"),
    *("pandas.Timestamp", "pandas.Timedelta", "pandas.Period", "pandas.Interval"),
    *("pandas.NaTType", "pandas.NAType"),
}
CONSTANTS = ("math", "numpy", "scipy.constants")
DEFINITIONS = (type, types.FunctionType, types.BuiltinFunctionType)
CALLABLES = (
    "numpy.ufunc",
    "numpy._ArrayFunctionDispatcher",
    "functools._lru_cache_wrapper",
    "__future__._Feature",
)
_MAPPINGS = (dict, getattr(builtins, "frozendict", dict))  # new in Python 3.15
_CONTAINERS = (list, tuple, set, frozenset, *_MAPPINGS)
_TABLES = ("pandas.", "polars.", "numpy.", "xarray.")


def describe(name: str, value: object, *, samples: bool) -> str:
    """The type and shape of a variable on one line, and with `samples` a few of the values in it."""
    text = _name(type(value))
    with suppress(Exception):
        known = next(filter(None, (_DESCRIBERS.get(full_name(kind)) for kind in type(value).__mro__)))
        lines = known(value)
        text += next(lines)
        if samples:
            text = "\n".join([text, *([MASK] if _is_secret(name, value) else lines)])
    return clip(text, DESCRIPTION_CHARACTERS)


def glimpse(name: str, value: object) -> str:
    """A number, or a few of them, as they are. Of anything else, only the type and shape."""
    if not _is_numeric(value):
        return describe(name, value, samples=False).partition(": ")[0]
    shown = describe(name, value, samples=True).rpartition("\n")[2]
    return MASK if is_secret(name, shown) else shown


def masked_start(text: str, characters: int) -> str:
    """Masked first, since a secret that is cut short can't be told."""
    return clip(mask(text[:STRING_CHARACTERS]), characters)


def is_imported(name: str, value: object) -> bool:
    """Whether a name only stands for a module's function or class, or for one of its constants."""
    if is_lazy_import(value):
        return True
    if type(value) is float:
        return any(vars(sys.modules[each]).get(name) is value for each in CONSTANTS if each in sys.modules)
    kind = type(value)
    if not (issubclass(kind, DEFINITIONS) or full_name(kind) in CALLABLES or kind.__module__ == "typing"):
        return False
    home = getattr(value, "__module__", None) or kind.__module__
    is_made_here = "<locals>" in getattr(value, "__qualname__", "")
    return home != "__main__" and home in sys.modules and not is_made_here


def is_table(value: object) -> bool:
    """Whether this is a frame, a series or an array."""
    return full_name(type(value)).startswith(_TABLES)


def _is_secret(name: Any, value: Any) -> bool:
    return type(name) is str and type(value) is str and is_secret(name, value[:STRING_CHARACTERS])


def _name(kind: type) -> str:
    return full_name(kind).removeprefix("builtins.").removeprefix("__main__.")


def _is_scalar(value: Any) -> bool:
    kind = type(value)
    if kind is int:
        return bool(value.bit_length() <= MAX_INTEGER_BITS)
    return full_name(kind) in _SCALARS or (
        kind.__module__ == "numpy" and any(base.__name__ == "generic" for base in kind.__mro__)
    )


def _is_numeric(value: Any) -> bool:
    """Whether this is a number or a date, or holds a few and nothing else."""
    if isinstance(value, tuple) or type(value) in (list, dict):
        items = list(itertools.islice(dict.values(value) if type(value) is dict else value, SAMPLE_ITEMS + 1))
        return 0 < len(items) <= SAMPLE_ITEMS and all(map(_is_number, items))
    if full_name(type(value)) in ("pandas.Series", "numpy.ndarray"):
        return bool(0 < value.size <= SAMPLE_ITEMS and value.dtype.kind in "biufmM")
    return _is_number(value)


def _is_number(value: object) -> bool:
    return _is_scalar(value) and not isinstance(value, str | bytes) and full_name(type(value)) not in _NAMES


def _brief(value: Any, depth: int = 1) -> str:
    """One value inside another, on one line."""
    kind = type(value)
    if issubclass(kind, str):
        return repr(clip(value, CELL_CHARACTERS))
    if _is_scalar(value):
        return clip(str(value), CELL_CHARACTERS)
    if kind in _CONTAINERS and depth:
        return _items(value, kind, depth - 1)
    return f"<{_name(kind)}>"


def _some(parts: Iterable[str], total: int, most: int) -> str:
    more = [f"… {total - most:,} more"] if total > most else []
    return ", ".join([*itertools.islice(parts, most), *more])


def _items(value: Any, kind: Any, depth: int) -> str:
    total = kind.__len__(value)
    parts: Iterable[str] = (_brief(item, depth) for item in kind.__iter__(value))
    if kind in _MAPPINGS:
        parts = (_pair(key, item, depth) for key, item in kind.items(value))
    elif kind in (set, frozenset):
        # A set's own order differs from one kernel to the next.
        parts = sorted(parts) if total <= MAX_SORTED_ITEMS else ()
    opening, closing = {list: ("[", "]"), tuple: ("(", ")")}.get(kind, ("{", "}"))
    return f"{opening}{_some(parts, total, SAMPLE_ITEMS)}{closing}"


def _pair(key: object, item: object, depth: int) -> str:
    return f"{_brief(key, depth)}: {MASK if _is_secret(key, item) else _brief(item, depth)}"


def _dtype(dtype: object) -> str:
    return clip(re.sub(r"\(categories=.*", "", str(dtype)), CELL_CHARACTERS)  # categories are values


def _distinct(names: Iterable[object]) -> list[str]:
    """Columns' names. Where two would be cut to the same, the cut falls on what they have in common."""
    names = list(itertools.islice(names, MAX_COLUMNS))
    labels = list(map(_brief, names))
    counts = Counter(labels)
    for at, label in enumerate(labels[:]):
        if counts[label] > 1 and isinstance(names[at], str | tuple):
            alike = {mask(_whole(name)) for name in names if _brief(name) == label}
            labels[at] = repr(_told_apart(mask(_whole(names[at])), alike))
    return labels


def _whole(name: object) -> str:
    return " / ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _told_apart(name: str, alike: set[str]) -> str:
    """Its start, and then the stretch at which it parts from each of the others."""
    partings = {0, *(shared_length(name, other) for other in alike - {name})}
    shown = {at for parting in partings for at in range(parting - 10, parting + CELL_CHARACTERS)}
    runs = itertools.groupby(enumerate(name), lambda pair: pair[0] in shown)
    return "".join("".join(letter for _, letter in run) if is_shown else "…" for is_shown, run in runs)


def _columns(names: Iterable[object], dtypes: Iterable[object], total: int) -> str:
    pairs = (f"{label} {_dtype(dtype)}" for label, dtype in zip(_distinct(names), dtypes, strict=False))
    return _some(pairs, total, MAX_COLUMNS)


def _rows(names: Iterable[object], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    yield "First rows:"
    yield " | ".join(_distinct(names))
    yield from (" | ".join(map(_brief, row)) for row in rows)


def _pandas_index(index: Any) -> str:
    if type(index).__name__ == "RangeIndex" and index.name is None:
        return ""
    dtypes = index.dtypes if index.nlevels > 1 else [index.dtype]
    return f"; index: {_columns(index.names, dtypes, index.nlevels).replace('None ', '')}"


# Each describer yields the rest of the first line, with no values in it, and then any lines of samples.


def _pandas_frame(frame: Any) -> Iterator[str]:
    rows, width = frame.shape
    columns = _columns(frame.columns[:MAX_COLUMNS], frame.dtypes, width)
    shape = f"{plural(rows, 'row')} × {plural(width, 'column')}"
    yield f", {shape}: {columns}{_pandas_index(frame.index)}"
    corner = frame.iloc[:SAMPLE_ROWS, :SAMPLE_COLUMNS]
    yield from _rows(["index", *corner.columns], corner.itertuples(name=None))


def _pandas_series(series: Any) -> Iterator[str]:
    name = "" if series.name is None else f" {_brief(series.name)}"
    yield f"{name}, {plural(len(series), 'row')}, {_dtype(series.dtype)}{_pandas_index(series.index)}"
    pairs = (f"{_brief(label)}: {_brief(item)}" for label, item in series.iloc[:SAMPLE_ITEMS].items())
    yield _some(pairs, len(series), SAMPLE_ITEMS)


def _polars_frame(frame: Any) -> Iterator[str]:
    columns = _columns(frame.columns, frame.dtypes, frame.width)
    yield f", {plural(frame.height, 'row')} × {plural(frame.width, 'column')}: {columns}"
    corner = frame[:SAMPLE_ROWS, :SAMPLE_COLUMNS]
    yield from _rows(corner.columns, corner.rows())


def _column(column: Any) -> Iterator[str]:
    name = f" {_brief(column.name)}" if column.name else ""
    yield f"{name}, {plural(len(column), 'row')}, {_dtype(column.dtype)}"
    yield _some(map(_brief, column[:SAMPLE_ITEMS].to_list()), len(column), SAMPLE_ITEMS)


def _shaped(array: Any) -> Iterator[str]:
    yield f", shape {tuple(array.shape)}, {clip(str(array.dtype), STRING_CHARACTERS)}"


def _array(array: Any) -> Iterator[str]:
    yield from _shaped(array)
    yield _some((_brief(array.flat[at]) for at in range(array.size)), array.size, SAMPLE_ITEMS)


def _labels(axes: Any) -> str:
    labels = {"title": axes.get_title(), "x": axes.get_xlabel(), "y": axes.get_ylabel()}
    parts = {"line": axes.lines, "collection": axes.collections, "shape": axes.patches, "image": axes.images}
    named = [f"{key} {_brief(text)}" for key, text in labels.items() if text]
    return ", ".join(named + [plural(len(drawn), noun) for noun, drawn in parts.items() if drawn]) or "empty"


def _figure(figure: Any) -> Iterator[str]:
    width, height = figure.get_size_inches()
    yield f", {width:g}×{height:g} inches, {len(figure.axes)} axes"
    yield from (f"Axes: {_labels(axes)}" for axes in figure.axes[:SAMPLE_ITEMS])


def _axes(axes: Any) -> Iterator[str]:
    yield from ("", _labels(axes))


def _string(text: str) -> Iterator[str]:
    yield f", {plural(len(text), 'character')}"
    yield repr(clip(text, STRING_CHARACTERS))


def _bytes(data: bytes) -> Iterator[str]:
    yield f", {plural(len(data), 'byte')}"


def _container(value: Any) -> Iterator[str]:
    # Through the built-in type's own methods, which a subclass may have made lazy.
    kind: Any = next(kind for kind in _CONTAINERS if issubclass(type(value), kind))
    yield f", {plural(kind.__len__(value), 'item')}"
    yield _items(value, kind, 1)


def _function(function: types.FunctionType) -> Iterator[str]:
    code = function.__code__
    yield f" {function.__name__}({', '.join(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])})"
    if function.__doc__:
        yield clip(function.__doc__.strip(), STRING_CHARACTERS)


def _named(value: Any) -> Iterator[str]:
    yield f" {value.__name__}"


def _lazy(_: object) -> Iterator[str]:
    yield ", lazy"


def _other(value: object) -> Iterator[str]:
    if _is_scalar(value):
        yield from ("", clip(str(value), STRING_CHARACTERS))
    elif dataclasses.is_dataclass(kind := type(value)):
        names = [field.name for field in dataclasses.fields(kind)]
        yield f", fields: {_some(names, len(names), MAX_COLUMNS)}"
    else:
        yield ""


_DESCRIBERS: dict[str, Callable[[Any], Iterator[str]]] = {
    "pandas.DataFrame": _pandas_frame,
    "pandas.Series": _pandas_series,
    "pandas.Index": _column,
    "polars.DataFrame": _polars_frame,
    "polars.Series": _column,
    "polars.LazyFrame": _lazy,  # even its schema can mean reading a remote file
    "numpy.ndarray": _array,
    "scipy.spmatrix": _shaped,
    "scipy.sparray": _shaped,
    "torch.Tensor": _shaped,
    "xarray.DataArray": _shaped,
    "matplotlib.Figure": _figure,
    "matplotlib.Axes": _axes,
    "builtins.str": _string,
    "builtins.bytes": _bytes,
    "builtins.bytearray": _bytes,
    "builtins.function": _function,
    "builtins.module": _named,
    "builtins.type": _named,
    "builtins.object": _other,
    **{full_name(kind): _container for kind in _CONTAINERS},
}
