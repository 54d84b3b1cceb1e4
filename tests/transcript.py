"""Replaying a recorded conversation: the provider and the tools answer as they did then."""

import json
from collections import deque

from dline_jupyter.messages import Outcome
from tests import needs
from tests.scripted import raw_call, say
from tests.sessions import offer


def rows():
    lines = (needs.fixtures() / "transcripts" / "coding-claude.jsonl").read_text("utf-8").split("\n")
    return [json.loads(line) for line in lines if line]


def turns(provider):
    """Yields each prompt, with the provider and the tools ready to answer it."""
    recorded, replies, results = rows(), deque(), {}
    answers = {row["call_id"]: row for row in recorded if row["role"] == "tool"}
    provider.respond = lambda request: replies.popleft() if replies else "Stopping here."
    for name in {call["name"] for row in recorded for call in row.get("calls", ())}:
        offer(name, lambda arguments, _: results[json.loads(arguments)["step"]], previewed=name != "read")

    prompt = None
    for row in [*recorded, {"role": "user", "text": ""}]:
        if row["role"] == "user":
            if prompt:
                yield prompt
            prompt = row["text"]
            replies.clear()
        elif row["role"] == "assistant":
            reply = say(row["text"])
            for call in (call for call in row["calls"] if call["id"] in answers):
                answer = answers[call["id"]]
                results[step := len(results)] = Outcome(answer["text"], answer["is_error"])
                reply += raw_call(call["name"], json.dumps({**call["arguments"], "step": step}), call["id"])
            if reply.calls or row["stop"] == "stop":
                replies.append(reply)
