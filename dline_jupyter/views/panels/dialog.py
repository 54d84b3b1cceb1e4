"""`/status`, `/config`, `/usage` and `/stats`: four pages of one dialog."""

from typing import Any, Literal

from dline_jupyter import compat
from dline_jupyter.errors import DlineError
from dline_jupyter.session.report import Report
from dline_jupyter.settings import Dline
from dline_jupyter.views.html import blocks, style
from dline_jupyter.views.html.blocks import Block
from dline_jupyter.views.html.tags import Html, join, tag
from dline_jupyter.views.panels.config_page import ConfigPage
from dline_jupyter.views.panels.stats_page import StatsPage
from dline_jupyter.views.panels.status_page import status_page
from dline_jupyter.views.panels.usage_page import usage_page
from dline_jupyter.views.widgets.panel import Panel
from dline_jupyter.views.widgets.surface import Gesture

type Page = Literal["status", "config", "usage", "stats"]

PAGES: tuple[Page, ...] = ("status", "config", "usage", "stats")
TAB_KEYS = {"ArrowLeft": -1, "ArrowRight": 1}
PAGE_KEYS = {"config": ("ArrowUp", "ArrowDown", "Enter", " ", "Escape"), "stats": ("r",)}
HINTS = {
    "config": {"↑ ↓": "select", "Enter": "change"},
    "stats": {"r": "range"},
}


class Dialog(Panel):
    """The tabs, and the page that is open."""

    def __init__(self, report: Report, settings: Dline, shell: Any, page: Page) -> None:
        self._settings = settings
        self._kernel = getattr(shell, "kernel", None)
        self._page = page
        self._config = ConfigPage(settings, shell)
        self._stats = StatsPage(report.ledger)
        self._touched = False  # until then, the focus stays with the notebook
        super().__init__(report, settings, self._keys())

    def respond(self, action: Gesture) -> None:
        self._touched = True
        match action:
            case Gesture("key", key) if key in TAB_KEYS:
                self._turn_to(PAGES[(PAGES.index(self._page) + TAB_KEYS[key]) % len(PAGES)])
            case Gesture("tab", name):
                self._turn_to(next(page for page in PAGES if page == name))
            case Gesture("save"):
                self.save(self._settings, self._settings.unsaved())
            case Gesture("range", label):
                self._stats.choose(label)
            case Gesture("key", "r") if self._page == "stats":
                self._stats.cycle()
            case _ if self._page == "config":
                self._config.respond(action)

    def content(self, *, live: bool) -> Block:
        try:
            body = self._body(live=live)
        except DlineError as error:  # the other pages may still work
            body = blocks.warning(str(error), style.RED)
        scrolls = self._page == "status"
        pane = tag(
            "div",
            body.html,
            role="tabpanel",
            class_="dline-scrolling" if scrolls else None,
            tabindex=-1 if scrolls else None,
            data_focus=scrolls and self._touched,
            data_key=self._page,
        )
        titles = "  ".join(f"[{page.title()}]" if page == self._page else page.title() for page in PAGES)
        outcome = self.outcome.html if live and self.outcome else None
        return Block(join(self._tabs(live=live), pane, outcome), f"{titles}\n\n{body.text}")

    def _body(self, *, live: bool) -> Block:
        match self._page:
            case "status":
                return status_page(self.report, self._settings, compat.limitations(self._kernel))
            case "config":
                return self._config.content(live=live, focus=self._touched)
            case "usage":
                return usage_page(self.report)
            case "stats":
                return self._stats.content(live=live)

    def _turn_to(self, page: Page) -> None:
        self._page = page
        self._stats.forget()
        self.relayed_keys = self._keys()

    def _keys(self) -> list[str]:
        return [*TAB_KEYS, *PAGE_KEYS.get(self._page, ())]

    def _tabs(self, *, live: bool) -> Html:
        chosen = f"{style.STRONG}border-bottom:2px solid {style.ACCENT};"
        tabs = (
            tag(
                "span",
                page.title(),
                role="tab",
                aria_selected=str(page == self._page).lower(),
                title=f"/{page}",
                style="padding:0 2px 7px 2px;" + (chosen if page == self._page else style.MUTED),
                data_action="tab",
                data_value=page,
            )
            for page in PAGES
        )
        hints = {"← →": "switch", **HINTS.get(self._page, {})}
        keys = (
            tag("span", tag("span", key, class_="dline-key"), " ", meaning) for key, meaning in hints.items()
        )
        return tag(
            "div",
            tag("div", tabs, role="tablist", style="display:flex;gap:18px;"),
            tag("div", keys, class_="dline-hints") if live else None,
            style=f"display:flex;justify-content:space-between;margin-bottom:14px;border-bottom:{style.LINE};",
        )
