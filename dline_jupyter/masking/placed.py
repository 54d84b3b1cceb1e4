"""Secrets that their place gives away: in a URL, on a command line, in a header or in a call to log in."""

from collections.abc import Iterator

from dline_jupyter.masking.named import is_placeholder
from dline_jupyter.masking.scan import QUOTE, Span, Text, pattern, word

# Words of a command, as a shell has them or as Python prints their list.
_GAP = rf"(?:{QUOTE},\ ?|\ +)"
_ARGUMENT = rf"""(?:({QUOTE})(?P<quoted>[^\n]{{1,200}}?)\1 | (?P<bare>[^\s"'\\;|-][^\s"'\\]{{0,200}}))"""
_OPTIONS = rf"[^\n|;]{{0,200}}? {_GAP} {QUOTE}?"
_STRING = rf"({QUOTE})(?P<quoted>[^\n]{{1,200}}?)\1"
_USER = r"""(?:"[^"\n]{0,99}"|'[^'\n]{0,99}'|[\w.]{1,99})"""

# Searched in lower case. The secret is the last group.
_PLACES = [
    pattern(source)
    for source in (
        # A password may hold any character, but a number before a path is a port.
        r"""://[^\s:/?\#"'<>,\[]{0,200}: (?!\d{1,5}(?:[/?\#,;|]))
            ((?:(?!://)[^\s"'<>]){1,200}?) @(?![^\s/?,;"'<>@]{0,200}@) (?=[\w\[/%{$])""",
        rf"--(?:[a-z]+-){{0,2}} (?:pass(?:word|wd|phrase)?|pwd|token|secret(?:-key)?|(?:api|access)[-_]?key)"
        rf" (?:=|{_GAP}) {_ARGUMENT}",
        rf"""-u (?<=[\s"'-]-u) (?:ser)? {_GAP}? {QUOTE}? [\w.@-]{{1,99}}:(?!\d+\b|//)([^\s"'\\]{{1,200}})""",
        rf"{word('mysql')} {_OPTIONS} -p {_ARGUMENT}",
        rf"{word('sshpass')} {_GAP} {QUOTE}? -p {_GAP}? {_ARGUMENT}",
        rf"{word('redis-cli')} {_OPTIONS} -a {_GAP} {_ARGUMENT}",
        rf"{word('login')} (?:(?=\ -|{QUOTE},){_OPTIONS} -p {_GAP} | \ \S{{1,99}}\s+password\ ) {_ARGUMENT}",
        rf"{word('login')} \( {_USER},\s* {_STRING} \)",
        rf"auth (?:\ ?=\ ?|(?<=basicauth)|(?<=digestauth)) \( {_USER},\s* {_STRING} \)",
        rf"authorization {QUOTE}?\]? \ ?[:=,]\ ? b?{QUOTE}? (?:basic|bearer|token)\ ([\w.~+/=-]{{8,}})",
        rf"{word('bearer')} \ (?=[a-z_-]*\d) ([\w.~+/=-]{{16,}})",
        rf"{word('identified')} \ by\ {_STRING}",
        r"hooks\.slack\.com/services/ ([\w/]{20,})",
        r"\? (?:[^\s?]{0,500}?[&;])? (?:key|sig|(?:x-amz-|x-goog-)?signature)= ([\w%.~+/=-]{20,})",
    )
]


def find(text: Text) -> Iterator[Span]:
    for place in _PLACES:
        for match in place.finditer(text.lower):
            start, end = match.span(match.lastindex or 0)
            if not is_placeholder(text.exact[start:end]):
                yield start, end
