"""`@name` in a prompt: the variables and files that it attaches."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from dline_jupyter.agent.descriptions import is_table
from dline_jupyter.agent.schemas import describe_mentioned
from dline_jupyter.masking import mask
from dline_jupyter.phrases import plural
from dline_jupyter.tools import images
from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.builtin import read
from dline_jupyter.tools.files import tables
from dline_jupyter.tools.files.places import Place, explained, locate, open_regular
from dline_jupyter.tools.files.text import NotText

FILE_LINES = 60
FILE_TOKENS = 1_500
MAX_MENTIONS = 20

QUOTED = r"""["“„'‘](?P<quoted>(?<=["“„])[^"“”\n]{1,255}(?=["“”])|[^'’\n]{1,255}(?=['’]))."""
WORD = r"(?P<word>[\w./~+-]{1,255}(?:\([\w -]{1,40}\)[\w./-]{0,80})?)"
MENTION = rf"(?<![A-Za-z0-9_@)\]])@(?:{QUOTED}|{WORD})"
FILE_NAME = re.compile(
    r".*\.(csv|tsv|txt|md|jsonl?|xlsx?|parquet|feather|db|sqlite|py|ipynb|pdf|png|jpe?g)", re.IGNORECASE
)
LONG_STRING = r"""[rbf]{0,2}(?:"{3}(?s:.*?)(?:"{3}|\Z)|'{3}(?s:.*?)(?:'{3}|\Z))"""
BRACKETS = r"[(\[](?:[^()\[\]]|[(\[][^()\[\]]{0,500}+[)\]]){0,500}+[)\]]"
# In pasted code an @ is a decorator, a product or a query's parameter, whose value may be a secret.
PASTED_CODE = (
    # A fence, or code between backticks.
    r"(?P<fence>`{3,}+|~~~)(?s:.*?)(?:(?P=fence)|\Z)|`[^`\n]*`",
    LONG_STRING,
    # A string, unless it is just a mention in quotes.
    r"""(?<![A-Za-z0-9_])[rbf]{0,2}(?P<quote>["'])(?!@[\w./~+-]+(?P=quote)).{0,500}?(?P=quote)(?!\w)""",
    # The brackets of a call or an index.
    rf"(?<=[A-Za-z0-9_\]]){BRACKETS}",
    # A decorator.
    r"^[ \t]*@[\w.]+(?:\((?s:.){0,500}?\))?[ \t]*\n(?=(?:[ \t]*@.*\n){0,9}[ \t]*(?:async def|def|class) )",
    # A line of a console or a traceback, a return or an assignment.
    r"""^[ \t]*(?:>>> |\.\.\. |-*> *\d+ |return |[\w.\[\]'"]{1,80}(?:, ?\w+){0,9} ?[-+*/@]?=(?!=))"""
    rf"(?:{LONG_STRING}|{BRACKETS}|.)*+",
    # SQL, and a comparison in any query.
    r"\b(?:SELECT|WHERE|VALUES|SET|DECLARE|EXEC)\b.*|=[ ]*@\w+",
)
CODE_OR_MENTION = re.compile("|".join([*PASTED_CODE, MENTION]), re.MULTILINE)


def attachments(prompt: str, variables: Mapping[str, object], directory: Path) -> str:
    """Descriptions of the variables and files that the prompt names with `@`."""
    found: dict[str, str] = {}
    for quoted, word in dict.fromkeys(_mentions(prompt)):
        for name in [quoted] if quoted else _readings(word):
            # `data.csv` is not the folder `data`, and `config.option` is not all of `config`.
            is_whole = bool(quoted) or "." not in word[len(name) :].rstrip(".")
            if name in variables and (is_whole or is_table(variables[name])):
                found[name] = f"@{name} is a variable: {describe_mentioned(name, variables[name])}"
            elif is_whole and name not in found and (text := _file(name, directory)):
                found[name] = f"@{name}: {text}"
            if name in found:
                break
        if len(found) == MAX_MENTIONS:
            break
    return mask("\n\n".join(found.values()))


def unattached(prompt: str, attached: str) -> list[str]:
    """The mentions that plainly name a file, and for which `attachments` found nothing."""
    names = (
        quoted or word.rstrip(".")
        for quoted, word in _mentions(prompt)
        if quoted or FILE_NAME.fullmatch(word.rstrip("."))
    )
    return [name for name in list(dict.fromkeys(names))[:MAX_MENTIONS] if f"@{name}" not in attached]


def _mentions(prompt: str) -> Iterator[tuple[str, str]]:
    for part in CODE_OR_MENTION.finditer(prompt) if "@" in prompt else ():
        if part["quoted"] or part["word"]:
            yield part["quoted"] or "", part["word"] or ""


def _readings(word: str) -> list[str]:
    """What a word may name, longest first: a full stop, an attribute or unspaced Chinese may follow it."""
    ends = [at for at in range(1, len(word)) if word[at] in ".(" or word[at] >= "\u2e80"]
    return [word[:end] for end in (len(word), *reversed(ends)) if word[:end].strip("./")]


def _file(name: str, directory: Path) -> str:
    """The user named it, so it needn't be in the free area. It must still be ordinary where it is."""
    try:
        with explained(name):
            if "\0" in name or not (spelled := _as_spelled(name, directory)):
                return ""
            place = locate(spelled, directory, directory)
            lead = "" if spelled == name else f"named {spelled}, "
            return lead + _contents(place) if place.ordinary else ""
    except ToolError:
        return ""


def _as_spelled(name: str, directory: Path) -> str:
    """The name of the file that is meant, which may differ in case. Empty if there is not just one."""
    path = directory / name
    if path.exists():
        return name
    if not (path.suffix and path.parent.is_dir()):
        return ""
    alike = [each.name for each in path.parent.iterdir() if each.name.casefold() == path.name.casefold()]
    return str(Path(name).with_name(alike[0])) if len(alike) == 1 else ""


def _contents(place: Place) -> str:
    if place.path.is_dir():
        return read.listing(place, FILE_LINES)
    with open_regular(place.path, place.name) as file:
        lead = f"a file of {plural(place.path.stat().st_size, 'byte')}"
        if place.path.suffix.lower() in images.SUFFIXES:
            return f"{lead}, an image that `read` can show"
        try:
            if schema := tables.of_file(place.path, place.name):
                return f"{lead}. {schema}"
            return f"{lead}\n{read.lines(file, place.name, 1, FILE_LINES, FILE_TOKENS)}"
        except NotText:
            return f"{lead}, not text"
        except ToolError as error:
            return f"{lead}. {error}"
