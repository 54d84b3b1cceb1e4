"""Handing a kernel's settings to the processes that it starts, such as a `ProcessPoolExecutor`'s.

Such a worker is a new interpreter. Left to itself, it would send its rows to the model in `config.toml`.
"""

from typing import Any

from dline_jupyter import compat
from dline_jupyter.settings.live import Dline

KEY = "dline_jupyter"


class _Bequest:
    """It is pickled as a worker starts, and arrives as a plain dict of the settings at that moment."""

    def __init__(self, settings: Dline) -> None:
        self._settings = settings

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._settings.beyond_the_file(),)


def hand_on(settings: Dline) -> None:
    compat.process_heritage()[KEY] = _Bequest(settings)


def inherited() -> Dline:
    """The settings of a process with no shell: those of the kernel that started it, if one did."""
    settings = Dline()
    if isinstance(values := compat.process_heritage().get(KEY), dict):
        settings.refresh()
        settings.change(values)
    return settings
