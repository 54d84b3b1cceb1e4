"""Sending an answer back to the model, before it counts as the turn's last word."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dline_jupyter.archive.entries import Reply, Result
from dline_jupyter.conversation import figures
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import InvalidReply
from dline_jupyter.messages import Request
from dline_jupyter.phrases import listed
from dline_jupyter.tools.builtin import python_of

if TYPE_CHECKING:
    from dline_jupyter.structured.answer_type import AnswerType

MAX_NAMED_FIGURES = 5
CHECK_FIGURES = (
    "[No output shows {figures}, so the user was not given that answer. Copy each figure from the output, "
    "or print it with code. Keep one that is not meant to come from the data. Then give the whole answer, "
    "with no apology.]"
)
MEND_CODE = (
    "[Your last call failed and no output shows {figures}, so the user was not given that answer. "
    "Mend the code and call python again. If it can't be mended, say so and give no figure.]"
)


@dataclass(frozen=True)
class Objection:
    """Why an answer is sent back."""

    for_model: str
    for_user: str


type Review = Callable[[str], Objection | None]


class TypeReview:
    """Objects, a few times in a turn, to an answer that is not of the type that was asked for."""

    def __init__(self, answer_type: "AnswerType") -> None:
        self._type = answer_type
        self._objections = 0
        self._is_correcting = False

    def __call__(self, answer: str) -> Objection | None:
        self._is_correcting = False
        try:
            self._type.read(answer)
        except InvalidReply as error:
            self._objections += 1
            if self._objections <= self._type.RETRIES:
                self._is_correcting = True
                return Objection(self._type.correction(error), str(error))
        return None

    def amend(self, request: Request) -> Request:
        """A correction makes no calls, so that any server can enforce the schema on it."""
        return replace(request, reply_schema=self._type.strict_schema, allow_calls=not self._is_correcting)


class FigureReview:
    """Objects, once in a turn that ran code, to figures that neither that code nor any output holds."""

    def __init__(self, conversation: Conversation, prompt: int) -> None:
        self._conversation = conversation
        self._prompt = prompt
        self._has_objected = False

    def __call__(self, answer: str) -> Objection | None:
        if self._has_objected or not (code := self._code()):
            return None
        in_no_output = self._conversation.sources.unfound(answer, self._conversation.path)
        if not (unfound := figures.not_in(code, in_no_output)):
            return None
        self._has_objected = True
        named = listed(unfound, MAX_NAMED_FIGURES)
        advice = MEND_CODE if self._has_last_call_failed() else CHECK_FIGURES
        return Objection(
            advice.format(figures=named), f"The first answer was sent back: no output shows {named}."
        )

    def _has_last_call_failed(self) -> bool:
        entries = (node.entry for node in reversed(self._conversation.path))
        return next((entry.message.is_error for entry in entries if isinstance(entry, Result)), False)

    def _code(self) -> str:
        pieces: list[str] = []
        for node in reversed(self._conversation.path):
            if node.id == self._prompt:
                break
            if isinstance(node.entry, Reply):
                pieces += filter(None, map(python_of, node.entry.message.calls))
        return "\n".join(pieces)
