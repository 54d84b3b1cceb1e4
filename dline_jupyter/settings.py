"""The settings. Later wins: the default, `config.toml`, `DLINE_<NAME>`, a command or `%config`."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from traitlets import Bool, Enum, Float, Int, Unicode
from traitlets.config import Config, Configurable

from dline_jupyter.errors import SettingError

if TYPE_CHECKING:
    from dline_jupyter.config import ConfigFile

PROTOCOLS = ("anthropic", "openai-chat", "openai-responses")
EFFORTS = ("off", "low", "medium", "high", "xhigh", "max")
RULES = ("default", "reserve", "economy")
STATUS_ITEMS = ("model", "effort", "tokens", "cache", "context", "cost", "time")
RESERVE_SETTINGS = ("compression_point", "min_reserve", "max_reserve")
MAX_THOUSANDS = 2_147_483
MAX_PERCENT = 97
MIN_WINDOW_TOKENS = 1_000
BOOLEANS = {"true": True, "on": True, "yes": True, "1": True}
BOOLEANS |= {"false": False, "off": False, "no": False, "0": False}


class Dline(Configurable):
    """Dline's settings. A change holds for this kernel until it is saved."""

    provider = Unicode("", help="A preset, or a provider named in config.toml. Empty: go by the model.").tag(
        config=True
    )
    model = Unicode("", help="The model's name. Empty: suggested by a key, or else the embedded model.").tag(
        config=True
    )
    base_url = Unicode("", help="The address of the API, for a server that has no preset.").tag(config=True)
    protocol = Enum(("", *PROTOCOLS), "", help="The wire protocol. Empty: the provider's own.").tag(
        config=True
    )
    context_window = Int(0, help="The model's window in tokens. 0: ask the server or the catalogue.").tag(
        config=True
    )
    max_output_tokens = Int(0, help="The longest reply in tokens. 0: chosen for the model.").tag(config=True)
    effort = Enum(EFFORTS, "medium", help="How hard the model thinks, where it can.").tag(config=True)
    permission_mode = Enum(
        ("ask", "accept-edits", "auto", "read-only"), "ask", help="Which tool calls need your approval."
    ).tag(config=True)
    kernel_context = Enum(("schema", "full", "off"), "schema", help="What a prompt tells of the kernel.").tag(
        config=True
    )
    autocompact = Unicode("default", help="When to compact: default, reserve, economy, N%, on or off.").tag(
        config=True
    )
    compression_point = Int(
        MAX_PERCENT, help="For the reserve rule: the share of the window to fill, in %."
    ).tag(config=True)
    min_reserve = Int(5, help="The least room to keep for a summary, in thousands of tokens.").tag(
        config=True
    )
    max_reserve = Int(30, help="The most room to keep for a summary, in thousands of tokens.").tag(
        config=True
    )
    max_context = Int(0, help="A cap on the window, in thousands of tokens. 0: no cap.").tag(config=True)
    summary_strategy = Enum(
        ("auto", "rolling", "merge"), "auto", help="How a long history is summarised."
    ).tag(config=True)
    focus_chain = Bool(True, help="Whether the to-do list feeds each summary.").tag(config=True)
    max_steps = Int(200, help="The most requests that one turn may make, its subagents' included.").tag(
        config=True
    )
    max_turn_cost = Float(0.0, help="The most that one turn may cost, in US dollars. 0: no limit.").tag(
        config=True
    )
    theme = Enum(("auto", "light", "dark"), "auto", help="The colours of the views.").tag(config=True)
    status_line = Unicode(
        "model,tokens,context,cost", help=f"What a turn's footer shows, from: {', '.join(STATUS_ITEMS)}."
    ).tag(config=True)

    file: "ConfigFile"
    """`config.toml` as of the last `refresh`."""

    rule = "default"
    """The trigger rule, which is remembered while auto-compact is off."""

    def __init__(self, **kwargs: Any) -> None:
        self._chosen: set[str] = set()
        self._unsaved: set[str] = set()  # chosen, and not saved since
        self.times_set: Counter[str] = Counter()  # chosen, even to the same value, or changed by any means
        super().__init__(**kwargs)

    def __setattr__(self, name: str, value: object) -> None:
        if name in NAMES:
            self.change({name: value})
        else:
            super().__setattr__(name, value)

    def _load_config(self, cfg: Config, *args: Any, **kwargs: Any) -> None:
        # `%config` and IPython's profile arrive here. Taken together, they can be checked together.
        if values := dict(self._find_my_config(cfg)):
            with suppress(SettingError):  # these values may be the cure
                self.refresh()
            self.change(values)

    def update_config(self, config: Config) -> None:
        try:
            self._load_config(config)
        except SettingError:
            # `%config` also merges into the shell's config, where a wrong value would stop a reload.
            for name in config.pop("Dline", {}).copy():
                self.config.get("Dline", {}).pop(name, None)
            raise

    def change(self, values: Mapping[str, object]) -> list[str]:
        """Set all of these values, typed or as text, or none. Returns the names that were set."""
        checked = checked_layer(values)
        self._apply(checked)
        self._chosen.update(checked)
        self._unsaved.update(checked)
        self.times_set.update(checked.keys())
        return list(checked)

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
        from dline_jupyter import config

        self.file = config.read()
        values = DEFAULTS | self.file.settings
        given = {name: os.environ.get(f"DLINE_{name.upper()}", "").strip() for name in NAMES}
        try:
            values |= checked_layer(
                {name: text for name, text in given.items() if text and name not in self._chosen}
            )
        except SettingError as error:
            raise SettingError(f"{error} Check the DLINE_ variables in the environment.") from None
        self._apply({name: value for name, value in values.items() if name not in self._chosen})

    def unsaved(self) -> list[str]:
        """The settings chosen in this kernel that a new one would not get from the file."""
        saved = DEFAULTS | self.file.settings
        return [name for name in NAMES if name in self._unsaved and getattr(self, name) != saved[name]]

    def save(self, names: Iterable[str]) -> None:
        """Write the current values of these settings to `config.toml`, and leave the rest as it is there."""
        from dline_jupyter import config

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
        config.write(values)
        self._unsaved -= values.keys()
        self.file = config.read()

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


TRAITS = {name: trait for name, trait in vars(Dline).items() if name in Dline.class_own_traits(config=True)}
NAMES = tuple(TRAITS)
DEFAULTS: dict[str, Any] = {name: trait.default_value for name, trait in TRAITS.items()}


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choice, or else lists them all."""
    choices = [choice for choice in choices if choice]
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices)}."


def checked_layer(values: Mapping[str, object]) -> dict[str, Any]:
    """Check values that are set together. A point or a reserve selects its rule, unless one is named."""
    checked = {name: _checked(name, value) for name, value in values.items()}
    if checked.keys() & RESERVE_SETTINGS and checked.get("autocompact", "on") == "on":
        checked["autocompact"] = "reserve"
    return checked


def checked_name(name: str) -> str:
    if name not in TRAITS:
        if _names_key(name):
            raise SettingError("A key is never a setting. Put it in the environment variable DLINE_API_KEY.")
        raise SettingError(f"There is no setting named {name}. {nearest(name, NAMES)}")
    return name


def _names_key(name: str) -> bool:
    return bool(re.search("key|token$|secret", name.lower()))


def _checked(name: str, value: object) -> object:
    trait = TRAITS[checked_name(name)]
    if isinstance(value, bool):
        value = "on" if value else "off"
    if name == "status_line" and isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    if not isinstance(value, str | int | float | None):
        raise SettingError(f"{name} takes a single value, not a {type(value).__name__}.")
    text = "" if value is None else str(value).encode(errors="replace").decode().strip()
    if isinstance(trait, Enum):
        return _choice(name, text.lower(), tuple(trait.values or ()))
    if isinstance(trait, Bool):
        return BOOLEANS[_choice(name, text.lower(), tuple(BOOLEANS))]
    if isinstance(trait, Int):
        return _whole_number(name, text)
    return _PARSERS[name](text) if name in _PARSERS else text


def _choice(name: str, text: str, choices: tuple[str, ...]) -> str:
    if text not in choices:
        raise SettingError(f"{name} can't be {text!r}. {nearest(text, choices)}")
    return text


def _whole_number(name: str, text: str) -> int:
    digits = text.removesuffix("%") if name == "compression_point" else text
    match = re.fullmatch(r"([0-9]{1,12}|[0-9]{1,3}(?:[,_][0-9]{3}){1,3})(?:\.0)?", digits)
    number = int(re.sub("[,_]", "", match[1])) if match else -1
    if name in ("min_reserve", "max_reserve", "max_context"):
        if not 0 <= number <= MAX_THOUSANDS:
            raise SettingError(f"Reserve values must be whole numbers from 0 to {MAX_THOUSANDS}.")
    elif name == "compression_point":
        if not 1 <= number <= MAX_PERCENT:
            raise SettingError(f"The compression point must be a whole number from 1 to {MAX_PERCENT}.")
    elif number < (least := 1 if name == "max_steps" else 0):
        raise SettingError(f"{name} must be a whole number, {least} or more, not {text!r}.")
    elif name == "context_window" and 0 < number < MIN_WINDOW_TOKENS:
        raise SettingError(f"context_window is in tokens, so {number} is too small. Try {number * 1000}.")
    return number


def _rule(text: str) -> str:
    text = text.lower()
    if match := re.fullmatch(r"(-?[0-9.]{1,9}) *%?", text):
        if not (match[1].isdigit() and 1 <= int(match[1]) <= MAX_PERCENT):
            raise SettingError(f"The percentage must be a whole number from 1 to {MAX_PERCENT}.")
        return f"{int(match[1])}%"
    if text in BOOLEANS:
        return "on" if BOOLEANS[text] else "off"
    return _choice("autocompact", text, (*RULES, "N%", "on", "off"))


def _dollars(text: str) -> float:
    if text.lower() in ("", "none"):
        return 0.0
    if not re.fullmatch(r"\$?([0-9]{1,9}\.?[0-9]*|\.[0-9]+)(e-[0-9]+)?", text):
        raise SettingError(f"max_turn_cost must be an amount of US dollars, such as 0.50, not {text!r}.")
    return float(text.removeprefix("$"))


def _status_line(text: str) -> str:
    return ",".join(
        _choice("status_line", item, STATUS_ITEMS) for item in re.findall(r"[^,\s]+", text.lower())
    )


def checked_url(text: str) -> str:
    try:
        parts = urlsplit(text)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if text and not valid:
        raise SettingError("base_url must be a full address, such as http://localhost:8000/v1.")
    if text and (parts.username or parts.password or any(map(_names_key, parse_qs(parts.query)))):
        raise SettingError("base_url can't hold a password or a key. Put the key in DLINE_API_KEY.")
    return text.rstrip("/")


_PARSERS = {
    "autocompact": _rule,
    "max_turn_cost": _dollars,
    "status_line": _status_line,
    "base_url": checked_url,
}
