"""How large a long session makes its notebook, beside the same code's outputs in ordinary cells."""

import nbformat

from benchmarks import histories
from benchmarks.figures import Figures, Target
from benchmarks.kernels import Kernel
from tests.scripted import Provider, call

TURNS = 1_000  # of three requests each
LIMIT = 1.3
SETUP = "%load_ext dline_jupyter\nimport numpy as np, pandas as pd"
TABLE = "walk = pd.DataFrame(np.random.default_rng({}).normal(size=(200, 4))).cumsum()\nprint(walk.head(20))"
PLOT = "walk[0].plot(figsize=(6, 3), title='A walk');"


def cell(kernel, source):
    """Unwatched, as under nbconvert, so that each output comes once and in its final form."""
    messages = (
        each
        for each in kernel.ok(source, stdin=False).messages
        if each["msg_type"] in ("stream", "display_data")
    )
    return nbformat.v4.new_code_cell(outputs=list(map(nbformat.v4.output_from_msg, messages)))


def run(rounds):
    ours, own = nbformat.v4.new_notebook(), nbformat.v4.new_notebook()
    with (
        Provider(window=4_000_000) as provider,
        Kernel(provider.environment | {"DLINE_MAX_CONTEXT": "60"}) as kernel,
    ):
        kernel.ok(SETUP)
        for number in range(TURNS):
            codes, answer = (TABLE.format(number), PLOT), histories.prose(60)
            provider.requests.clear()
            provider.script(*(call("python", code=code) for code in codes), answer)
            ours.cells.append(cell(kernel, "%dline Plot a walk."))
            own.cells += *(cell(kernel, code) for code in codes), nbformat.v4.new_markdown_cell(answer)
        history = kernel.ok("/history").outputs[0]["data"]
    sizes = [len(nbformat.writes(notebook).encode()) for notebook in (ours, own)]
    ratio = sizes[0] / sizes[1]
    rows = [
        ["3,000 requests, with 1,000 plots", "Size"],
        ["The notebook", f"{sizes[0] / 1e6:.1f} MB"],
        ["The same outputs and answers in ordinary cells", f"{sizes[1] / 1e6:.1f} MB"],
        ["A page of `/history`", f"{sum(map(len, history.values())) / 1e6:.1f} MB"],
    ]
    return Figures(
        rows,
        [Target("A notebook of 3,000 requests", f"{ratio:.2f}× its outputs", f"{LIMIT}×", ratio <= LIMIT)],
    )
