"""Where Dline keeps its files. Nothing here creates a folder."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from dline_jupyter.errors import SettingError

if TYPE_CHECKING:
    from platformdirs.api import PlatformDirsABC


def working_directory() -> Path:
    try:
        return Path.cwd().resolve()
    except FileNotFoundError:
        raise SettingError("The working directory has been deleted. Move to another with os.chdir.") from None


def home() -> Path | None:
    """`DLINE_HOME`, if it is set. A relative one keeps the meaning that it had when it was first seen."""
    return _resolved(text) if (text := os.environ.get("DLINE_HOME")) else None


def config_file() -> Path:
    return (home() or _platform().user_config_path) / "config.toml"


def data_folder() -> Path:
    return home() or _platform().user_data_path


def outputs_folder(conversation: str = "") -> Path:
    """Where results too long for the model's preview are saved."""
    return data_folder() / "tool-outputs" / conversation


def models_folder() -> Path:
    """Downloaded models. They can be fetched again, so `DLINE_HOME` leaves them in the cache."""
    return _platform().user_cache_path / "models"


@functools.cache
def _resolved(text: str) -> Path:
    path = Path(text).expanduser()
    return path if path.is_absolute() else working_directory() / path


def _platform() -> "PlatformDirsABC":
    import platformdirs

    return platformdirs.PlatformDirs("dline", appauthor=False)
