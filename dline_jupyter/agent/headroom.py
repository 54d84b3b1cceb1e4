"""Keeping a request inside the window: clearing first, and then compaction or trimming."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from msgspec.structs import replace as amend

from dline_jupyter.agent.job import Job, policy_of
from dline_jupyter.agent.record import Checkpoint
from dline_jupyter.archive.entries import Cue, Recap, Said
from dline_jupyter.compaction import brief
from dline_jupyter.compaction.compactor import Compactor
from dline_jupyter.context import tokens
from dline_jupyter.context.budget import Budget, divide
from dline_jupyter.context.clearing import plan_clearing
from dline_jupyter.context.sent import Context, counted
from dline_jupyter.context.trimming import plan_trim
from dline_jupyter.errors import CompactionError, DlineError
from dline_jupyter.events import CompactionFailed, CompactionFinished, CompactionStarted, Notice, Spend

# With no known window, a compaction tries one request, and shrinks it if the provider refuses.
ASSUMED_WINDOW_TOKENS = 200_000


def make_room(job: Job, *, exhausted: bool = False) -> None:
    """Run before every request. `exhausted` says that the last round used up the window."""
    if not (budget := job.budget()):
        return
    context = job.conversation.context
    clearing, freed = plan_clearing(context, budget.window) or (None, 0)
    if budget.automatic and (exhausted or context.used - freed >= budget.trigger):
        compactor = _compactor(job, budget)
        if _pays(compactor, context, budget, exhausted):
            _compact(job, compactor, automatic=True)
            return
    if clearing:
        job.conversation.append(clearing)
    if not budget.automatic:
        _trim(job)


def compact(job: Job, *, automatic: bool, focus: str = "", cue: Cue | None = None, notice: str = "") -> bool:
    """Compact whatever the size. False if there is nothing to cover."""
    compactor = _compactor(job, _some_budget(job), focus)
    if not compactor.fresh:
        return False
    if notice:
        job.emit(Notice(notice, "warning"))
    _compact(job, compactor, automatic, cue)
    return True


def recap(job: Job, base: int, cue: Cue | None) -> None:
    """Go back to `base`, and put a summary in place of what followed it."""
    conversation, rewound = job.conversation, Context()
    source, before = conversation.head, conversation.context.used
    for node in conversation.tree.path(source, base):
        if isinstance(node.entry, Said):
            rewound.apply(node)
    prompts = {id: text for id, text in conversation.words.items() if id > base}
    with _announced(job, automatic=False):
        text, message = _compactor(job, _some_budget(job)).recap(rewound.items, brief.Facts(prompts))
        with _unless_moved(job, source):
            conversation.move(base)
            size, context = tokens.of_message(message), conversation.context
            after = context.used + round(size * context.meter.ratio)
            conversation.append(Recap(message, size, text, source, before, after, prompts, cue))


def finished(job: Job, checkpoint: Checkpoint, spend: Spend, *, replayed: bool = False) -> CompactionFinished:
    sizes = checkpoint.tokens_before, checkpoint.tokens_after
    return CompactionFinished(
        checkpoint.summary, *sizes, spend, checkpoint.number, job.conversation.id, replayed
    )


def _some_budget(job: Job) -> Budget:
    assumed = max(ASSUMED_WINDOW_TOKENS, 2 * job.conversation.context.used)
    budget = job.budget() or divide(assumed, policy_of(job.settings))
    assert budget
    return budget


def _compactor(job: Job, budget: Budget, focus: str = "") -> Compactor:
    conversation, settings = job.conversation, job.settings
    return Compactor(
        conversation.context,
        conversation.tree,
        job.model,
        budget,
        job.request(job.model.max_output),
        settings.summary_strategy,
        job.emit,
        job.cancel,
        job.prompt,
        conversation.todo if settings.focus_chain else (),
        focus,
    )


def _pays(compactor: Compactor, context: Context, budget: Budget, exhausted: bool) -> bool:
    """Whether a summary would be smaller than what it covers, or is needed. This is what prevents loops."""
    if not (fresh := compactor.fresh):
        return False
    # Whatever the provider counts beyond our own sum is taken to be in the part that would go.
    covered = (
        context.used - context.meter.setup - context.meter.scale * (context.meter.counted - counted(fresh))
    )
    return exhausted or covered > compactor.room.summary or context.used > budget.window - budget.floor


def _compact(job: Job, compactor: Compactor, automatic: bool, cue: Cue | None = None) -> None:
    conversation = job.conversation
    facts = brief.Facts(conversation.words, conversation.todo, list(conversation.files), job.variables())
    head = conversation.head
    with _announced(job, automatic=automatic):
        summary = amend(compactor.compact(facts), automatic=automatic, cue=cue)
        with _unless_moved(job, head):
            conversation.append(summary)


@contextmanager
def _announced(job: Job, *, automatic: bool) -> Iterator[None]:
    before = job.model.spend
    job.emit(CompactionStarted(job.conversation.context.used, automatic))
    try:
        yield
    except BaseException as error:
        job.emit(CompactionFailed(str(error) if isinstance(error, DlineError) else "Cancelled."))
        raise
    job.emit(finished(job, job.conversation.checkpoints()[-1], job.model.spend - before))


@contextmanager
def _unless_moved(job: Job, head: int) -> Iterator[None]:
    """The one transaction in which a summary takes effect and its intermediates go."""
    tree = job.conversation.tree
    if tree.head != head:
        raise CompactionError(
            "The conversation changed meanwhile, so the summary was not applied. Try again."
        )
    with tree.writing():
        yield
        tree.drop_intermediates()


def _trim(job: Job) -> None:
    budget = job.budget(replace(policy_of(job.settings), rule="reserve"))
    context = job.conversation.context
    if not budget or context.used < budget.trigger or not (trim := plan_trim(context, budget.trigger)):
        return
    turns = sum(id in job.conversation.prompts for id in trim.dropped)
    counts = {"earlier file read": len(trim.superseded), "old turn": turns}
    counts["old message"] = 0 if turns else len(trim.dropped)
    left_out = " and ".join(f"{n} {name}{'s' * (n > 1)}" for name, n in counts.items() if n)
    job.conversation.append(trim)
    text = f"Auto-compact is off and the context is full, so the model no longer sees {left_out}."
    job.emit(Notice(f"{text} /history still has everything.", "warning"))
