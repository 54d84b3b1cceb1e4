"""A real kernel, driven as JupyterLab drives one: with cell ids, a notebook path and an input box.

    with Kernel(tmp_path, provider.environment) as kernel:       # has Dline loaded
        run = kernel.run("%dline hello", cell="a", answers=["y"])
        run.stdout, run.text, run.error, run.outputs, run.prompts
        kernel.value("x + 1")                                    # through JSON

`start` sends a cell without waiting. Then `until(lambda: …)`, `interrupt`, `send` (a comm message), `finish`.
The fixture `kernel` is a shared one, reset for each test and pointed at the fixture `provider`.
"""

import json
import os
import queue
import time
import uuid
from dataclasses import dataclass, field

import psutil
import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

TIMEOUT_SECONDS = 120
SETTLE_SECONDS = 0.1


@dataclass
class Run:
    """What one cell produced. `outputs` are as a notebook would keep them: updates are applied."""

    answers: list
    outputs: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    prompts: list = field(default_factory=list)
    reply: dict | None = None
    idle: bool = False

    @property
    def stdout(self):
        return "".join(output["text"] for output in self.outputs if output.get("name") == "stdout")

    @property
    def text(self):
        """Every output in its plain form, errors aside."""
        return "\n".join(
            output.get("text") or output.get("data", {}).get("text/plain", "") for output in self.outputs
        )

    @property
    def error(self):
        """The traceback as it is shown, if the cell failed."""
        return "\n".join(line for output in self.outputs for line in output.get("traceback", ()))

    @property
    def status(self):
        return self.reply["status"]

    @property
    def everything(self):
        """All that the page was sent, widgets included."""
        return json.dumps([[message["content"] for message in self.messages], self.prompts], default=str)

    def add(self, message):
        self.messages.append(message)
        kind, content = message["msg_type"], message["content"]
        if kind in ("stream", "display_data", "execute_result", "error"):
            self.outputs.append(dict(content))
        elif kind == "update_display_data":
            for output in self.outputs:
                if output.get("transient") == content["transient"]:
                    output["data"] = content["data"]
        elif kind == "status":
            self.idle = content["execution_state"] == "idle"


class Kernel:
    def __init__(self, directory, environment=(), *, notebook="analysis.ipynb", load=True):
        self.directory = directory
        self._runs = {}
        # With no folders to search, "python3" is this interpreter's own ipykernel.
        self.manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        variables = os.environ | {"IPYTHONDIR": str(directory / ".ipython")} | dict(environment)
        variables.pop("PYTEST_CURRENT_TEST", None)  # ipykernel would stop capturing file descriptors
        variables["JPY_SESSION_NAME"] = str(directory / notebook)
        self.manager.start_kernel(cwd=directory, env=variables)
        self.client = self.manager.client()
        try:
            self.client.start_channels()
            self.client.wait_for_ready(TIMEOUT_SECONDS)
            if load:
                self.ok("%load_ext dline_jupyter")
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def reset(self, directory, environment=()):
        """Forget variables and conversation, and take on this test's folder and DLINE_ variables."""
        self.directory = directory
        variables = {name: value for name, value in os.environ.items() if name.startswith("DLINE_")}
        variables |= {"JPY_SESSION_NAME": str(directory / "analysis.ipynb"), **dict(environment)}
        self.ok(
            "import os\n"
            "get_ipython().extension_manager.unload_extension('dline_jupyter')\n"
            "get_ipython().config.pop('Dline', None)\n"
            "[os.environ.pop(n) for n in list(os.environ) if 'DLINE_' in n or 'API_KEY' in n]\n"
            f"os.environ.update({variables!r}); os.chdir({str(directory)!r})\n"
            "get_ipython().starting_dir = os.getcwd()\n"
            "%reset -f\n"
            "%load_ext dline_jupyter"
        )
        self._runs.clear()

    def settle(self):
        """Stop whatever a failed test left running."""
        if not all(run.idle for run in self._runs.values()):
            self.interrupt()
        while self.run("").status == "aborted":  # cells that follow a failure are dropped for a moment
            pass

    def start(self, code, *, cell=None, answers=(), stdin=True):
        """`cell` is the cell's id: by default a new one, and "" for a client that sends none."""
        content = {"code": code, "silent": False, "store_history": True, "allow_stdin": stdin}
        metadata = {} if cell == "" else {"cellId": cell or uuid.uuid4().hex}
        message = self.client.session.msg("execute_request", content, metadata=metadata)
        run = self._runs[message["msg_id"]] = Run(list(answers))
        self.client.shell_channel.send(message)
        return run

    def finish(self, run):
        self.until(lambda: run.reply and run.idle)
        return run

    def run(self, code, **options):
        return self.finish(self.start(code, **options))

    def ok(self, code, **options):
        run = self.run(code, **options)
        assert run.status == "ok", run.error
        return run

    def fails(self, code, **options):
        """The error that this cell shows."""
        run = self.run(code, **options)
        assert run.status == "error", run.text
        self.settle()
        return run.error

    def value(self, expression):
        return json.loads(self.ok(f"print(__import__('json').dumps({expression}))").stdout)

    def complete(self, code):
        """The code as each completion at its end would leave it."""
        reply = self.client.complete(code, reply=True, timeout=TIMEOUT_SECONDS)["content"]
        return [code[: reply["cursor_start"]] + match for match in reply["matches"]]

    def interrupt(self):
        """Python misses a signal that comes just before a blocking call, so let the kernel get there."""
        process = psutil.Process(self.manager.provisioner.pid)
        deadline = time.monotonic() + SETTLE_SECONDS
        while process.status() == psutil.STATUS_RUNNING and time.monotonic() < deadline:
            time.sleep(0.002)
        self.manager.interrupt_kernel()

    def send(self, comm_id, data, kind="comm_msg"):
        message = self.client.session.msg(kind, {"comm_id": comm_id, "data": data})
        run = self._runs[message["msg_id"]] = Run([], reply={"status": "ok"})
        self.client.shell_channel.send(message)
        return run

    def until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, [run.text + run.error for run in self._runs.values()][-3:]
            for run, message in self._receive(self.client.iopub_channel, 0.01):
                run.add(message)
            for run, message in self._receive(self.client.shell_channel, 0):
                run.reply = message["content"]
            for run, message in self._receive(self.client.stdin_channel, 0):
                run.prompts.append(message["content"])
                if run.answers:
                    self.client.input(run.answers.pop(0))

    def _receive(self, channel, seconds):
        try:
            message = channel.get_msg(timeout=seconds)
        except queue.Empty:
            return
        if run := self._runs.get(message["parent_header"].get("msg_id")):
            yield run, message


@pytest.fixture(scope="session")
def shared_kernel(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("kernel"), load=False) as started:
        yield started


@pytest.fixture
def kernel(shared_kernel, provider, tmp_path):
    shared_kernel.reset(tmp_path)
    yield shared_kernel
    shared_kernel.settle()
