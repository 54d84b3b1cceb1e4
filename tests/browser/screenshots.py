"""The README's pictures. Only `scripts/screenshots` runs this file."""

import json
from pathlib import Path

from tests.browser.lab import LOAD
from tests.scripted import call, fail, say

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "docs/images"
PRICES = """
[providers.demo]
base_url = "{}"
prices.scripted-demo = {{ input = 0.003, output = 0.015, cache_read = 0.0003, cache_write = 0.00375 }}
"""
DATA = """
import numpy as np, pandas as pd
dice = np.random.default_rng(3)
days = pd.date_range("2026-01-01", "2026-12-31")
year = np.linspace(0, 1, 365)
growth = {"North": 0.1, "South": 0.9, "West": -0.2}
sales = pd.concat(
    pd.DataFrame({"day": days, "region": name, "revenue": dice.normal(400 + 400 * rate * year, 60)})
    for name, rate in growth.items()
)
reviews = pd.Series([f"My review of order {number}." if number % 25 else None for number in range(1_200)])
"""
ROWS = """\
from typing import Literal
from dline_jupyter import ask_each
moods = ask_each("How does this customer feel?", reviews, Literal["good", "bad"])"""
PLOT = """\
monthly = sales.pivot_table("revenue", sales.day.dt.month, "region", "sum")
monthly.plot(figsize=(7.5, 2.3), title="Revenue by month", xlabel="Month", ylabel="€")
print((monthly.iloc[-1] / monthly.iloc[0] - 1).map("{:+.0%}".format).to_dict())"""


def conclusion(request):
    result = next(message.text for message in reversed(request.messages) if message.call_id)
    change = json.loads(result.splitlines()[0].replace("'", '"'))
    return (
        f"**South** grew fastest: December's revenue was {change['South']} on January's, against "
        f"{change['North']} in North and {change['West']} in West. The totals are in `monthly`."
    )


def rating(request):
    if "order 13" in request.text:
        return fail(400, "The content filter refused this text.")
    return say('{"value": "good"}', delay=0.02)


def test_take_the_pictures(lab, provider, home, monkeypatch):
    provider.use(model="scripted-demo", window=64_000)
    (home / "config.toml").write_text(PRICES.format(provider.base_url))
    monkeypatch.delenv("DLINE_BASE_URL")
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    IMAGES.mkdir(exist_ok=True)
    prompts = "%dline Which region in sales grew fastest? Plot it.", "%dline Audit every month."
    notebook = lab.open(LOAD + DATA, *prompts, "%context", ROWS, "%dline /stats sample", width=1_080)
    notebook.width(1_080, 1_400)

    def picture(name, index):
        notebook.run(index)
        notebook.output(index).locator(".dline").first.wait_for()
        notebook.select(0)
        notebook.page.mouse.move(0, 0)
        notebook.page.wait_for_timeout(1_500)
        notebook.screenshot(IMAGES / f"{name}.png", index)

    notebook.run(0)
    provider.call("python", code=PLOT)
    provider.respond = conclusion
    picture("turn", 1)
    for step in range(75):
        code = f"print(sales[sales.day.dt.month == {step % 12 + 1}].head({20 + step * 7 % 60}).to_string())"
        provider.script(
            say("This month's rows look sound, so I'll go on to the next. " * 25) + call("python", code=code)
        )
    provider.say("Every month adds up.")
    notebook.run(2)
    notebook.evaluate("cells[2].model.outputs.clear()")
    picture("context", 3)
    provider.respond = rating
    picture("rows", 4)
    notebook.theme("dark")
    picture("stats", 5)
    assert not notebook.errors and not provider.refusals
