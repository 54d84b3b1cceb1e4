import subprocess
import sys
from datetime import datetime

import pytest

from dline_jupyter.messages import Usage
from dline_jupyter.providers.catalogue import listed_prices
from dline_jupyter.settings.config import Prices
from dline_jupyter.usage.pricing import catalogue_window, price

MILLION = 1_000_000
CACHED = Usage(input_tokens=1_000, cache_read_tokens=20_000, cache_write_tokens=4_000, output_tokens=500)
MINE = Prices(input=0.002, output=0.01, cache_read=0.0002, cache_write=0.0025)
MINE_WITHOUT_CACHE = Prices(input=0.002, output=0.01)


def cost(usage=CACHED, model="claude-haiku-4-5", at="2027-01-04T12:00Z", **given):
    given = {"vendor": None, "prices": None, "reported": None} | given
    at = datetime.fromisoformat(at)
    return price(usage, model=model, listed=listed_prices(model, at), at=at, **given)


@pytest.mark.parametrize("reported", [0.0, 0.01355025])
def test_reported_cost_comes_first_and_zero_is_a_price(reported):
    assert cost(reported=reported, prices=MINE, vendor="anthropic") == reported


def test_users_prices_come_before_any_list():
    by_hand = 0.002 + 0.004 + 0.01 + 0.005
    assert cost(prices=MINE, vendor="anthropic") == pytest.approx(by_hand)
    assert cost(prices=MINE, model="deepseek-flash") == pytest.approx(by_hand)


def test_cache_hit_without_a_cache_price_passes_to_the_next_step():
    assert cost(prices=MINE_WITHOUT_CACHE, vendor="anthropic") == cost(vendor="anthropic")
    assert cost(prices=MINE_WITHOUT_CACHE) is None


def test_cache_price_of_zero_is_a_price():
    assert cost(Usage(1_000, 20_000), prices=Prices(0.002, 0.01, cache_read=0)) == pytest.approx(0.002)


def test_cache_write_without_its_own_price_costs_what_input_does():
    assert cost(Usage(1_000, 0, 4_000, 500), prices=MINE_WITHOUT_CACHE) == pytest.approx(0.015)


@pytest.mark.parametrize(
    ("model", "miss", "hit", "output"),
    [
        ("deepseek-flash", 0.30, 0.006, 1.20),
        ("deepseek-v4-flash", 0.30, 0.006, 1.20),
        ("deepseek-v4.1-flash", 0.30, 0.006, 1.20),
        ("deepseek-v4-pro", 1.32, 0.044, 3.96),
    ],
)
def test_deepseek_prices_miss_hit_and_output_apart(model, miss, hit, output):
    usages = [Usage(input_tokens=MILLION), Usage(cache_read_tokens=MILLION), Usage(output_tokens=MILLION)]
    costs = [cost(usage, model, "2027-01-04T02:00Z", vendor="deepseek") for usage in usages]
    assert costs == pytest.approx([miss, hit, output])


@pytest.mark.parametrize(
    ("at", "dollars"),
    [
        ("2027-01-04T00:59:59Z", 0.15),
        ("2027-01-04T01:00:00Z", 0.30),
        ("2027-01-04T03:59:59Z", 0.30),
        ("2027-01-04T04:00:00Z", 0.15),
        ("2027-01-04T05:59:59Z", 0.15),
        ("2027-01-04T06:00:00Z", 0.30),
        ("2027-01-04T09:59:59Z", 0.30),
        ("2027-01-04T10:00:00Z", 0.15),
        pytest.param("2027-01-02T02:00Z", 0.15, id="Saturday"),
        pytest.param("2027-01-03T07:00Z", 0.15, id="Sunday"),
        pytest.param("2027-01-01T02:00Z", 0.30, id="a holiday on a Friday"),
        pytest.param("2027-01-03T18:00-08:00", 0.30, id="Sunday in Los Angeles is Monday in UTC"),
    ],
)
def test_deepseek_is_half_price_outside_the_weekday_peaks(at, dollars):
    assert cost(Usage(MILLION), "deepseek-flash", at, vendor="deepseek") == pytest.approx(dollars)


def test_catalogue_bills_each_cached_token_once():
    per_million = 1_000 * 1 + 20_000 * 0.10 + 4_000 * 1.25 + 500 * 5
    assert cost(vendor="anthropic") == pytest.approx(per_million / MILLION)


def test_catalogue_tier_goes_by_the_whole_prompt():
    usage = Usage(input_tokens=100_000, cache_read_tokens=200_000, output_tokens=1_000)
    assert cost(usage, "gpt-6-astra", vendor="openai") == pytest.approx(2 * 1 + 2 * 0.2 + 1.5 * 0.05)


@pytest.mark.parametrize(
    ("model", "vendor"), [("claude-haiku-4-5", None), ("unheard-of", "anthropic"), ("gpt-6-astra", "nobody")]
)
def test_model_away_from_its_vendor_or_unknown_is_unpriced(model, vendor):
    assert cost(model=model, vendor=vendor) is None
    assert catalogue_window(model, vendor) is None


def test_embedded_model_is_free():
    assert cost(model="local:any", vendor="local") == 0


def test_catalogue_knows_windows():
    assert catalogue_window("claude-haiku-4-5", "anthropic") == 200_000


def test_catalogue_is_imported_only_when_it_is_needed():
    script = """
import sys, datetime
from dline_jupyter.usage.pricing import *
from dline_jupyter.providers.catalogue import listed_prices
now = datetime.now()
for model, vendor, reported in [
    ("m", None, None), ("m", "local", None), ("deepseek-flash", "deepseek", None), ("m", "openrouter", 0.1)
]:
    listed = listed_prices(model, now)
    price(Usage(1), model=model, vendor=vendor, prices=None, listed=listed, reported=reported, at=now)
assert "genai_prices" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
