"""The tools as a user meets them: in whole turns, through `ask`, against the strict provider."""

import re
import sys
from pathlib import Path

import pytest

import dline_jupyter
from dline_jupyter import api
from dline_jupyter.context import tokens
from dline_jupyter.errors import ApprovalUnavailable
from dline_jupyter.events import CallFinished, Event, Notice, Preparing
from dline_jupyter.providers import connection
from dline_jupyter.session import registry
from dline_jupyter.settings import keys
from tests.scripted import Reply, call, raw_call, say
from tests.tools.watching import picture


@pytest.fixture(autouse=True)
def script(bench, monkeypatch):
    """A script's surroundings: no IPython, and no tool or hook left by another test."""
    monkeypatch.chdir(bench.directory)
    monkeypatch.setattr(api._own_runtime(None).host, "starting_folder", bench.directory)
    monkeypatch.setattr(registry, "TOOLS", {})
    monkeypatch.setattr(registry, "HOOKS", {})


@pytest.fixture
def auto(monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")


def results(provider):
    assert not provider.refusals
    return [message.text for message in provider.turns[-1].messages if message.role == "tool"]


def test_eight_floods_share_what_is_left_of_the_context(each_provider, auto):
    provider = each_provider
    provider.use(window=40_000)
    flood = "echo HEAD{0}; seq 1000000 | head -c 5000000; echo TAIL{0}; exit {0}"
    provider.script(sum((call("bash", command=flood.format(n)) for n in range(8)), Reply()), "Went on.")
    assert dline_jupyter.ask("word " * 18_000).text == "Went on."
    left = 40_000 - provider.turns[0].tokens
    texts = results(provider)
    assert 18_000 < left < 21_000 and not provider.summaries
    assert 0.3 * left < sum(map(tokens.count, texts)) <= 0.8 * left
    assert len(texts) == 8
    for number, text in enumerate(texts):
        assert (
            text.startswith(f"Exit code {number}\n") and f"HEAD{number}" in text and f"TAIL{number}" in text
        )


def test_model_reads_the_middle_of_a_saved_output_without_approval(provider, monkeypatch):
    def respond(request):
        if "is in " in request.last.text:
            monkeypatch.setenv("DLINE_PERMISSION_MODE", "ask")
            return call("read", path=request.last.text.split("is in ")[1].split()[0], offset=5_001, limit=1)
        return say("Done.")

    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    provider.call("bash", command="seq 10000")
    provider.respond = respond
    dline_jupyter.ask("Count.")
    preview, page = results(provider)
    assert "\n5000\n" not in preview and page.startswith("5001\t5000\n")


@pytest.mark.parametrize(
    "attempt",
    [
        call("python", code="open('made', 'w').close()"),
        call("bash", command="touch made"),
        call("write", path="made", content=""),
        call("edit", path="a.txt", old="a", new="b"),
        call("edit", path=".env", old="wrong guess", new="b"),
        call("read", path=".env"),
        call("read", path="../outside.txt"),
        call("read", path="link"),
        call("search", pattern="private", path=".."),
    ],
    ids=lambda reply: reply.calls[0].name,
)
def test_by_default_nothing_runs_changes_or_is_read_outside_without_approval(provider, bench, attempt):
    bench.file("a.txt", "a")
    bench.file(".env", "private words")
    (bench.directory / "link").symlink_to(bench.file("../outside.txt", "private words"))
    provider.script(attempt)
    with pytest.raises(ApprovalUnavailable, match="DLINE_PERMISSION_MODE"):
        dline_jupyter.ask("Go.")
    assert len(provider.requests) == 1
    assert not Path("made").exists() and Path("a.txt").read_text() == "a"


def test_subagent_can_neither_run_code_nor_read_outside_without_approval(provider, bench):
    bench.file("a.txt", "public words")
    bench.file("../outside.txt", "private words")
    provider.script(
        call("subagent", task="Look around."),
        call("bash", command="touch made") + call("read", path="a.txt"),
        call("read", path="../outside.txt"),
    )
    with pytest.raises(ApprovalUnavailable):
        dline_jupyter.ask("Go.")
    assert "public words" in provider.requests[-1].text and not Path("made").exists()
    assert not any("private words" in request.text for request in provider.requests)


def test_accept_edits_covers_ordinary_files_alone(provider, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "accept-edits")
    provider.script(
        call("write", path="a.txt", content="one\n")
        + call("edit", path="a.txt", old="one", new="two")
        + call("edit", path="a.txt", old="two", new="three"),
        call("write", path=".bashrc", content=""),
    )
    with pytest.raises(ApprovalUnavailable):
        dline_jupyter.ask("Go.")
    assert Path("a.txt").read_text() == "three\n" and not Path(".bashrc").exists()


def test_printed_key_reaches_neither_model_nor_listener_nor_disk(provider, bench, auto, key, home):
    events = []
    dline_jupyter.on(Event)(lambda event: events.append(event))
    bench.file("a.txt", f"{key}\nx\n")
    provider.script(
        call("python", code="print(__import__('os').environ['OPENAI_API_KEY'] * 50_000)")
        + call("python", code="with open('a.txt') as file: raise ValueError(file.read())")
        + call("bash", command="yes $(cat a.txt) | head -n 100000")
        + call("read", path="a.txt")
        + call("search", pattern="redacted")
        + call("edit", path="a.txt", old="x\n", new="y\n")
    )
    dline_jupyter.ask("See @a.txt")
    assert [keys.MASK in text for text in results(provider)] == [True] * 5 + [False]
    files = [path for path in home.rglob("*") if path.is_file()]
    assert {".txt", ".db"} <= {path.suffix for path in files}
    seen = [
        repr(events),
        *(request.text for request in provider.requests),
        *(str(f.read_bytes()) for f in files),
    ]
    assert not any("QZJX" in text for text in seen)


def test_mistakes_are_errors_that_the_model_can_act_on(each_provider, bench, auto):
    bench.file("a.bin", b"\0")
    bench.file("a.txt", "x\nx\n")
    mistakes = {
        "one JSON object": raw_call("read", '{"path": '),
        "read takes: path": call("read", file="a.txt"),
        "Use one of: python": call("grep"),
        "Use search": call("read", path="missing"),
        "Open it with python": call("read", path="a.bin"),
        "at lines 1, 2": call("edit", path="a.txt", old="x", new="y"),
    }
    each_provider.script(*mistakes.values(), "Went on.")
    assert dline_jupyter.ask("Go.").text == "Went on."
    for cure, text in zip(mistakes, results(each_provider), strict=True):
        assert cure in text


def test_users_tool_is_offered_and_called(each_provider, auto):
    @dline_jupyter.tool
    def price(item: str, count: int = 1) -> float:
        """The price of an item."""
        return 2.5 * count

    each_provider.call("price", item="tea", count=4)
    dline_jupyter.ask("How much?")
    assert "price" in each_provider.turns[0].tools and results(each_provider) == ["10.0\n"]
    assert price("tea") == 2.5


def test_hook_sees_the_result_that_the_model_gets_only_a_preview_of(provider, auto):
    seen = []

    @dline_jupyter.on(CallFinished)
    def remember(event):
        seen.append(event.outcome.text)

    provider.call("bash", command="seq 10000")
    dline_jupyter.ask("Count.")
    assert seen == ["".join(f"{number}\n" for number in range(1, 10_001))]
    assert len(results(provider)[0]) < 17_000


def test_examples_in_the_manual_work(provider, auto):
    manual = (Path(__file__).parents[2] / "docs" / "tools.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), namespace := {})
    provider.script(call("convert", celsius=100) + call("convert", celsius="hot"))
    dline_jupyter.ask("Convert.")
    assert results(provider)[0] == "212.0\n" and [name for name, _ in namespace["failures"]] == ["convert"]


def test_mentions_ride_beside_the_prompt(provider, bench, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "cities", ["Lyon"], raising=False)
    bench.file("notes.md", "Rain is likely.")
    dline_jupyter.ask(prompt := "Compare @cities with @notes.md for @alice.")
    text = provider.turns[0].text
    assert prompt in text and "'Lyon'" in text and "Rain is likely." in text and text.count("@alice") == 1


def test_mcp_server_from_the_config_returns_an_image_and_a_broken_one_is_a_warning(
    provider, bench, auto, home
):
    server = Path(__file__).with_name("mcp_server.py")
    (home / "config.toml").write_text(
        f"[mcp.db]\ncommand = '{sys.executable}'\nargs = ['{server}']\n[mcp.broken]\ncommand = '/no/such'\n"
    )
    notices = []
    dline_jupyter.on(Notice)(lambda event: notices.append(event.text))

    def respond(request):
        [name] = [name for name in request.tools if "plot" in name]
        return (
            call(name, path=str(bench.file("a.png", picture())))
            if len(request.messages) == 1
            else say("Red.")
        )

    provider.use(protocol="anthropic")
    provider.respond = respond
    with pytest.warns(UserWarning, match="broken did not start"):
        assert dline_jupyter.ask("Plot.").text == "Red."
    assert results(provider) == ["a plot"] and provider.turns[-1].last.images
    assert any("broken did not start" in text for text in notices)
    (home / "config.toml").unlink()
    provider.respond = lambda request: say("Gone.")
    dline_jupyter.ask("Again.")
    assert not any("db__" in name for name in provider.turns[-1].tools)


def test_failing_hook_is_a_warning_at_the_callers_line(provider):
    dline_jupyter.on(Event)(lambda event: 1 / 0)
    with pytest.warns(UserWarning, match="failed: ZeroDivisionError") as caught:
        assert dline_jupyter.ask("Hello").text == "Done."
    assert [warning.filename for warning in caught] == [__file__]


def test_slow_start_is_reported_in_a_few_lines(provider, monkeypatch, capsys):
    def downloading(settings, host, emit):
        for step in range(1_001):
            emit(Preparing("Downloading.", step / 1_000))
        return connect(settings, host, emit)

    connect = connection.connect
    monkeypatch.setattr(connection, "connect", downloading)
    dline_jupyter.ask("Hello")
    assert capsys.readouterr().err.splitlines() == [
        f"Downloading. {percent}%" for percent in range(0, 101, 10)
    ]
