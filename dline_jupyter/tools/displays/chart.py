"""A chart as its title, axes, series and ranges."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from dline_jupyter.phrases import plural
from dline_jupyter.tools.cutting import clip

MAX_SERIES = 20
MAX_LISTED_VALUES = 24
VALUE_CHARACTERS = 40


@dataclass
class Series:
    """One line, one set of bars or the like. `values` are by channel, such as x."""

    kind: str
    name: str
    values: dict[str, Sequence[object]]

    def __str__(self) -> str:
        channels = "; ".join(f"{channel}: {_summary(values)}" for channel, values in self.values.items())
        return " ".join(
            filter(None, (f"- {self.kind}", self.name and f"“{self.name}”", channels and f"({channels})"))
        )


@dataclass
class Chart:
    """Each library's reader fills one in."""

    library: str
    titles: list[str] = field(default_factory=list)
    axes: list[str] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)

    def __str__(self) -> str:
        more = len(self.series) - MAX_SERIES
        lines = [
            f"[Chart ({self.library}), shown to the user]",
            self.titles and f"Title: {'; '.join(self.titles)}",
            self.axes and f"Axes: {', '.join(dict.fromkeys(self.axes))}",
            *map(str, self.series[:MAX_SERIES]),
            more > 0 and f"- and {more:,} more series",
        ]
        return "\n".join(line for line in lines if line)

    def digest(self) -> str:
        """Of all its data."""
        return hashlib.sha256(ascii([series.values for series in self.series]).encode()).hexdigest()


def _summary(values: Sequence[object]) -> str:
    if len(values) <= MAX_LISTED_VALUES:
        return ", ".join(map(_short, values)) or "no values"
    count = plural(len(values), "value")
    if numbers := [each for each in values if isinstance(each, int | float) and math.isfinite(each)]:
        return f"{count} from {_short(min(numbers))} to {_short(max(numbers))}"
    distinct = list(dict.fromkeys(str(each) for each in values if each is not None))
    if len(distinct) <= MAX_LISTED_VALUES:
        return f"{count} among {', '.join(map(_short, distinct))}"
    return f"{count}, {len(distinct):,} distinct, from {_short(min(distinct))} to {_short(max(distinct))}"


def _short(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    text = " ".join(str(value).split())
    return text if len(text) <= VALUE_CHARACTERS else clip(text, VALUE_CHARACTERS)
