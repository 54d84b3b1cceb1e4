import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dline_jupyter.events import Spend
from dline_jupyter.views.html import code, markdown, numbers
from dline_jupyter.views.html.markup import Prose
from dline_jupyter.views.html.tags import Html, tag
from tests.views.hostile import ATTACK, Page, assert_inert, assert_inert_markdown

FRAGMENTS = [
    *("\n", "\n\n", "word", " ", "    ", "- ", "1", ". ", "> ", "#", "```", "~~~", "`", "**", "_", "---"),
    *("===", "|", "|---|", "$", "$$", "\\[", "\\]", "\\(", "\\)", "\\", "!", "[", "]", "(", ")", "<", ">"),
    *("&lt;", "<script>"),
    *("](javascript:x)", "](https://evil.test)", "![x](https://evil.test)", "]: https://evil.test"),
]  # fmt: skip
documents = st.lists(st.sampled_from(FRAGMENTS), max_size=40)


def test_only_html_passes_unescaped():
    html = tag("p", "<b>", Html("<i>x</i>"), None, [1, ("&",)], title='"><', class_="a", hidden=False)
    assert html == '<p title="&#34;&gt;&lt;" class="a">&lt;b&gt;<i>x</i>1&amp;</p>'


@pytest.mark.parametrize("live", [True, False])
def test_markup_in_an_answer_stays_text(live):
    html = Prose(ATTACK).html(live)
    assert_inert(html)
    assert "<script>alert(1)</script>" in Page(html).text


@settings(derandomize=True, max_examples=400, deadline=None)
@given(documents)
def test_no_document_is_active_in_either_form(pieces):
    prose = Prose("".join(pieces))
    assert_inert(prose.html())
    assert_inert_markdown(markdown.of(prose))


@settings(derandomize=True, max_examples=400, deadline=None)
@given(documents)
def test_streamed_text_ends_as_if_it_had_come_whole(pieces):
    streamed = Prose()
    for piece in pieces:
        streamed.pieces.append(piece)
        streamed.blocks()
    assert streamed.html() == Prose("".join(pieces)).html()


def test_markdown_form_keeps_the_structure():
    source = (
        "## Title\n\nSome **bold** snake_case, `a<b` and [link](https://example.org).\n\n"
        "| a | b |\n| --- | --: |\n| 1 | $x^2$ |\n\n"
        "1. one\n2. two\n\n> quoted\n\n```python\nif a<b: pass\n```"
    )
    assert markdown.of(Prose(source)) == source


@pytest.mark.parametrize(
    "source",
    [
        "`[$!`[a](https://evil.test)",
        r"$\href!$[a](https://evil.test)",
        "[$![a$](https://evil.test)",
        "`x`&#13;`` ` `` `` ` `` `<img src=https://evil.test>`",
    ],
)
def test_harmless_neighbours_never_join_into_an_image(source):
    assert_inert_markdown(markdown.of(Prose(source)))


def test_remote_image_becomes_a_link():
    page = Page(Prose("![chart](https://example.org/a.png)").html())
    assert [name for name, _ in page.elements] == ["p", "a"]
    assert page.text.strip() == "Image: chart"


@pytest.mark.parametrize("source", ["$x^2$", r"\(x^2\)", "$$x^2$$", "\\[\nx^2\n+ 1\n\\]", "So:\n$$\nx^2\n$$"])
def test_maths_is_mathml_live_and_left_to_mathjax_when_saved(source):
    assert "<msup>" in Prose(source).html(live=True)
    assert Page(Prose(source).html()).having("mathjax_process")


@pytest.mark.parametrize(
    "source", ["$5 or $6", "$5-$10", "from $ 5 to $ 6", r"$\def\x{1}$", r"$\href{a}{b}$"]
)
def test_prices_and_unsafe_tex_are_not_typeset(source):
    assert not Page(Prose(source).html()).having("mathjax_process")


def test_tex_that_cannot_be_converted_shows_as_code():
    assert "x^^" in Page(Prose("$x^^$").html(live=True)).text


@pytest.mark.parametrize("language", ["python", "bash", "json", "console", "robotframework", "no-such"])
def test_highlighting_keeps_every_character(language):
    source = "\n\ndef f(x):\t# <b> 😀\r\n    return '&amp;'  "
    assert Page(code.block(source, language)).text == source


def test_code_is_coloured():
    assert ">def</span>" in code.block("def f(): pass", "python")


@pytest.mark.parametrize("language", ["python", "diff", "text"])
@pytest.mark.parametrize("hidden", "\u202e\u2066\u200b\u00a0\u3164\r\x1b\x00\ufe0f\U000e0041")
def test_code_to_approve_shows_invisible_characters(hidden, language):
    text = Page(code.exact(f"+x = '中文{hidden}'", language)).text
    assert text.strip() == f"+x = '中文U+{ord(hidden):04X}'"


def test_output_shows_a_progress_bar_as_it_ended_and_no_colour_codes():
    assert Page(code.output("10%\r100%\r\n\x1b[31mred\x1b[0m\n")).text == "100%\nred"


@pytest.mark.parametrize(
    ("spend", "text"),
    [
        (Spend(total_cost_usd=0.0123, requests=2), "$0.0123 est."),
        (Spend(total_cost_usd=0.00001, requests=1), "<$0.0001 est."),
        (Spend(requests=1), "$0.00 est."),
        (Spend(requests=2, unpriced_requests=2), "unknown (unpriced)"),
        (Spend(total_cost_usd=1.5, requests=3, unpriced_requests=1), "unknown ($1.50 est. + 1 unpriced)"),
    ],
)
def test_cost_is_an_estimate_and_unknown_when_partly_unpriced(spend, text):
    assert numbers.cost(spend) == text


def test_token_counts_have_three_figures():
    counts = [842, 12_449, 167_000, 999_600, 1_048_576]
    assert list(map(numbers.tokens, counts)) == ["842", "12.4K", "167K", "1M", "1.05M"]


def test_currency_units_are_not_maths_and_a_table_cell_can_break_its_line():
    prose = Prose("| Price ($) and Cost ($) | [$] or [$] |\n|-|-|\n| one<br>two | <br onclick=x> |")
    html = str(prose.html(True))
    assert "Price ($) and Cost ($)" in html and "<math" not in html
    assert "one<br>" in html and "&lt;br onclick" in html
    assert "| one<br>two |" in markdown.of(prose)


@pytest.mark.parametrize(
    ("text", "is_maths"),
    [("10$-20$", False), ("df$price and df$cost", False), ("CO$_2$", True), ("so $x$", True)],
)
def test_dollar_straight_after_a_word_opens_only_a_script(text, is_maths):
    assert ("<math" in str(Prose(text).html(True))) == is_maths


@pytest.mark.parametrize("environment", ["aligned", "align*", "split"])
def test_aligned_equations_are_a_table_in_a_live_view(environment):
    html = str(Prose(rf"$$\begin{{{environment}}} a &= 1 \\ b &= 2 \end{{{environment}}}$$").html(True))
    assert html.count("<mtr>") == 2 and "&amp;" not in html
