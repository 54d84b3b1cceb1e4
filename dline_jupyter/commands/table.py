"""The one table of commands, behind the magics, the chat box, completion, `/help` and the reference."""

import re
from dataclasses import dataclass
from pathlib import Path

from dline_jupyter.errors import SettingError
from dline_jupyter.phrases import is_typo, nearest
from dline_jupyter.settings.schema import EFFORTS, RULES


@dataclass(frozen=True)
class Command:
    name: str
    argument: str
    summary: str
    # "module.function" in this package, named rather than imported so that `%load_ext` stays light.
    handler: str
    flags: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # offered by Tab
    alias: str = ""
    takes_prose: bool = False  # a word that only looks like a flag is part of its text
    needs_conversation: bool = False  # fails, rather than show nothing, if that is damaged

    @property
    def usage(self) -> str:
        return " ".join(filter(None, (f"/{self.name}", self.argument, *(f"[{flag}]" for flag in self.flags))))


COMMANDS = (
    Command(
        "compact",
        "[focus]",
        "Summarise the conversation now, to free context. The focus steers the summary.",
        "conversation.compact",
        alias="smol",
        needs_conversation=True,
    ),
    Command(
        "autocompact",
        "[N% | default | reserve | economy | on | off]",
        "Set when compaction starts by itself. Alone, it opens the sliders.",
        "choosing.autocompact",
        flags=("--point N", "--min-reserve K", "--max-reserve K", "--max-context K", "--save"),
        words=(*RULES, "on", "off"),
    ),
    Command("context", "[json]", "Show what fills the context window.", "showing.context", words=("json",)),
    Command(
        "usage",
        "[local]",
        "Show this conversation's cost, time and tokens. With local, print them as JSON.",
        "showing.usage",
        words=("local",),
        alias="cost",
    ),
    Command("status", "", "Show the version, conversation, model, window and folders.", "showing.status"),
    Command(
        "doctor",
        "",
        "Check what works with this model and front end, by a few small requests. It says their cost first.",
        "doctoring.doctor",
        flags=("--yes",),
    ),
    Command("config", "[name=value]", "Show the settings, or change some.", "choosing.config", ("--save",)),
    Command(
        "stats",
        "[sample]",
        "Show a year of use, with streaks and cost by day and model. sample shows a made-up year.",
        "showing.stats",
        words=("sample",),
    ),
    Command(
        "model",
        "[name]",
        "Show or switch the model. The conversation carries over.",
        "choosing.model",
        flags=("--provider NAME", "--save"),
    ),
    Command(
        "effort", "[level]", "Show or set how hard the model thinks.", "choosing.effort", ("--save",), EFFORTS
    ),
    Command(
        "restore",
        "[N | last]",
        "Return the conversation to before compaction N. Alone, it lists the checkpoints.",
        "conversation.restore",
        words=("last",),
        needs_conversation=True,
    ),
    Command(
        "rewind",
        "[N]",
        "Branch from before turn N, by default the last, or turn the turns from N on into a summary.",
        "conversation.rewind",
        needs_conversation=True,
        flags=("--summarize",),
    ),
    Command(
        "undo",
        "",
        "Take back the last turn: its variables, its files and its place in the conversation.",
        "conversation.undo",
        needs_conversation=True,
        flags=("--yes",),
    ),
    Command(
        "resume",
        "[id | WORDS]",
        "Continue a conversation or branch. Alone it lists them, and with words it searches.",
        "conversation.resume",
    ),
    Command("clear", "", "Start a new conversation. The old one is kept.", "conversation.clear"),
    Command(
        "history",
        "[page]",
        "Show the full record, with thinking and tool results. A long one comes in pages, the newest first.",
        "showing.history",
        needs_conversation=True,
    ),
    Command(
        "remember",
        "TEXT",
        "Add a standing instruction to the project's AGENTS.md, or with --user to your own.",
        "remembering.remember",
        flags=("--user",),
        takes_prose=True,
    ),
    Command("todo", "", "Show the to-do list.", "showing.todo"),
    Command(
        "code",
        "[N]",
        "Put the code that turn N ran successfully into a new cell. By default, the last turn that ran any.",
        "handing_on.code",
        needs_conversation=True,
    ),
    Command(
        "freeze",
        "PATH",
        "Write a copy of this notebook that needs no Dline. Prompts become Markdown and the code that ran.",
        "handing_on.freeze",
        needs_conversation=True,
        flags=("--yes",),
    ),
    Command(
        "export",
        "PATH",
        "Write the conversation as Markdown. It asks before replacing a file.",
        "handing_on.export",
        needs_conversation=True,
        flags=("--yes",),
    ),
    Command(
        "delete",
        "[id | rows]",
        "Delete a conversation, by default this one, or what ask_each has stored. It asks first.",
        "conversation.delete",
        words=("rows",),
        flags=("--yes",),
    ),
    Command("help", "", "List the commands.", "showing.commands"),
)
BY_NAME = {name: command for command in COMMANDS for name in (command.name, command.alias) if name}
# Also line magics. The other names are IPython's own, or too common to take.
MAGICS = ("compact", "smol", "context", "autocompact", "usage", "cost")


def is_mistyped(name: str) -> bool:
    """Whether `/name` is nearly a command, and no path."""
    return (
        bool(re.fullmatch("[A-Za-z-]{1,20}", name))
        and is_typo(name, BY_NAME)
        and not Path("/", name).exists()
    )


def find(text: str) -> tuple[Command, str] | None:
    """The command that this text runs, with the rest of the text. None for a prompt."""
    match = re.match(r"\s*/([A-Za-z-]{1,20})(?!\S)", text)
    if not match:
        return None
    name = match[1]
    rest = text[match.end() :].strip()
    if name in BY_NAME:
        return BY_NAME[name], rest
    if is_mistyped(name) or not (rest or Path("/", name).exists()):
        hint = nearest(f"/{name}", (f"/{known}" for known in BY_NAME))
        raise SettingError(f"There is no command /{name}. {hint}")
    return None
