"""`/stats sample`: the Stats page over a made-up year."""

import shutil
import tempfile
import weakref
from pathlib import Path

from dline_jupyter.archive.database import Database
from dline_jupyter.archive.ledger import Ledger
from dline_jupyter.session.report import Report
from dline_jupyter.usage.sample import sample_year
from dline_jupyter.views.html import blocks, style
from dline_jupyter.views.html.blocks import Block
from dline_jupyter.views.panels.stats_page import StatsPage
from dline_jupyter.views.widgets.panel import Panel
from dline_jupyter.views.widgets.surface import Gesture

BADGE = "made-up sample"


class SampleStats(Panel):
    """It has a ledger of its own, in a temporary folder that goes when the panel does."""

    def __init__(self, report: Report) -> None:
        database = Database(Path(tempfile.mkdtemp(prefix="dline-sample-")))
        weakref.finalize(self, _discard, database)
        ledger = Ledger(database)
        with database.transaction():
            for charge in sample_year():
                ledger.record(charge)
        self._page = StatsPage(ledger)
        super().__init__(report, keys=["r"])

    def respond(self, action: Gesture) -> None:
        if action.name == "range":
            self._page.choose(action.value)
        else:
            self._page.cycle()

    def content(self, *, live: bool) -> Block:
        return blocks.titled(
            "Stats", Block(style.badge(BADGE, style.AMBER), BADGE), self._page.content(live=live)
        )


def _discard(database: Database) -> None:
    database.close()
    shutil.rmtree(database.path.parent, ignore_errors=True)
