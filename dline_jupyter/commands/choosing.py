"""The commands that change settings."""

import re
from collections.abc import Iterable

from dline_jupyter.commands.arguments import CommandLine, unquoted
from dline_jupyter.commands.extension import Extension
from dline_jupyter.errors import SettingError
from dline_jupyter.providers.choice import configure
from dline_jupyter.settings.checks import checked_name
from dline_jupyter.settings.schema import EFFORTS, NAMES
from dline_jupyter.views.html.static import View

AUTOCOMPACT_FLAGS = {
    "--point": "compression_point",
    "--min-reserve": "min_reserve",
    "--max-reserve": "max_reserve",
    "--max-context": "max_context",
}


def config(extension: Extension, arguments: CommandLine) -> View:
    if not arguments.text:
        if "--save" in arguments.flags:
            return _report(extension, arguments, extension.settings.unsaved())
        return extension.dialog("config")
    values = _assignments(arguments)
    if not values:
        return _report(extension, arguments, [checked_name(_normal(arguments.text))])
    if "editor_mode" in values:
        return _editor_mode(extension, arguments, values)
    return _report(extension, arguments, configure(extension.settings, values))


def autocompact(extension: Extension, arguments: CommandLine) -> View:
    values = {
        name: arguments.flags[flag] for flag, name in AUTOCOMPACT_FLAGS.items() if flag in arguments.flags
    }
    if arguments.text:
        values["autocompact"] = arguments.text
    if not (values or arguments.flags):
        from dline_jupyter.views.panels.sliders import Sliders

        return Sliders(extension.session.report, extension.settings)
    names = configure(extension.settings, values) or ["autocompact", *AUTOCOMPACT_FLAGS.values()]
    reading = extension.session.report.reading()
    rule = extension.settings.autocompact
    if rule == "off":
        text = "Auto-compact is off."
    elif reading.trigger:
        text = f"Auto-compact ({rule}) starts at {reading.trigger:,} of {reading.window:,} tokens."
    else:
        text = f"Auto-compact ({rule}) is on. Its trigger follows once the window is known."
    return extension.say(text + _saved(extension, arguments, names))


def model(extension: Extension, arguments: CommandLine) -> View:
    if len(arguments.text.split()) > 1 and arguments.text == unquoted(arguments.text):
        raise arguments.error("Give one name, in quotes if it holds a space.")
    values = {"model": unquoted(arguments.text)} if arguments.text else {}
    if "--provider" in arguments.flags:
        values["provider"] = arguments.flags["--provider"]
    configure(extension.settings, values)
    endpoint = extension.session.report.endpoint()
    window = extension.session.report.reading().window
    text = "No model is chosen. Name one with /model NAME, or send a prompt to be offered one."
    if endpoint:
        text = f"Model: {endpoint.model} ({endpoint.provider}{f', {window:,} tokens' if window else ''})."
    return extension.say(text + _saved(extension, arguments, ["provider", "model"]))


def effort(extension: Extension, arguments: CommandLine) -> View:
    choices = f" The levels are {', '.join(EFFORTS)}."
    if arguments.text:
        extension.settings.change({"effort": arguments.text})
        choices = ""
    saved = _saved(extension, arguments, ["effort"])
    return extension.say(f"Effort: {extension.settings.effort}.{choices}{saved}")


def _normal(name: str) -> str:
    return name.lower().replace("-", "_").removeprefix("dline.")


def _assignments(arguments: CommandLine) -> dict[str, str]:
    """From `a=1 b = 2`, or from `a 1`."""
    start, *parts = re.split(r"(?<!\S)([A-Za-z][\w.-]{0,63}) ?=", arguments.text)
    if start and parts:
        raise arguments.error("Write each setting as name=value.")
    parts = parts or start.split(maxsplit=1)
    return {
        _normal(name): unquoted(value.strip()) for name, value in zip(parts[::2], parts[1::2], strict=False)
    }


def _editor_mode(extension: Extension, arguments: CommandLine, values: dict[str, str]) -> View:
    mode = values["editor_mode"].lower()
    if not hasattr(extension.shell, "editing_mode"):
        raise SettingError("This front end has its own editor settings. editor_mode is for terminal IPython.")
    if len(values) > 1 or arguments.flags or mode not in ("vi", "emacs"):
        raise SettingError(
            "Set editor_mode on its own, to vi or emacs. "
            "To keep it, set TerminalInteractiveShell.editing_mode in IPython's profile."
        )
    extension.shell.editing_mode = mode
    return extension.say(f"editor_mode = {mode}.")


def _report(extension: Extension, arguments: CommandLine, names: list[str]) -> View:
    if not names:
        return extension.say("No setting was changed in this kernel, so there is nothing to save.")
    values = {name: getattr(extension.settings, name) for name in NAMES if name in names}
    text = ", ".join(f"{name} = {_shown(value)}" for name, value in values.items())
    return extension.say(f"{text}.{_saved(extension, arguments, names)}")


def _shown(value: object) -> object:
    return ("on" if value else "off") if isinstance(value, bool) else '""' if value == "" else value


def _saved(extension: Extension, arguments: CommandLine, names: Iterable[str]) -> str:
    if "--save" not in arguments.flags:
        return ""
    return f" {extension.settings.save(names)}"
