"""The peers, each installed in an environment of its own, and running an agent on a job."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from dline_jupyter.agent.prompts import SYSTEM

ROOT = Path(__file__).parents[1]
UV = Path(sys.executable).with_name("uv")
# Nothing may reach out: no telemetry, no tracing and no price list.
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_TELEMETRY": "False",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
}


@dataclass(frozen=True)
class Contender:
    name: str
    program: str = ""  # in benchmarks.agents
    packages: tuple[str, ...] = ()  # none: Dline's own environment
    interpreter: str = sys.executable  # a path, or a version for uv to find

    @functools.cached_property
    def python(self):
        if not self.packages:
            return Path(sys.executable)
        folder = ROOT / ".venv-peers" / self.packages[0].partition(">")[0].partition("[")[0]
        if not folder.exists():
            print(f"Installing {self.name}", file=sys.stderr)
            subprocess.run([UV, "venv", "-q", "-p", self.interpreter, folder], check=True)
        subprocess.run(
            [UV, "pip", "install", "-q", "--compile-bytecode", "-p", folder, *self.packages], check=True
        )
        return folder / "bin/python"

    def versions(self):
        listing = subprocess.check_output([UV, "pip", "list", "-q", "--format", "json", "-p", self.python])
        wanted = {
            package.partition(">")[0].partition("[")[0] for package in self.packages or ("dline-jupyter",)
        }
        return {each["name"]: each["version"] for each in json.loads(listing) if each["name"] in wanted}

    def do(self, job, provider):
        with tempfile.TemporaryDirectory() as folder:
            where = {name: getattr(provider, name) for name in ("root_url", "protocol", "model")}
            job = replace(job, system=SYSTEM, folder=folder, **where)
            subprocess.run(
                [self.python, "-m", f"benchmarks.agents.{self.program}"],
                input=json.dumps(asdict(job)).encode(),
                env=os.environ | provider.environment | {"DLINE_HOME": folder, "PYTHONPATH": str(ROOT)},
                cwd=folder,
                check=True,
            )
        assert not provider.refusals, f"{self.name} was refused: {provider.refusals[0]}"


DLINE = Contender("Dline", "with_dline")
FLOOR = Contender("Floor", "floor")
LANGCHAIN = Contender(
    "LangChain",
    "with_langchain",
    ("langchain", "langchain-anthropic", "langchain-openai", "langgraph-checkpoint-sqlite"),
)
PYDANTIC_AI = Contender(
    "Pydantic AI", "with_pydantic_ai", ("pydantic-ai-slim[anthropic,openai]", "summarization-pydantic-ai")
)
MAGIC_COMMANDS = Contender("jupyter-ai-magic-commands", packages=("jupyter-ai-magic-commands", "ipykernel"))
MAGICS = Contender(
    "jupyter-ai-magics",
    packages=("jupyter-ai-magics>=2,<3", "langchain-openai", "ipykernel"),
    interpreter="3.13",
)
KISHU = Contender("Kishu", packages=("kishu", "pandas>=3", "ipykernel"))
SMOLAGENTS = Contender("smolagents", packages=("smolagents[openai]", "pandas", "scipy", "matplotlib"))
