"""Dline, which also stores each reply and its charge."""

from benchmarks.labellers.task import PROMPT, Rating, measure, order
from dline_jupyter import ask_each

measure(lambda rows: ask_each(PROMPT, rows, Rating, concurrency=order["concurrency"]))
