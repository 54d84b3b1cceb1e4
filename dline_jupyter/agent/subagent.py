"""A subagent: a reader with a context of its own, of which only the answer returns."""

from collections.abc import Callable

from dline_jupyter.agent.loop import Loop
from dline_jupyter.agent.prompts import SUBAGENT_SYSTEM
from dline_jupyter.agent.setup import set_up
from dline_jupyter.archive.entries import Prompt
from dline_jupyter.context import tokens
from dline_jupyter.errors import CompactionError, LimitReached, ProviderError
from dline_jupyter.events import CallFinished, CallStarted, CompactionStarted, Event
from dline_jupyter.messages import Call, Message
from dline_jupyter.tools import builtin
from dline_jupyter.tools.base import Scope, ToolError
from dline_jupyter.tools.results.digests import Findings, digest

TOOLS = {tool.name: tool for tool in builtin.TOOLS if tool.for_subagents}
LARGEST_ANSWER_TOKENS = 4_000  # about what the preview of a result holds
NOTABLE_GROWTH = 1.25
SHARE = "[Your final answer may take about {} tokens.]"


class Subagent:
    """One delegated task. It hears its own loop's events, and gathers what its answer rests on."""

    def __init__(self, scope: Scope, notify: Callable[[Event], list[str]], standing: str) -> None:
        self._system = SUBAGENT_SYSTEM + standing
        self._scope = scope
        self._notify = notify
        self._evidence: list[tuple[Call, str]] = []

    def run(self, task: str, loop: Loop) -> Findings:
        conversation = loop.conversation
        share = self._share()
        message = Message("user", f"{task}\n\n{SHARE.format(share)}")
        with conversation.tree.writing():
            set_up(conversation, loop.request.model.endpoint.origin, self._system, TOOLS.values())
            loop.fitter.summarizer.prompt = conversation.append(
                Prompt(message, tokens.of_message(message), task)
            ).id
        try:
            while (answer := loop.step()) is None:
                # The share grows as other calls return with less than theirs.
                if self._share() > NOTABLE_GROWTH * share:
                    share = self._share()
                    conversation.remark(SHARE.format(share))
        except (ProviderError, LimitReached, CompactionError) as error:
            raise ToolError(f"The subagent did not finish: {error}") from None
        return Findings(answer, evidence=tuple(self._evidence))

    def hear(self, event: Event) -> None:
        match event:
            case CallStarted():
                self._scope.on_output(f"{event.title}\n")
            case CallFinished(call, outcome, "finished"):
                if call.name not in TOOLS or TOOLS[call.name].replay != "keep":
                    self._evidence.append((call, digest(outcome)))
            case CompactionStarted():
                self._scope.on_output("compacting its context\n")
        if isinstance(event, CallStarted | CallFinished):
            for warning in self._notify(event):
                self._scope.on_output(f"{warning}\n")

    def _share(self) -> int:
        share = self._scope.share()
        return LARGEST_ANSWER_TOKENS if share is None else min(share, LARGEST_ANSWER_TOKENS)
