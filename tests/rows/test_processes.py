"""`ask_each` in processes that are killed, and on Dask's workers."""

import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.rows.conftest import shout

pytestmark = pytest.mark.slow

JOB = """
from dline_jupyter import ask_each
rows = [f"row {number}" for number in range(400)]
assert ask_each("Shout.", rows) == [row.upper() for row in rows]
"""
ON_WORKERS = """
import os, pandas as pd
from distributed import Client
reviews = pd.DataFrame({{"text": [f"review {{number}}" for number in range(200)]}})
if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        exec({example!r})
        assert moods.tolist() == ["good"] * 200 and moods.index.equals(reviews.index)
        used = client.run(lambda: "dline_jupyter.rows.job" in __import__("sys").modules)
        assert any(used.values()) and "dline_jupyter.rows.job" not in __import__("sys").modules
"""


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_ended_half_way_it_repeats_at_most_the_rows_in_flight(provider, ending):
    half_way = threading.Event()

    def respond(request):
        if request.number == 200:
            half_way.set()
        threading.Event().wait(0.005)
        return shout(request)

    provider.respond = respond
    with subprocess.Popen([sys.executable, "-c", JOB], stderr=subprocess.PIPE, text=True) as process:
        assert half_way.wait(120)
        process.send_signal(ending)
        said = process.communicate()[1]
    assert provider.count < 400 and (ending == signal.SIGKILL or "Finished rows are stored" in said)
    subprocess.run([sys.executable, "-c", JOB], check=True)
    assert 400 <= provider.count <= 408


def test_the_manuals_dask_example_runs_on_worker_processes(provider, tmp_path):
    page = (Path(__file__).parents[2] / "docs/rows.md").read_text("utf-8")
    (example,) = re.findall(r"```py\n(import dask.*?)```", page, re.DOTALL)
    provider.respond = lambda request: '{"value": "good"}'
    (script := tmp_path / "job.py").write_text(ON_WORKERS.format(example=example))
    for _ in range(2):
        subprocess.run([sys.executable, script], check=True)
        assert provider.count == 200
