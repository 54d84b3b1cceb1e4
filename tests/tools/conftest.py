import dataclasses
import json
from types import SimpleNamespace

import pytest

from dline_jupyter.concurrency import Cancel
from dline_jupyter.settings import folders, keys
from dline_jupyter.tools import builtin
from dline_jupyter.tools.base import Scope
from tests.kernels import kernel, shared_kernel

__all__ = ["kernel", "shared_kernel"]


class Bench:
    """Calls tools as the agent would, in a working directory of its own."""

    def __init__(self, directory):
        self.directory = directory
        self.output = []
        self.tools = dict(builtin.BY_NAME)
        outputs = folders.outputs_folder("this")
        host = SimpleNamespace(starting_folder=directory)
        self.scope = Scope(
            host, directory, outputs, None, Cancel(), self.output.append, lambda: None, None, {}
        )

    def change(self, **fields):
        self.scope = dataclasses.replace(self.scope, **fields)

    def file(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def prepare(self, tool, /, **arguments):
        return self.tools[tool].prepare(json.dumps(arguments), self.scope)

    def run(self, tool, /, **arguments):
        return self.prepare(tool, **arguments).run()

    def offer(self, *tools):
        self.tools |= {tool.definition.name: tool for tool in tools}


@pytest.fixture
def bench(tmp_path, home):
    directory = tmp_path.resolve() / "work"
    directory.mkdir()
    return Bench(directory)


@pytest.fixture
def key(monkeypatch):
    value = "sk-test-QZJX0123456789WVKP0123456789QZJX"
    monkeypatch.setattr(keys, "_keys", set())
    monkeypatch.setenv("OPENAI_API_KEY", value)
    keys.guard_variable("OPENAI_API_KEY")
    return value
