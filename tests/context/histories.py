"""Contexts built from entries whose sizes are simply stated."""

import itertools

from dline_jupyter.archive.entries import Node, Prompt, Reply, Result, Setup
from dline_jupyter.context.sent import Context
from dline_jupyter.messages import Call, Message


class History:
    def __init__(self, setup=0):
        self.context = Context()
        self._ids = itertools.count(1)
        self.add(Setup("model", "system", (), setup, 0))

    def add(self, entry):
        self.context.apply(Node(id := next(self._ids), id - 1, 0, entry))
        return id

    def prompt(self, tokens=10):
        return self.add(Prompt(Message("user", "prompt"), tokens, "prompt"))

    def answer(self, tokens=10, usage=None, **fields):
        return self.add(Reply(Message("assistant", "answer", **fields), tokens, usage))

    def round(self, *results, name="python", arguments="{}", text="x" * 1_001):
        """An answer of no size, and the ids of its results."""
        calls = tuple(Call(f"call{next(self._ids)}", name, arguments) for _ in results)
        self.answer(0, calls=calls)
        return [
            self.add(Result(Message("tool", text, call_id=call.id), tokens))
            for call, tokens in zip(calls, results, strict=True)
        ]

    def turn(self, tokens):
        self.prompt(0)
        return self.answer(tokens)

    def text(self, id):
        return next(item.message.text for item in self.context.items if item.id == id)
