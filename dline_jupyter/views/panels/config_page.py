"""The dialog's Config page: every setting, with a filter, stepping and pickers."""

from dataclasses import dataclass
from typing import Any

from traitlets import Bool, Enum

from dline_jupyter.errors import SettingError
from dline_jupyter.providers.choice import configure
from dline_jupyter.providers.connection import suggestions
from dline_jupyter.settings import Dline, keys
from dline_jupyter.settings.schema import NAMES, STATUS_ITEMS, TRAITS
from dline_jupyter.views.html import blocks, style
from dline_jupyter.views.html.blocks import Block
from dline_jupyter.views.html.tags import Html, join, tag
from dline_jupyter.views.widgets.surface import Gesture

EDITOR_MODE = "editor_mode"
EDITOR_HELP = "IPython's editing_mode, where the front end has one."
FIRST = ("model", "provider", "permission_mode", "effort", "autocompact", "theme", EDITOR_MODE, "status_line")
ORDER = (*FIRST, *(name for name in NAMES if name not in FIRST))
LABELS = {"autocompact": "Auto-compact", "base_url": "Base URL"}
PICKED = ("model", "provider", "status_line", "base_url", "notebook")
STEPS: dict[str, tuple[Any, ...]] = {
    EDITOR_MODE: ("emacs", "vi"),
    "autocompact": ("default", "reserve", "economy", "80%", "off"),
    "context_window": (0, 8_192, 32_768, 128_000, 200_000, 1_000_000),
    "max_output_tokens": (0, 1_024, 4_096, 16_384, 64_000),
    "compression_point": (50, 60, 70, 80, 90, 97),
    "min_reserve": (0, 5, 10, 20, 30),
    "max_reserve": (30, 50, 100),
    "max_context": (0, 64, 128, 200, 400),
    "undo_memory": ("auto", "500MB", "2GB", "8GB", "0MB"),
    "max_steps": (25, 50, 100, 200, 500),
    "max_turn_cost": (0, 0.25, 1, 5, 20),
}
UNITS = {"compression_point": "{}%", "max_turn_cost": "${:.2f}"}
UNITS |= dict.fromkeys(("min_reserve", "max_reserve", "max_context"), "{}K")
UNITS |= dict.fromkeys(("context_window", "max_output_tokens"), "{:,}")
AUTOMATIC = "automatic"
WHEN_EMPTY = {"max_context": "no cap", "max_turn_cost": "no limit", "min_reserve": "0K", "max_reserve": "0K"}
WHEN_EMPTY |= {"status_line": "nothing", EDITOR_MODE: "set by the front end"}


@dataclass(frozen=True)
class Row:
    """A setting, or a value for one. Activating a row that has a `value` assigns it."""

    setting: str
    label: str
    shown: str = ""
    value: str | None = None


class ConfigPage:
    """The list of settings. It owns the filter, the cursor and the open picker."""

    def __init__(self, settings: Dline, shell: Any) -> None:
        self._settings = settings
        self._shell = shell
        self._picking = ""
        self._filter = ""
        self._cursor = 0
        self._fields = 0  # counts the filter's resets: a field keeps its text for as long as it has the focus

    def respond(self, action: Gesture) -> None:
        rows = self._rows()
        match action:
            case Gesture("filter", text):
                self._filter = text
                self._cursor = 0
            case Gesture("key", "Escape") | Gesture("back"):
                self._open("")
            case Gesture("key", "ArrowUp" | "ArrowDown" as key) if rows:
                self._cursor = (self._cursor + (1 if key == "ArrowDown" else -1)) % len(rows)
            case Gesture("key", " ") if self._filter:
                pass  # it is part of what is being typed
            case Gesture("key", "Enter" | " ") if self._cursor < len(rows):
                self._activate(rows[self._cursor])
            case Gesture("select" | "activate" as verb, index) if int(index) < len(rows):
                self._cursor = int(index)
                if verb == "activate":
                    self._activate(rows[self._cursor])

    def content(self, *, live: bool, focus: bool) -> Block:
        if not live:
            facts = [blocks.Fact(_label(name), self._shown(name)) for name in ORDER]
            half = len(facts) // 2 + 1
            halves = blocks.columns(blocks.listing(facts[:half]), blocks.listing(facts[half:]))
            assert halves
            return Block(halves.html, blocks.aligned([(name, self._shown(name)) for name in ORDER]))
        rows = self._rows()
        unsaved = self._settings.unsaved()
        current = rows[self._cursor].setting if self._cursor < len(rows) else self._picking
        listed = [self._row(index, row, row.setting in unsaved) for index, row in enumerate(rows)]
        pane = tag("div", listed or blocks.note("Nothing matches.").html, role="listbox", class_="dline-rows")
        about = join(style.mono(current), " ", style.muted(_help(current))) if current else None
        return Block(
            join(self._toolbar(focus, bool(unsaved)), pane, tag("div", about, style="min-height:24px;"))
        )

    def _toolbar(self, focus: bool, unsaved: bool) -> Html:
        prompt = f"{_label(self._picking)}: choose or type" if self._picking else "Filter, or type name=value"
        field = tag(
            "input",
            type="text",
            value=self._filter,
            placeholder=prompt,
            aria_label=prompt,
            spellcheck="false",
            class_="dline-field",
            style="flex:1;",
            data_action="filter",
            data_filter=True,
            data_focus=focus,
            data_key=self._fields,
        )
        back = style.button("‹ Back", "back", data_key="back") if self._picking else None
        save = style.button(
            "Save", "save", primary=unsaved, title="Write changes to config.toml", data_key="save"
        )
        return tag("div", back, field, save, style=style.ROW)

    def _row(self, index: int, row: Row, unsaved: bool) -> Html:
        chosen = index == self._cursor
        is_setting = row.value is None
        value = tag(
            "span",
            row.shown,
            " ›" if row.setting in PICKED else None,
            class_="dline-value",
            data_action="activate",
            data_value=index,
        )
        return tag(
            "div",
            tag("span", row.label, style=blocks.ELLIPSIS + ("flex:0 0 170px;" if is_setting else "flex:1;")),
            value if is_setting else style.muted(row.shown),
            style.badge("not saved", style.AMBER) if unsaved and is_setting else None,
            role="option",
            aria_selected=str(chosen).lower(),
            data_action="select" if is_setting else "activate",
            data_value=index,
            data_reveal=chosen,
        )

    def _rows(self) -> list[Row]:
        typed = self._filter.strip()
        if self._picking:
            return self._choices(self._picking, typed)
        name, equals, value = (part.strip() for part in typed.partition("="))
        if equals:
            return [Row(name, f"Set {name} to “{value}”", "Enter", value)]
        rows = [Row(name, _label(name), self._shown(name)) for name in ORDER]
        return [row for row in rows if typed.lower() in f"{row.label} {row.setting}".lower()]

    def _choices(self, name: str, typed: str) -> list[Row]:
        current = self._value(name)
        if name == "status_line":
            shown = current.split(",")
            return [
                Row(name, f"{'☑' if item in shown else '☐'} {item}", value=_toggled(shown, item))
                for item in STATUS_ITEMS
                if typed.lower() in item
            ]
        known = dict(zip(("provider", "model"), suggestions(self._settings), strict=True)).get(name, [])
        labels = {value: keys.redact(value) or AUTOMATIC for value in (current, *known, "")}
        rows = [
            Row(name, label, "✓ in use" if value == current else "", value)
            for value, label in labels.items()
            if typed.lower() in label.lower()
        ]
        rows.sort(key=lambda row: row.label != typed)
        return rows + ([Row(name, f"Use “{typed}”", value=typed)] if typed and typed not in labels else [])

    def _activate(self, row: Row) -> None:
        name = row.setting
        if row.value is not None:
            self._assign(name, row.value)
            if self._picking != "status_line":
                self._open("", at=name)
        elif name in PICKED:
            self._open(name)
        else:
            self._assign(name, _next(name, self._value(name)))

    def _open(self, picker: str, at: str = "") -> None:
        at = "" if picker else at or self._picking
        self._picking = picker
        self._filter = ""
        self._cursor = ORDER.index(at) if at else 0
        self._fields += 1

    def _assign(self, name: str, value: object) -> None:
        if name != EDITOR_MODE:
            configure(self._settings, {name: value})
        elif not self._value(name):
            raise SettingError("This front end has its own editor. Choose its keys in its own settings.")
        elif value not in STEPS[name]:
            raise SettingError(f"{name} is {' or '.join(STEPS[name])}.")
        else:
            self._shell.editing_mode = value

    def _value(self, name: str) -> Any:
        return (
            getattr(self._shell, "editing_mode", "") if name == EDITOR_MODE else getattr(self._settings, name)
        )

    def _shown(self, name: str) -> str:
        value = self._value(name)
        if isinstance(value, bool):
            return "on" if value else "off"
        return keys.redact(UNITS.get(name, "{}").format(value)) if value else WHEN_EMPTY.get(name, AUTOMATIC)


def _label(name: str) -> str:
    return LABELS.get(name, name.replace("_", " ").capitalize())


def _help(name: str) -> str:
    return EDITOR_HELP if name == EDITOR_MODE else TRAITS[name].help if name in TRAITS else ""


def _toggled(items: list[str], item: str) -> str:
    return ",".join([other for other in items if other != item] if item in items else [*items, item])


def _next(name: str, value: Any) -> Any:
    trait = TRAITS.get(name)
    if isinstance(trait, Bool):
        return not value
    steps = tuple(trait.values or ()) if isinstance(trait, Enum) else STEPS[name]
    if isinstance(value, str):
        return steps[(steps.index(value) + 1) % len(steps)] if value in steps else steps[0]
    return next((step for step in steps if step > value), steps[0])
