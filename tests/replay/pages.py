"""A front end in miniature: cells with outputs, a file, and a kernel that can be restarted."""

import json
import uuid
from dataclasses import dataclass, field

from dline_jupyter.agent import kernel_news
from dline_jupyter.events import Notice, RecordMade, TurnFinished, Verdict
from dline_jupyter.host import Cell
from dline_jupyter.messages import RECORD_TYPE
from dline_jupyter.replay.record import enveloped


def new_id():
    return uuid.uuid4().hex[:12]


@dataclass
class PageCell:
    source: str
    id: str = field(default_factory=new_id)
    record: dict | None = None
    events: list = field(default_factory=list)

    def hear(self, event):
        self.events.append(event)
        if isinstance(event, RecordMade):
            self.record = enveloped([event.record])

    def last(self, kind):
        return next((event for event in reversed(self.events) if isinstance(event, kind)), None)

    @property
    def answer(self):
        return self.last(TurnFinished).text

    @property
    def state(self):
        """ "asked", or what a replay's verdict is by now."""
        return self.last(Verdict).state if self.last(TurnFinished).replayed else "asked"

    @property
    def said(self):
        return " ".join(
            [event.text for event in self.events if isinstance(event, Notice)]
            + [event.reason for event in self.events if isinstance(event, Verdict)]
        )


class Page:
    def __init__(self, start, path, *sources, ids=True):
        self._start = start
        self.path = path
        self.cells = [PageCell(source) for source in sources]
        self.has_ids = ids
        self.loader = new_id()
        self.desk = None

    @property
    def states(self):
        return [cell.state for cell in self.cells if cell.last(TurnFinished)]

    @property
    def prompts(self):
        return self.desk.prompts

    def restart(self, variables=(), **settings):
        kernel_news.KERNEL = new_id()
        if self.desk:
            self.desk.session.runtime.close()
        self.desk = self._start(**{"permission_mode": "auto"} | settings)
        self.desk.user.namespace.update(variables)
        return self

    def enter(self, cell_id):
        return self.desk.run(Cell(cell_id, new_id(), str(self.path), self.loader))

    def run(self, *indexes):
        for cell in map(self.cells.__getitem__, indexes):
            cell.record, cell.events = None, []
            self.desk.listeners = [cell.hear]
            self._do(cell, self.enter(cell.id))
        return self

    def run_all(self):
        return self.run(*range(len(self.cells)))

    def add(self, source):
        self.cells.append(PageCell(source))
        return self.run(-1)

    def save(self):
        cells = [
            {"cell_type": "code", "source": f"%dline {cell.source}"}
            | ({"id": cell.id} if self.has_ids else {})
            | {"outputs": [{"data": {RECORD_TYPE: cell.record}}] if cell.record else []}
            for cell in self.cells
        ]
        self.path.write_text(json.dumps({"cells": cells}, indent=1))
        return self

    def reopen(self):
        """A front end makes up ids for a file that has none."""
        for cell in () if self.has_ids else self.cells:
            cell.id = new_id()
        return self

    def rename(self, path):
        self.path = self.path.rename(path)
        return self

    def copy(self, path):
        other = Page(self._start, path, ids=self.has_ids)
        other.cells = [PageCell(cell.source, cell.id, cell.record) for cell in self.cells]
        other.loader = self.loader
        return other.save()

    def _do(self, cell, running):
        session = self.desk.session
        if cell.source == "/compact":
            self.desk.do(session.compact("", running))
        elif cell.source == "/rewind --summarize":
            self.desk.do(session.recap(None, running))
        elif cell.source in ("/clear", "/rewind"):
            done = session.clear(running) if cell.source == "/clear" else session.rewind(None, running)
            cell.record = done.record and enveloped([done.record])
        elif cell.source == "/undo":
            cell.record = enveloped([session.undo(bool, running)[1].record])
        else:
            self.desk.do(session.start(cell.source, running))
