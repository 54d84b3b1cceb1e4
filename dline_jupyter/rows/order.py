"""What `ask_each` was asked to do."""

from dataclasses import dataclass
from numbers import Integral, Real

from dline_jupyter.errors import SettingError
from dline_jupyter.rows.question import RowQuestion
from dline_jupyter.rows.table import Table

MAX_CONCURRENCY = 512


@dataclass(frozen=True)
class Order:
    """The arguments of one call, checked."""

    question: RowQuestion
    table: Table
    concurrency: int
    max_cost: float | None
    reuse: bool

    def __post_init__(self) -> None:
        concurrency: object = self.concurrency
        if not (isinstance(concurrency, Integral) and 1 <= int(concurrency) <= MAX_CONCURRENCY):
            raise SettingError(f"concurrency must be a whole number from 1 to {MAX_CONCURRENCY}.")
        max_cost: object = self.max_cost
        if max_cost is not None and not (isinstance(max_cost, Real) and float(max_cost) >= 0):
            raise SettingError("max_cost must be a number of US dollars, 0 or more, or None for no limit.")
