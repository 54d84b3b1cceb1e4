"""A kernel that works all day."""

import pytest

from tests.kernels import Kernel
from tests.scripted import call, say
from tests.sessions import prose

TURNS = 5_000
BATCH = 250
MEASURE = """
import gc, threading, psutil, comm
def measure():
    gc.collect()
    process = psutil.Process()
    return {
        "threads": threading.active_count(),
        "files": process.num_fds(),
        "comms": len(comm.get_comm_manager().comms),
        "objects": len(gc.get_objects()),
        "megabytes": process.memory_info().rss / 1e6,
    }
"""


def respond(request):
    if request.last.call_id or request.number % 10:
        return prose(60)
    # Some replies are slow enough for the live widget to open.
    work = call("python", code="print(1)") + call("bash", command="echo") + call("search", pattern="x")
    return (say("Looking.") + work).but(delay=0.3 * (request.number % 200 == 0))


@pytest.mark.slow
@pytest.mark.timeout(1_200)
def test_five_thousand_turns_leak_no_memory_thread_widget_or_file(provider, tmp_path):
    provider.use(window=16_000, keep=1)
    provider.respond = respond
    with Kernel(tmp_path, provider.environment | {"DLINE_PERMISSION_MODE": "auto"}) as kernel:
        kernel.ok(MEASURE)
        sizes = []
        for _ in range(TURNS // BATCH):
            # A conversation's own record rightly grows, so each measurement starts from a new one.
            kernel.ok(f"for _ in range({BATCH}):\n    %dline Next, please.\n%dline /clear").messages.clear()
            sizes.append(kernel.value("measure()"))
    warm, last = sizes[1], sizes[-1]
    assert provider.count > TURNS and not provider.refusals
    # A socket or a thread may be closing at any one moment. A leak would raise even the lowest count.
    for kind in ("threads", "files", "comms"):
        assert min(size[kind] for size in sizes[-5:]) <= max(size[kind] for size in sizes[1:6]), sizes
    # The notebook keeps each turn's record, which is two objects, for as long as its cell holds the turn.
    assert last["objects"] - warm["objects"] < 3 * TURNS, sizes
    assert last["megabytes"] - warm["megabytes"] < 25, sizes
