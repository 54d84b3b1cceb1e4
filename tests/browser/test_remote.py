"""Behind a real JupyterHub, and with the kernel on Jupyter Kernel Gateway. All is on loopback."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
import pytest

from tests.browser.lab import LOAD, Lab
from tests.browser.server import PATIENCE_SECONDS, Server, free_port, until, write_json
from tests.needs import missing
from tests.scripted import call

USER = "analyst"


class Hub(Server):
    def __init__(self, folder):
        self._is_spawned = False
        super().__init__(folder, f"/user/{USER}")

    def command(self, environment):
        if not shutil.which("configurable-http-proxy"):
            missing("install configurable-http-proxy")
        config = self.folder / "config/jupyter_server_config.json"
        settings = json.loads(config.read_text())
        del settings["IdentityProvider"], settings["ServerApp"]["port"]
        write_json(config, settings)
        hub = {
            "JupyterHub": {
                "bind_url": f"http://127.0.0.1:{self.port}",
                "hub_bind_url": f"http://127.0.0.1:{free_port()}",
                "authenticator_class": "null",
                "spawner_class": "simple",
                "api_tokens": {self.token: USER},
            },
            "Authenticator": {"allowed_users": [USER]},
            "ConfigurableHTTPProxy": {"api_url": f"http://127.0.0.1:{free_port()}"},
            "SimpleLocalProcessSpawner": {"home_dir_template": str(self.root)},
            "Spawner": {
                "cmd": [sys.executable, "-m", "jupyterhub.singleuser"],
                "env_keep": list(environment),
                "environment": {"JUPYTERHUB_ALLOW_TOKEN_IN_URL": "1"},
            },
        }
        write_json(self.folder / "hub.json", hub)
        return [sys.executable, "-m", "jupyterhub", "--config", "hub.json"]

    def _answers(self):
        if not self._is_spawned:
            with suppress(httpx.TransportError):
                address = f"http://127.0.0.1:{self.port}/hub/api/users/{USER}/server"
                self._is_spawned = self.api.post(address).is_success
        return super()._answers()


class WithGateway(Server):
    """The kernel gets neither the notebook's name nor its folder."""

    def command(self, environment):
        (elsewhere := self.folder / "elsewhere").mkdir()
        port = free_port()
        options = ["--ip=127.0.0.1", f"--port={port}", "--JupyterWebsocketPersonality.list_kernels=True"]
        command = [sys.executable, "-m", "kernel_gateway", *options, "--KernelGatewayApp.port_retries=0"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._gateway = subprocess.Popen(command, env=environment, cwd=elsewhere, **quiet)
        until(lambda: self._is_up(port), "the gateway")
        return [*super().command(environment), f"--gateway-url=http://127.0.0.1:{port}"]

    def _is_up(self, port):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/api", trust_env=False)

    def close(self):
        super().close()
        self._gateway.terminate()
        self._gateway.wait(PATIENCE_SECONDS)


@pytest.mark.parametrize("kind", [Hub, WithGateway])
def test_turn_is_approved_and_then_replayed_in_a_new_kernel(kind, browser, provider, tmp_path):
    provider.script(call("python", code="total = sum(prices)"), "It is stored.", "Still here.")
    with ExitStack() as stack:
        stack.callback((server := kind(tmp_path)).close)
        stack.callback((lab := Lab(server, browser)).close)
        notebook = lab.open(
            f"{LOAD}\nprices = [3, 4]", "%dline add them", "total", "__import__('os').listdir()"
        )
        for is_second in (False, True):
            notebook.run(0)
            notebook.start(1)
            notebook.output(1).get_by_role("button", name="Allow", exact=True).click()
            notebook.wait()
            assert notebook.run(2).endswith("7")
            assert ("replayed" in notebook.text(1)) == is_second
            notebook = notebook.reopen()
        assert ("Analysis.ipynb" in notebook.run(3)) == (kind is Hub)
        assert "Still here." in notebook.run(0, notebook.add("%dline and now?"))
    assert len(provider.turns) == 3 and "add them" in provider.turns[2].text
