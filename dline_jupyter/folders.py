"""Where Dline keeps its files. Nothing here creates a folder."""

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from dline_jupyter.errors import SettingError


def working_directory() -> Path:
    try:
        return Path.cwd().resolve()
    except FileNotFoundError:
        raise SettingError("The working directory has been deleted. Move to another with os.chdir.") from None


def config_file() -> Path:
    return _folder(platformdirs.user_config_path) / "config.toml"


def data_folder() -> Path:
    return _folder(platformdirs.user_data_path)


def outputs_folder(conversation: str = "") -> Path:
    """Where results too long for the model's preview are saved."""
    return data_folder() / "tool-outputs" / conversation


def models_folder() -> Path:
    """Downloaded models. They can be fetched again, so `DLINE_HOME` leaves them in the cache."""
    return platformdirs.user_cache_path("dline", appauthor=False) / "models"


def _folder(default: Callable[..., Path]) -> Path:
    home = os.environ.get("DLINE_HOME")
    return Path(home).expanduser().absolute() if home else default("dline", appauthor=False)
