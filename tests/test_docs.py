"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from dline_jupyter.settings import config
from tests.kernels import Kernel

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, *languages):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [code for language, code in fenced if language in languages]


def each_page_with(*languages):
    pages = [page for page in PAGES if not languages or blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each_page_with("python", "")
def test_cells_run_in_order_in_a_new_kernel(page, provider, tmp_path):
    with Kernel(tmp_path, provider.environment) as kernel:
        for code in blocks(page, "python", ""):
            assert kernel.run(code).error == ""
    assert not provider.refusals


@each_page_with("toml")
def test_config_examples_are_accepted(page, home):
    for text in blocks(page, "toml"):
        (home / "config.toml").write_text(text, "utf-8")
        read = config.read()
        assert read.settings or read.providers or read.mcp


@each_page_with()
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
