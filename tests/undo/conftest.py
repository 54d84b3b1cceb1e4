import pytest

from dline_jupyter.events import ChangesMade
from tests.scripted import call
from tests.sessions import start as start


class Bench:
    """A user with variables, an agent that runs given code, and `/undo`."""

    def __init__(self, provider, desk):
        self.provider = provider
        self.desk = desk
        self.variables = desk.user.namespace
        self.variables["__name__"] = "__main__"
        self.questions = []

    def user(self, code):
        exec(code, self.variables)

    def turn(self, *codes, cell=None, prompt="go"):
        """Returns the line that says what changed."""
        calls = (call("python", code=code) if isinstance(code, str) else code for code in codes)
        self.provider.script(*calls, "Done.")
        self.desk.ask(prompt, cell)
        return self.desk.seen(ChangesMade)[-1].line

    def undo(self, agree=True):
        return self.desk.session.undo(lambda question: self.questions.append(question) or agree)[0]

    @property
    def sent(self):
        """The latest prompt, as the model got it."""
        return [message.text for message in self.provider.turns[-1].messages if message.role == "user"][-1]


@pytest.fixture
def bench(provider, start):
    return Bench(provider, start(permission_mode="auto"))
