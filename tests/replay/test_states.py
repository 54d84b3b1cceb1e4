"""Random lives of a few notebooks, from fixed seeds. The model's answer lists all that it was sent."""

import random
import re
from contextlib import suppress

import pytest

from dline_jupyter.errors import SettingError
from dline_jupyter.events import TurnFinished
from tests.replay.pages import Page, PageCell, new_id
from tests.scripted import call

SEEDS = 25
RARE_SEEDS = (79, 168, 195, 210)  # lives that reach corners which the others miss
STEPS = 40
ACTIONS = """add add edit rerun rerun reorder restart rename
copy clear_outputs change_data command delete run_all"""
MAX_CELLS = 6
MAX_PASSES = MAX_CELLS + 1


def respond(request):
    if request.last.role == "user" and re.search(r"look-\w+$", request.last.text):
        return call("python", code="print(f'<{data}>')")
    return "Saw " + " ".join(sorted(set(re.findall(r"(?<=<)v\d+(?=>)", request.text)))) + "." + " word" * 150


class Life:
    def __init__(self, seed, first, start, provider):
        self.chance = random.Random(seed)
        self.pages = [first]
        self.data = 0
        self.start = start
        self.provider = provider
        self.log = []

    def prompt(self):
        return f"{self.chance.choice(['look', 'talk'])}-{self.chance.getrandbits(24):x}"

    def step(self):
        page = self.chance.choice(self.pages)
        others = {other: self.sent(other) for other in self.pages if other is not page}
        action = getattr(self, self.chance.choice(ACTIONS.split()))
        self.log.append((page.path.name, action.__name__))
        with suppress(SettingError):  # a rewind with no turn to go before
            action(page)
        if self.chance.random() < 0.7:
            page.save()
        assert {other: self.sent(other) for other in others} == others, " ".join(map("-".join, self.log[-9:]))

    def sent(self, page):
        """What a new kernel on this notebook would send."""
        twin = Page(self.start, page.path)
        twin.loader = page.loader
        twin.desk = self.start()
        twin.enter(new_id())
        messages = [message.text for message in twin.desk.conversation.context.messages]
        twin.desk.session.runtime.close()
        return messages

    def run(self, page, *indexes):
        data = page.desk.user.namespace["data"]
        for index in indexes:
            page.run(index)
            for cell in page.cells:
                if cell.last(TurnFinished) and cell.state == "current":
                    assert set(re.findall(r"v\d+", cell.answer)) <= {data}, cell.source

    def pick(self, page):
        return self.chance.randrange(len(page.cells))

    def add(self, page, source=None):
        if len(page.cells) < MAX_CELLS:
            at = self.chance.choice([len(page.cells), self.pick(page)])
            page.cells.insert(at, PageCell(source or self.prompt()))
            self.run(page, at)

    def command(self, page):
        self.add(page, self.chance.choice(["/compact", "/clear", "/rewind", "/rewind --summarize"]))

    def edit(self, page):
        page.cells[at := self.pick(page)].source = self.prompt()
        if self.chance.random() < 0.5:
            self.run(page, at)

    def rerun(self, page):
        self.run(page, self.pick(page))

    def reorder(self, page):
        page.cells.insert(self.pick(page), page.cells.pop(self.pick(page)))

    def delete(self, page):
        if len(page.cells) > 1:
            del page.cells[self.pick(page)]

    def restart(self, page, **settings):
        for cell in page.cells:
            cell.events = []
        page.restart({"data": f"v{self.data}"}, **settings)

    def rename(self, page):
        page.save().rename(page.path.with_name(f"{new_id()}.ipynb"))
        page.enter(page.cells[0].id)  # as the Lab extension reports

    def copy(self, page):
        if len(self.pages) < 3:
            self.pages.append(copy := page.save().copy(page.path.with_name(f"{new_id()}.ipynb")))
            self.restart(copy)
            copy.enter(new_id())

    def clear_outputs(self, page):
        for cell in page.cells:
            cell.record = None

    def change_data(self, page):
        self.data += 1
        self.restart(page)

    def run_all(self, page):
        """A pass may ask about a turn whose cell lies above one that it rests on. Then it must be free."""
        for _ in range(MAX_PASSES):
            self.provider.requests.clear()
            self.restart(page.save())
            self.run(page, *range(len(page.cells)))
            if not self.provider.requests:
                break
        self.provider.requests.clear()
        self.restart(page.save())
        self.run(page, *range(len(page.cells)))
        shown = "\n".join(f"{cell.source}: {cell.said}" for cell in page.cells)
        assert not self.provider.requests, shown
        assert "stale" not in page.states, shown


@pytest.mark.parametrize("seed", [*range(SEEDS), *RARE_SEEDS])
def test_no_stale_answer_no_crossed_notebook_and_no_needless_request(seed, page, start, provider):
    provider.respond = respond
    life = Life(seed, page("look-0", "talk-0", data="v0").run_all().save(), start, provider)
    for _ in range(STEPS):
        life.step()
    assert not provider.refusals
