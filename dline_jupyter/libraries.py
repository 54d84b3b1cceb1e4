"""Telling a library's code from the user's."""

import os
import sysconfig
import types
from pathlib import PurePath

INSTALLED = {"site-packages", "dist-packages"}
COMPILED = (".pyx", ".pxi")  # Cython names these relative to a build folder that is long gone
STANDARD = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")
OWN = str(PurePath(__file__).parent) + os.sep


def in_library(file: str) -> bool:
    installed = not INSTALLED.isdisjoint(PurePath(file).parts)
    return installed or file.startswith((OWN, *STANDARD)) or file.endswith(COMPILED)


def full_name(cls: type) -> str:
    """Such as `pandas.DataFrame`, whichever of its modules a library defines it in."""
    return f"{str(cls.__module__).partition('.')[0]}.{cls.__name__}"


def is_frame(value: object) -> bool:
    """Whether this is a pandas or polars frame, of any subclass."""
    return any(full_name(cls) in ("pandas.DataFrame", "polars.DataFrame") for cls in type(value).__mro__)


def is_lazy_import(value: object) -> bool:
    """Whether this is what Python 3.15's `lazy import` binds, until the name is first used."""
    return type(value) is getattr(types, "LazyImportType", None)
