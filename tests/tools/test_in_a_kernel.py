"""What only a real kernel shows: memory, traffic to the page, interrupts, its running loop and its end."""

import json
import re
import sys
from pathlib import Path

import pytest

from dline_jupyter.settings import keys
from tests.kernels import Kernel
from tests.scripted import call
from tests.tools.watching import gone, until

AUTO = {"DLINE_PERMISSION_MODE": "auto"}


@pytest.fixture
def agent(kernel, tmp_path):
    kernel.reset(tmp_path, AUTO)
    return kernel


@pytest.mark.skipif(sys.platform != "linux", reason="resets the peak memory through /proc")
@pytest.mark.parametrize(
    "flood",
    [
        call("bash", command="yes | head -c 1000000000"),
        call("python", code="for _ in range(10**5): print('x' * 10**4)"),
    ],
    ids=["bash", "python"],
)
def test_gigabyte_of_output_spares_the_kernel_and_the_page(agent, provider, flood):
    def peak_megabytes():
        return int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) / 1000

    provider.script(call("bash", command="seq 10000"), "Loaded.", flood, "Survived.")
    agent.ok("%dline Load the tokenizer and the views.")
    process = Path("/proc", str(agent.value("__import__('os').getpid()")))
    (process / "clear_refs").write_text("5")
    before = peak_megabytes()
    run = agent.ok("%dline Flood.")
    assert peak_megabytes() - before < 50
    assert "Survived." in run.text and len(run.everything) < 5_000_000


def test_interrupt_ends_the_children_of_parallel_commands(agent, provider, tmp_path):
    command = "(trap '' TERM; exec sleep 600) & echo $! > {0}.tmp; mv {0}.tmp {0}.pid; wait"
    provider.script(call("bash", command=command.format("a")) + call("bash", command=command.format("b")))
    run = agent.start("%dline Wait.")
    agent.until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
    agent.interrupt()
    assert agent.finish(run).status == "error"
    until(lambda: all(gone(path.read_text()) for path in tmp_path.glob("*.pid")))


def test_printed_key_does_not_reach_the_notebook(agent, provider, tmp_path, key):
    (tmp_path / "a.txt").write_text(key)
    agent.reset(tmp_path, AUTO | {"OPENAI_API_KEY": key})
    provider.script(
        call("bash", command="head -c 15 a.txt; sleep 0.3; tail -c +16 a.txt")
        + call(
            "python", code="import os, pandas\npandas.DataFrame({'value': [os.environ['OPENAI_API_KEY']]})"
        )
    )
    run = agent.ok("%dline Print it.")
    assert keys.MASK in run.everything and "QZJX" not in run.everything + provider.turns[-1].text


def test_async_tool_runs_beside_the_kernels_loop(agent, provider):
    agent.ok(
        "import asyncio, dline_jupyter\n"
        "@dline_jupyter.tool\n"
        "async def double(n: int) -> int:\n"
        "    print('working')\n"
        "    return await asyncio.sleep(0.3, 2 * n)"
    )
    try:
        provider.call("double", n=21)
        agent.ok("%dline Double it.")
        assert provider.turns[-1].last.text == "working\n42\n"
    finally:
        agent.ok("dline_jupyter.session.registry.TOOLS.clear()")


def test_mcp_server_works_in_a_kernel_and_ends_when_it_is_killed(provider, tmp_path, home):
    server = Path(__file__).with_name("mcp_server.py")
    (home / "config.toml").write_text(f"[mcp.db]\ncommand = '{sys.executable}'\nargs = ['{server}']\n")
    provider.call("db__about")
    with Kernel(tmp_path, AUTO) as kernel:
        kernel.ok("%dline Who are you?")
        pid = json.loads(provider.turns[-1].last.text)["pid"]
        assert not gone(pid)
    until(lambda: gone(pid))
