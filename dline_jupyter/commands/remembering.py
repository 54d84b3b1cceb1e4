"""`/remember`."""

from dline_jupyter.agent import instructions
from dline_jupyter.commands.arguments import CommandLine
from dline_jupyter.commands.extension import Extension
from dline_jupyter.views.html.static import View


def remember(extension: Extension, arguments: CommandLine) -> View:
    if not arguments.text:
        raise arguments.error("Say what to remember.")
    is_personal = "--user" in arguments.flags
    path = (
        instructions.personal_file()
        if is_personal
        else instructions.project_file(extension.host.starting_folder)
    )
    if not instructions.add_line(path, arguments.text):
        return extension.say(f"That is in {path} already.")
    return extension.say(
        f"Added to {path}. It holds from the next prompt on, in every notebook that reads that."
    )
