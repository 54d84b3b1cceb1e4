"""Where compaction starts: the trigger rules and the warning."""

import math
from dataclasses import dataclass
from typing import Literal

K = 1_000
MARGIN_TOKENS = 5_500
FLOOR_TOKENS = 3_000
DEFAULT_HELD_BACK_TOKENS = 33_000
FULL_SCALE_WINDOW_TOKENS = 32_000
SMALL_WINDOW_TOKENS = 16_000
LOWEST_TRIGGER_TOKENS = 8_000
MAX_BRIEF_TOKENS = 20_000
WARNING_PERCENT = 20
STEP_DIVISOR = 10  # the trigger stays this part short of a size at which the price rises

type Bound = Literal["default", "percent", "point", "minimum", "maximum", "economy", "step", "lowest"]


@dataclass(frozen=True)
class Policy:
    """The settings that place the trigger. The reserves and `max_context` are in thousands of tokens."""

    rule: str = "default"  # default, reserve, economy, or a percentage such as "80%"
    automatic: bool = True
    point: int = 97
    min_reserve: int = 5
    max_reserve: int = 30
    max_context: int = 0


@dataclass(frozen=True)
class Budget:
    """How a window is divided: trigger + reserve + margin = window."""

    model_window: int
    window: int
    trigger: int
    bound: Bound  # what decided the trigger
    automatic: bool
    step: int | None = None  # the size past which the price rises

    @property
    def margin(self) -> int:
        return scaled(MARGIN_TOKENS, self.window)

    @property
    def reserve(self) -> int:
        return self.window - self.trigger - self.margin

    @property
    def patience(self) -> int:
        """From this size on, the task waits for its summary: half the reserve is used up."""
        size = self.trigger + self.reserve // 2
        return min(size, (self.trigger + self.step) // 2) if self.step and self.trigger < self.step else size

    @property
    def floor(self) -> int:
        """With less than this left, a round pauses for a compaction."""
        return scaled(FLOOR_TOKENS, self.window)

    @property
    def brief(self) -> int:
        """The most that code may add beside a summary."""
        return min(self.window // 10, self.trigger // 5, MAX_BRIEF_TOKENS)

    def within(self, model_window: int) -> "Budget":
        """The same proportions, for a model whose window proves to be smaller."""
        window = max(1, min(self.window, model_window))
        trigger = min(self.trigger * window // self.window, window - scaled(MARGIN_TOKENS, window))
        return Budget(model_window, window, trigger, self.bound, self.automatic)

    def warning(self, used: int) -> str:
        budget = self.trigger if self.automatic else self.window
        percent = max(0, 100 * (budget - used) // budget)
        if percent >= WARNING_PERCENT:
            return ""
        if self.automatic:
            return f"{percent}% until auto-compact"
        return f"Context low ({percent}% remaining) · Run /compact to compact & continue"


def scaled(tokens: int, window: int) -> int:
    """A fixed amount, shrunk in proportion for a small window."""
    return tokens * min(window, FULL_SCALE_WINDOW_TOKENS) // FULL_SCALE_WINDOW_TOKENS


def divide(
    model_window: int | None, policy: Policy, break_even: float = math.inf, step: int | None = None
) -> Budget | None:
    """Place the trigger, if the window is known. `break_even` is the size at which a summary pays."""
    limits = [limit for limit in (model_window, policy.max_context * K) if limit]
    if not limits:
        return None
    window = min(limits)
    trigger, bound = _trigger(window, policy, break_even)
    if step and policy.rule in ("default", "economy") and (short := step - step // STEP_DIVISOR) < trigger:
        trigger, bound = short, "step"
    lowest = max(1, min(window // 4, LOWEST_TRIGGER_TOKENS))
    if trigger < lowest:
        trigger, bound = lowest, "lowest"
    return Budget(model_window or window, window, trigger, bound, policy.automatic, step)


def _trigger(window: int, policy: Policy, break_even: float) -> tuple[int, Bound]:
    usable = window - scaled(MARGIN_TOKENS, window)
    minimum = scaled(policy.min_reserve * K, window)
    if policy.rule == "reserve":
        reserve = window * (100 - policy.point) // 100
        maximum = scaled(policy.max_reserve * K, window)
        if reserve < minimum:
            return usable - minimum, "minimum"
        if reserve > maximum:
            return usable - maximum, "maximum"
        return usable - reserve, "point"
    if policy.rule.endswith("%"):
        trigger = window * int(policy.rule[:-1]) // 100
        return (trigger, "percent") if trigger <= usable - minimum else (usable - minimum, "minimum")
    trigger = window - min(DEFAULT_HELD_BACK_TOKENS, window // 2)
    if policy.rule == "economy" and break_even < trigger:
        return int(break_even), "economy"
    return trigger, "default"
