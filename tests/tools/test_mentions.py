import pandas as pd
import pytest

from dline_jupyter.agent.mentions import attachments, unattached

VARIABLES = {"token": "Zelda", "config": {"option": "Zelda"}, "sales": pd.DataFrame({"region": ["North"]})}


@pytest.mark.parametrize(
    "prompt",
    [
        "Why does users.query('key == @token') fail?",
        "Why does `@token` fail?",
        "What does @config.option do?",
        "Fix:\n@config\ndef run(): ...",
        "Fix:\n    @config(retries=3,\n        wait=1)\n    @other\n    async def run(): ...",
        "Fix:\n```python\n@token\n```",
        "Fix:\n````\n```\n@token\n````",
        "Unclosed:\n```\n@token",
        'Is "key in @token and age > 3" valid?',
        "rows = users.query(f'''\n  key in @token\n''')",
        "users.eval(\n    x > @token,\n)",
        "y = weights @token",
        "(a + b)@token",
        "SELECT * FROM users WHERE key IN (@token)",
        "select * from users where key = @token",
        "----> 3 result = weights @token",
    ],
)
def test_pasted_code_attaches_nothing(bench, prompt):
    assert attachments(prompt, VARIABLES, bench.directory) == ""


@pytest.mark.parametrize(
    "prompt",
    [
        "What's in @sales, and what's the users' view?",
        "Fix `df.query('a == @token')` for @sales",
        "```\n@token\n```\nNow use @sales.",
        "Is the total (see @sales) right?",
        "Plot @sales.region",
        'Describe "@sales"',
        "@sales\ndescribe it",
        "Is 5 > @sales?",
    ],
)
def test_mention_beside_code_or_punctuation_still_attaches(bench, prompt):
    text = attachments(prompt, VARIABLES, bench.directory)
    assert "North" in text and "Zelda" not in text


@pytest.mark.parametrize(
    "variables",
    [
        {"db_password": "Zq7hunter"},
        {"db_password": {"user": "ana", "password": "Zq7 hunter " * 9}},
        {"db_password": [f"postgresql://ana:Zq7{'hunter' * 9}@db"]},
    ],
)
def test_mentioned_secret_is_masked_before_it_is_cut_short(bench, variables):
    text = attachments("@db_password", variables, bench.directory)
    assert "is a variable" in text and "Zq7" not in text


@pytest.mark.timeout(60)
@pytest.mark.parametrize("piece", ["'", " '", "f(", "@a\n", "`", "a[", "x, "])
def test_long_prompt_of_unclosed_code_does_not_hang(bench, piece):
    assert attachments(piece * 100_000 + "@", {}, bench.directory) == ""


@pytest.mark.parametrize(
    "mention",
    ["@“Sales Data.csv”", "@'Sales Data.csv'", "@‘sales data.csv’", "@Q3(final).csv", "@q3(final).CSV."],
)
def test_file_is_attached_however_people_quote_or_capitalise_it(bench, mention):
    for name in ("Sales Data.csv", "Q3(final).csv"):
        bench.file(name, "region\nNorth\n")
    prompt = f"What's in {mention} and isn't it odd?"
    text = attachments(prompt, {}, bench.directory)
    assert "North" in text and unattached(prompt, text) == []


def test_file_that_is_not_there_is_named_but_a_handle_is_not(bench):
    prompt = 'Ask @ann about @gone.csv, @"no such" and @sales.'
    assert unattached(prompt, attachments(prompt, VARIABLES, bench.directory)) == ["gone.csv", "no such"]
