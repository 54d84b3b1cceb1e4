"""When a library loses a private API that Dline uses, the feature falls back and `/status` says so."""

import pytest

from tests.kernels import Kernel
from tests.scripted import call

# How each is hidden from the probe, and what the status page then says.
LOSSES = {
    "tap": (
        "import zmq.eventloop.zmqstream as z; hide(z.ZMQStream, '_init_io_state')",
        "Approvals are typed",
    ),
    "aborting": ("hide(type(get_ipython().kernel), '_aborting')", "must be run again"),
    "stepping": ("import asyncio; hide(asyncio.BaseEventLoop, '_run_once')", "runs on another thread"),
    "workers": ("compat.process_heritage = dict", "in a worker process"),
    "figures": (
        "import matplotlib.pyplot, sys; del sys.modules['matplotlib._pylab_helpers']",
        "inline backend",
    ),
}
# The library itself still needs the attribute, so it is hidden only from Dline's probes.
HIDE = """
from dline_jupyter import compat
def hide(kind, lost):
    compat.hasattr = lambda it, name: hasattr(it, name) and not (name == lost and isinstance(it, kind))
"""


def test_nothing_is_missing_in_the_supported_versions(kernel):
    assert "lacks" not in kernel.ok("/status").text


@pytest.mark.parametrize("loss", LOSSES)
def test_turn_still_works_and_status_names_what_is_lost(loss, provider, tmp_path):
    code, remark = LOSSES[loss]
    provider.script(call("python", code="import asyncio; await asyncio.sleep(0, 42)"))
    with Kernel(tmp_path, provider.environment) as kernel:
        kernel.ok(HIDE + code)
        assert "Done." in kernel.ok("%dline Go", answers=["y"]).text
        assert provider.turns[-1].last.text == "42\n"
        status = kernel.ok("/status").text
    assert remark in status and status.count("lacks") == 1
