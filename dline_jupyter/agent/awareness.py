"""What the model learns of the kernel with each prompt."""

import itertools
import re
import secrets
from collections.abc import Mapping

from dline_jupyter import folders
from dline_jupyter.compaction.wording import enclosed
from dline_jupyter.host import Activity
from dline_jupyter.messages import well_formed
from dline_jupyter.tools.cutting import clip
from dline_jupyter.tools.descriptions import describe

KERNEL = secrets.token_hex(4)  # tells this process from the one before a restart
MAX_VARIABLES = 200
NEWS_CHARACTERS = 8_000
ERROR_CHARACTERS = 600
# Kept beside the variables in what the model was told, under names that no variable can have.
DIRECTORY, ERROR = "(working directory)", "(error)"
RESTARTED = "The kernel was restarted. Variables from earlier turns are gone, unless they were made again."


def words(text: str) -> set[str]:
    # Chinese puts no space around a name, so Latin runs count on their own too.
    return {*re.findall(r"\w+", text), *re.findall(r"\w+", text, re.ASCII)}


def survey(variables: Mapping[str, object], prompt: str, *, samples: bool) -> dict[str, str]:
    """Describe the variables that the prompt names, and then the newest."""
    named = sorted(words(prompt) & variables.keys())
    names = dict.fromkeys([*named, *reversed(list(variables))])
    return {
        name: describe(name, variables[name], samples=samples)
        for name in itertools.islice(names, MAX_VARIABLES)
    }


def news(
    described: Mapping[str, str],
    existing: Mapping[str, object],
    told: Mapping[str, str],
    activity: Activity,
    *,
    full: bool,
    window: int | None,
) -> tuple[list[str], dict[str, str]]:
    """Lines on what changed since the model was `told`, and what they tell it."""
    room = min(NEWS_CHARACTERS, (window or NEWS_CHARACTERS * 6) // 6)
    lines: list[str] = []
    telling: dict[str, str] = {}
    changed = {name: text for name, text in described.items() if told.get(name) != text}
    left = room
    for name, text in changed.items():
        line = clip(f"{name}: {text}", room // 2)
        if (left := left - len(line)) < 0:
            break
        lines.append(line)
        telling[name] = text
    if unlisted := len(changed) - len(telling) + len(existing) - len(described):
        lines.append(f"... and {unlisted} more variables")
    known = [name for name, text in told.items() if text and name not in (DIRECTORY, ERROR)]
    if gone := [name for name in known if name not in existing]:
        lines.append(clip(f"Deleted: {', '.join(gone)}", room // 4))
        telling |= dict.fromkeys(gone, "")
    if lines:
        lines.insert(0, "Variables, new or changed by you or the user:" if known else "Variables:")
    directory = well_formed(str(folders.working_directory()))
    if room == NEWS_CHARACTERS and told.get(DIRECTORY) != directory:
        lines.append(f"Working directory: {directory}")
        telling[DIRECTORY] = directory
    if full and activity.cells:
        lines += "Cells run since the last prompt:", clip("\n# ---\n".join(activity.cells), room)
    error = clip(activity.error, ERROR_CHARACTERS)
    if error and (activity.cells or told.get(ERROR) != error):
        lines.append(f"The last cell failed: {error}")
        telling[ERROR] = error
    return lines, telling


def block(lines: list[str]) -> str:
    return enclosed("kernel", "\n".join(lines)) if lines else ""
