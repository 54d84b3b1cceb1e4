"""Secrets that their name gives away, as in `DB_PASSWORD = "…"`, `"api_key": "…"` or `?token=…`."""

import re
from collections.abc import Iterator

from dline_jupyter.masking.scan import QUOTE, Span, Text, pattern
from dline_jupyter.settings.keys import MASK

MAX_NAME_CHARACTERS = 60
LEAST_PASSWORD_CHARACTERS = 3
LEAST_KEY_CHARACTERS = 6
LEAST_RANDOM_CHARACTERS = 12

# Whatever these name is a secret.
_PASSWORD_NAME = pattern(
    r"""(?i: pass(?:word|wd|phrase) | (?:\b|_)pwd | (?:db|sql|pg|mail|smtp|ftp|user|admin|redis)[_.-]?pass
           | (?:secret|api|access|account|private|signing|encryption|master|client)[_.-]?key(?:-data)?
           | secret | (?:access|auth|api|refresh|session|bearer|bot)[_.-]?token ) \Z
        | [A-Z]_(?:PASS|PW) \Z"""
)
# These also name words of a text and columns of a table, so their value must look random too.
_TOKEN_NAME = pattern(
    r"(?i: (?<!page)(?<!page_)token | (?:subscription|license|auth|app)[_.-]?key ) \Z | _KEY \Z"
)
_RANDOM = pattern(rf"(?=.*[0-9]) (?=.*[A-Za-z]) \S{{{LEAST_RANDOM_CHARACTERS},}} | [A-Za-z]{{24,}}")


def _assignments(ending: str, least_characters: int) -> re.Pattern[bytes]:
    """Finds a value that is given to a name with this ending: in code, JSON, YAML, XML, a URL or SQL."""
    length = f"{{{least_characters},2000}}+"
    return pattern(
        rf"""{ending} (?P<name_end>) (?:
            > (?P<element>[^<>\s]{length}) </
          | (?: {QUOTE}?\]? [\ \t]* (?::\ [\w.\[\]|\ ]{{1,30}}\ (?==))? (?:=>|:=|=(?!=)|:(?!:)) [\ \t]*
              | (?P<default>{QUOTE},\ *(?:default\ ?=\ ?)?) (?={QUOTE})
              | (?<=password)\ (?=') )
            (?: [rb]?(?P<quote>{QUOTE}) (?P<quoted>(?:(?!(?P=quote))(?:\\.|.)){length}) (?P=quote)
              | (?!null\b|none\b) (?P<bare>(?:(?!\\n|[&;]\ ?[\w\ ]{{1,30}}=)[^\s"'`<,]){length}) )
        )"""
    )


_ASSIGNMENTS = [
    *(
        _assignments(ending, LEAST_PASSWORD_CHARACTERS)
        for ending in ("pass(?:word|wd|phrase)?", "pwd?", "secret")
    ),
    *(_assignments(ending, LEAST_KEY_CHARACTERS) for ending in ("key(?:-data)?", "token")),
]
_LOOKS_UP = pattern(r"""(?:get|env|config|setdefault)\(["'][\w.-]*\Z""")
_PLACEHOLDER = pattern(
    rf"""(?: \$[A-Z_]\w* | \$[a-z_]+ | \$[{{(].* | \{{.*\}} | <.*> | %s | %\(\w+\)s | %\w+% | [*.?xX-]+
           | {re.escape(MASK.split()[0])}.* )"""
)
# What a schema, a table's summary or a signature has after a column or parameter named password.
_NO_SECRET = pattern(
    r"""(?i: none | null | nan | true | false | yes | required | optional | any | bytes | object | category
           | (?:secret|large_)?str(?:ing)? | text | utf8 | (?:var)?char | bool(?:ean)? | (?:u?int|float)\d*
           | [\d.]{1,5} | [\d.]+% | \d+\.\d+ | password(?:_[a-z]+|:\ ?)? | token | api_key )"""
)
_EXPRESSION = pattern(r"(?:[A-Za-z_][\w.]*)? [(\[{] .* | (?:self|args|config|settings|os)\.[\w.]+")
_WORD = pattern(r"[A-Za-z_.]+")
_END_OF_SETTING = pattern(r"[\ \t]*(?:[\r\n\#]|\\n|\Z)")
_SETTING_STARTS = pattern(r"(?:\A|[\n\t;&?]|\\n|export\ |:\ )[\ -]*[\w.-]*\Z | [A-Z]\Z")


def find(text: Text) -> Iterator[Span]:
    for assignments in _ASSIGNMENTS:
        at = 0
        while match := assignments.search(text.lower, at):
            span = _secret(match, text.exact)
            if span:
                yield span
            at = span[1] if span else match.end("name_end")


def is_secret(name: str, value: str) -> bool:
    """Whether a variable or a field with this name and value is a secret."""
    return _is_secret(name.encode("ascii", "replace"), value.encode("ascii", "replace"))


def is_placeholder(value: bytes) -> bool:
    """Whether this only stands for a secret, as `$PASSWORD` and `{token}` do."""
    return bool(_PLACEHOLDER.fullmatch(value))


def _secret(match: re.Match[bytes], data: bytes) -> Span | None:
    name_end = match.end("name_end")
    before = data[max(0, name_end - MAX_NAME_CHARACTERS) : name_end]
    start, end = match.span(match.lastgroup or 0)
    if match["default"] and not _LOOKS_UP.search(before):
        return None  # the next item of a list
    if match["bare"]:
        end = start + len(match["bare"].rstrip(b")]};:"))
    value = data[start:end]
    if not _is_secret(before, value):
        return None
    if match["bare"] and _is_code_or_prose(data, start, end, before):
        return None
    return start, end


def _is_secret(name: bytes, value: bytes) -> bool:
    # No name that matters is longer, and the patterns are quicker for it.
    name = name[-20:]
    if _PASSWORD_NAME.search(name):
        is_folder = name.endswith(b"PWD") and value.startswith(b"/")
        could_be = len(value) >= LEAST_PASSWORD_CHARACTERS and not is_folder
    else:
        could_be = bool(_RANDOM.fullmatch(value) and _TOKEN_NAME.search(name))
    return could_be and not (is_placeholder(value) or _NO_SECRET.fullmatch(value))


def _is_code_or_prose(data: bytes, start: int, end: int, name: bytes) -> bool:
    """Whether a value without quotes is an expression, a variable or a word of a sentence."""
    value = data[start:end]
    lead = data[start - 2 : start]
    is_tight = lead.endswith(b"=")  # as in a shell, a URL or a call
    if _EXPRESSION.fullmatch(value):
        return not (is_tight and name[-1:].isupper())
    if not _WORD.fullmatch(value):
        return False
    if name.endswith(value):
        return True
    if is_tight:
        return data[end : end + 1] in (b",", b")")
    if lead == b"= " and not value.isalpha():
        return True
    return not (_SETTING_STARTS.search(name) and _END_OF_SETTING.match(data, end))
