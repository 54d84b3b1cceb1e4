"""Whether the figures in an answer come from anything that the model was given."""

import bisect
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from dline_jupyter.archive.entries import Node, Prompt, Recap, Remark, Result

MAX_SMALL_COUNT = 20
YEARS = range(1900, 2101)
MAX_FIGURES = 2_000
MAX_DIGITS = 40
SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "mn": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}
SCALES |= {
    "trillion": 1e12,
    "万": 1e4,
    "亿": 1e8,
    "億": 1e8,
    "%": 0.01,
    "％": 0.01,
    "percent": 0.01,
    "pp": 0.01,
}

# In an output: digits with any points and commas between them.
NUMERAL = re.compile(r"(?:\d+(?:[.,_'’\u00a0\u202f]\d+| \d{3}(?!\d))*|\.\d+)(?:[eE][-+]?\d{1,3})?%?")
GROUPED = re.compile(r"[^\deE+-]\d{3}(?![\deE])")
FIGURE = re.compile(
    r"(?P<hedge>(?i:about|around|roughly|approx\w*\.?|nearly|almost|over|under|than|some|[~≈约])\W{0,4})?"
    r"(?<![A-Za-z\d_#@^])(?<!\d[.,:/])(?<![A-Za-z][-./])"
    r"(?P<figure>(?P<digits>\d{1,3}(?:[ \u00a0\u202f'’]\d{3}(?!\d))++(?:[.,]\d++)?|\d++(?:[.,]\d++)*+)"
    r"(?:[eE](?P<power>[-+−]?\d{1,3})| ?[×x] ?10\^\{?(?P<ten>[-+−]?\d{1,3})\}?)?"
    r"(?: ?(?P<scale>[%％万亿億]|(?:[kKMB]|[mb]n|pp|thousand|[mb]illion|trillion|percent)(?![A-Za-z])))?)"
    r"(?![\d_]|[:/]\d|st\b|nd\b|rd\b|th\b)"
)
# Code, addresses, dates and the numbers of a list are no claims.
NO_CLAIM = re.compile(
    r"(?s:(?P<fence>```|~~~).*?(?:(?P=fence)|\Z))|`[^`\n]*[A-Za-z_][^`\n]*`|\w+://\S+"
    r"|\d{4}-\d\d(?:-\d\d)?(?!\d)|^[ \t#>*]*\d+[.)] |\b[0-9a-f]*\d[a-f]+\d[0-9a-f]{3,}\b"
    r"|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.? \d\d?\b",
    re.MULTILINE,
)

type Range = tuple[float, float]


@dataclass
class _Figure:
    written: str
    ranges: list[Range]  # any number within one of these would be written so


class Sources:
    """The numbers in a conversation's entries. Each entry is read once, when an answer first needs it."""

    def __init__(self) -> None:
        self._numbers: dict[int, Sequence[float]] = {}

    def unfound(self, answer: str, path: Sequence[Node]) -> tuple[str, ...]:
        """The answer's figures that are in no prompt or result on the path, allowing for rounding."""
        missing = list({figure.written: figure for figure in figures_in(answer)}.values())[:MAX_FIGURES]
        for node in reversed(path):
            if not missing:
                break
            if isinstance(node.entry, Prompt | Result | Remark | Recap):
                if isinstance(node.entry, Remark) and node.entry.withdraws:
                    continue  # it only repeats figures that were not found
                if node.id not in self._numbers:
                    captions = node.entry.captions if isinstance(node.entry, Result) else ()
                    self._numbers[node.id] = numbers_in("\n".join([node.entry.message.text, *captions]))
                if numbers := self._numbers[node.id]:
                    missing = [figure for figure in missing if not _is_among(figure, numbers)]
        return tuple(figure.written for figure in missing)


def not_in(text: str, written: Sequence[str]) -> list[str]:
    """Those of these figures that the text does not hold."""
    numbers = numbers_in(text) if written else ()
    return [each for each in written if not any(_is_among(found, numbers) for found in figures_in(each))]


def numbers_in(text: str) -> Sequence[float]:
    """In order. Where a comma or a point can be read in several ways, each reading counts."""
    found: set[float] = set()
    for numeral in set(NUMERAL.findall(text)):
        digits = numeral.removesuffix("%")
        for reading in _readings(digits) if not digits.isdigit() else [digits]:
            with suppress(ValueError):
                found.add(value := float(reading))
                if digits != numeral:
                    found.add(value / 100)
    return array("d", sorted(found))


def figures_in(answer: str) -> Iterator[_Figure]:
    # TeX writes a thousands separator as {,} and a percent sign as \%.
    text = NO_CLAIM.sub(" ; ", answer).replace("{,}", ",").replace("\\%", "%").replace("\\times", "×")
    for match in FIGURE.finditer(text):
        digits = match["digits"]
        is_plain = digits.isdigit() and digits == match["figure"] and len(digits) <= MAX_DIGITS
        is_exempt = is_plain and (int(digits) <= MAX_SMALL_COUNT or int(digits) in YEARS)
        if is_exempt or match["figure"] in ("0%", "100%") or len(digits) > MAX_DIGITS:
            continue
        if ranges := [each for reading in _whole_readings(digits) for each in _ranges(reading, match)]:
            yield _Figure(match["figure"], ranges)


def _whole_readings(digits: str) -> list[str]:
    """As one number, with points or with commas for its decimals. A version such as 1.2.3 has none."""
    digits = re.sub(r"[^\d.,]", "", digits)
    found = []
    for group, point in (",.", ".,"):
        if re.fullmatch(
            rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{point}]\d+)?", digits
        ):
            found.append(digits.replace(group, "").replace(point, "."))
    return found


def _readings(numeral: str) -> Iterator[str]:
    """Also as several numbers, as in a line of CSV."""
    yield from (part.replace(",", ".") for part in re.split("[ _]", numeral))
    if not numeral.replace(".", "", 1).isdigit():
        yield from numeral.replace(" ", ",").split(",")
        yield from re.findall(r"(?<![\d.])\d{1,3}(?:,\d{3})+(?:\.\d+)?", numeral)
    if GROUPED.search(numeral):
        yield from _whole_readings(numeral)


def _ranges(reading: str, match: re.Match[str]) -> Iterator[Range]:
    whole, _, decimals = reading.partition(".")
    # Zeros at the end of a whole number may stand for digits that were rounded away.
    zeros = min(len(whole) - len(whole.rstrip("0")), len(whole) - (1 if match["hedge"] else 2))
    if re.fullmatch(r"\d+\.\d{3}", match["digits"]):
        zeros = 0  # 5.980 may be thousands, but it is far likelier to be a miscopied 5.979
    step = 10.0 ** (-len(decimals) if decimals else max(zeros, 0))
    slack = step * (1 if match["hedge"] else 0.5) * (1 + 1e-9)
    power = 10.0 ** max(-300, min(300, int((match["power"] or match["ten"] or "0").replace("−", "-"))))
    for scale in {1, SCALES.get((match["scale"] or "").lower(), 1)}:
        yield (float(reading) - slack) * power * scale, (float(reading) + slack) * power * scale


def _is_among(figure: _Figure, numbers: Sequence[float]) -> bool:
    return any(
        bisect.bisect_left(numbers, low) < bisect.bisect_right(numbers, high) for low, high in figure.ranges
    )
