"""The sliders' forecast: a rehearsal of the conversation, with what it spent in other ways."""

from msgspec.structs import replace

from dline_jupyter.agent.sizing import pace_of
from dline_jupyter.archive.entries import Reply, Summary
from dline_jupyter.archive.ledger import Ledger
from dline_jupyter.context import forecast
from dline_jupyter.context.budget import Policy
from dline_jupyter.context.forecast import Forecast, Rehearsal, Terms
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.messages import Rates, Usage
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.families import cache_seconds
from dline_jupyter.usage.statistics import bill


class Forecaster:
    """One conversation at one moment. Making it reads the messages, and each forecast only their sizes."""

    def __init__(
        self, conversation: Conversation, ledger: Ledger, endpoint: Endpoint, rates: Rates, window: int | None
    ) -> None:
        path = conversation.path
        meter = conversation.context.meter
        replies = [node.entry for node in path if isinstance(node.entry, Reply)]
        used = sum((reply.usage for reply in replies if reply.usage), Usage())
        if len(replies) > 2 and not used.cache_read_tokens:  # this server has no cache
            rates = replace(rates, read=rates.write)
        totals = bill(ledger, conversation.id)
        self._real = totals.spend.total_cost_usd
        self._real_summaries = sum(isinstance(node.entry, Summary) for node in path)
        # Subagents and other branches cost the same under any rule. They get their share by output.
        others = totals.spend - totals.summaries
        elsewhere = 1 - used.output_tokens / max(1, others.usage.output_tokens)
        self._elsewhere = others.total_cost_usd * max(0.0, elsewhere)
        self._terms = Terms(
            footprints=list(forecast.footprints(path, meter.scale)),
            setup=meter.setup,
            summary=forecast.summary_size(path, meter.scale),
            rates=rates,
            lifetime=cache_seconds(endpoint),
            pace=pace_of(ledger, endpoint),
            window=window,
        )

    def under(self, policy: Policy) -> Forecast:
        rehearsal = Rehearsal(self._terms, policy)
        return Forecast(
            rehearsal.cost_usd + self._elsewhere, rehearsal.summaries, self._real, self._real_summaries
        )
