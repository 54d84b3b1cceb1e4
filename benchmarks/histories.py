"""Conversations to measure with: made-up ones of any length, and the recorded coding transcript."""

import json
import os
import random
from collections import deque
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.agents.job import PLOT
from dline_jupyter.archive.entries import Ending, Prompt, Reply, Result
from dline_jupyter.concurrency import Cancel
from dline_jupyter.context import tokens
from dline_jupyter.messages import Call, Message, Usage
from dline_jupyter.session.runtime import Runtime
from dline_jupyter.session.script_host import ScriptHost
from dline_jupyter.session.session import Session
from dline_jupyter.settings import Dline

WORDS = ("the", "mean", "price", "of", "each", "city", "rose", "by", "units", "in", "March", "and", "fell")


class Unavailable(Exception):
    """A measure needs something that this machine lacks."""


def prose(words, seed=0):
    """About one token a word, in sentences."""
    chosen = random.Random(seed).choices(WORDS, k=words)
    return " ".join(word + "." * (at % 12 == 11) for at, word in enumerate(chosen))


def made_up(messages, result_words=160):
    """Turns of four messages: a prompt, a call, its result and an answer."""
    rows = []
    for turn in range(messages // 4):
        call = {"id": f"call_{turn}", "name": "read", "args": {"step": turn}}
        rows += [
            {"role": "user", "text": f"Question {turn}: {prose(20, turn)}"},
            {"role": "assistant", "text": prose(10, turn), "call": call},
            {"role": "tool", "text": prose(result_words, turn), "call_id": call["id"]},
            {"role": "assistant", "text": prose(50, turn)},
        ]
    return rows


@contextmanager
def session(rows=(), **settings):
    """A session whose archived conversation holds these rows, as if it had made them."""
    with closing(Runtime(Dline(), ScriptHost())) as runtime:
        runtime.settings.change(settings)
        made = Session(runtime)
        made.enter(None)
        if rows:
            fill(runtime, made.conversation, rows)
        yield made


def fill(runtime, conversation, rows):
    with conversation.tree.writing():
        _, set_up = runtime.agent(conversation, (), lambda event: None, Cancel())
        set_up()
        for row in rows:
            calls = [
                Call(each["id"], each["name"], json.dumps(each["args"])) for each in [row.get("call")] if each
            ]
            message = Message(row["role"], row["text"], calls=tuple(calls), call_id=row.get("call_id", ""))
            size = tokens.of_message(message)
            if message.role == "user":
                prompt = conversation.append(Prompt(message, size, message.text))
            elif message.role == "tool":
                conversation.append(Result(message, size, "ran"))
            else:
                conversation.append(
                    Reply(message, size, Usage(conversation.context.used, output_tokens=size))
                )
                if not calls:
                    conversation.append(Ending(prompt.id))


@dataclass
class Transcript:
    """The recorded conversation as a script that is the same for every agent."""

    prompts: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    replies: list = field(default_factory=list)

    @classmethod
    def read(cls, characters=None):
        """All of it, or its first turns up to about this many characters."""
        from tests.scripted import raw_call, say

        if not (folder := os.environ.get("DLINE_FIXTURES")):
            raise Unavailable("set DLINE_FIXTURES to the folder that holds transcripts/")
        lines = Path(folder, "transcripts/coding-claude.jsonl").read_bytes().splitlines()
        rows = deque(map(json.loads, lines))
        answers = {row["call_id"]: row["text"] for row in rows if row["role"] == "tool"}
        made, size = cls(), 0
        while rows and not (characters and size > characters):
            made.prompts.append(rows.popleft()["text"])
            closing = "Stopping here."  # for a turn that the user cut short
            while rows and rows[0]["role"] != "user":
                row = rows.popleft()
                size += len(json.dumps([row["text"], row.get("calls")]))
                reply = say(row["text"])
                for call in (call for call in row.get("calls", ()) if call["id"] in answers):
                    arguments = json.dumps(call["arguments"] | {"step": len(made.results)})
                    reply += raw_call(call["name"], arguments, call["id"])
                    made.results.append(answers[call["id"]] or "(no output)")
                if reply.calls:
                    made.replies.append(reply)
                elif row.get("stop") == "stop" and row["text"].strip():
                    closing = row["text"]
            made.replies.append(say(closing))
        return made

    @classmethod
    def generated(cls, seed=0, turns=70):
        """A day of analysis: short turns, with long scripts as arguments, plots, and mostly small results."""
        from tests.scripted import call, say

        chance, made = random.Random(seed), cls()

        def text(median, spread=1.0, most=3_000):
            return prose(min(most, 1 + int(median * chance.lognormvariate(0, spread))), chance.random())

        for _ in range(turns):
            made.prompts.append(text(25))
            for _ in range(chance.choice([1, 1, 2, 3, 4, 6, 10])):
                is_file = chance.random() < 0.15
                name, source = ("write", text(1_200, 0.5)) if is_file else ("bash", text(220, 0.8))
                made.replies.append(say(text(20)) + call(name, source=source, step=len(made.results)))
                has_plot = not is_file and chance.random() < 0.3
                made.results.append(
                    text(10) if is_file else f"{text(150, 1.3)} {PLOT if has_plot else ''}".strip()
                )
            made.replies.append(say(text(150, 0.5)))
        return made
