"""What varies by itself from one run to the next: the clock, durations, addresses and progress bars.

A date, a time or a duration may just as well be data. So it counts only if it fits when the code ran.
"""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime

SLACK_SECONDS = 2
TIMER_SLACK_SECONDS = 0.05
DAY_SECONDS = 86_400
UNIT_SECONDS = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1}
DATE_FORMS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%a, %d %b %Y",
    "%d %b %Y",
    "%b %d, %Y",
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%a %b %e",
)

ALWAYS = re.compile(
    r"(?<= at )0x[0-9a-fA-F]{6,16}\b|\bIn ?\[\d+\]|ipykernel_\d+[/\\]\d+|ipython-input-\d+-\w+"
    r"|^(?:CPU times|Wall time): .*|^.* per loop \(mean .*",
    re.MULTILINE,
)
DRAWN_OVER = re.compile(r"^[^\n]*\r(?!\n)", re.MULTILINE)
# tqdm's frame, and Keras' pace.
PROGRESS = re.compile(
    r"^.*\[\d+:\d\d(?::\d\d)?[<,][^\]\n]*?(?:/s|s/\w+)|\b\d+m?s \d+[mu]?s/step", re.MULTILINE
)
CLOCK = re.compile(r"(?<![\d:])([012]\d):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?(?![\d:])")
DURATION = re.compile(
    r"(?i:\b(?:took|elapsed|time|runtime|duration|in))\b[^\d\n]{0,20}?"
    r"(?P<value>(?P<number>\d{1,9}(?:\.\d+)?(?:e-\d\d?)?) ?(?P<unit>[nuµμm]?)s(?:ecs?|econds?)?)\b"
)
# A duration with no unit, as a difference of `time.time()` or of `datetime.now()` prints.
BARE_DURATION = re.compile(r"(?i:(?:took|elapsed)[^\d\n]{0,20}?|\b0:00:)(\d{1,4}\.\d{3,}(?:e-\d\d)?)(?!\d)")
EPOCH = re.compile(r"(?<![\d.])[12]\d{9}\.\d+")
TIMED = re.compile(r"(?i)took|elapsed|time|duration| in |0:00:")


def steadied(text: str, began: float | None = None, ended: float | None = None) -> str:
    """The text without what varies by itself, for code that ran between these moments, or just now."""
    if "\r" in text or "/s" in text or "s/" in text:
        text = PROGRESS.sub("", DRAWN_OVER.sub("", text))
    ended = ended or time.time()
    for value in sorted(set(values(text, began or ended, ended)), key=len, reverse=True):
        text = text.replace(value, "")
    return text


def values(text: str, began: float, ended: float) -> Iterator[str]:
    """Each piece of the text that would be another on the next run."""
    if any(sign in text for sign in ("0x", "In", "ipy", " time", "per loop")):
        yield from ALWAYS.findall(text)
    moments = [datetime.fromtimestamp(at, zone) for at in (began, ended) for zone in (None, UTC)]
    yield from {date for moment in moments for form in DATE_FORMS if (date := moment.strftime(form)) in text}
    span = ended - began + SLACK_SECONDS
    for match in CLOCK.finditer(text) if ":" in text else ():
        if any(_is_within(match, start, span) for start in moments[:2]):
            yield match[0]
    if str(int(ended))[:5] in text:
        yield from (found for found in EPOCH.findall(text) if 0 <= float(found) - began + 1 <= span)
    if TIMED.search(text):
        longest = ended - began + TIMER_SLACK_SECONDS
        yield from (found for found in BARE_DURATION.findall(text) if float(found) <= longest)
        for match in DURATION.finditer(text):
            if float(match["number"]) * UNIT_SECONDS[match["unit"]] <= longest:
                yield match["value"]


def mentions(answer: str, value: str) -> bool:
    """Whether an answer repeats the value, or a figure in it, as from a line of `%time`."""
    figures = re.findall(r"\d+(?:\.\d+)? [nuµμm]?s\b", value)
    return any(re.search(rf"(?<![\d.]){re.escape(part)}(?!\d)", answer) for part in (value, *figures))


def _is_within(clock: re.Match[str], start: datetime, seconds: float) -> bool:
    shown = int(clock[1]) * 3_600 + int(clock[2]) * 60 + int(clock[3] or 59)
    first = start.hour * 3_600 + start.minute * 60 + start.second - 1
    return (shown - first) % DAY_SECONDS <= seconds + (0 if clock[3] else 60)
