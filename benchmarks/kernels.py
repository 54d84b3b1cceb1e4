"""A new kernel in any environment, timed by its own clock."""

import os
import time
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import psutil
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from benchmarks import histories
from benchmarks.peers import DLINE
from tests import kernels


class Kernel(kernels.Kernel):
    def __init__(self, environment, contender=DLINE):
        self._runs, self._folder = {}, TemporaryDirectory()
        self.folder = self._folder.name
        self.manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        self.manager.kernel_spec.argv[0] = str(contender.python)
        own = {"IPYTHONDIR": f"{self.folder}/.ipython", "JPY_SESSION_NAME": f"{self.folder}/notebook.ipynb"}
        own |= {"DLINE_HOME": f"{self.folder}/.dline", "DLINE_PERMISSION_MODE": "auto"}
        launched = time.time()
        self.manager.start_kernel(
            cwd=self.folder, env=os.environ | own | environment, extra_arguments=["--log-level=ERROR"]
        )
        self.client = self.manager.client()
        self.client.start_channels(hb=False)
        reply = self.client.execute("", reply=True, timeout=kernels.TIMEOUT_SECONDS)
        self.start_seconds = reply["header"]["date"].timestamp() - launched
        self.client.wait_for_ready(kernels.TIMEOUT_SECONDS)

    def close(self):
        super().close()
        self._folder.cleanup()

    def seconds(self, code, expecting=""):
        """How long the kernel is busy with this cell, whose output must hold `expecting`."""
        run = self.ok(code)
        assert expecting in run.everything, f"{code[:80]} showed {run.text[:500]}"
        busy, *_, idle = (each["header"]["date"] for each in run.messages if each["msg_type"] == "status")
        return (idle - busy).total_seconds()

    def megabytes(self):
        return psutil.Process(self.manager.provisioner.pid).memory_info().rss / 1e6


@contextmanager
def home(provider):
    """A new data folder, and this provider, for sessions in this process. Yields the same for a kernel."""
    with TemporaryDirectory() as folder:
        environment = provider.environment | {"DLINE_HOME": folder}
        os.environ.update(environment)
        try:
            yield environment
        finally:
            for name in environment:
                del os.environ[name]


def archived(messages):
    """The id of a new conversation of this length, within `home`."""
    with histories.session(histories.made_up(messages)) as session:
        return session.conversation.id
