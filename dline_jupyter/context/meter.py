"""Estimating the next request from the usage reported for the last one."""

from dline_jupyter.archive.entries import Calibration, Setup
from dline_jupyter.context.tokens import CHARACTERS_PER_TOKEN, MESSAGE_TOKENS, ROUGH_CHARACTERS
from dline_jupyter.messages import Usage

# No tokenizer is further from tiktoken than this, so a step outside it was not plain growth.
RATIO_RANGE = (0.5, 2.5)
MEMORY_TOKENS = 20_000  # a step's weight in the ratio halves with this much newer text
PRIOR_TOKENS = 30  # the weight of the ratio that a conversation starts with
CONVINCING_TOKENS = 200  # having seen this much halves the first doubt
DOUBT = 0.05  # how far one step's ratio strays from the learned one
FIRST_DOUBT = 0.3  # and how much further before any is learned: Claude counts a quarter more than tiktoken
SHORT_MESSAGE_TOKENS = 60  # what a provider adds to such a message outweighs how it counts the text
FRAMING_RANGE = (-8, 60)
FRAMING_WEIGHT = 0.3  # of the latest step
HIDDEN_SETUP_TOKENS = 2_000  # the most that a provider adds of its own, such as instructions for tool use


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


class Meter:
    """Takes tiktoken counts, and gives sizes in the model's own tokens."""

    def __init__(self) -> None:
        self.counted = 0  # every message that is sent
        self.scale = 1.0  # the model's tokens per counted token, over all those messages
        self.measured = False
        self.setup = 0  # the system prompt and tools, in the model's tokens
        self._setup: Setup | None = None
        self._known = 0.0  # the size of the messages up to the last report or edit
        self._new = 0  # counted since then
        self._new_messages = 0
        self._framing = 0.0  # what the provider adds to each message, beyond what is counted
        # The last reply's count and its billed size, until the next request bears them out.
        self._reply = (0, 0)
        self._system = 0
        self._anchored = False  # `_known` comes straight from a report
        self._unsure = 0  # thinking in `_known`, which some providers leave out of the next request
        self._seen = self._weight = float(PRIOR_TOKENS)

    @property
    def ratio(self) -> float:
        """The model's tokens per counted token, in what was added lately."""
        return self._seen / self._weight

    @property
    def cautious(self) -> float:
        """The ratio to allow for in text that the model has not counted yet."""
        unknown = CONVINCING_TOKENS / (CONVINCING_TOKENS + self._weight - PRIOR_TOKENS)
        return max(self.scale, self.ratio) * (1 + DOUBT + FIRST_DOUBT * unknown)

    @property
    def tolerance(self) -> int:
        """By how much `used` may prove too low."""
        setup = 0 if self.measured else self._setup_counted
        unmeasured = self._new if self._anchored else self.counted + setup
        return round(unmeasured * (self.cautious - self.ratio))

    @property
    def used(self) -> int:
        return self.setup + round(self._known + self._new * self.ratio + self._new_messages * self._framing)

    @property
    def system(self) -> int:
        """The system prompt's part of the setup. What the provider adds goes to the tools."""
        if not self._setup or not self._setup.tools:
            return self.setup
        return min(self.setup, self._system)

    def calibration(self) -> Calibration:
        return Calibration(self.ratio, self.setup / max(1, self._setup_counted))

    def set_up(self, setup: Setup) -> None:
        if not self._setup or self._setup.origin != setup.origin:
            self.scale = setup.calibration.ratio
            self._seen = self.scale * PRIOR_TOKENS
            self._weight = PRIOR_TOKENS
            self._framing = 0.0
        self._system = round(setup.system_tokens * setup.calibration.ratio)
        self._setup = setup
        self.setup = round(self._setup_counted * setup.calibration.setup_ratio)
        self.measured = False
        self.edit(self.counted)

    def add(self, counted: int) -> None:
        self.counted += counted
        self._new += counted
        self._new_messages += 1

    def edit(self, counted: int) -> None:
        """What is sent was rewritten, so the last report no longer describes it."""
        self.counted = counted
        self._known = counted * self.scale
        self._new = self._new_messages = 0
        self._anchored = False

    def report(self, usage: Usage, reply: int, *, thought: bool) -> None:
        """The messages so far took `usage`, and the reply to them, counted as `reply`, joins them."""
        # A conversation's first reply may have been sized by its length alone.
        is_counted = self.measured or reply > ROUGH_CHARACTERS // CHARACTERS_PER_TOKEN + MESSAGE_TOKENS
        if not self.measured:
            self._measure_setup(usage.prompt_tokens)
        messages = max(0, usage.prompt_tokens - self.setup)
        if self._anchored and self._new > self._unsure:
            self._learn(messages - self._known)
        if self.counted:
            self.scale = _within(messages / self.counted, *RATIO_RANGE)
        plausible = usage.output_tokens >= (reply - MESSAGE_TOKENS) * RATIO_RANGE[0]
        self._known = messages + (usage.output_tokens if plausible else reply * self.ratio)
        self._new = self._new_messages = 0
        self._anchored = plausible or reply < SHORT_MESSAGE_TOKENS  # a short one can't be far off
        self._reply = (reply - MESSAGE_TOKENS, usage.output_tokens) if is_counted and not thought else (0, 0)
        self._unsure = usage.output_tokens if thought else 0
        self.counted += reply

    @property
    def _setup_counted(self) -> int:
        return self._setup.system_tokens + self._setup.tool_tokens if self._setup else 0

    def _measure_setup(self, prompt_tokens: int) -> None:
        counted = self._setup_counted
        if self.counted > counted:  # the messages' error would swamp it, so share the total out
            size = prompt_tokens * counted / (counted + self.counted)
            if self.counted >= SHORT_MESSAGE_TOKENS * max(1, self._new_messages):
                self._weigh(self.counted, prompt_tokens - size)
        else:
            size = prompt_tokens - self.counted * self.ratio
        low, high = (counted * ratio for ratio in RATIO_RANGE)
        self.setup = min(prompt_tokens, round(_within(size, low, high + HIDDEN_SETUP_TOKENS)))
        self.measured = True

    def _learn(self, grown: float) -> None:
        """Short messages tell of the framing and long ones of the ratio. Neither is taken for the other."""
        framing = (grown - self._new * self.ratio) / self._new_messages
        if self._new >= SHORT_MESSAGE_TOKENS * self._new_messages:
            is_plain = self._weigh(self._new, grown - self._framing * self._new_messages)
        elif is_plain := FRAMING_RANGE[0] <= framing <= FRAMING_RANGE[1]:
            self._framing += FRAMING_WEIGHT * (framing - self._framing)
        # Unseen reasoning is billed and then left out, which would have thrown this step out of range.
        if is_plain and self._reply[0] >= SHORT_MESSAGE_TOKENS:
            self._weigh(*self._reply)

    def _weigh(self, counted: int, size: float) -> bool:
        """False if no tokenizer would count that much text so."""
        if is_plausible := RATIO_RANGE[0] <= size / counted <= RATIO_RANGE[1]:
            fade = 0.5 ** (counted / MEMORY_TOKENS)
            self._seen = self._seen * fade + size
            self._weight = self._weight * fade + counted
        return is_plausible
