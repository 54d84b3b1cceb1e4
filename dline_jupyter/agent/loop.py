"""The loop: make room, ask the model, run its calls, and again until it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field

from dline_jupyter.agent.fitter import Fitter
from dline_jupyter.agent.limits import Repeats, TurnLimits
from dline_jupyter.agent.notes import Notes
from dline_jupyter.agent.prompts import CONTINUE, DELIVERY
from dline_jupyter.agent.replier import Replier
from dline_jupyter.agent.review import Objection, Review
from dline_jupyter.agent.round import Round
from dline_jupyter.agent.sizing import NextRequest
from dline_jupyter.agent.toolbox import Toolbox
from dline_jupyter.archive.entries import Trim
from dline_jupyter.compaction.wording import enclosed
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import Filtered, LimitReached, ProviderError
from dline_jupyter.events import AnswerWithdrawn, Listener, NoteSent, Notice
from dline_jupyter.messages import Completion

MAX_CONTINUATIONS = 3
DECLINED = (
    "The model declined to go on, so this turn won't be sent again. Rephrase it, or switch with /model."
)


@dataclass
class Loop:
    """One agent at work on one prompt. It owns the round in progress and the answer so far.

    A turn and each of its subagents have one, made by `Agents`.
    """

    conversation: Conversation
    request: NextRequest
    fitter: Fitter
    replier: Replier
    toolbox: Toolbox
    limits: TurnLimits
    emit: Listener
    notes: Notes = field(default_factory=Notes)
    on_answer: Callable[[], None] = lambda: None  # runs in the transaction that saves the last reply
    reviews: list[Review] = field(default_factory=list)
    round: Round | None = None  # the latest, until room has been made after it
    _repeats: Repeats = field(default_factory=Repeats)
    _answer: str = ""
    _continuations: int = 0
    _is_answered: bool = False
    _objection: Objection | None = None  # to the latest reply

    def run(self) -> str:
        """Answer the conversation as it stands."""
        while (answer := self.step()) is None:
            pass
        return answer

    def step(self) -> str | None:
        """Make one request and act on its reply. Returns the answer, once there is one."""
        self._make_room()
        completion = self._ask()
        if self._is_answered:
            return self._conclude()
        self._run_calls()
        self._continue_if_cut(completion)
        return None

    def salvage(self, *, stopped: bool) -> None:
        """After a failure, keep what was done, and leave a conversation that the next prompt can follow."""
        self.conversation.drop_preparation()
        if self.round:
            self.round.close_unfinished()
            self.round.save()
        self.conversation.close_calls()
        if stopped:
            self.replier.keep_stopped()

    def _make_room(self) -> None:
        exhausted = bool(self.round and self.round.exhausted)
        self.round = None
        self.limits.take_step()
        if exhausted:
            self.emit(Notice("The context is full. Work will continue once there is room."))
        self._send_notes()
        self.fitter.make_room(exhausted=exhausted)
        if self.conversation.held:
            self._deliver_held_results()
        while self._send_notes():  # those typed during a compaction
            self.fitter.make_room(exhausted=False)

    def _send_notes(self) -> bool:
        for text in (notes := self.notes.take()):
            self.conversation.note(text)
            self.emit(NoteSent(text))
        return bool(notes)

    def _answered(self, text: str) -> None:
        """An answer that was written without a waiting note is not the last word."""
        if self.notes.waiting:
            return
        for review in self.reviews:
            if objection := review(self._answer + text):
                self.conversation.withdraw_answer(objection.for_model)
                self._objection = objection
                return
        self._is_answered = True
        self.on_answer()

    def _deliver_held_results(self) -> None:
        conversation = self.conversation
        allowance = self.request.allowance(len(conversation.held))
        for id, call in dict(conversation.held).items():
            message = self.toolbox.shaped(call, conversation.tree.original(id), allowance.share())
            text = f"{DELIVERY.format(call=call)}\n{enclosed('tool-result', message.text)}"
            conversation.remark(text, message.images, id)
            allowance.take(conversation.context.items[-1].tokens)

    def _ask(self) -> Completion:
        self._objection = None
        try:
            completion = self.replier.reply(self._answered)
        except Filtered:
            self._withdraw_turn()
            raise
        self._tell_objection()
        if calls := completion.message.calls:
            self.round = Round(calls, self.toolbox, self.conversation, self.request.allowance(len(calls)))
        is_superseded = completion.is_answer and not self._is_answered
        self._answer = "" if calls or is_superseded else self._answer + completion.message.text
        self.limits.check_priced(completion)
        if completion.stop == "refusal" and not calls:
            self._withdraw_turn()
            raise ProviderError(DECLINED)
        return completion

    def _tell_objection(self) -> None:
        if self._objection:
            self.emit(AnswerWithdrawn(self._objection.for_user))

    def _withdraw_turn(self) -> None:
        """While a turn that it refused is in the history, a model refuses every later one too."""
        context = self.conversation.context
        prompt = self.fitter.summarizer.prompt
        ids = [item.id for item in context.items[len(context.lead) :] if item.id >= prompt]
        self.conversation.append(Trim(dropped=tuple(ids), is_refused=True))

    def _conclude(self) -> str:
        if not self._answer.strip():
            self.emit(Notice("The model's last reply was empty.", "warning"))
        return self._answer

    def _run_calls(self) -> None:
        if self.round:
            self.round.run()
            if nudge := self._repeats.nudge(self.round.digests):
                self.conversation.remark(nudge)

    def _continue_if_cut(self, completion: Completion) -> None:
        self._continuations = self._continuations + 1 if completion.stop == "length" else 0
        if self._continuations > MAX_CONTINUATIONS:
            raise LimitReached(
                f"The reply reached the output limit {self._continuations} times in a row. "
                "Ask for less, or raise max_output_tokens."
            )
        if self._continuations:
            self.conversation.remark(CONTINUE)
