"""Real Ollama, on a free loopback port, serving the model that we convert."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from types import SimpleNamespace

import httpx
import pytest

from dline_jupyter.agent.terms import TurnTerms
from dline_jupyter.errors import LimitReached
from dline_jupyter.events import CallFinished, CompactionFinished
from tests.checkups import examined, failures
from tests.model.conftest import SMALL
from tests.model.test_conversations import SMALL_WINDOW, said

pytestmark = [pytest.mark.model, pytest.mark.slow, pytest.mark.timeout(1_800)]

MODEL = "smol:latest"
QUICK_MODEL = "quick:latest"  # four times as fast, but it makes no calls
WEIGHTS = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"  # the smallest that makes its calls reliably
START_SECONDS = 60
# The model's own template knows no tools, and Ollama refuses them for such a model. This one teaches them.
TEMPLATE = """<|im_start|>system
{{ .System }}<|im_end|>
{{ if .Tools }}<|im_start|>user
Call python to print the largest of prices.<|im_end|>
<|im_start|>assistant
<tool_call>[{"name": "python", "arguments": {"code": "print(max(prices))"}}]</tool_call><|im_end|>
<|im_start|>user
The code printed: 9
Now answer in one plain sentence.<|im_end|>
<|im_start|>assistant
The largest is 9.<|im_end|>
{{ end }}{{ range .Messages }}{{ if eq .Role "user" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ else if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}{{ if .ToolCalls }}<tool_call>[{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", \
"arguments": {{ .Function.Arguments }}}{{ end }}]</tool_call>{{ end }}<|im_end|>
{{ else if eq .Role "tool" }}<|im_start|>user
The code printed: {{ .Content }}
Now answer in one plain sentence.<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    if not (program := shutil.which("ollama")):
        pytest.skip("Ollama is not on the PATH. conda-forge has it")
    folder = tmp_path_factory.mktemp("ollama")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {"HOST": address, "CONTEXT_LENGTH": str(SMALL_WINDOW), "NO_CLOUD": "1", "DEBUG": "1"}
    env = {f"OLLAMA_{name}": value for name, value in settings.items()}
    env |= {"HOME": str(folder), "PATH": os.environ["PATH"]}
    log = folder / "log"
    with (
        log.open("w") as file,
        subprocess.Popen([program, "serve"], env=env, stdout=file, stderr=file) as server,
    ):
        try:
            wait_for(f"http://{address}")
            for name, weights in {MODEL: WEIGHTS, QUICK_MODEL: SMALL}.items():
                (folder / "Modelfile").write_text(modelfile(weights))
                subprocess.run(
                    [program, "create", name], cwd=folder, env=env, check=True, capture_output=True
                )
            yield SimpleNamespace(base_url=f"http://{address}/v1", log=log)
        finally:
            server.terminate()
    shutil.rmtree(folder / ".ollama")


def modelfile(model):
    from dline_jupyter.providers.embedded.files import gguf_file

    weights = gguf_file(model, lambda *_: None)
    return f'FROM {weights}\nTEMPLATE """{TEMPLATE}"""\nPARAMETER temperature 0\nPARAMETER stop <|im_end|>'


def wait_for(url):
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False)
        time.sleep(0.1)
    pytest.fail("Ollama did not start")


def test_the_doctor_finds_no_fault(start, ollama):
    findings = examined(start(base_url=ollama.base_url, model=MODEL))
    assert not failures(findings) and findings["Window"].detail == f"{SMALL_WINDOW:,} tokens."


def test_ollama_under_an_untagged_name_is_known_by_its_first_reply(start, ollama):
    desk = start(base_url=ollama.base_url, model=QUICK_MODEL.removesuffix(":latest"), context_window=100_000)
    desk.session.start("Say hello.", terms=TurnTerms(tools=(), system="Be brief.")).result()
    assert desk.report.reading().budget.window == SMALL_WINDOW


def test_a_conversation_with_tools_grows_to_three_windows_and_is_never_truncated(start, ollama):
    desk = start(
        base_url=ollama.base_url,
        model=MODEL,
        context_window=100_000,
        autocompact="reserve",
        max_steps=3,
        max_output_tokens=128,
    )
    day = 0
    while said(desk) < 3 * SMALL_WINDOW:
        if desk.seen(CallFinished):
            desk.settings.model = QUICK_MODEL
        desk.user.namespace[f"walkers{(day := day + 1)}"] = [day * 37 + hour for hour in range(24)]
        remarks = " ".join(f"At {hour} o'clock on day {day} the north gate was open." for hour in range(24))
        with suppress(LimitReached):  # so small a model may never stop by itself
            desk.ask(f"{remarks}\nCall python to print the sum of walkers{day}.")

    assert desk.seen(CallFinished) and len(desk.seen(CompactionFinished)) >= 2
    assert max(row["input_tokens"] + row["output_tokens"] for row in desk.report.ledger.rows()) < SMALL_WINDOW
    assert "truncating" not in ollama.log.read_text()

    # The log would have told.
    long = [{"role": role, "content": "word " * SMALL_WINDOW} for role in ("user", "assistant")]
    body = {"model": QUICK_MODEL, "messages": [*long, {"role": "user", "content": "Hi"}], "max_tokens": 1}
    httpx.post(f"{ollama.base_url}/chat/completions", json=body, trust_env=False, timeout=600)
    assert "truncating" in ollama.log.read_text()
