"""`/autocompact`: the rule and its four amounts, beside the trigger and the grid that they give."""

from dataclasses import dataclass

from dline_jupyter.agent.sizing import policy_of
from dline_jupyter.context.budget import (
    DEFAULT_HELD_BACK_TOKENS,
    FULL_SCALE_WINDOW_TOKENS,
    Budget,
    K,
    Policy,
)
from dline_jupyter.context.forecast import Forecast
from dline_jupyter.context.reading import Reading
from dline_jupyter.session.report import Report
from dline_jupyter.settings import Dline
from dline_jupyter.settings.schema import MAX_CAP_THOUSANDS, MAX_PERCENT, RESERVE_SETTINGS
from dline_jupyter.views.html import blocks, numbers, style
from dline_jupyter.views.html.blocks import Block, Fact
from dline_jupyter.views.html.tags import Child, Html, join, tag
from dline_jupyter.views.panels.squares import caution, cells
from dline_jupyter.views.widgets.panel import Panel
from dline_jupyter.views.widgets.surface import Gesture

TITLE = "Auto Compact"
PURPOSE = "Automatically compress conversation history."
RULES = {"default": "Default", "percent": "Percent", "reserve": "Reserve", "economy": "Economy"}
SETTINGS = ("autocompact", *RESERVE_SETTINGS, "max_context")
FIRST_PERCENT = "80%"
RESERVE_TRACK_THOUSANDS = 100
UNKNOWN_WINDOW_TRACK_THOUSANDS = 1_000


@dataclass(frozen=True)
class Slider:
    setting: str
    label: str
    unit: str
    lowest: int = 0


PERCENT = Slider("autocompact", "Compact at (%)", "%", 1)
POINT = Slider("compression_point", "Compression point (%)", "%", 1)
MINIMUM = Slider("min_reserve", "Minimum reserve", "K")
MAXIMUM = Slider("max_reserve", "Maximum reserve", "K")
CAP = Slider("max_context", "Maximum context", "K")
DECIDERS = {"percent": PERCENT, "point": POINT, "minimum": MINIMUM, "maximum": MAXIMUM}


class Sliders(Panel):
    """The panel of `/autocompact`. A drag changes the settings, and the panel follows them."""

    def __init__(self, report: Report, settings: Dline) -> None:
        self._settings = settings
        self._track_ends: dict[Slider, int] = {}
        super().__init__(report, settings)

    def respond(self, action: Gesture) -> None:
        settings = self._settings
        match action:
            case Gesture("save"):
                self.save(settings, [name for name in settings.unsaved() if name in SETTINGS])
            case Gesture("autocompact", "percent"):
                settings.autocompact = settings.rule if settings.rule.endswith("%") else FIRST_PERCENT
            case Gesture("min_reserve", value) if settings.rule.endswith("%"):
                settings.change({"min_reserve": value, "autocompact": settings.autocompact})
            case Gesture(name, value):
                settings.change({name: value})

    def follow_conversation(self) -> None:
        self.redraw()

    def content(self, *, live: bool) -> Block:
        policy = policy_of(self._settings)
        reading = self.report.reading()
        state = "on" if policy.automatic else "off"
        if live:
            switch = tag("input", type="checkbox", role="switch", checked=policy.automatic, **_SWITCH)
            aside = join(style.button("Save", "save", title="Write these settings to config.toml"), switch)
        else:
            aside = style.badge(state, style.GREEN if policy.automatic else style.GREY)
        if policy.automatic:
            controls = self._controls(policy, reading) if live else _values(policy)
            trigger = _trigger(reading.budget, policy) if reading.budget else None
            top = blocks.columns(
                controls, trigger and blocks.stack(trigger, _forecast(self.report.forecast()))
            )
        else:
            top = blocks.note(
                "While it is off, the oldest turns are left out once the window is nearly full."
            )
        purpose = Block(tag("div", blocks.note(PURPOSE).html, style="margin-top:-8px;"), PURPOSE)
        body = blocks.stack(purpose, top, self.outcome if live else None, cells(reading), caution(reading))
        return blocks.titled(TITLE, Block(aside, state), body)

    def _controls(self, policy: Policy, reading: Reading) -> Block:
        rule = "percent" if policy.rule.endswith("%") else policy.rule
        budget = reading.budget
        decider = DECIDERS.get(budget.bound) if budget else None
        cap_end = -(-budget.model_window // K) if budget else UNKNOWN_WINDOW_TRACK_THOUSANDS
        ends = {MINIMUM: RESERVE_TRACK_THOUSANDS, MAXIMUM: RESERVE_TRACK_THOUSANDS}
        ends[CAP] = min(cap_end, MAX_CAP_THOUSANDS)
        rows = [_row("Rule", blocks.segments("autocompact", RULES, rule))]
        for slider, value in _amounts(policy).items():
            # A track never shrinks, or its handle would run away from the pointer.
            end = max(value, ends.get(slider, MAX_PERCENT), self._track_ends.get(slider, 0))
            self._track_ends[slider] = end
            applies = rule == "reserve" or slider in (CAP, PERCENT) or (rule, slider) == ("percent", MINIMUM)
            rows.append(_slider(slider, value, end, applies=applies, decides=slider is decider))
        return Block(join(rows))


_SWITCH = {"class_": "dline-switch", "aria_label": TITLE, "data_action": "autocompact"}


def reason(budget: Budget, policy: Policy) -> str:
    """Which bound decides the trigger."""
    wanted = f"the compression point asks for a reserve of {budget.window * (100 - policy.point) // 100:,}"
    held = (
        "half the window" if budget.window < 2 * DEFAULT_HELD_BACK_TOKENS else f"{DEFAULT_HELD_BACK_TOKENS:,}"
    )
    match budget.bound:
        case "default" if policy.rule == "economy":
            return "The default rule decides: compacting sooner is not known to save money."
        case "default":
            return f"The default rule decides: it holds back {held}."
        case "economy":
            return "The price decides: from this size on, a summary pays for itself."
        case "step":
            return f"The price decides: it rises past {budget.step:,} tokens."
        case "percent":
            return f"The percentage decides: {policy.rule} of the window."
        case "point":
            return "The compression point decides: its reserve lies between the minimum and the maximum."
        case "minimum" if policy.rule != "reserve":
            return f"The minimum reserve decides: {policy.rule} would leave less."
        case "minimum":
            return f"The minimum reserve decides: {wanted}, which is less."
        case "maximum":
            return f"The maximum reserve decides: {wanted}, which is more."
        case "lowest":
            return "The lowest trigger decides: these settings would leave no room to work."


def _amounts(policy: Policy) -> dict[Slider, int]:
    amounts = {POINT: policy.point, MINIMUM: policy.min_reserve, MAXIMUM: policy.max_reserve}
    # The percentage comes last, so that no slider moves when a drag selects the reserve rule.
    percent = {PERCENT: int(policy.rule[:-1])} if policy.rule.endswith("%") else {}
    return amounts | {CAP: policy.max_context} | percent


def _values(policy: Policy) -> Block:
    facts = [
        Fact(slider.label, "no cap" if slider is CAP and not value else f"{value}{slider.unit}")
        for slider, value in _amounts(policy).items()
        if slider is not PERCENT
    ]
    return blocks.listing([Fact("Rule", policy.rule), *facts])


def _row(label: Child, *controls: Child, key: str = "rule") -> Html:
    width = "flex:1 1 40px;max-width:158px;" if key == "rule" else "flex:0 0 158px;"
    name = tag("span", label, style=f"{width}white-space:nowrap;")
    look = "font-size:13px;min-height:32px;flex-wrap:wrap;gap:0 8px;"
    return tag("div", name, *controls, data_key=key, style=style.ROW + look)


def _slider(slider: Slider, value: int, end: int, *, applies: bool, decides: bool) -> Html:
    label = tag("span", slider.label, style=style.STRONG if decides else None if applies else style.MUTED)
    filled = f"--dline-filled:{100 * (value - slider.lowest) / (end - slider.lowest):.1f}%;"
    track = tag(
        "input",
        type="range",
        min=slider.lowest,
        max=end,
        value=value,
        class_="dline-track" if applies else "dline-track dline-idle",
        style=filled,
        title="0 is no cap" if slider is CAP else None if applies else "Moving this selects the reserve rule",
        aria_label=slider.label,
        data_action=slider.setting,
    )
    box = tag(
        "input",
        type="text",
        inputmode="numeric",
        value=value,
        class_="dline-field",
        style="width:52px;padding:1px 6px;text-align:right;",
        aria_label=slider.label,
        data_action=slider.setting,
        data_settled=True,
    )
    unit = tag("span", slider.unit, style=style.MUTED + style.SMALL + "width:10px;margin-left:-4px;")
    return _row(label, track, box, unit, key=slider.setting)


def _forecast(forecast: Forecast | None) -> Block | None:
    if not forecast:
        return None
    facts = [
        Fact("Under this rule", numbers.dollars(forecast.cost_usd), _summaries(forecast.summaries)),
        Fact(
            "This conversation did cost",
            numbers.dollars(forecast.real_cost_usd),
            _summaries(forecast.real_summaries),
        ),
    ]
    return blocks.tiles(facts, across=2)


def _summaries(count: int) -> str:
    return "1 summary" if count == 1 else f"{count:,} summaries"


def _trigger(budget: Budget, policy: Policy) -> Block:
    shares = [
        (budget.trigger, style.BLUE, "trigger"),
        (budget.reserve, style.AMBER, "reserve"),
        (budget.margin, style.GREY, "margin"),
    ]
    terms = [f"{size:,} {name}" for size, _, name in shares]
    share = f"tokens, {budget.trigger / budget.window:.0%} of {numbers.tokens(budget.window)}"
    remarks = [reason(budget, policy)]
    if budget.window < budget.model_window:
        remarks.append(f"Maximum context caps the model's {numbers.tokens(budget.model_window)}.")
    if budget.window < FULL_SCALE_WINDOW_TOKENS:
        remarks.append(
            f"In this small window, reserves shrink to {budget.window / FULL_SCALE_WINDOW_TOKENS:.0%}."
        )
    keys = (
        tag("span", blocks.swatch(colour), " ", style.muted(term))
        for (_, colour, _), term in zip(shares, terms, strict=True)
    )
    figure = tag(
        "span", f"{budget.trigger:,}", class_="dline-trigger", style=style.STRONG + "font-size:22px;"
    )
    html = tag(
        "div",
        blocks.note("Compacts at").html,
        tag("div", figure, " ", style.muted(share)),
        blocks.divided_bar((size, colour, f"{name}: {size:,}") for size, colour, name in shares),
        tag("div", keys, style=blocks.WRAPPING + "gap:0 14px;"),
        tag("div", " ".join(remarks), style="font-size:13px;margin-top:6px;min-height:39px;"),
        style=f"padding:10px 14px;border-radius:6px;background-color:{style.WASH};",
    )
    text = f"Compacts at {budget.trigger:,} {share}: {' + '.join(terms)}.\n{' '.join(remarks)}"
    return Block(html, text)
