"""What the agent's code displays: as the notebook gets it, and as the model is told of it."""

import json
import random

import nbformat
import pytest

from dline_jupyter.messages import Call
from dline_jupyter.settings import keys
from dline_jupyter.tools.results.capture import Capture
from dline_jupyter.tools.results.shaping import shape
from dline_jupyter.tools.running.evaluation import execute
from tests.scripted import call

SET_UP = """
import time, numpy as np, pandas as pd
from IPython.display import *
sales = pd.DataFrame({"city": ["Oslo", "Lima"], "units": [120, 340]})
"""


@pytest.fixture
def agent(kernel, provider, tmp_path):
    """Has the agent run each piece of code. Returns the cell's outputs, and the model's last result."""
    kernel.reset(tmp_path, {"DLINE_PERMISSION_MODE": "auto"})
    kernel.ok(SET_UP)

    def run(*codes):
        provider.script(*(call("python", code=code) for code in codes), "Done.")
        outputs = kernel.ok("%dline go").outputs
        results = [message for message in provider.turns[-1].messages if message.role == "tool"]
        assert not results[-1].is_error, results[-1].text
        return [
            output for output in outputs if 'class="dline' not in output["data"].get("text/html", "")
        ], results[-1].text

    return run


@pytest.mark.parametrize(
    ("code", "told"),
    [
        (
            "import plotly.express as px; px.line(y=np.arange(100) * 3, title='Trend').show()",
            ["Title: Trend", "y “y”", "y: 100 values from 0 to 297"],
        ),
        ("sales.style.format({'units': '{:.1f}'})", ["| Lima | 340.0 |"]),
        (
            "HTML('<h1>Title</h1><script>hidden()</script><b>bold_one</b>')",
            ["Title\n=====\n\n**bold_one**\n"],
        ),
        ("JSON({'größe': [1, 2]})", ['{"größe": [1, 2]}']),
        ("Latex(r'$\\alpha$')", ["$\\alpha$"]),
        ("Math('x^2')", ["x^2"]),
        ("Markdown('**So**')", ["**So**"]),
        ("SVG('<svg><text>Peak &amp; trough</text></svg>')", ["SVG picture", "Peak & trough"]),
        ("Javascript('1')", ["shown to the user: application/javascript"]),
        ("IFrame('about:blank', 1, 1)", ["shown to the user: text/html"]),
        ("display({'application/vnd.plotly.v1+json': {'data': 5}}, raw=True)", ['{"data": 5}']),
        ("Image(b'\\x89PNG\\r\\n\\x1a\\n', format='png', width=20)", ["Image left out"]),
    ],
)
def test_output_is_the_same_as_in_a_cell_and_the_model_is_told_what_it_says(agent, kernel, code, told):
    outputs, result = agent(code)
    own = kernel.ok(code).outputs
    assert [(sorted(each["data"]), each["metadata"]) for each in outputs] == [
        (sorted(each["data"]), each["metadata"]) for each in own
    ]
    assert all(part in result for part in told) and "hidden" not in result
    assert "object>" not in result or "Image" in code


def test_altair_gives_a_picture_and_its_series(agent, provider):
    _, result = agent(
        "import altair as alt\nbase = alt.Chart(sales).encode(x='city', y='sum(units)')\n"
        "base.mark_bar() + base.mark_line()"
    )
    assert "- line (x = city: Oslo, Lima; y = sum(units), from: 120, 340)" in result
    assert provider.turns[-1].last.images


def test_model_that_sees_no_pictures_is_told_a_plots_title_axes_and_series():
    code = "import matplotlib.pyplot as plt; plt.bar(['a', 'b'], [3, 4])\n"
    code += "plt.title('Units'); plt.xlabel('City');"
    outcome = execute(code, {}, lambda _: None)
    text = shape(Call("", "", ""), outcome, previewed=True, outputs=None, tokens=None, images=False).text
    assert "Title: Units\nAxes: x “City”\n- bars (at: a, b; size: 3, 4)" in text


def test_svg_plot_reaches_the_model_as_a_picture(agent, kernel, provider):
    kernel.ok(
        "import matplotlib.pyplot as plt\n%config InlineBackend.figure_formats = ['svg']\nplt.figure();"
    )
    try:
        [output], _ = agent("plt.plot([1, 2]);")
    finally:
        kernel.ok("%config InlineBackend.figure_formats = ['png']")
    assert "image/svg+xml" in output["data"] and provider.turns[-1].last.images


def test_frames_reach_the_model_whole_and_the_user_as_usual(agent, kernel):
    kernel.ok("wide = pd.DataFrame(np.arange(4000).reshape(100, 40)).assign(note='n' * 120)")
    [_, output], result = agent(
        "print(wide.head(2)); pd.set_option('display.max_rows', 99); wide.iloc[:, :25]"
    )
    assert "..." not in result.partition("\n0 ")[2][:600] and "\\" not in result and "n" * 120 in result
    assert output["data"]["text/html"].count("<td>...</td>") > 10
    assert kernel.value("[pd.get_option(f'display.max_{n}') for n in ('rows', 'columns')]") == [99, 20]
    kernel.ok("pd.reset_option('display.max_rows')")


def test_updates_and_clearing_leave_the_last_state(agent):
    first = "handle = display(HTML('<b>0</b>'), display_id=True)\n"
    first += "for n in range(9): handle.update(HTML(f'<b>{n}</b>'))"
    frames = (
        "for n in range(3):\n    print('frame', n); display(HTML(f'<i>{n}</i>')); clear_output(wait=True)"
    )
    outputs, result = agent(first, f"handle.update(HTML('<b>end</b>'))\n{frames}")
    assert [each["data"]["text/html"] for each in outputs] == ["<b>end</b>", "<i>2</i>"]
    assert result == "frame 2\n*2*\n[An earlier output now shows] **end**\n"


def test_twenty_epochs_of_a_bar_are_twenty_lines(agent):
    code = """for epoch in range(20):
    for step in range(5001): print(f'\\r\\x1b[32mepoch {epoch}\\x1b[0m {step}/5000 ' + '=' * 30, end='')
    print(f' loss {epoch}')"""
    outputs, result = agent(code)
    assert result.splitlines() == [f"epoch {n} 5000/5000 {'=' * 30} loss {n}" for n in range(20)]
    assert [each["data"]["text/plain"] for each in outputs] == [result.strip()]


def test_notebook_progress_bar_is_told_and_saved_in_its_final_state(agent):
    [output], result = agent(
        "from tqdm.auto import tqdm\nfor _ in tqdm(range(30)): pass\nfor _ in tqdm([1], leave=False): pass"
    )
    assert "100%" in output["data"]["text/plain"] and "30/30" in result


def test_secrets_in_rich_outputs_are_masked(agent):
    frame = "pd.DataFrame({'url': ['postgres://u:hunter' + '22@db'] * 60, 'n': range(60)})"
    outputs, result = agent(
        f"import plotly.express as px; urls = {frame}; display(urls); px.bar(urls, x='url', y='n')"
    )
    assert len(outputs) == 2 and keys.MASK in result and "hunter22" not in result + json.dumps(outputs)


@pytest.mark.parametrize(
    ("printed", "kept", "by_a_command"),
    [
        ("a\r\nb\r\n", "a\r\nb\r\n", "a\r\nb\r\n"),
        ("1%\r50%\r100%\r\ndone", "100%\ndone", "100%\ndone"),
        ("x,y\r1,2\r", "1,2", "x,y\r1,2\r"),
        ("\x1b[1;31mred\x1b[0m\n", "red\n", "red\n"),
        (
            "\router 0%\n\rinner 5%\x1b[A\n\rinner 9%\x1b[A\router 100%\n",
            "outer 0%\nouter 100%\n",
            "outer 0%\nouter 100%\n",
        ),
    ],
)
def test_text_is_kept_as_a_screen_would_show_it_however_it_is_split(printed, kept, by_a_command):
    for bars_only, expected in ((False, kept), (True, by_a_command)):
        for pieces in ([printed], printed):
            capture = Capture(lambda _: None, bars_only=bars_only)
            for piece in pieces:
                capture.write(piece)
            assert capture.take() == expected


def test_saved_notebook_is_little_larger_than_its_outputs_and_history_comes_in_pages(agent, kernel, provider):
    kernel.ok("import matplotlib.pyplot as plt\n%dline /clear")
    ours, own = nbformat.v4.new_notebook(), nbformat.v4.new_notebook()
    for seed in range(30):
        code = f"walk = pd.Series(np.random.default_rng({seed}).normal(size=500)).cumsum()\n"
        code += "print(walk.head(40))\nwalk.plot();"
        provider.script(
            call("python", code=code), " ".join(random.Random(seed).choices(["up", "down"], k=60))
        )
        for notebook, source in ((ours, "%dline plot it"), (own, code)):
            messages = [
                each
                for each in kernel.ok(source, stdin=False).messages
                if each["msg_type"] in ("stream", "display_data")
            ]
            notebook.cells.append(
                nbformat.v4.new_code_cell(outputs=list(map(nbformat.v4.output_from_msg, messages)))
            )
    assert len(nbformat.writes(ours)) < 1.3 * len(nbformat.writes(own))
    first, second = (kernel.ok(f"/history {page}") for page in ("", 2))
    assert (
        "Turn 30 " in first.text
        and "/history 2 goes further back" in first.text
        and "Turn 30 " not in second.text
    )
    assert len(first.everything) < 1_500_000
    assert "no page 9" in kernel.fails("/history 9")
