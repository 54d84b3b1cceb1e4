"""What the tests of tools wait for and measure."""

import io
import subprocess
import sys
import time

import PIL.Image
import psutil


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def picture(width=40, height=30, kind="PNG"):
    PIL.Image.new("RGB", (width, height), "red").save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def growth_in_megabytes(code):
    """How far `code`, given a `scope`, raises the peak memory of a new process."""
    script = f"""
import pathlib, psutil, resource, sys, types
from dline_jupyter.concurrency import Cancel
from dline_jupyter.tools.base import Scope
from dline_jupyter.tools.builtin import bash, read
from dline_jupyter.tools.running import evaluation
here = pathlib.Path.cwd()
host = types.SimpleNamespace(starting_folder=here)
scope = Scope(host, here, here, None, Cancel(), len, lambda: None, None, {{}})
before = psutil.Process().memory_info().rss
{code}
if sys.platform == "linux":  # where ru_maxrss starts from the parent's peak
    peak = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print((peak - before) / 1e6)
"""
    return float(subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, check=True).stdout)
