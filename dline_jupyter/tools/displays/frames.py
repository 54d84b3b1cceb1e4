"""pandas' display options, which suit a narrow screen. The model must not get a frame wrapped or thinned."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dline_jupyter.interrupts import on_main_thread

# By option: pandas' own defaults, and the value while the agent's code runs.
OPTIONS: dict[str, tuple[tuple[object, ...], object]] = {
    "display.expand_frame_repr": ((True,), False),
    "display.max_columns": ((0, 20), 200),
    "display.max_rows": ((60,), 500),
    "display.min_rows": ((10,), 20),
    "display.max_colwidth": ((50,), 200),
    "display.max_seq_items": ((100,), 500),
}

_defaults: dict[str, object] = {}  # of the options that are widened now


def is_pandas_frame(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


@contextmanager
def widened(code: str) -> Iterator[None]:
    """Options that the user or the code has set are left alone, as are all while their cells may run."""
    if "import pandas" in code and importlib.util.find_spec("pandas"):
        importlib.import_module("pandas")
    if "pandas" not in sys.modules or _defaults or not on_main_thread():
        yield
        return
    get_option = sys.modules["pandas"].get_option
    _defaults.update({name: value for name in OPTIONS if (value := get_option(name)) in OPTIONS[name][0]})
    try:
        _switch(_defaults, _wide())
        yield
    finally:
        _switch(_wide(), _defaults)
        _defaults.clear()


@contextmanager
def as_usual() -> Iterator[None]:
    """Within `widened`, for what the user is shown."""
    switched = _switch(_wide(), _defaults)
    try:
        yield
    finally:
        _switch(switched, _wide())


def _wide() -> dict[str, object]:
    return {name: OPTIONS[name][1] for name in _defaults}


def _switch(old: dict[str, object], new: dict[str, object]) -> dict[str, object]:
    """Set those that still have their old value, and return them."""
    pandas: Any = sys.modules.get("pandas")
    switched = {name: new[name] for name, value in old.items() if pandas.get_option(name) == value}
    for name, value in switched.items():
        pandas.set_option(name, value)
    return switched
