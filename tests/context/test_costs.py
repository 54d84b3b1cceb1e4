"""What follows from the model of costs: clearing, the cache's lifetime, the price step and the forecast."""

import itertools
import json
import random
import time

import pytest

from dline_jupyter.archive.entries import Clearing
from dline_jupyter.context.budget import Policy, divide
from dline_jupyter.errors import Stopped
from dline_jupyter.events import Metered, Notice, TextDelta
from dline_jupyter.messages import Usage
from dline_jupyter.providers import tariff
from dline_jupyter.providers.base import Endpoint
from tests.scripted import call
from tests.sessions import offer, prose
from tests.sessions import start as start

PRICES = {"input": 2e-3, "cache_read": 0.1e-3, "cache_write": 2.5e-3, "output": 10e-3}


@pytest.fixture
def wait(monkeypatch):
    """Lets time pass, for Dline and for the provider."""
    real, passed = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real() + sum(passed))
    return passed.append


@pytest.fixture
def priced(provider, start, home):
    provider.use(protocol="anthropic", model="claude-sonnet-5-6")
    prices = "".join(f"{name} = {price}\n" for name, price in PRICES.items())
    (home / "config.toml").write_text(
        f'provider = "p"\n[providers.p]\nbase_url = "{provider.base_url}"\n'
        f'[providers.p.prices."{provider.model}"]\n{prices}'
    )
    desk = start()
    offer("make", lambda arguments, _: prose(json.loads(arguments)["tokens"], "Opening line\n"))
    return desk


def work(desk, provider, results, **more):
    provider.script(
        *(
            call("make", tokens=size, n=provider.count + n, **more).but(thinking="Hmm.")
            for n, size in enumerate(results)
        ),
        "Done.",
    )
    desk.ask("Go on")


def clearings(desk):
    return sum(isinstance(node.entry, Clearing) for node in desk.conversation.path)


def billed(provider):
    def dollars(request):
        write = 4e-3 if request.caches_long else PRICES["cache_write"]
        prices = PRICES["input"], PRICES["cache_read"], write, PRICES["output"]
        return sum(count * price for count, price in zip(request.usage, prices, strict=True)) / 1_000

    return sum(map(dollars, provider.requests))


@pytest.mark.parametrize(("pause", "cleared"), [(200, False), (400, True)])
def test_context_whose_cache_has_expired_is_cleared_at_once_arguments_too(
    priced, provider, wait, pause, cleared
):
    work(priced, provider, [2_000] * 12, content=prose(1_000, "import os\n"))
    wait(pause)
    priced.ask("And now?")
    _, reply, result, *_ = provider.turns[-1].messages
    assert (provider.turns[-1].tokens < 20_000) == cleared and not provider.refusals
    if cleared:
        assert reply.calls[0].input["tokens"] == 2_000 and "import os" in reply.calls[0].input["content"]
        assert "Opening line" in result.text and all(
            "recall(id=" in text for text in (result.text, reply.calls[0].arguments)
        )
        assert priced.seen(Metered)[-1].used == pytest.approx(provider.turns[-1].tokens, rel=0.03)


def test_placeholder_that_the_model_copies_into_a_call_is_refused(priced, provider, wait, tmp_path):
    priced.settings.permission_mode = "auto"
    work(priced, provider, [2_000] * 12, content=prose(1_000))
    wait(400)
    provider.respond = lambda request: (
        "Done."
        if request.last.role == "tool"
        else call("write", path="a.py", content=request.messages[1].calls[0].input["content"])
    )
    priced.ask("Write it again")
    assert "placeholder" in provider.turns[-1].last.text and not (tmp_path / "a.py").exists()


def test_warm_cache_is_rewritten_only_when_that_pays_and_keeps_its_start(priced, provider):
    provider.script(*[prose(9_000)] * 10)
    for _ in range(10):
        priced.ask("Talk")
    work(priced, provider, [3_000] * 12)
    assert priced.conversation.context.used > 130_000 and not clearings(priced)
    priced.session.clear()
    work(priced, provider, [2_500] * 75)
    drops = [
        later for earlier, later in itertools.pairwise(provider.turns[-75:]) if later.tokens < earlier.tokens
    ]
    assert clearings(priced) == len(drops) == 2 and not provider.refusals
    assert drops[1].usage.cache_read_tokens > 1.5 * drops[0].usage.cache_read_tokens


@pytest.mark.parametrize(
    ("setting", "pause", "is_long"),
    [("auto", 30, False), ("auto", 720, True), ("auto", 5_400, False), ("5m", 720, False), ("1h", 30, True)],
)
def test_longer_lifetime_is_bought_where_pauses_say_that_it_pays_and_is_priced(
    priced, provider, wait, setting, pause, is_long
):
    priced.settings.cache_lifetime = setting
    for _ in range(8):
        work(priced, provider, [200, 200])
        wait(pause)
    assert (
        provider.turns[-1].caches_long == is_long and len(provider.requests) == 24 and not provider.refusals
    )
    assert priced.report.ledger.spend(priced.conversation.id).total_cost_usd == pytest.approx(
        billed(provider)
    )


def test_long_writes_past_a_price_step_cost_what_the_catalogue_says():
    haiku = Endpoint("anthropic", "claude-haiku-5-5", "", "anthropic", vendor="anthropic")
    assert tariff.cost(haiku, Usage(cache_write_tokens=50_000), None, 50_000) == pytest.approx(0.05 * 0.2)
    assert tariff.cost(haiku, Usage(cache_write_tokens=150_000), None, 150_000) == pytest.approx(0.15 * 1)


@pytest.mark.parametrize(
    ("vendor", "model", "window", "trigger"),
    [
        ("anthropic", "claude-haiku-5-5", 200_000, 90_000),
        ("anthropic", "claude-sonnet-5-6", 200_000, 167_000),
        ("openai", "gpt-6.2-sol", 922_000, 244_800),
    ],
)
def test_default_trigger_stays_short_of_a_price_step_and_so_does_the_task(vendor, model, window, trigger):
    step = tariff.rates(Endpoint(vendor, model, "", "anthropic", vendor=vendor)).step
    budget = divide(window, Policy(), step=step)
    assert budget.trigger == trigger and budget.patience < (step or window)
    assert divide(window, Policy("90%"), step=step).trigger == window * 9 // 10


@pytest.mark.parametrize("pauses", [[30], [30, 30, 720, 720, 5_400]], ids=["steady", "pauses"])
@pytest.mark.parametrize("rule", ["default", "economy", "30%"])
def test_forecast_is_within_a_tenth_of_the_real_bill_under_its_own_rule_and_under_another(
    priced, provider, wait, rule, pauses
):
    provider.summarize = lambda request: prose(2_000)
    for _ in range(10):  # so that both sessions know the user's pace
        work(priced, provider, [50] * 5)
        wait(pauses[provider.count % len(pauses)])

    def session(rule):
        priced.settings.autocompact = rule
        priced.session.clear()
        chance = random.Random(1)
        for _ in range(40):
            work(
                priced,
                provider,
                [chance.choice([50, 150, 3_000]) for _ in range(chance.randint(0, 6))],
                code=prose(150),
            )
            provider.say(prose(600))
            priced.ask("Explain")
            wait(chance.choice(pauses))
        return priced.report.forecast()

    session("50%")
    priced.settings.autocompact = rule
    foreseen, real = priced.report.forecast(), session(rule)
    assert real.cost_usd == pytest.approx(real.real_cost_usd, rel=0.1)
    assert abs(real.summaries - real.real_summaries) <= 1
    assert foreseen.cost_usd == pytest.approx(real.real_cost_usd, rel=0.2)


def test_interrupted_stream_is_priced_by_the_meters_estimate(priced, provider):
    provider.use(protocol="openai-chat")
    priced.session.enter(None)
    priced.ask(prose(5_000))
    first = priced.report.ledger.spend(priced.conversation.id)

    def interrupt(event):
        if isinstance(event, TextDelta):
            raise KeyboardInterrupt

    priced.listeners.append(interrupt)
    provider.say(prose(300))
    with pytest.raises(Stopped):
        priced.ask("More")
    cut = priced.report.ledger.spend(priced.conversation.id) - first
    assert (cut.requests, cut.unpriced_requests) == (1, 0) and cut.total_cost_usd > 0
    assert cut.usage.prompt_tokens == pytest.approx(provider.turns[-1].tokens, rel=0.03)


@pytest.mark.parametrize("seed", range(12))
def test_meter_is_within_three_percent_after_any_mix_of_short_prompts_and_large_pastes(
    each_provider, start, seed
):
    chance = random.Random(seed)
    each_provider.use(factor=chance.uniform(0.95, 1.35))
    desk = start()
    each_provider.say(prose(chance.choice([600, 5_500])))
    desk.ask("Explain")
    system, estimates = desk.report.reading().system, []
    each_provider.respond = lambda request: (
        estimates.append(desk.conversation.context.used / request.tokens) or "Ok."
    )
    for _ in range(3):
        for _ in range(chance.choice([1, 5, 40])):
            desk.ask("ok, go on")
        desk.ask(prose(chance.choice([2_000, 15_000])))
    assert [ratio for ratio in estimates if abs(ratio - 1) > 0.03] == []
    assert desk.report.reading().system == system


def test_no_turn_is_left_out_before_the_warning_has_been_shown(provider, start):
    desk = start(autocompact="off", max_context=32)
    for _ in range(16):
        provider.say(prose(2_000))
        desk.ask("More")
    first = next(
        at
        for at, event in enumerate(desk.events)
        if isinstance(event, Notice) and "no longer sees" in event.text
    )
    assert [event.warning for event in desk.events[:first] if isinstance(event, Metered)][-1].startswith(
        "Context low"
    )
    assert not provider.refusals
