"""Dline, through the session that the magics and `ask()` both use."""

import json

from benchmarks import histories
from benchmarks.agents.job import AFTER_COMPACTION, MAX_STEPS, OUTPUT_TOKENS, SCHEMA, TOOLS, Job
from dline_jupyter.messages import Definition, Outcome
from dline_jupyter.session import registry
from dline_jupyter.settings import folders
from dline_jupyter.tools.base import Action, Tool

job = Job.read()
folders.config_file().write_text(job.config)


def prepare(arguments, scope):
    return Action("free", "", lambda: Outcome(job.result(**json.loads(arguments))))


for name in TOOLS:
    registry.TOOLS[name] = Tool(Definition(name, name, SCHEMA), prepare, previewed=name != "read")

settings = {"autocompact": job.rule, "max_steps": MAX_STEPS, "max_output_tokens": OUTPUT_TOKENS}
with histories.session(job.history, kernel_context="off", **settings) as session:
    for prompt in job.prompts:
        session.start(prompt).result()
    if job.compact:
        session.compact().result()
        session.start(AFTER_COMPACTION).result()
