"""What the model learns of the kernel with each prompt."""

import itertools
import re
import secrets
import sys
import time
from collections.abc import Mapping
from pathlib import PurePath

from dline_jupyter.agent import assignments
from dline_jupyter.agent.descriptions import describe, is_imported
from dline_jupyter.compaction.brief import Listed
from dline_jupyter.compaction.wording import enclosed
from dline_jupyter.context.budget import SMALL_WINDOW_TOKENS
from dline_jupyter.conversation.conversation import ERROR, Conversation
from dline_jupyter.host import Activity
from dline_jupyter.messages import well_formed
from dline_jupyter.settings import folders
from dline_jupyter.tools.cutting import clip

KERNEL = secrets.token_hex(4)  # tells this process from the one before a restart
MAX_VARIABLES = 200
MAX_BRIEF_VARIABLES = 1_000
NEWS_CHARACTERS = 8_000
CELL_CHARACTERS = 2_000
ERROR_CHARACTERS = 600
DATA_LIBRARIES = (
    *("pandas", "polars", "numpy", "scipy", "pyarrow", "duckdb", "sqlalchemy", "xarray", "dask", "pyspark"),
    *("sklearn", "statsmodels", "torch", "matplotlib", "seaborn", "plotly", "altair", "bokeh"),
)
SCHEMA = re.compile(r"[^:\n]* × [\d,]+ columns?: (.+?)(?:; index: .*)?$", re.MULTILINE)
RESTARTED = "The kernel was restarted. Variables from earlier turns are gone, unless they were made again."


def names_in(text: str) -> set[str]:
    distinct = " ".join(set(text.split()))  # a long paste repeats its words, and this is quicker to scan
    # Chinese puts no space around a name, so Latin runs count on their own too.
    return {*re.findall(r"\w+", distinct), *re.findall(r"\w+", distinct, re.ASCII)}


def of_note(variables: Mapping[str, object]) -> dict[str, object]:
    """Those that are worth describing."""
    return {name: value for name, value in variables.items() if not is_imported(name, value)}


def survey(variables: Mapping[str, object], prompt: str, *, samples: bool) -> dict[str, str]:
    """Describe the variables that the prompt names, and then the newest."""
    named = sorted(names_in(prompt) & variables.keys())
    names = dict.fromkeys([*named, *reversed(list(variables))])
    return {
        name: describe(name, variables[name], samples=samples)
        for name in itertools.islice(names, MAX_VARIABLES)
    }


def for_brief(variables: Mapping[str, object], conversation: Conversation) -> list[Listed]:
    """Those that the user has named come first, then their own, and the agent's scratch last."""
    variables = of_note(variables)
    named = names_in(" ".join(text[:NEWS_CHARACTERS] for text in conversation.user_texts.values()))
    answers = (item.message.text for item in conversation.context.items if item.kind == "answer")
    spoken_of = names_in(" ".join(answers))
    newest = list(variables)[::-1]
    names = sorted(
        newest,
        key=lambda name: (name not in named, name in conversation.made, name not in spoken_of),
    )
    described = (
        (name, describe(name, variables[name], samples=False)) for name in names[:MAX_BRIEF_VARIABLES]
    )
    return [Listed(name, text, _schema(text), conversation.made.get(name, 0)) for name, text in described]


class News:
    """The lines on what differs from what is `known` to the model. `told` is what they add to that."""

    def __init__(self, known: Mapping[str, str], window: int | None) -> None:
        self.lines: list[str] = []
        self.told: dict[str, str] = {}
        self._known = known
        self._is_roomy = not window or window >= SMALL_WINDOW_TOKENS
        self._room = min(NEWS_CHARACTERS, (window or NEWS_CHARACTERS * 6) // 6)

    def add_variables(
        self, described: Mapping[str, str], existing: Mapping[str, object], attached: str
    ) -> None:
        """No list of columns is given twice: neither a known one, nor one that is `attached`."""
        earlier = {name: text for name, text in self._known.items() if text and not name.startswith("(")}
        changed = {name: text for name, text in described.items() if earlier.get(name) != text}
        schemas = {schema: name for name, text in earlier.items() if (schema := _schema(text))}
        lines = []
        left = self._room
        for name, text in changed.items():
            schema = _schema(text)
            brief = text
            if schema and schema == _schema(earlier.get(name, "")):
                brief = text.replace(f": {schema}", ", listed before", 1)
            elif schema in schemas:
                brief = text.replace(f": {schema}", f", as listed for {schemas[schema]}", 1)
            elif schema and f"@{name} is a variable" in attached:
                brief = text.replace(f": {schema}", ", listed below", 1)
            line = clip(f"{name}: {brief}", self._room // 2)
            if (left := left - len(line)) < 0:
                break
            lines.append(line)
            self.told[name] = text
            schemas = {each: owner for each, owner in schemas.items() if owner != name or each == schema}
            if schema:
                schemas.setdefault(schema, name)
        if unlisted := len(changed) - len(lines) + len(existing) - len(described):
            lines.append(f"... and {unlisted} more variables")
        if gone := [name for name in earlier if name not in existing]:
            lines.append(clip(f"Deleted: {', '.join(gone)}", self._room // 4))
            self.told |= dict.fromkeys(gone, "")
        if lines:
            self.lines += "Variables, new or changed by you or the user:" if earlier else "Variables:", *lines

    def add_surroundings(self, notebook: str) -> None:
        modules = ((name, vars(sys.modules[name])) for name in DATA_LIBRARIES if sys.modules.get(name))
        versions = [f"{name} {found['__version__']}" for name, found in modules if "__version__" in found]
        facts = {
            "Working directory": str(folders.working_directory()),
            "Notebook": PurePath(notebook).name,
            "Date": time.strftime("%Y-%m-%d, a %A"),
            "Libraries in use": ", ".join([f"Python {sys.version.split()[0]}", *versions]),
        }
        for label, fact in facts.items() if self._is_roomy else ():
            key = f"({label.lower()})"
            fact = well_formed(fact)
            if fact and self._known.get(key) != fact:
                self.lines.append(f"{label}: {fact}")
                self.told[key] = fact

    def add_activity(self, activity: Activity, variables: Mapping[str, object], *, full: bool) -> None:
        if full and activity.cells:
            sources = (clip(source, CELL_CHARACTERS) for source in activity.cells)
            self.lines += "Cells run since the last prompt:", clip("\n# ---\n".join(sources), self._room)
        # With nothing known, every variable is new anyway.
        if self._known and (assigned := assignments.summary(activity.python, variables)):
            self.lines.append(clip(f"The user's cells have since assigned to: {assigned}", self._room // 4))
        error = clip(activity.error, ERROR_CHARACTERS)
        if error and (activity.cells or self._known.get(ERROR) != error):
            self.lines.append(f"The last cell failed: {error}")
            self.told[ERROR] = error


def _schema(description: str) -> str:
    """A frame's columns and their types, as its description lists them."""
    return match[1] if (match := SCHEMA.match(description)) else ""


def block(lines: list[str]) -> str:
    return enclosed("kernel", "\n".join(lines)) if lines else ""
