"""Keeping a request inside the window: clearing first, and then compaction or trimming."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from msgspec.structs import replace as amend

from dline_jupyter.agent.sizing import NextRequest, policy_of
from dline_jupyter.archive.entries import ROOT, MessageEntry, Recap
from dline_jupyter.compaction import brief
from dline_jupyter.compaction.compactor import Compactor
from dline_jupyter.concurrency import Cancel
from dline_jupyter.context import tokens
from dline_jupyter.context.budget import Budget, divide
from dline_jupyter.context.clearing import plan_clearing
from dline_jupyter.context.sent import Context
from dline_jupyter.context.trimming import plan_trim
from dline_jupyter.errors import CompactionError, DlineError
from dline_jupyter.events import CompactionFailed, CompactionStarted, Listener, Notice
from dline_jupyter.phrases import plural
from dline_jupyter.tools import builtin

# With no known window, a compaction tries one request, and shrinks it if the provider refuses.
ASSUMED_WINDOW_TOKENS = 200_000
FILE_READERS = {tool.name for tool in builtin.TOOLS if tool.replay == "reread"}


class Fitter:
    """Makes the edits that shrink what one conversation sends. The loop calls it before each request."""

    def __init__(
        self, request: NextRequest, variables: Callable[[], list[str]], emit: Listener, cancel: Cancel
    ) -> None:
        self.prompt = ROOT  # the entry that is being answered, which no summary replaces
        self._request = request
        self._conversation = request.conversation
        self._variables = variables  # described, for the brief
        self._emit = emit
        self._cancel = cancel

    def make_room(self, *, exhausted: bool = False) -> None:
        """`exhausted` says that the last round used up the window."""
        if not (budget := self._request.budget()):
            return
        context = self._conversation.context
        clearing, freed = plan_clearing(context, budget.window) or (None, 0)
        if budget.automatic and (exhausted or context.used - freed >= budget.trigger):
            compactor = self._compactor()
            if compactor.fresh and (exhausted or compactor.pays()):
                self._compact(compactor, automatic=True)
                return
        if clearing:
            self._conversation.append(clearing)
        if not budget.automatic:
            self._trim()

    def compact(self, *, automatic: bool, focus: str = "", notice: str = "") -> bool:
        """Compact whatever the size. False if there is nothing to cover."""
        compactor = self._compactor(focus)
        if not compactor.fresh:
            return False
        if notice:
            self._emit(Notice(notice, "warning"))
        self._compact(compactor, automatic=automatic)
        return True

    def recap(self, base: int) -> None:
        """Go back to `base`, and put a summary in place of what followed it."""
        conversation = self._conversation
        source = conversation.head
        before = conversation.context.used
        rewound = Context()
        for node in conversation.tree.path(source, base):
            if isinstance(node.entry, MessageEntry):
                rewound.apply(node)
        prompts = {id: text for id, text in conversation.user_texts.items() if id > base}
        with self._announced(automatic=False):
            text, message = self._compactor().recap(rewound.items, brief.Facts(prompts))
            with self._unless_moved(source):
                conversation.move(base)
                size = tokens.of_message(message)
                after = conversation.context.used + round(size * conversation.context.meter.ratio)
                conversation.append(Recap(message, size, text, source, before, after, prompts))

    def _compactor(self, focus: str = "") -> Compactor:
        conversation, request = self._conversation, self._request
        return Compactor(
            conversation.context,
            conversation.tree,
            request.model,
            request.budget() or self._assumed_budget(),
            request.build(request.model.max_output),
            request.settings.summary_strategy,
            self._emit,
            self._cancel,
            self.prompt,
            conversation.todo if request.settings.focus_chain else (),
            focus,
        )

    def _assumed_budget(self) -> Budget:
        window = max(ASSUMED_WINDOW_TOKENS, 2 * self._conversation.context.used)
        budget = divide(window, policy_of(self._request.settings))
        assert budget
        return budget

    def _compact(self, compactor: Compactor, *, automatic: bool) -> None:
        conversation = self._conversation
        head = conversation.head
        facts = brief.Facts(
            conversation.user_texts, conversation.todo, list(conversation.files), self._variables()
        )
        with self._announced(automatic=automatic):
            summary = amend(compactor.compact(facts), automatic=automatic)
            with self._unless_moved(head):
                conversation.append(summary)

    @contextmanager
    def _announced(self, *, automatic: bool) -> Iterator[None]:
        conversation, model = self._conversation, self._request.model
        before = model.spend
        self._emit(CompactionStarted(conversation.context.used, automatic))
        try:
            yield
        except BaseException as error:
            self._emit(CompactionFailed(str(error) if isinstance(error, DlineError) else "Cancelled."))
            raise
        self._emit(conversation.checkpoints()[-1].finished(conversation.id, model.spend - before))

    @contextmanager
    def _unless_moved(self, head: int) -> Iterator[None]:
        """The one transaction in which a summary takes effect and its intermediates go."""
        tree = self._conversation.tree
        if tree.head != head:
            raise CompactionError(
                "The conversation changed meanwhile, so the summary was not applied. Try again."
            )
        with tree.writing():
            yield
            tree.drop_intermediates()

    def _trim(self) -> None:
        conversation = self._conversation
        budget = self._request.budget(replace(policy_of(self._request.settings), rule="reserve"))
        if not budget or conversation.context.used < budget.trigger:
            return
        if not (trim := plan_trim(conversation.context, budget.trigger, FILE_READERS)):
            return
        turns = sum(id in conversation.prompts for id in trim.dropped)
        counts = {"earlier file read": len(trim.superseded), "old turn": turns}
        counts["old message"] = 0 if turns else len(trim.dropped)
        left_out = " and ".join(plural(count, name) for name, count in counts.items() if count)
        conversation.append(trim)
        text = f"Auto-compact is off and the context is full, so the model no longer sees {left_out}."
        self._emit(Notice(f"{text} /history still has everything.", "warning"))
