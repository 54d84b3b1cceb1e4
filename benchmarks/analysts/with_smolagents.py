"""smolagents' CodeAgent, with its own prompt. It may import the libraries that Dline's code can."""

import pandas as pd
from smolagents import CodeAgent, OpenAIModel

from benchmarks.analysts.exam import MAX_STEPS, OUTPUT_TOKENS, order, sit

model = OpenAIModel("embedded", api_base=order["base_url"], api_key=order["key"], max_tokens=OUTPUT_TOKENS)
LIBRARIES = ["pandas.*", "numpy.*", "scipy.*", "matplotlib.*"]


def answer(prompt, df):
    agent = CodeAgent([], model, additional_authorized_imports=LIBRARIES, max_steps=MAX_STEPS)
    # As `additional_args`, the frame would be printed into the prompt, and take most of the time to read.
    agent.state.update(pd=pd, df=df)
    columns = ", ".join(f"{name!r} {kind}" for name, kind in df.dtypes.items())
    return agent.run(
        f"{prompt}\nThe variable df is already loaded: a DataFrame of {len(df)} rows, with {columns}."
    )


sit(answer)
