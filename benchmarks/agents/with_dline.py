"""Dline, through the session that the magics and `ask()` both use."""

import json
import time
from pathlib import Path

from benchmarks import histories
from benchmarks.agents.job import (
    AFTER_COMPACTION,
    MAX_STEPS,
    OUTPUT_TOKENS,
    PLOT_PIXELS,
    SCHEMA,
    TOOLS,
    Job,
    plot,
)
from dline_jupyter.agent import fitter, summarizer
from dline_jupyter.concurrency import Cancel
from dline_jupyter.messages import Definition, Image, Outcome
from dline_jupyter.session import registry
from dline_jupyter.settings import folders
from dline_jupyter.tools.base import Action, Tool

job = Job.read()
folders.config_file().write_text(job.config)
if job.clock:
    began = time.time()
    time.time = lambda: began + Path(job.clock).stat().st_size
    summarizer.GRACE_SECONDS = 60  # a summary takes no simulated time
if not job.clears:
    fitter.plan_clearing = lambda *_, **__: None


def prepare(arguments, scope):
    def run():
        text = job.result(**json.loads(arguments))
        return Outcome(text, images=(Image(plot(), "image/png", *PLOT_PIXELS),) if job.has_plot(text) else ())

    return Action("free", "", run)


for name in TOOLS:
    registry.TOOLS[name] = Tool(Definition(name, name, SCHEMA), prepare, previewed=name != "read")

settings = {"autocompact": job.rule, "max_steps": MAX_STEPS, "max_output_tokens": OUTPUT_TOKENS}
with histories.session(job.history, kernel_context="off", **settings) as session:
    for prompt in job.paced_prompts():
        session.start(prompt, looking_ahead=bool(job.clock)).result()
        if preparation := session.conversation.preparation:
            preparation.wait(60, Cancel())  # before the simulated pause
    if job.compact:
        session.compact().result()
        session.start(AFTER_COMPACTION).result()
