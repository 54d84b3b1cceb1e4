"""The commands that only show something."""

import json
from typing import Literal

from dline_jupyter.commands import table
from dline_jupyter.commands.arguments import Arguments
from dline_jupyter.commands.extension import Extension
from dline_jupyter.commands.printed import Printed
from dline_jupyter.views import listing
from dline_jupyter.views.view import View


def context(extension: Extension, arguments: Arguments) -> View:
    from dline_jupyter.views.grid import context_json, grid

    if arguments.choice("json"):
        return Printed(json.dumps(context_json(extension.session), indent=2))
    return grid(extension.session)


def usage(extension: Extension, arguments: Arguments) -> View:
    from dline_jupyter.views.usage_page import usage_json

    if arguments.choice("local"):
        return Printed(json.dumps(usage_json(extension.session), indent=2))
    return page(extension, "usage")


def status(extension: Extension, arguments: Arguments) -> View:
    return page(extension, "status")


def stats(extension: Extension, arguments: Arguments) -> View:
    return page(extension, "stats")


def history(extension: Extension, arguments: Arguments) -> View:
    from dline_jupyter.views.history import history

    return history(extension.session)


def todo(extension: Extension, arguments: Arguments) -> View:
    return listing.todo(extension.session.conversation.todo, extension.settings.theme)


def commands(extension: Extension, arguments: Arguments) -> View:
    rows = [
        (command.usage, command.summary + f" Also /{command.alias}." * bool(command.alias))
        for command in table.COMMANDS
    ]
    return listing.help(rows, extension.settings.theme)


def page(extension: Extension, name: Literal["status", "config", "usage", "stats"]) -> View:
    from dline_jupyter.views.dialog import dialog

    return dialog(extension.session, name)
