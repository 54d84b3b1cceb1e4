import concurrent.futures
import json
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from dline_jupyter.errors import Stopped
from dline_jupyter.events import Notice
from dline_jupyter.settings.config import McpServer
from dline_jupyter.tools.base import NAME, ToolError
from dline_jupyter.tools.mcp import connection
from dline_jupyter.tools.mcp.servers import Servers, _object_schema
from tests.tools.watching import gone, picture, until

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))
STDIO = McpServer(command=sys.executable, args=(SCRIPT,), env={"GIVEN": "yes"})


@contextmanager
def http_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        process = subprocess.Popen(
            [sys.executable, SCRIPT, str(listener.fileno())], pass_fds=[listener.fileno()]
        )
    with process:
        try:
            yield McpServer(url=url, headers={"token": "Bearer ${TEST_TOKEN}"})
        finally:
            process.kill()


@contextmanager
def stdio_server():
    yield STDIO


@pytest.fixture(scope="module", params=[stdio_server, http_server])
def connected(request):
    with request.param() as server, closing(Servers()) as servers, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEST_TOKEN", "abc")
        patch.setenv("ANTHROPIC_API_KEY", "sk-ant-not-for-servers")
        events = []
        tools = servers.tools({"db": server}, events.append)
        assert tools, events
        yield server, tools


@pytest.fixture
def server(connected, bench):
    bench.offer(*connected[1])
    return connected[0]


def warnings_from(configured):
    events = []
    with closing(Servers()) as servers:
        assert servers.tools(configured, events.append) == []
    return [event.text for event in events if isinstance(event, Notice) and event.level == "warning"]


def test_tool_needs_approval_and_returns_text(server, bench):
    action = bench.prepare("db__add", a=2, b=3)
    tool = bench.tools["db__add"]
    assert (action.access, tool.replay, action.run().text) == ("run", "ask", "5")
    assert (tool.definition.description, tool.definition.schema["required"]) == (
        "Add two numbers.",
        ["a", "b"],
    )


def test_image_is_returned_by_a_tool_whose_name_was_made_valid(server, bench):
    [name] = [name for name in bench.tools if name.startswith("db__plot")]
    outcome = bench.run(name, path=str(bench.file("a.png", picture())))
    assert NAME.fullmatch(name) and outcome.text == "a plot"
    assert [(image.width, image.height) for image in outcome.images] == [(40, 30)] and outcome.displays


def test_servers_errors_are_results(server, bench):
    assert (outcome := bench.run("db__fail")).is_error and "no such table" in outcome.text
    assert bench.run("db__add", a="x").is_error


def test_server_gets_what_is_configured_and_no_key(server, bench):
    about = json.loads(bench.run("db__about").text)
    assert "ANTHROPIC_API_KEY" not in about["environment"]
    assert about["token"] == "Bearer abc" if server.url else about["environment"]["GIVEN"] == "yes"


def test_cancel_ends_a_call_and_the_server_stays_usable(server, bench):
    flag = bench.directory / "started"
    other = bench.prepare("db__add", a=1, b=1)
    bench.change(cancel=type(bench.scope.cancel)())
    with concurrent.futures.ThreadPoolExecutor() as pool:
        future = pool.submit(bench.run, "db__hang", flag=str(flag))
        until(flag.exists)
        bench.scope.cancel.set()
        assert isinstance(future.exception(30), Stopped)
    assert other.run().text == "2"


def test_server_is_reused_restarted_after_a_crash_and_ended_when_unconfigured(bench):
    def pid():
        bench.offer(*servers.tools({"db": STDIO}, lambda event: None))
        return json.loads(bench.run("db__about").text)["pid"]

    with closing(Servers()) as servers:
        assert (first := pid()) == pid()
        with pytest.raises(ToolError, match="has stopped"):
            bench.run("db__crash")
        assert (second := pid()) != first
        assert servers.tools({}, lambda event: None) == [] and gone(second)


def test_union_at_the_top_of_a_schema_becomes_one_object():
    text = {"type": "string"}
    schema = {"oneOf": [{"properties": {"id": text}, "required": ["id"]}, {"properties": {"name": text}}]}
    assert _object_schema(schema) == {"type": "object", "properties": {"id": text, "name": text}}


def test_array_of_a_server_is_given_items():
    schema = _object_schema({"properties": {"type": {"type": ["array", "null"]}}})
    assert schema["properties"] == {"type": {"type": ["array", "null"], "items": {}}}


def test_server_ends_with_python():
    script = f"""
import psutil
from dline_jupyter.settings.config import McpServer
from dline_jupyter.tools.mcp.servers import Servers, _object_schema
assert Servers().tools({{"db": {STDIO!r}}}, lambda event: None)
print(psutil.Process().children()[0].pid)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert gone(result.stdout) and not result.stderr


def test_servers_that_fail_to_start_are_warnings():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        absent, dying, dead, unset = warnings_from(
            {
                "absent": McpServer(command="/no/such/server"),
                "dying": McpServer(command=sys.executable, args=("-c", "raise SystemExit('bad token')")),
                "dead": McpServer(url=f"http://127.0.0.1:{unused.getsockname()[1]}/mcp"),
                "unset": McpServer(command=sys.executable, env={"A": "${NOT_SET_ANYWHERE}"}),
            }
        )
    assert "No such file" in absent and "bad token" in dying and "[mcp.dead]" in dead
    assert "NOT_SET_ANYWHERE is not set" in unset


def test_server_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(connection, "START_SECONDS", 0.3)
    silent = McpServer(command=sys.executable, args=("-c", "import sys; sys.stdin.read()"))
    assert "no answer" in warnings_from({"silent": silent})[0]
