"""Keeping a request inside the window: clearing first, and then compaction or trimming."""

from dataclasses import replace

from dline_jupyter.agent.sizing import NextRequest, policy_of
from dline_jupyter.agent.summarizer import Summarizer
from dline_jupyter.archive.entries import ROOT, Clearing
from dline_jupyter.context.budget import Budget
from dline_jupyter.context.clearing import plan_clearing
from dline_jupyter.context.trimming import plan_trim
from dline_jupyter.events import Listener, Notice
from dline_jupyter.phrases import plural
from dline_jupyter.tools import builtin

FILE_READERS = {tool.name for tool in builtin.TOOLS if tool.replay == "reread"}


class Fitter:
    """Decides on the edits that shrink what one conversation sends. The loop calls it before each request.

    With `overlapping`, the task goes on while a summary is written.
    """

    def __init__(
        self, request: NextRequest, summarizer: Summarizer, emit: Listener, *, overlapping: bool
    ) -> None:
        self.summarizer = summarizer
        self._request = request
        self._conversation = request.conversation
        self._emit = emit
        self._overlapping = overlapping

    def make_room(self, *, exhausted: bool = False) -> None:
        """`exhausted` says that the last round used up the window."""
        if not (budget := self._request.budget()):
            return
        clearing, freed = self._clearing(budget)
        is_due = exhausted or self._conversation.context.used - freed >= budget.trigger
        is_wanted = budget.automatic and (is_due or self.summarizer.is_attending)
        if is_wanted and self._compact_if_worth(budget, exhausted):
            return
        preparation = self._conversation.preparation
        if preparation and preparation.is_running and not self._overlapping:
            self._conversation.drop_preparation()  # it would hold up this request, and is not needed yet
        if clearing:
            self._conversation.append(clearing)
        if not budget.automatic:
            self._trim(budget)

    def compact(self, *, automatic: bool, focus: str = "", notice: str = "") -> bool:
        """Compact whatever the size. False if there is nothing to cover."""
        compactor = self.summarizer.compactor(focus)
        if not compactor.fresh:
            return False
        if notice:
            self._emit(Notice(notice, "warning"))
        self.summarizer.compact(compactor, automatic=automatic)
        return True

    def prepare_for_next_turn(self) -> None:
        """If that is likely to cross the trigger, have a summary written now, while the cache is warm."""
        conversation = self._conversation
        budget = self._request.budget()
        if not (budget and budget.automatic) or conversation.preparation:
            return
        context = conversation.context
        if context.used - self._clearing(budget)[1] + context.turn_growth >= budget.trigger:
            self.summarizer.prompt = ROOT
            compactor = self.summarizer.compactor()
            if compactor.fresh and compactor.pays():
                self.summarizer.prepare()

    def _clearing(self, budget: Budget) -> tuple[Clearing | None, int]:
        request = self._request
        planned = plan_clearing(
            self._conversation.context, budget, request.outlook(), is_cold=request.is_cold
        )
        return planned or (None, 0)

    def _compact_if_worth(self, budget: Budget, exhausted: bool) -> bool:
        """True if a summary has taken effect or is on its way."""
        conversation = self._conversation
        summarizer = self.summarizer
        if not summarizer.is_attending and summarizer.has_useless_preparation():
            conversation.drop_preparation()
        if not (preparation := conversation.preparation):
            return self._begin_summary(budget, exhausted)
        has_taken_effect = summarizer.attend(preparation, waiting=exhausted or self._must_wait(budget))
        if has_taken_effect and conversation.context.used >= budget.trigger:  # the task added much meanwhile
            self._begin_summary(budget, exhausted=False)
        return True

    def _begin_summary(self, budget: Budget, exhausted: bool) -> bool:
        """False if none is worth its cost."""
        summarizer = self.summarizer
        compactor = summarizer.compactor()
        if not (compactor.fresh and (exhausted or compactor.pays())):
            return False
        if exhausted or self._must_wait(budget):
            summarizer.compact(compactor, automatic=True)
        elif not summarizer.is_declined:
            summarizer.attend(summarizer.prepare(), waiting=False)
        return True

    def _must_wait(self, budget: Budget) -> bool:
        return not self._overlapping or self._conversation.context.used >= budget.patience

    def _trim(self, budget: Budget) -> None:
        """Not before the user has been warned, unless the request would not fit."""
        conversation = self._conversation
        context = self._conversation.context
        limit = self._request.budget(replace(policy_of(self._request.settings), rule="reserve"))
        if not limit or context.used < limit.trigger or not (warning := budget.warning(context.used)):
            return
        is_warned = budget.warning(context.used_after_reply)
        if not is_warned and context.used < budget.window - budget.margin:
            return
        if not (trim := plan_trim(context, limit.trigger, FILE_READERS)):
            return
        if not is_warned:
            self._emit(Notice(warning, "warning"))
        turns = sum(id in conversation.prompts for id in trim.dropped)
        counts = {"earlier file read": len(trim.superseded), "old turn": turns}
        counts["old message"] = 0 if turns else len(trim.dropped)
        left_out = " and ".join(plural(count, name) for name, count in counts.items() if count)
        conversation.append(trim)
        text = f"Auto-compact is off and the context is full, so the model no longer sees {left_out}."
        self._emit(Notice(f"{text} /history still has everything.", "warning"))
