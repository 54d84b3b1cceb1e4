"""A session outside any kernel, with a user whose answers a test decides."""

import itertools

import pytest

from dline_jupyter.host import Activity, Cell, Decision
from dline_jupyter.messages import Definition, Outcome
from dline_jupyter.session import registry
from dline_jupyter.session.runtime import Runtime
from dline_jupyter.session.script_host import ScriptHost
from dline_jupyter.session.session import Session
from dline_jupyter.settings import Dline
from dline_jupyter.tools.base import Action, Tool

_runs = itertools.count()


class User(ScriptHost):
    def __init__(self):
        super().__init__()
        self.namespace = {}
        self.questions = []
        self.decision = Decision("allow")
        self.recent = Activity()

    def approve(self, question):
        self.questions.append(question)
        return self.decision

    def activity(self):
        return self.recent


class Desk:
    """One kernel's worth of Dline."""

    def __init__(self, notebook="", **settings):
        self.user, self.settings, self.notebook = User(), Dline(), str(notebook)
        self.settings.change(settings)
        self.session = Session(Runtime(self.settings, self.user))
        self.report = self.session.report
        self.events = []
        self.listeners = [self.events.append]
        self.session.enter(None)

    @property
    def conversation(self):
        return self.session.conversation

    @property
    def prompts(self):
        return [turn.prompt for turn in self.report.exchanges()]

    def run(self, cell):
        """Begin a new run of this cell."""
        cell = Cell(cell, str(next(_runs)), self.notebook) if isinstance(cell, str) else cell
        self.session.enter(cell)
        return cell

    def ask(self, prompt, cell=None):
        return self.do(self.session.start(prompt, self.run(cell)))

    def compact(self, focus="", cell=None):
        self.do(self.session.compact(focus, self.run(cell)))

    def do(self, run):
        for listener in self.listeners:
            run.events.add(listener)
        return run.result()

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


def offer(name, run, **fields):
    """Add a tool that needs no approval. `run` takes the raw arguments and the scope."""

    def prepare(arguments, scope):
        def action():
            result = run(arguments, scope)
            return result if isinstance(result, Outcome) else Outcome(result)

        return Action("free", name, action)

    registry.TOOLS[name] = Tool(Definition(name, name, {"type": "object"}), prepare, **fields)


def prose(tokens, seed=""):
    """Text of about this many tokens that begins and ends with `seed`."""
    return f"{seed}{' the quick brown fox jumps over one lazy old dog' * (tokens // 10)} {seed}".strip()


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Makes desks in an empty working directory, and closes them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "TOOLS", {})
    monkeypatch.setattr(registry, "HOOKS", {})
    monkeypatch.setattr("dline_jupyter.model.FIRST_BACKOFF_SECONDS", 0.001)
    desks = []

    def make(*arguments, **settings):
        desks.append(Desk(*arguments, **settings))
        return desks[-1]

    yield make
    for desk in desks:
        desk.session.runtime.close()


@pytest.fixture
def desk(provider, start):
    return start()
