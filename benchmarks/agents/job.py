"""What every agent is asked to do. The standard library is all that their environments share."""

import json
import sys
from dataclasses import dataclass, field

TOOLS = ("read", "bash", "edit", "write")
# Lets through whatever arguments the transcript recorded. `step` says which result to return.
SCHEMA = {"type": "object", "properties": {"step": {"type": "integer"}}, "required": ["step"]}
OUTPUT_TOKENS = 32_000
MAX_STEPS = 1_000
AFTER_COMPACTION = "Carry on."


@dataclass
class Job:
    prompts: list[str]
    results: list[str]
    history: list[dict] = field(default_factory=list)  # role and text, and `call` or `call_id`
    compact: bool = False  # after the last prompt, summarise everything
    trigger: int = 0  # for a peer, in tokens
    trim: bool = False  # leave a peer's `trim_tokens_to_summarize` at its default
    rule: str = "default"  # for Dline
    config: str = ""  # Dline's config.toml
    system: str = ""
    root_url: str = ""
    protocol: str = ""
    model: str = ""
    folder: str = ""

    @classmethod
    def read(cls):
        return cls(**json.load(sys.stdin))

    def result(self, step, **_):
        return self.results[step]
