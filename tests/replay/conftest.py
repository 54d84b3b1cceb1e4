import pytest

from dline_jupyter.agent import kernel_news
from tests.replay.pages import Page
from tests.sessions import desk, start

__all__ = ["desk", "start"]


@pytest.fixture
def page(provider, start, tmp_path, monkeypatch):
    """Makes notebooks in the working directory, each with a started kernel."""
    monkeypatch.setattr(kernel_news, "KERNEL", kernel_news.KERNEL)

    def make(*sources, name="a.ipynb", ids=True, **variables):
        return Page(start, tmp_path / name, *sources, ids=ids).save().restart(variables)

    return make
