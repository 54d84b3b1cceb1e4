"""The commands that only show something."""

import json

from dline_jupyter.commands import table
from dline_jupyter.commands.arguments import CommandLine
from dline_jupyter.commands.extension import Extension
from dline_jupyter.commands.printed import Printed
from dline_jupyter.views.html.static import View
from dline_jupyter.views.panels import lists


def context(extension: Extension, arguments: CommandLine) -> View:
    from dline_jupyter.views.panels.grid import Grid, context_json

    if arguments.choice("json"):
        return Printed(json.dumps(context_json(extension.session.report), indent=2))
    return Grid(extension.session.report)


def usage(extension: Extension, arguments: CommandLine) -> View:
    from dline_jupyter.views.panels.usage_page import usage_json

    if arguments.choice("local"):
        return Printed(json.dumps(usage_json(extension.session.report), indent=2))
    return extension.dialog("usage")


def status(extension: Extension, arguments: CommandLine) -> View:
    return extension.dialog("status")


def stats(extension: Extension, arguments: CommandLine) -> View:
    if arguments.choice("sample"):
        from dline_jupyter.views.panels.sample_stats import SampleStats

        return SampleStats(extension.session.report)
    return extension.dialog("stats")


def history(extension: Extension, arguments: CommandLine) -> View:
    from dline_jupyter.views.panels.history import history

    return history(extension.session.report, arguments.number())


def todo(extension: Extension, arguments: CommandLine) -> View:
    return lists.todo(extension.session.conversation.todo, extension.settings.theme)


def commands(extension: Extension, arguments: CommandLine) -> View:
    rows = [
        (command.usage, f"{command.summary} Also /{command.alias}." if command.alias else command.summary)
        for command in table.COMMANDS
    ]
    return lists.help(rows, extension.settings.theme)
