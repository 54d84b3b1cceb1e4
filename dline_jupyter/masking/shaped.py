"""Secrets that their own shape gives away: the tokens of well-known services, and private keys."""

import re
from collections.abc import Iterator

from dline_jupyter.masking.scan import Span, Text, pattern, word

# By the character that ends the prefix, because one search for it then serves them all.
PREFIXES = {
    "_": "ghp gho ghu ghs ghr github_pat hf npm gsk r8 sk_live sk_test rk_live whsec shpat dop_v1 lsv2 KGAT",
    "-": "sk xai pplx glpat pypi xoxa xoxb xoxp xoxr xoxs xapp GOCSPX AGE-SECRET-KEY",
    ".": "ya29 SG hvs",
}
LEAST_TOKEN_CHARACTERS = 20
MAX_KEY_CHARACTERS = 16_000  # of a private key's block


def _after_a_prefix(separator: str) -> re.Pattern[bytes]:
    mark = re.escape(separator)
    behind = "|".join(f"(?<={prefix}{mark})" for prefix in PREFIXES[separator].split())
    long = rf"[\w-]{{{LEAST_TOKEN_CHARACTERS},}}"
    return pattern(rf"{mark} (?=[\w-]{{{LEAST_TOKEN_CHARACTERS}}}) (?:{behind}) {long} (?:\.{long})*")


_PREFIXED = [_after_a_prefix(separator) for separator in PREFIXES]
_ALL_PREFIXES = " ".join(PREFIXES.values()).split()
_PREFIX = pattern(rf"(?: (?<![A-Za-z0-9]) | (?<=\\[nt]) ) (?:{'|'.join(_ALL_PREFIXES)}) \Z")
_LONGEST_PREFIX = max(map(len, _ALL_PREFIXES))
# What a name such as sk-learn-compatible-estimators lacks.
_RANDOM_RUN = pattern(r"(?<![A-Za-z0-9]) (?=[A-Za-z]*[0-9]|[a-z]*[A-Z]|[xX]{16}) [A-Za-z0-9]{12}")
_WHOLE = [
    # An AWS key's id, with the secret that follows it in the console's CSV file.
    pattern(r"A(?<![A-Z0-9]A) [KS]IA [A-Z0-9]{16}\b (?:[,;:\t\ ][A-Za-z0-9/+]{40}(?![A-Za-z0-9/+]))?"),
    pattern(rf"{word('AIza')} [\w-]{{35,}}+ (?![+/])"),  # Google
    pattern(rf"{word('dapi')} [0-9a-f]{{32}}\b"),  # Databricks
    pattern(rf"{word('eyJ')} [\w-]{{8,2000}}+ \.eyJ[\w-]{{8,}}+ \.[\w-]+"),  # a JSON web token
]
_KEY_EDGE = pattern(r"PRIVATE\ KEY (?:\ BLOCK)? -{4,5} | Private-Lines:")
_KEY_END = pattern(r"-{4,5}END\ [A-Z0-9\ ]*\Z")
_KEY_LINE = pattern(
    r"""
    (?: (?<![A-Za-z0-9+/\\]) | (?<=\\n) )
    (?: (?=[A-Z0-9+/]*[a-z]) (?=[a-z0-9+/]*[A-Z]) [A-Za-z0-9+/]{20,}+ ={0,2} (?![\w.(])
      | [A-Za-z0-9+/=]++ (?= (?:[\s\d"']|\\[rn]){1,80} (?:=\S{4}\s+)? -{4,5}END\  | \Z ) )
    """
)
_KEY_GAP_CHARACTERS = 200  # between two lines of one key: headers, quotes, line numbers


def find(text: Text) -> Iterator[Span]:
    data = text.exact
    for tokens in _PREFIXED:
        for match in tokens.finditer(data):
            prefix = _PREFIX.search(data, max(0, match.start() - _LONGEST_PREFIX), match.start())
            if prefix and _RANDOM_RUN.search(match[0]):
                yield prefix.start(), match.end()
    for tokens in _WHOLE:
        yield from (match.span() for match in tokens.finditer(data))
    if b"PRIVATE KEY" in data or b"Private-Lines:" in data:
        yield from _private_keys(data)


def _private_keys(data: bytes) -> Iterator[Span]:
    """Each line of each key's body. Either end of its block will do, since output is often cut."""
    done = 0
    for edge in _KEY_EDGE.finditer(data):
        is_end = _KEY_END.search(data, max(0, edge.start() - 40), edge.start())
        if is_end:
            lines = list(_KEY_LINE.finditer(data, max(done, edge.start() - MAX_KEY_CHARACTERS), edge.end()))
            reached = edge.start()
            for line in reversed(lines):
                if reached - line.end() > _KEY_GAP_CHARACTERS:
                    break
                yield line.span()
                reached = line.start()
            done = edge.end()
        else:
            done = max(done, edge.end())
            while following := _next_key_line(data, done):
                yield following.span()
                done = following.end()


def _next_key_line(data: bytes, start: int) -> re.Match[bytes] | None:
    near = _KEY_LINE.search(data, start, start + 2 * _KEY_GAP_CHARACTERS)
    if not near or b"-END " in data[start : near.start()]:
        return None
    return _KEY_LINE.match(data, near.start())
