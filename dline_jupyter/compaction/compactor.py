"""One compaction, from the choice of strategy to the entry that records it. It changes nothing itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from msgspec.structs import replace as amend

from dline_jupyter.archive.entries import ROOT, Summary
from dline_jupyter.archive.tree import Tree
from dline_jupyter.compaction import brief, native, plan, wording
from dline_jupyter.compaction.merge import merge
from dline_jupyter.compaction.rolling import roll
from dline_jupyter.compaction.writer import TooLarge, Writer
from dline_jupyter.concurrency import Cancel
from dline_jupyter.context import tokens
from dline_jupyter.context.budget import SMALL_WINDOW_TOKENS, Budget
from dline_jupyter.context.sent import Context, Item, counted
from dline_jupyter.errors import CompactionError
from dline_jupyter.events import Listener
from dline_jupyter.messages import Message, Request, Task
from dline_jupyter.model import Model

REQUEST_FRAME_TOKENS = 100  # what a summary request adds to its task: tags, remarks and a remedy
OVERFLOW_RETRIES = 6
OVERFLOW_SHRINK = 0.7
STEERING_DIVISOR = 20  # the focus and the to-do list each take at most this part of the window


class Written(NamedTuple):
    """A summary, before its brief."""

    item: Item
    text: str  # empty for a native compaction
    through: int


@dataclass
class Compactor:
    """Writes one summary of a context. The summarizer makes one for each, and applies its entry."""

    context: Context
    tree: Tree
    model: Model
    budget: Budget
    ordinary: Request  # as a turn would send it
    strategy: str
    emit: Listener
    cancel: Cancel
    prompt: int = ROOT  # the prompt that is being answered, which stays
    todo: Sequence[Task] = ()
    focus: str = ""

    def __post_init__(self) -> None:
        budget = self.budget
        meter = self.context.meter
        steering = budget.window // STEERING_DIVISOR
        self._focus = tokens.cut(self.focus, steering)
        self._task = wording.task(
            short=budget.window < SMALL_WINDOW_TOKENS,
            todo=tokens.cut(wording.checklist(self.todo), steering),
            focus=self._focus,
        )
        self._native = [item for item in self.context.lead if item.kind == "native"]
        self._lead = self.context.lead[len(self._native) :]
        scale = meter.scale if meter.measured else meter.cautious
        self.sizes = plan.SummarySizes(
            budget,
            fixed=meter.setup + round(scale * counted(self._native)),
            instruction=round(scale * (tokens.count(self._task) + REQUEST_FRAME_TOKENS)),
            max_output=self.model.max_output,
            scale=scale,
        )
        self._rest = self.context.items[len(self.context.lead) :]
        self.items = plan.select(self._rest, self.prompt, self.sizes)

    @property
    def fresh(self) -> list[Item]:
        """The messages that would be covered for the first time."""
        return plan.newly_covered(self.items, self.prompt)

    def pays(self) -> bool:
        """Whether a summary would be smaller than what it covers, or is needed. This prevents loops."""
        meter = self.context.meter
        # Whatever the provider counts beyond our own sum is taken to be in the part that would go.
        covered = meter.used - meter.setup - meter.scale * (meter.counted - counted(self.fresh))
        return covered > self.sizes.summary or meter.used > self.budget.window - self.budget.floor

    def write(self, facts: brief.Facts) -> Written:
        if self.strategy == "auto" and self.model.provider.compacts_natively:
            # The provider returns user messages verbatim, so each brief or kept prompt sent would pile up.
            lead = [item for item in self.context.lead if item.kind != "brief"]
            items = [item for item in self.items if not item.covered]
            self.sizes = replace(self.sizes, fixed=self.context.meter.setup, instruction=0)
            item = self._shrinking(lambda writer: native.compact(writer, lead, items, self._focus), ())
            return Written(item, "", self.items[-1].id)

        def enough(text: str, through: int) -> bool:
            return self.is_enough(Written(wording.notes(text), text, through), facts)

        staying = self.sizes.size(self._rest[len(self.items) :])
        text, through = self._summarise(self._native, self._lead, self.items, staying, enough)
        return Written(wording.notes(text), text, through)

    def is_enough(self, written: Written, facts: brief.Facts) -> bool:
        entry = self._entry(*written, facts)
        return self.sizes.enough(entry.tokens_after) and entry.tokens_after < entry.tokens_before

    def entry(self, written: Written, facts: brief.Facts) -> Summary:
        """For the context as it is now, which may have grown since the summary was begun."""
        entry = self._entry(*written, facts)
        if written.text and entry.tokens_after >= entry.tokens_before:
            raise CompactionError(
                f"With its summary, the conversation would take {entry.tokens_after:,} tokens instead of "
                f"{entry.tokens_before:,}. It is short already, and is unchanged."
            )
        return entry

    def recap(self, items: Sequence[Item], facts: brief.Facts) -> tuple[str, Message]:
        """A text summary of turns that are being rewound, and the message that holds it and its brief."""
        unbound = [item.unbound() for item in items]
        text, _ = self._summarise((), (), unbound, self.budget.window, lambda *_: False, whole=True)
        written = brief.write(facts, int(self.sizes.brief / self.context.meter.cautious))
        return text, Message("user", f"{wording.notes(text).message.text}\n\n{written}")

    def _summarise(
        self,
        before: Sequence[Item],
        lead: Sequence[Item],
        items: Sequence[Item],
        staying: int,
        enough: Callable[[str, int], bool],
        whole: bool = False,
    ) -> tuple[str, int]:
        def attempt(writer: Writer) -> tuple[str, int]:
            writer = replace(writer, replaces=counted(lead) + counted(items))
            suited = self.strategy == "auto" and plan.suits_rolling(lead, items, staying, writer.sizes)
            if suited or self.strategy == "rolling":
                text, through = roll(writer, lead, items, enough)
                if through == items[-1].id or not whole:
                    return text, through
            return merge(writer, [*lead, *items]), items[-1].id

        return self._shrinking(attempt, before)

    def _shrinking[T](self, attempt: Callable[[Writer], T], before: Sequence[Item]) -> T:
        """Plan again for a smaller window whenever the provider finds a request too long."""
        sizes = self.sizes
        ordinary = amend(self.ordinary, messages=[item.message for item in before])
        for _ in range(OVERFLOW_RETRIES):
            try:
                return attempt(
                    Writer(self.model, self.tree, sizes, ordinary, self._task, 0, self.emit, self.cancel)
                )
            except TooLarge as error:
                told = error.window and error.window < sizes.budget.model_window
                window = error.window if error.window and told else int(error.size * OVERFLOW_SHRINK)
                sizes = replace(sizes, budget=sizes.budget.within(window))
        raise CompactionError(
            "The provider finds even small summary requests too long. The conversation is unchanged. "
            "Check the context_window setting."
        )

    def _entry(self, summary: Item, text: str, through: int, facts: brief.Facts) -> Summary:
        meter = self.context.meter
        entry = Summary(summary.message, summary.tokens, text, "", 0, through, self.prompt, meter.used)
        size = counted(self.context.compacted(ROOT, entry))
        # A native compaction holds prompts word for word itself.
        prompts = {
            id: prompt
            for id, prompt in facts.prompts.items()
            if id <= through and id != self.prompt and (text or prompt not in summary.message.text)
        }
        spare = self.budget.window - self.budget.floor - meter.setup - meter.cautious * size
        written = brief.write(
            replace(facts, prompts=prompts), int(min(self.sizes.brief, spare) / meter.cautious)
        )
        brief_tokens = tokens.count(written) + tokens.MESSAGE_TOKENS if written else 0
        after = meter.setup + round(meter.scale * (size + brief_tokens))
        described = {
            each.name: each.description for each in facts.variables if brief.has_all_of(written, each)
        }
        return amend(entry, brief=written, brief_tokens=brief_tokens, tokens_after=after, described=described)
