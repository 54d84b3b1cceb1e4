"""What the model learns of the kernel with each prompt."""

import itertools
import re
import secrets
from collections.abc import Mapping

from dline_jupyter.agent.descriptions import describe
from dline_jupyter.compaction.wording import enclosed
from dline_jupyter.conversation.conversation import DIRECTORY, ERROR
from dline_jupyter.host import Activity
from dline_jupyter.messages import well_formed
from dline_jupyter.settings import folders
from dline_jupyter.tools.cutting import clip

KERNEL = secrets.token_hex(4)  # tells this process from the one before a restart
MAX_VARIABLES = 200
NEWS_CHARACTERS = 8_000
CELL_CHARACTERS = 2_000
ERROR_CHARACTERS = 600
RESTARTED = "The kernel was restarted. Variables from earlier turns are gone, unless they were made again."


def names_in(text: str) -> set[str]:
    # Chinese puts no space around a name, so Latin runs count on their own too.
    return {*re.findall(r"\w+", text), *re.findall(r"\w+", text, re.ASCII)}


def survey(variables: Mapping[str, object], prompt: str, *, samples: bool) -> dict[str, str]:
    """Describe the variables that the prompt names, and then the newest."""
    named = sorted(names_in(prompt) & variables.keys())
    names = dict.fromkeys([*named, *reversed(list(variables))])
    return {
        name: describe(name, variables[name], samples=samples)
        for name in itertools.islice(names, MAX_VARIABLES)
    }


def news(
    described: Mapping[str, str],
    existing: Mapping[str, object],
    known: Mapping[str, str],
    activity: Activity,
    *,
    full: bool,
    window: int | None,
) -> tuple[list[str], dict[str, str]]:
    """Lines on what differs from what is `known` to the model, and the descriptions that they add."""
    room = min(NEWS_CHARACTERS, (window or NEWS_CHARACTERS * 6) // 6)
    lines: list[str] = []
    added: dict[str, str] = {}
    changed = {name: text for name, text in described.items() if known.get(name) != text}
    left = room
    for name, text in changed.items():
        line = clip(f"{name}: {text}", room // 2)
        if (left := left - len(line)) < 0:
            break
        lines.append(line)
        added[name] = text
    if unlisted := len(changed) - len(added) + len(existing) - len(described):
        lines.append(f"... and {unlisted} more variables")
    earlier = [name for name, text in known.items() if text and name not in (DIRECTORY, ERROR)]
    if gone := [name for name in earlier if name not in existing]:
        lines.append(clip(f"Deleted: {', '.join(gone)}", room // 4))
        added |= dict.fromkeys(gone, "")
    if lines:
        lines.insert(0, "Variables, new or changed by you or the user:" if earlier else "Variables:")
    directory = well_formed(str(folders.working_directory()))
    if room == NEWS_CHARACTERS and known.get(DIRECTORY) != directory:
        lines.append(f"Working directory: {directory}")
        added[DIRECTORY] = directory
    if full and activity.cells:
        sources = (clip(source, CELL_CHARACTERS) for source in activity.cells)
        lines += "Cells run since the last prompt:", clip("\n# ---\n".join(sources), room)
    error = clip(activity.error, ERROR_CHARACTERS)
    if error and (activity.cells or known.get(ERROR) != error):
        lines.append(f"The last cell failed: {error}")
        added[ERROR] = error
    return lines, added


def block(lines: list[str]) -> str:
    return enclosed("kernel", "\n".join(lines)) if lines else ""
