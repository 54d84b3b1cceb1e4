"""The settings. Later wins: the default, `config.toml`, `DLINE_<NAME>`, a command or `%config`."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from traitlets.config import Config

from dline_jupyter.errors import SettingError
from dline_jupyter.phrases import listed
from dline_jupyter.settings import folders
from dline_jupyter.settings.checks import checked_layer
from dline_jupyter.settings.schema import DEFAULTS, NAMES, RESERVE_SETTINGS, Schema

if TYPE_CHECKING:
    from dline_jupyter.settings.config import ConfigFile


class Dline(Schema):
    """Dline's settings. A change holds for this kernel until it is saved."""

    file: "ConfigFile"
    """`config.toml` as of the last `refresh`."""

    rule = "default"
    """The trigger rule, which is remembered while auto-compact is off."""

    def __init__(self, shell_config: Config | None = None) -> None:
        """`shell_config` is IPython's, which holds what its profile and earlier `%config` lines say."""
        self._shell_config = Config() if shell_config is None else shell_config
        self._chosen: set[str] = set()
        self._unsaved: set[str] = set()  # chosen, and not saved since
        self.times_set: Counter[str] = Counter()  # chosen, even to the same value, or changed by any means
        super().__init__()
        self._choose(self._shell_config)

    def __setattr__(self, name: str, value: object) -> None:
        if name in NAMES:
            self.change({name: value})
        else:
            super().__setattr__(name, value)

    def update_config(self, config: Config) -> None:
        """`%config` arrives here."""
        try:
            self._choose(config)
        except SettingError:
            # `%config` also merges into the shell's config, where a wrong value would stop a reload.
            for name in config.pop("Dline", {}).copy():
                self._shell_config.get("Dline", {}).pop(name, None)
            raise

    def _choose(self, config: Config) -> None:
        if values := dict(config.get("Dline", {})):
            with suppress(SettingError):  # these values may be the cure
                self.refresh()
            self.change(values)

    def change(self, values: Mapping[str, object]) -> list[str]:
        """Set all of these values, typed or as text, or none. Returns the names that were set."""
        checked = checked_layer(values)
        self._apply(checked)
        self._chosen.update(checked)
        self._unsaved.update(checked)
        self.times_set.update(checked.keys())
        return list(checked)

    def with_model(self, model: str) -> "Dline":
        """A copy of these settings as they would be after `/model`."""
        copy = Dline()
        copy.change({name: getattr(self, name) for name in NAMES} | {"model": model})
        copy.file = self.file
        return copy

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """Undo the block's changes if it fails."""
        before = (
            {name: getattr(self, name) for name in NAMES},
            set(self._chosen),
            set(self._unsaved),
            self.rule,
        )
        try:
            yield
        except SettingError:
            self._apply(before[0])
            self._chosen, self._unsaved, self.rule = before[1:]
            raise

    def refresh(self) -> None:
        """Read the file and the environment again, for whatever was not chosen in this kernel."""
        from dline_jupyter.settings import config

        self.file = config.read()
        values = DEFAULTS | self.file.settings
        given = {name: _from_environment(name) for name in NAMES}
        try:
            values |= checked_layer(
                {name: text for name, text in given.items() if text and name not in self._chosen}
            )
        except SettingError as error:
            raise SettingError(f"{error} Check the DLINE_ variables in the environment.") from None
        if "autocompact" not in self._chosen and self.file.settings.get("autocompact") == "off":
            self.rule = self.file.rule
        self._apply({name: value for name, value in values.items() if name not in self._chosen})

    def beyond_the_file(self) -> dict[str, object]:
        """The values that the environment gives, or that were chosen in this kernel."""
        given: dict[str, object] = {name: text for name in NAMES if (text := _from_environment(name))}
        return given | {name: getattr(self, name) for name in self._chosen}

    def unsaved(self) -> list[str]:
        """The settings chosen in this kernel that a new one would not get from the file."""
        saved = DEFAULTS | self.file.settings
        return [name for name in NAMES if name in self._unsaved and getattr(self, name) != saved[name]]

    def save(self, names: Iterable[str]) -> str:
        """Write these settings to `config.toml`, and leave the rest as it is there. Returns what to say."""
        from dline_jupyter.settings import config

        wanted = set(names)
        values = {name: getattr(self, name) for name in NAMES if name in wanted}
        in_file = config.read().settings
        if wanted.intersection(RESERVE_SETTINGS):
            # On its own in the file, it would select the reserve rule.
            rule = in_file.get("autocompact", self.autocompact)
            values.setdefault("autocompact", self.autocompact if "autocompact" in self._unsaved else rule)
            after = DEFAULTS | in_file | values
            if after["min_reserve"] > after["max_reserve"]:
                values |= {"min_reserve": self.min_reserve, "max_reserve": self.max_reserve}
        variables = [_variable(name) for name in values if _from_environment(name)]
        if values.get("autocompact") == "off" and self.rule != config.read().rule:
            values[config.RULE_WHEN_ON] = self.rule
        config.write(values)
        self._unsaved -= values.keys()
        self.file = config.read()
        said = f"Saved to {folders.config_file()}."
        if variables:
            said += (
                f" A new kernel will follow {listed(variables, len(NAMES))} instead, until you unset that."
            )
        return said

    def _apply(self, values: dict[str, Any]) -> None:
        if values.get("min_reserve", self.min_reserve) > values.get("max_reserve", self.max_reserve):
            raise SettingError("Minimum reserve cannot exceed maximum reserve.")
        if values.get("autocompact") == "on":
            values["autocompact"] = self.rule
        if values.get("autocompact", "off") != "off":
            self.rule = values["autocompact"]
        changed = {name: value for name, value in values.items() if value != getattr(self, name)}
        if changed:
            self.times_set.update(changed.keys())
            with self.hold_trait_notifications():
                for name, value in changed.items():
                    super().__setattr__(name, value)


def _variable(name: str) -> str:
    return f"DLINE_{name.upper()}"


def _from_environment(name: str) -> str:
    return os.environ.get(_variable(name), "").strip()
