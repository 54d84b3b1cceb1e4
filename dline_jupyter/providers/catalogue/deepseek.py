"""DeepSeek."""

from datetime import UTC, datetime

from dline_jupyter.messages import Request
from dline_jupyter.providers.families import DEEPSEEK_WINDOW_TOKENS, Family
from dline_jupyter.providers.profile import Profile
from dline_jupyter.settings.config import Prices

EFFORTS = {"low": "low", "medium": "high", "high": "high", "xhigh": "high", "max": "max"}
# Per 1,000 tokens at the peak: input, output and cache read. genai-prices charges these at weekends too.
PEAK_PRICES = {
    **dict.fromkeys(
        ("deepseek-flash", "deepseek-v4-flash", "deepseek-v4.1-flash"), (0.0003, 0.0012, 0.000006)
    ),
    "deepseek-v4-pro": (0.00132, 0.00396, 0.000044),
}
PEAK_HOURS_UTC = (*range(1, 4), *range(6, 10))
SATURDAY = 5


def _prices(model: str, at: datetime) -> Prices | None:
    if not (peak := PEAK_PRICES.get(model.lower())):
        return None
    at = at.astimezone(UTC)
    share = 1 if at.weekday() < SATURDAY and at.hour in PEAK_HOURS_UTC else 0.5
    return Prices(*(share * dollars for dollars in peak))


def _reasoning(request: Request, family: Family) -> dict[str, object]:
    if request.effort == "off":
        return {"thinking": {"type": "disabled"}}
    return {"reasoning_effort": EFFORTS[request.effort]}


PROFILE = Profile(
    "deepseek",
    "https://api.deepseek.com",
    vendor="deepseek",
    key_variables=("DEEPSEEK_API_KEY",),
    pattern=r"deepseek-[^/:]+",
    models=("deepseek-flash", "deepseek-v4-pro"),
    window=DEEPSEEK_WINDOW_TOKENS,
    listed_prices=_prices,
    reasoning=_reasoning,
    demands_reasoning=True,
)
