import pytest

AWKWARD = [
    "what is df?",
    "why??",
    "这是什么?",
    "cost is $5 for {x}, or $x",
    "{L.append(1)}",
    "{'a': 1} isn't \"quoted\" # nor a comment",
    r"\frac{x}{2} ends in \ ".strip(),
    ">>> 1 + 1",
    "an open ( and '''",
    "two  spaces\tand\u2028a separator",
    "/data/x.csv looks odd",
    "/tmp is full",
    "chat about it",
]
BODY = ">>> f(1)\n... 2\nIn [1]: x\n\n    indented?\n%time {x} \\\n%dline inner\n!ls"


@pytest.fixture
def prompts(kernel):
    """Run a cell, and return the prompts that it gave the agent."""
    kernel.ok(
        "from dline_jupyter.commands.extension import current as _current\n"
        "x, L, _prompts = 42, [], []\n"
        "from dline_jupyter.session.run import Run as _Run\n"
        "_current().session.start = lambda text, *_, **__: _Run(lambda *_: _prompts.append(text))"
    )

    def prompts(code):
        kernel.ok("_prompts.clear()")
        kernel.ok(code)
        assert kernel.value("L") == []
        return kernel.value("_prompts")

    return prompts


@pytest.mark.parametrize(
    "template",
    [
        "%dline TEXT",
        "%%dline\nTEXT",
        "%%dline TEXT",
        "\n  %dline TEXT\n",
        "# it's a comment\n%dline TEXT",
        "# a comment\n%%dline\nTEXT",
        "y = '''\n'''\n%dline TEXT\ny = 2",
        '!echo "it\'s ("\nif x:\n    %dline TEXT',
    ],
)
def test_prompt_arrives_as_typed(prompts, template):
    for text in AWKWARD:
        assert prompts(template.replace("TEXT", text)) == [text]


def test_awkward_prompts_reach_the_model(kernel, provider):
    for code, text in (
        ("%dline ", " ".join(AWKWARD)),
        ("%%dline\n", BODY),
        ("%%dline\n", "  indented\nfirst"),
    ):
        kernel.ok(code + text)
        assert text in provider.turns[-1].last.text


def test_first_line_and_body_are_one_prompt(prompts):
    assert prompts(f"%%dline explain {{x}}?\n{BODY}") == [f"explain {{x}}?\n{BODY}"]


def test_prompt_can_be_timed(prompts):
    assert prompts("%%time\n%dline what is {x}?") == ["what is {x}?"]


def test_prompts_in_a_loop_follow_each_other(prompts):
    assert prompts("for i in range(2):\n    %dline a?\n    %dline b?") == ["a?", "b?", "a?", "b?"]


@pytest.mark.parametrize(
    "rest",
    [
        *("then plot it by month", "\n- what's wrong with df?", "what's wrong?", "and df?", "然后，画图"),
        *("It's wrong", "I'm sure", "Use 3 bins", "Plot `df`"),
    ],
)
def test_prose_below_a_line_prompt_belongs_to_it(prompts, rest):
    assert prompts(f"%dline load it\n{rest}") == [f"load it\n{rest}"]


@pytest.mark.parametrize(
    "rest",
    [
        *("import os as o", "z = x if L else x", "for a in L: pass", "# two words", "!echo two words", "x"),
        "z = 1 if L else'two words'",
        pytest.param("z" * 194 + " = x if L else x", id="a long line"),
    ],
)
def test_code_below_a_line_prompt_runs(kernel, prompts, rest):
    assert prompts(f"%dline load it\n{rest}\nran = 1") == ["load it"]
    assert kernel.value("ran") == 1


def test_strings_and_other_magics_bodies_are_left_alone(kernel, prompts):
    assert prompts('s = """\n%dline a?\n%%dline\n"""') == []
    assert kernel.value("s") == "\n%dline a?\n%%dline\n"
    assert prompts("%%writefile notes.txt\n%dline a?") == []
    assert (kernel.directory / "notes.txt").read_text() == "%dline a?\n"
    assert prompts("cost = 5\nrest = (x\n%cost)") == []
    assert kernel.value("rest") == 2


def test_ipython_behaves_as_before(kernel):
    kernel.ok("x = 42\ndef f(a): print('called', a)")
    assert kernel.ok("x?").reply["payload"][0]["source"] == "page"
    assert "/help" in kernel.ok("%dline?").reply["payload"][0]["data"]["text/plain"]
    assert kernel.ok("!echo {x}").stdout.strip() == "42"
    assert kernel.ok("/f 1").stdout == "called 1\n"
    assert str(kernel.directory) in kernel.ok("pwd").text
    assert "x = 42" in kernel.ok("%history").stdout


@pytest.mark.parametrize("code", ["cost", "cost * 2", "context [0]", "usage += 1", "compact", "dline"])
def test_bare_name_is_python_and_never_a_magic(kernel, code):
    assert "NameError" in kernel.fails(code)


@pytest.mark.parametrize(
    "below",
    [
        "pip list\nx = 1",
        "and plot it\nx = 1",
        "pip install polars",
        "and plot it\nlazy import seaborn",
        "use both years\n\nfor n in [1]:\n    x = n",
    ],
)
def test_code_below_more_of_a_prompt_is_never_dropped_in_silence(below, kernel, provider):
    assert "looks like code" in (error := kernel.fails(f"%dline Describe it\n{below}"))
    assert "Traceback" not in error and not provider.requests


@pytest.mark.parametrize("below", ["and assume that rate = 5 for now", "like this one:\n```\nx = 1\n```"])
def test_prose_that_quotes_code_is_still_one_prompt(below, kernel, provider):
    kernel.ok(f"%dline Describe it\n{below}")
    assert provider.turns[0].last.text.endswith(f"Describe it\n{below}")


@pytest.mark.parametrize("word", ["Thanks", "Thanks!", "thanks", "谢谢"])
def test_lone_word_below_a_prompt_belongs_to_it(word, kernel, provider):
    kernel.ok(f"%dline Sum it\n{word}")
    assert provider.turns[0].last.text.endswith(f"Sum it\n{word}")


def test_name_that_the_prompt_asks_for_is_shown_below_it(kernel, provider):
    kernel.ok("Totals = 7")
    assert kernel.ok("%dline Update Totals\nTotals").text.endswith("7")
