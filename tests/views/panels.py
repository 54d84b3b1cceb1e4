"""Reading and working a panel without a browser."""

import pytest
from bs4 import BeautifulSoup

from dline_jupyter.views.widgets.surface import Gesture

MARKUP = "<img src=x onerror=alert(1)>\"'><script>alert(1)</script>$\\frac{$ 模型\x1b[31m"


class Opened:
    def __init__(self, panel):
        self.panel = panel

    @property
    def live(self):
        return BeautifulSoup(self.panel.html, "html.parser")

    @property
    def static(self):
        return BeautifulSoup(self.panel._repr_mimebundle_()["text/html"], "html.parser")

    @property
    def text(self):
        return self.panel._repr_mimebundle_()["text/plain"]

    @property
    def shown(self):
        return " ".join(self.live.stripped_strings)

    def do(self, name, value=""):
        self.panel.act(Gesture(name, str(value)))

    def press(self, *keys):
        for key in keys:
            assert key in self.panel.relayed_keys
            self.do("key", key)

    def assert_markup_stays_text(self):
        for page in (self.live, self.static):
            assert not page.select("script, [onerror], img:not([src^='data:image/svg+xml;base64,'])")
        assert "<script>alert(1)" in self.shown
        assert "\x1b" not in self.text


@pytest.fixture
def show():
    panels = []

    def opened(panel):
        panels.append(panel)
        return Opened(panel)

    yield opened
    for panel in panels:
        panel.close()
