"""`format-1.db` was written by the first release, and `format-1.json` is what that release read from it."""

import importlib
import json
import shutil
from pathlib import Path

import httpx
import msgspec
import pytest

from dline_jupyter.providers import connection
from tests.sessions import start as start

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "format-1.json").read_text("utf-8"))
ADDRESS = {"base_url": "http://model.test/v1", "context_window": 200_000}
# All that the first release's docs and tours import.
RELEASED_NAMES = {
    "": "ask on requests tool",
    ".archive.database": "Database",
    ".archive.ledger": "Charge Ledger",
    ".context.budget": "Policy divide",
    ".context.economy": "Rates break_even",
    ".context.sent": "Context",
    ".events": "CallFinished",
    ".messages": "Usage",
}


@pytest.fixture(autouse=True)
def released(home, provider, monkeypatch):
    """The archive is in place, and the address that it names leads to the scripted provider."""
    shutil.copy(HERE / "format-1.db", home / "archive.db")
    loopback = httpx.URL(provider.root_url)

    class Rerouted(httpx.HTTPTransport):
        def handle_request(self, request):
            request.url = request.url.copy_with(host=loopback.host, port=loopback.port)
            return super().handle_request(request)

    connect = connection.connect
    monkeypatch.setattr(connection, "connect", lambda *arguments: connect(*arguments, Rerouted()))


@pytest.mark.parametrize("name", EXPECTED)
def test_every_branch_reads_as_it_did(name, start):
    desk, expected = start(), EXPECTED[name]
    desk.session.resume(expected["id"])
    assert desk.conversation.head == expected["head"]
    assert [point.summary for point in desk.report.checkpoints()] == expected["checkpoints"]
    assert desk.report.ledger.spend(expected["id"]).requests == expected["requests"]
    for leaf, branch in expected["branches"].items():
        desk.session.resume(f"{expected['id']}@{leaf}")
        assert json.loads(msgspec.json.encode(desk.conversation.context.messages)) == branch["sent"]
        assert desk.conversation.context.used == pytest.approx(branch["used"], rel=0.01)  # an estimate
        assert [[item.id, item.kind, item.text] for item in desk.report.history()] == branch["history"]


def test_results_get_the_status_that_they_had(start):
    desk = start()
    desk.session.resume(EXPECTED["stopped"]["id"])
    assert [item.status for item in desk.report.history() if item.call] == ["denied", "stopped"]


def test_notebook_finds_its_conversation_replays_and_goes_on(provider, start):
    desk = start("/tmp/analysis/sales.ipynb", **ADDRESS)
    desk.user.namespace["prices"] = [3, 4, 5]
    assert desk.ask("What is the total of prices?", "a").text.startswith("The total is 12.")
    assert desk.ask("Write it down.", "b").text == "Written, 中文 too."
    assert desk.user.namespace["total"] == 12 and not provider.requests
    assert desk.ask("Go on.", "new").text == "Done." and not provider.refusals


def test_native_compaction_is_sent_again(provider, start):
    provider.use(protocol="openai-responses")
    desk = start(**ADDRESS)
    desk.session.resume(EXPECTED["native"]["id"])
    assert desk.ask("Four?").text == "Done."
    assert any(item.get("type") == "compaction" for item in provider.turns[-1].body["input"])


def test_released_names_can_still_be_imported():
    for module, names in RELEASED_NAMES.items():
        assert all(hasattr(importlib.import_module(f"dline_jupyter{module}"), name) for name in names.split())


def test_another_model_is_asked_again(provider, start):
    desk = start("/tmp/analysis/sales.ipynb", **ADDRESS, model="other")
    desk.user.namespace["prices"] = [3, 4, 5]
    assert desk.ask("What is the total of prices?", "a").text == "Done."
