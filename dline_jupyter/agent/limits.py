"""What ends a runaway turn: its number of steps, its cost, and a call that is repeated to no effect."""

import itertools
from collections import Counter
from collections.abc import Iterable

from dline_jupyter.errors import LimitReached, SettingError
from dline_jupyter.messages import Call, Completion
from dline_jupyter.model import Model
from dline_jupyter.settings import Dline
from dline_jupyter.tools.results.digests import steady_part

NUDGE_AT_REPEAT = 3
END_AT_REPEAT = 5
NUDGE = (
    "[You have made the same {name} call {count} times, with the same result. It will not change. "
    "Try another way, or tell the user what is in the way.]"
)


class TurnLimits:
    """The steps and the cost that one turn may use. Its subagents draw on the same."""

    def __init__(self, settings: Dline, model: Model) -> None:
        self._settings = settings
        self._model = model
        self._steps = itertools.count(1)

    def take_step(self) -> None:
        """Call before each request."""
        limit = self._settings.max_turn_cost
        cost = self._model.spend.total_cost_usd
        if limit and self._model.has_no_price:
            raise self._unpriced()
        if limit and cost >= limit:
            raise LimitReached(
                f"The turn stopped at an estimated ${cost:.4f}, and its work is kept. "
                "Ask it to continue, or raise the limit with /config max_turn_cost=DOLLARS."
            )
        if next(self._steps) > self._settings.max_steps:
            raise LimitReached(
                f"The turn stopped after {self._settings.max_steps} steps, and its work is kept. "
                "Ask it to continue, or raise the limit with /config max_steps=N."
            )

    def check_priced(self, completion: Completion) -> None:
        """Some servers report each request's cost, which only their first reply shows."""
        if self._settings.max_turn_cost and not self._model.can_price(completion):
            raise self._unpriced()

    def _unpriced(self) -> SettingError:
        return self._model.unpriced("max_turn_cost", "lift the limit with /config max_turn_cost=0")


class Repeats:
    """How often one agent has had the same result from the same call, since its last wholly new round."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, str, str]] = set()
        self._repeats: Counter[tuple[str, str, str]] = Counter()

    def nudge(self, results: Iterable[tuple[Call, str]]) -> str:
        """Count a round's calls, each with its result's digest. Returns what the model must be told."""
        round = {
            (call.name, "".join(call.arguments.split()), steady_part(digest)) for call, digest in results
        }
        repeated = round & self._seen
        self._seen |= round
        if not repeated:
            self._repeats.clear()
            return ""
        self._repeats.update(repeated)
        worst = max(sorted(repeated), key=self._repeats.__getitem__)
        name = worst[0]
        count = self._repeats[worst] + 1
        if count >= END_AT_REPEAT:
            raise LimitReached(
                f"The model made the same {name} call {count} times with the same result, so it was stopped. "
                "Its work is kept. Tell it what to do differently."
            )
        return NUDGE.format(name=name, count=count) if count == NUDGE_AT_REPEAT else ""
