"""The least that a step can cost: one POST of bytes that are ready, and one SQLite commit."""

import json
import sqlite3

import httpx

from benchmarks.agents.job import Job

job = Job.read()


def message(row):
    fields = {"role": row["role"], "content": row["text"]}
    if call := row.get("call"):
        function = {"name": call["name"], "arguments": json.dumps(call["args"])}
        fields["tool_calls"] = [{"id": call["id"], "type": "function", "function": function}]
    return fields | ({"tool_call_id": row["call_id"]} if "call_id" in row else {})


messages = [{"role": "system", "content": job.system}, *map(message, job.history)]
messages.append({"role": "user", "content": job.prompts[0]})
body = json.dumps({"model": job.model, "messages": messages}, separators=(",", ":")).encode()
database = sqlite3.connect(f"{job.folder}/floor.db")
database.executescript("PRAGMA journal_mode = TRUNCATE; CREATE TABLE replies (body)")
with httpx.Client(base_url=job.root_url, timeout=600) as client:
    for _ in range(len(job.results) + 1):
        reply = client.post("/v1/chat/completions", content=body).raise_for_status().content
        with database:
            database.execute("INSERT INTO replies VALUES (?)", (reply,))
