"""From a provider's reply to the ledger."""

import pytest

from dline_jupyter.concurrency import Cancel
from dline_jupyter.model import Model
from tests.providers import rig
from tests.providers.test_recordings import load, replaying
from tests.scripted import say
from tests.sessions import prose

PRICES = """
[providers.mine]
base_url = "{url}"

[providers.mine.prices.scripted]
input = 1
cache_read = 0.1
cache_write = 1.25
output = 5
"""


def test_cached_tokens_are_billed_once_on_each_protocol(each_provider, start, home, monkeypatch):
    (home / "config.toml").write_text(PRICES.format(url=each_provider.base_url))
    monkeypatch.delenv("DLINE_BASE_URL")
    desk = start(provider="mine")
    desk.ask(prose(2_000))
    answer = desk.ask("And again")

    request = each_provider.requests[-1]
    fresh, read, written, output = request.usage
    assert read > 2_000
    assert answer.usage.prompt_tokens == request.tokens
    assert answer.total_cost_usd == pytest.approx((fresh + 0.1 * read + 1.25 * written + 5 * output) / 1_000)


def test_summaries_are_billed_and_statistics_outlive_the_conversation(provider, desk):
    provider.respond = lambda request: say(prose(500), cost=0.25)
    provider.script_summaries(say("They talked.", cost=0.125))
    for _ in range(3):
        desk.ask("Talk")
    desk.compact()
    assert desk.report.ledger.spend(desk.conversation.id).total_cost_usd == 0.875
    desk.session.delete("")
    assert [row["purpose"] for row in desk.report.ledger.rows()] == ["turn", "turn", "turn", "summary"]


@pytest.mark.parametrize(
    ("recording", "charges"),
    [("openrouter-cache-cost", [0.01355025, 0.00219855]), ("openrouter-stream-cost", [0.000837])],
)
def test_recorded_openrouter_charges_reach_the_ledger_exactly(database, ledger, recording, charges):
    for interaction in load(recording)[1]:
        network = rig.Network(replaying(interaction))
        provider = rig.connected(network, model="openrouter:any/model", context_window=200_000)
        Model(provider, database, "one").send(rig.request(), "turn", Cancel())
        provider.close()
    assert [row["cost_usd"] for row in ledger.rows()] == charges
    assert ledger.spend("one").total_cost_usd == sum(charges)
