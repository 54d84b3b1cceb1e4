"""What every agent is asked to do. The standard library is all that their environments share."""

import base64
import json
import struct
import sys
import zlib
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

TOOLS = ("read", "bash", "edit", "write")
# Lets through whatever arguments the transcript recorded. `step` says which result to return.
SCHEMA = {"type": "object", "properties": {"step": {"type": "integer"}}, "required": ["step"]}
OUTPUT_TOKENS = 32_000
MAX_STEPS = 1_000
STEP_SECONDS = 5
PLOT = "<Figure>"  # at the end of a result that has one
PLOT_PIXELS = (900, 550)
AFTER_COMPACTION = "Carry on."


@dataclass
class Job:
    prompts: list[str]
    results: list[str]
    history: list[dict] = field(default_factory=list)  # role and text, and `call` or `call_id`
    compact: bool = False  # after the last prompt, summarise everything
    trigger: int = 0  # for a peer, in tokens
    rule: str = "default"  # for Dline
    clears: bool = True  # for Dline
    pauses: list[int] = field(default_factory=list)  # the simulated seconds before each prompt
    clock: str = ""  # a file whose size is the simulated time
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
        self.wait(STEP_SECONDS)
        return self.results[step]

    def has_plot(self, result):
        """Only Anthropic's protocol takes a picture in a result from every agent."""
        return result.endswith(PLOT) and self.protocol == "anthropic"

    def paced_prompts(self):
        for prompt, seconds in zip_longest(self.prompts, self.pauses):
            self.wait(seconds)
            yield prompt

    def wait(self, seconds):
        if self.clock:
            with Path(self.clock).open("ab") as clock:
                clock.write(bytes(seconds))


def plot():
    """A PNG of 900 × 550 pixels, in base64."""

    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *PLOT_PIXELS, 8, 0, 0, 0, 0))
    rows = chunk(b"IDAT", zlib.compress(bytes((PLOT_PIXELS[0] + 1) * PLOT_PIXELS[1])))
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + header + rows + chunk(b"IEND", b"")).decode()
