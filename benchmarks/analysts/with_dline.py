"""Dline, through `ask()` in an IPython shell whose only variables are `pd` and `df`."""

import os

import pandas as pd
from IPython import InteractiveShell

from benchmarks.analysts.exam import MAX_STEPS, OUTPUT_TOKENS, order, sit
from dline_jupyter import CallFinished, Replied, ask, on

os.environ |= {
    "DLINE_BASE_URL": order["base_url"],
    "DLINE_API_KEY": order["key"],
    "DLINE_MODEL": "embedded",
    "DLINE_PERMISSION_MODE": "auto",
    "DLINE_MAX_STEPS": str(MAX_STEPS),
    "DLINE_MAX_OUTPUT_TOKENS": str(OUTPUT_TOKENS),
}
shell = InteractiveShell.instance()
on(Replied)(lambda event: print(event.message.text, *(call.argument("code") for call in event.message.calls)))
on(CallFinished)(lambda event: print("->", event.outcome.text, event.outcome.stderr, event.outcome.clue))


def answer(prompt, df):
    shell.reset(new_session=False)
    shell.push({"pd": pd, "df": df})
    print(f"\n## {prompt}")
    return ask(prompt).text


sit(answer)
