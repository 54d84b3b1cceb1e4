"""Rewrites Dline's lines before IPython reads them, so that a prompt arrives exactly as typed.

Left alone, IPython opens its help at `df?`, strips `>>>` and joins lines that end in a backslash.
"""

import keyword
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from dline_jupyter.commands import table
from dline_jupyter.errors import SettingError

_NAMES = "|".join(("dline", *table.MAGICS))
LINE_MAGIC = re.compile(rf"^([ \t]*(?:[\w.]+[ \t]*=[ \t]*)?)%({_NAMES})(?!\S)(.*)", re.MULTILINE)
CELL_MAGIC = re.compile(r"([ \t]*)%%dline(?!\S)(.*)\n((?s:.*))")
OTHER_ESCAPE = re.compile(r"[ \t]*(?:[\w.]+[ \t]*=[ \t]*)?[%!](?:\\\n|.)*")
# All that decides where a Python statement ends.
TOKEN = re.compile(
    r"""#.*|\\\n|[][(){}\n]|('''|\"\"\")(?s:\\.|(?!\1).)*+\1?|(['"])(?:\\(?s:.)|(?!\2).)*+\2?"""
)
# The next line's first whole words, up to a comment, an escape or a string. An apostrophe starts no string.
NEXT_CODE = re.compile(r"""\s*+((?:[^\n#%!'"]|(?<=\w\w|\WI)'(?=(?:[dmst]|ll|re|ve) )){0,200})(?!\w)""")
# A list, a question, Markdown's code or Chinese punctuation.
PROSE = re.compile(r"^(?:[-*>]+|\d+[.)]) |\w .*\?$|[`，。？]")
LONE_WORD = re.compile(r"\s*+([A-Z][a-z]+|thanks|thx|please|pls|谢谢|ありがとう)[.!,]*[ \t]*(?:\n|\Z)")
# A command, or a statement that no sentence looks like.
PLAINLY_CODE = re.compile(
    r"""[ \t]*(?: (?:pip3?|conda|mamba|uv|apt|npm)\ (?:install|uninstall|list|show|freeze|pip|env)\b
               | (?:ls|cd|cat|git)\ \S+(?:\ -\S+)*$ | [%!]%?[a-z]+\b(?![,.])
               | (?:lazy\ )?(?:import\ [\w.]+(?:$|,|\ as\ ) | from\ [\w.]+\ import\ )
               | del\ \w+$ | (?:for|if|while|with|def|class)\ .*[(\[].*:$
               | [\w.,\ ]+(?:\[.*\])?\ ?[-+*/]?=(?!=) | [A-Za-z_][\w.]*[(\[](?:.*[)\]],?)?$ )""",
    re.VERBOSE,
)
KEYWORDS = frozenset((*keyword.kwlist, "match", "case", "type"))


class Verbatim:
    """An input transformer. It must come before all of IPython's."""

    # Keeps it out of the check for complete input, where a terminal must still wait for a cell's body.
    has_side_effects = True

    def __init__(self, namespace: Container[str]) -> None:
        self._namespace = namespace

    def __call__(self, lines: list[str]) -> list[str]:
        source = "".join(lines)
        text = source.strip()
        if text.startswith("/"):
            return [_call("dline", text) + "\n"] if self._is_command(text) else lines
        if not re.search(f"%({_NAMES})", source):
            return lines
        return "".join(part.code for part in parts(source)).splitlines(keepends=True)

    def _is_command(self, text: str) -> bool:
        # `/f x` is also IPython's way to call f(x).
        name = text.split(maxsplit=1)[0][1:]
        return name in table.BY_NAME or (name not in self._namespace and table.is_mistyped(name))


def _call(magic: str, text: str) -> str:
    return f"get_ipython().run_line_magic({magic!r}, {text!r})"


class Part(NamedTuple):
    """A statement of a cell. `text` is the prompt or the command, if it is one of Dline's."""

    typed: str
    code: str  # for IPython to run
    text: str | None = None
    prefix: str = ""  # the indent or the assignment before the magic


def parts(source: str) -> Iterator[Part]:
    if source.strip().startswith("/") and source.split(maxsplit=1)[0][1:] in table.BY_NAME:
        yield Part(source, _call("dline", source.strip()), source.strip())
    elif source.strip().startswith("%%") and not CELL_MAGIC.match(source.lstrip()):
        yield Part(source, source)  # another magic's body
    else:
        yield from _statements(source)


def _statements(source: str) -> Iterator[Part]:
    start = 0
    while start < len(source):
        if match := CELL_MAGIC.match(source, start):
            indent, line, body = match.groups()
            end = len(source)
            # IPython refuses an empty body.
            code = f"{indent}get_ipython().run_cell_magic('dline', {line.strip()!r}, {body or ' '!r})\n"
            yield Part(source[start:], code, joined(line, body), indent)
        elif match := LINE_MAGIC.match(source, start):
            prefix, magic, _ = match.groups()
            end = _end_of_prompt(source, match.end())
            text = source[match.start(3) : end].strip()
            whole = text if magic == "dline" else f"/{magic} {text}"
            yield Part(source[start:end], prefix + _call(magic, text), whole, prefix)
        else:
            end = _end_of_statement(source, start)
            yield Part(source[start:end], source[start:end])
        start = end


def joined(line: str, body: str) -> str:
    """The text of `%%dline`, from its first line and its body."""
    return "\n".join(part for part in (line.strip(), body.removesuffix("\n")) if part.strip())


def _end_of_statement(source: str, start: int) -> int:
    if escape := OTHER_ESCAPE.match(source, start):
        return escape.end()
    depth = 0
    for token in TOKEN.finditer(source, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0:
            return token.end()
    return len(source)


def _end_of_prompt(source: str, start: int) -> int:
    """A prompt ends with its line, or with the cell if prose follows. Code below that prose is ambiguous."""
    if not (_is_prose(source, start) or _is_lone_word(source, start)):
        return start
    fenced = False
    for number, line in enumerate(source[start:].split("\n"), source.count("\n", 0, start) + 1):
        fenced ^= line.lstrip().startswith("```")
        if not fenced and _is_code(line.rstrip()):
            raise SettingError(
                f"Line {number} of this cell looks like code, and it comes after more of a prompt. "
                "Nothing was run or sent. To send them all, begin the cell with %%dline. "
                "To run the code, move it to a cell of its own."
            )
    return len(source) - 1


def _is_lone_word(source: str, start: int) -> bool:
    """Whether the next line is a word such as "Thanks", which nothing above has made a variable's name."""
    match = LONE_WORD.match(source, start)
    return bool(match and match[1] not in KEYWORDS and match[1] not in source[:start])


def _is_code(line: str) -> bool:
    if not (match := PLAINLY_CODE.match(line)):
        return False
    # A sentence can hold an equals sign too, as in "Assume rate = 5 for now".
    return not (match[0].endswith("=") and _is_prose(line, 0))


def _is_prose(source: str, start: int) -> bool:
    """Whether the next line is more of the prompt. No Python has two plain words in a row."""
    match = NEXT_CODE.match(source, start)
    code = match[1] if match else ""
    pairs = re.findall(r"\b([^\W\d]+) +(?=(\w+))", code)
    return bool(PROSE.search(code)) or any(KEYWORDS.isdisjoint(pair) for pair in pairs)
