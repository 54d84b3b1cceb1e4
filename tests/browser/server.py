"""A private Jupyter server on a free loopback port. It serves both JupyterLab and Notebook 7."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

from dline_jupyter.providers.catalogue import KEY_VARIABLES

PATIENCE_SECONDS = 90
BUNDLE = Path(__file__).parents[2] / "labextension/bundle"


def until(condition, what, pause=time.sleep):
    """Wait for `condition` to return something true, and return that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        pause(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def ours(name):
    """Whether an environment variable is one that Dline reads."""
    return name.startswith("DLINE_") or name in KEY_VARIABLES


class Server:
    def __init__(self, folder, prefix=""):
        self.folder = folder
        self.root = folder / "root"
        self.root.mkdir()
        self.token = secrets.token_hex()
        self.port = port = free_port()
        self.url = f"http://127.0.0.1:{port}{prefix}"
        self.api = httpx.Client(
            base_url=f"{self.url}/api",
            headers={"Authorization": f"token {self.token}"},
            timeout=PATIENCE_SECONDS,
            trust_env=False,
        )
        self._configure(port)
        shutil.copytree(BUNDLE, folder / "data/labextensions/dline-jupyter")
        private = {
            "JUPYTER_CONFIG_DIR": "config",
            "JUPYTER_DATA_DIR": "data",
            "JUPYTER_PATH": "data",  # ahead of the environment's own, where the bundle may be older
            "JUPYTER_RUNTIME_DIR": "runtime",
            "IPYTHONDIR": "ipython",
        }
        environment = {name: value for name, value in os.environ.items() if not ours(name)}
        environment |= {name: str(folder / path) for name, path in private.items()}
        self.log = folder / "server.log"
        with self.log.open("w") as log:
            command = self.command(environment)
            self._process = subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log)
        until(self._answers, "the Jupyter server")

    def command(self, environment):
        return [sys.executable, "-m", "jupyterlab"]

    def _configure(self, port):
        write_json(
            self.folder / "config/jupyter_server_config.json",
            {
                "ServerApp": {
                    "ip": "127.0.0.1",
                    "port": port,
                    "port_retries": 0,
                    "root_dir": str(self.root),
                    "open_browser": False,
                    "allow_root": True,
                    "terminals_enabled": False,
                    "jpserver_extensions": {"jupyter_lsp": False},
                },
                "IdentityProvider": {"token": self.token},
                "LabApp": {
                    "open_browser": False,
                    "expose_app_in_browser": True,
                    "news_url": None,
                    "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
                    "extension_manager": "readonly",
                },
                "LabServerApp": {"open_browser": False},
                "JupyterNotebookApp": {"expose_app_in_browser": True},
            },
        )
        self.set("apputils-extension/notification", fetchNews="false", checkForUpdates=False)
        self.set("docmanager-extension/plugin", autosave=False, renameUntitledFileOnSave=False)

    def _answers(self):
        assert self._process.poll() is None, self.log.read_text()
        try:
            return self.api.get("/status").is_success
        except httpx.TransportError:
            return False

    def set(self, plugin, **settings):
        """Set a JupyterLab plugin's user settings, for pages opened from now on."""
        write_json(
            self.folder / f"config/lab/user-settings/@jupyterlab/{plugin}.jupyterlab-settings", settings
        )

    def enable_extension(self, enabled):
        page = {"disabledExtensions": {"dline-jupyter": not enabled}, "buildCheck": False}
        write_json(self.folder / "config/labconfig/page_config.json", page)

    def add_kernel(self, name, python):
        """A kernel that gets the Dline variables of the environment as it is now."""
        write_json(
            self.folder / f"data/kernels/{name}/kernel.json",
            {
                "argv": [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"],
                "display_name": "Python 3",
                "language": "python",
                "env": {name: value for name, value in os.environ.items() if ours(name)},
            },
        )

    def end_kernels(self):
        for kernel in self.api.get("/kernels").json():
            # A kernel that is blocked would take seconds to end.
            if kernel["execution_state"] == "busy":
                self.api.post(f"/kernels/{kernel['id']}/interrupt")
        for session in self.api.get("/sessions").json():
            self.api.delete(f"/sessions/{session['id']}")

    def close(self):
        self.api.close()
        self._process.terminate()
        self._process.wait(PATIENCE_SECONDS)
