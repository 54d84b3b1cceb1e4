"""Having a conversation summarised: at once, or in the background, and putting the summary in place."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace as amend

from dline_jupyter.agent.sizing import NextRequest, policy_of
from dline_jupyter.archive.entries import ROOT, MessageEntry, Recap
from dline_jupyter.compaction import brief
from dline_jupyter.compaction.compactor import Compactor, Written
from dline_jupyter.compaction.preparation import Preparation
from dline_jupyter.concurrency import Cancel
from dline_jupyter.context import tokens
from dline_jupyter.context.budget import Budget, divide
from dline_jupyter.context.sent import Context
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import CompactionError, DlineError, Stopped
from dline_jupyter.events import CompactionFailed, CompactionStarted, Listener, Spend
from dline_jupyter.model import Model

# With no known window, a compaction tries one request, and shrinks it if the provider refuses.
ASSUMED_WINDOW_TOKENS = 200_000
# A summary that was stored, or that is this quick, spares the next request the whole history.
GRACE_SECONDS = 0.5

type Variables = Callable[[Conversation], list[brief.Listed]]


class Summarizer:
    """Makes one run's compactions of one conversation. The fitter decides when."""

    def __init__(self, request: NextRequest, variables: Variables, emit: Listener, cancel: Cancel) -> None:
        self.prompt = ROOT  # the entry that is being answered, which no summary replaces
        self.is_declined = False  # the user has cancelled this turn's background summary
        self._request = request
        self._conversation = request.conversation
        self._variables = variables
        self._emit = emit
        self._cancel = cancel
        self._followed: Preparation | None = None

    def compactor(self, focus: str = "", context: Context | None = None) -> Compactor:
        conversation = self._conversation
        request = self._request
        return Compactor(
            context=context or conversation.context,
            tree=conversation.tree,
            model=request.model,
            budget=request.budget() or self._assumed_budget(),
            ordinary=amend(request.build(request.model.max_output), messages=(), stable=()),
            strategy=request.settings.summary_strategy,
            emit=self._emit,
            cancel=self._cancel,
            prompt=self.prompt,
            todo=conversation.todo if request.settings.focus_chain else (),
            focus=focus,
        )

    def compact(self, compactor: Compactor, *, automatic: bool) -> None:
        """On this thread."""
        conversation = self._conversation
        conversation.drop_preparation()
        head = conversation.head
        facts = self._facts()
        with self._announced(automatic=automatic):
            summary = amend(compactor.entry(compactor.write(facts), facts), automatic=automatic)
            with self._unless_moved(head):
                conversation.append(summary)

    def prepare(self) -> Preparation:
        """Start a summary of the conversation as it is now."""
        conversation = self._conversation
        compactor = self.compactor(context=conversation.context.copy())
        facts = self._facts()

        def write(model: Model, emit: Listener, cancel: Cancel) -> Written:
            compactor.model = model
            compactor.emit = emit
            compactor.cancel = cancel
            return compactor.write(facts)

        model = self._request.model.branch()
        conversation.preparation = Preparation(write, model, conversation.head, conversation.context.used)
        return conversation.preparation

    def attend(self, preparation: Preparation, *, waiting: bool) -> bool:
        """Show a background summary, and apply it if it is ready. True if it has taken effect."""
        is_new = preparation is not self._followed
        self._followed = preparation
        preparation.follow(self._emit)
        preparation.wait(math.inf if waiting else GRACE_SECONDS if is_new else 0, self._cancel)
        if preparation.is_running:
            return False
        self.leave()
        self._conversation.preparation = None
        if written := preparation.written:
            self._apply(written, preparation.model.spend)
            return True
        if isinstance(preparation.error, Stopped) and not waiting:
            self.is_declined = True
            return False
        raise preparation.error or CompactionError("The summary was lost in a fork. Try again.")

    @property
    def is_attending(self) -> bool:
        return self._followed is not None and self._followed is self._conversation.preparation

    def has_useless_preparation(self) -> bool:
        """Whether the summary from an earlier turn has failed, or so much has come since that it won't do."""
        preparation = self._conversation.preparation
        if preparation and preparation.written:
            return not self.compactor().is_enough(preparation.written, self._facts())
        return bool(preparation and not preparation.is_running)

    def leave(self) -> None:
        """Stop showing the background summary. It goes on."""
        if self._followed:
            self._followed.unfollow(self._emit)
            self._followed = None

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
            text, message = self.compactor().recap(rewound.items, brief.Facts(prompts))
            with self._unless_moved(source):
                conversation.move(base)
                size = tokens.of_message(message)
                after = conversation.context.used + round(size * conversation.context.meter.ratio)
                conversation.append(Recap(message, size, text, source, before, after, prompts))

    def _apply(self, written: Written, spend: Spend) -> None:
        """The brief is written now, so that it is of the kernel and the prompts as they have become."""
        conversation = self._conversation
        with self._reported(lambda: spend):
            summary = amend(self.compactor().entry(written, self._facts()), automatic=True)
            with self._unless_moved(conversation.head):
                conversation.append(summary)

    def _facts(self) -> brief.Facts:
        conversation = self._conversation
        prompts = dict(conversation.user_texts)
        files = list(conversation.files)
        return brief.Facts(prompts, conversation.todo, files, self._variables(conversation))

    def _assumed_budget(self) -> Budget:
        window = max(ASSUMED_WINDOW_TOKENS, 2 * self._conversation.context.used)
        budget = divide(window, policy_of(self._request.settings))
        assert budget
        return budget

    @contextmanager
    def _announced(self, *, automatic: bool) -> Iterator[None]:
        model = self._request.model
        before = model.spend
        self._emit(CompactionStarted(self._conversation.context.used, automatic))
        with self._reported(lambda: model.spend - before):
            yield

    @contextmanager
    def _reported(self, spend: Callable[[], Spend]) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._emit(CompactionFailed(str(error) if isinstance(error, DlineError) else "Cancelled."))
            raise
        self._emit(self._conversation.checkpoints()[-1].finished(self._conversation.id, spend()))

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
