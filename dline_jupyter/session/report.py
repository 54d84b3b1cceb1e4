"""What views may know of a session."""

import heapq
from collections.abc import Callable
from functools import partial

from dline_jupyter.agent import instructions
from dline_jupyter.agent.setup import setup_for
from dline_jupyter.agent.sizing import budget_for, pace_of, policy_of
from dline_jupyter.archive import directory
from dline_jupyter.archive.entries import recall_id
from dline_jupyter.archive.ledger import Ledger
from dline_jupyter.context.costs import Pace
from dline_jupyter.context.forecast import Forecast
from dline_jupyter.context.meter import Meter
from dline_jupyter.context.reading import Reading, Sample, Weight
from dline_jupyter.conversation import branches, history
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.conversation.history import Checkpoint, Exchange, HistoryItem, Listing
from dline_jupyter.messages import Call
from dline_jupyter.providers import tariff
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.replay.notebook import Notebook
from dline_jupyter.replay.record import Record
from dline_jupyter.session.forecasting import Forecaster
from dline_jupyter.session.runtime import Runtime
from dline_jupyter.tools.builtin import label

EXCERPT_CHARACTERS = 120


class Report:
    """A read-only window on a session's current conversation. Nothing here connects or starts a model."""

    def __init__(self, runtime: Runtime, notebook: Callable[[], Notebook]) -> None:
        self.free_area = runtime.host.starting_folder
        self._runtime = runtime
        self._notebook = notebook
        self._forecaster: tuple[object, Forecaster] | None = None

    @property
    def theme(self) -> str:
        return self._runtime.settings.theme

    @property
    def conversation_id(self) -> str:
        return self._current().id

    @property
    def ledger(self) -> Ledger:
        return Ledger(self._runtime.database)

    def endpoint(self) -> Endpoint | None:
        return self._runtime.connections.known()[0]

    def allowed_tools(self) -> list[str]:
        """Those that the user has allowed for this kernel."""
        return sorted({tool for tool, _ in self._runtime.grants.current})

    def exchanges(self) -> list[Exchange]:
        return history.exchanges(self._current().path)

    def loose_records(self, cell: str) -> list[Record]:
        """The records of the chat box's turns and summaries on this branch, which no other output holds."""
        notebook = self._notebook()
        chain = notebook.chain(notebook.latest(notebook.conversation))
        return [each.record for each in chain if each.cell in ("", cell)][::-1]

    def history_pages(self) -> list[slice]:
        """Stretches of the path, the newest first."""
        conversation = self._current()
        return history.pages(conversation.path, conversation.tree.original_sizes())

    def history(self, page: slice = slice(None)) -> list[HistoryItem]:
        conversation = self._current()
        nodes = conversation.path[page]
        shaped = conversation.tree.original_sizes().keys() & {node.id for node in nodes}
        originals = dict(pair for id in shaped for pair in conversation.tree.originals(id))
        earlier = sum(id < nodes[0].id for id in conversation.prompts) if nodes else 0
        return list(history.items(nodes, originals, earlier))

    def checkpoints(self) -> list[Checkpoint]:
        return self._current().checkpoints()

    def listings(self, search: str = "") -> list[Listing]:
        return branches.listings(self._current().tree, search)

    def count_conversations(self, search: str = "") -> int:
        return directory.count(self._runtime.database, search)

    def lines_changed(self) -> tuple[int, int]:
        return history.lines_changed(list(self._current().tree.nodes.values()))

    def samples(self) -> list[Sample]:
        return self._current().context.timeline

    def reading(self) -> Reading:
        """The size of the next request."""
        conversation = self._current()
        context = conversation.context
        endpoint, window = self._runtime.connections.known()
        origin = endpoint.origin if endpoint else context.setup.origin
        meter = context.meter
        standing = self._runtime.instructions()
        if not context.setup.origin or origin != context.setup.origin:
            system, tools = self._runtime.equipment(window)
            system += instructions.for_system_prompt(standing)
            meter = Meter()
            meter.add(context.meter.counted)
            meter.set_up(setup_for(conversation, origin, system, tools.values()))
        parts = meter.system, meter.setup - meter.system, meter.used - meter.setup
        pace = partial(pace_of, self.ledger, endpoint) if endpoint else Pace
        budget = budget_for(context, endpoint, window, policy_of(self._runtime.settings), pace)
        size = round(instructions.size(standing) * meter.ratio)
        return Reading(endpoint.model if endpoint else "", *parts, budget, meter.measured, size)

    def prices_per_million(self) -> tuple[float, float] | None:
        """Of the model's plain input and its output."""
        endpoint = self.endpoint()
        if not (endpoint and (rates := tariff.rates(endpoint))):
            return None
        return 1e6 * tariff.plain_rate(endpoint), 1e6 * rates.output

    def forecast(self) -> Forecast | None:
        """What the conversation would have cost under the present rule. None without a price or a request."""
        conversation = self._current()
        endpoint, window = self._runtime.connections.known()
        rates = endpoint and tariff.rates(endpoint)
        if not (endpoint and rates and rates.output and conversation.context.samples):
            return None
        moment = conversation.id, conversation.head, endpoint, window
        if not self._forecaster or self._forecaster[0] != moment:
            self._forecaster = moment, Forecaster(conversation, self.ledger, endpoint, rates, window)
        return self._forecaster[1].under(policy_of(self._runtime.settings))

    def largest(self, count: int) -> list[Weight]:
        """The messages that take the most room."""
        conversation = self._current()
        context = conversation.context
        prompts = conversation.prompts
        weights = []
        for item in heapq.nlargest(count, list(context.items), key=lambda item: item.tokens):
            text = prompts[item.id].text if item.id in prompts else item.message.text
            if item.call:  # the list is saved in the notebook, where a result's body must not be
                text = _subject(item.call)
            text = text or " ".join(map(_subject, item.message.calls))
            excerpt = " ".join(text[: 4 * EXCERPT_CHARACTERS].split())[:EXCERPT_CHARACTERS]
            kind = item.call.name if item.call else item.kind
            weights.append(
                Weight(recall_id(item.id), kind, excerpt, round(item.tokens * context.meter.scale))
            )
        return weights

    def _current(self) -> Conversation:
        return self._notebook().conversation


def _subject(call: Call) -> str:
    return label(call).subject or call.arguments or "{}"
