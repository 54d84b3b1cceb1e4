"""What makes a reply no summary."""

import re
from dataclasses import dataclass

from dline_jupyter.compaction.excuses import is_excuse
from dline_jupyter.context import tokens
from dline_jupyter.messages import Completion

CALL = re.compile(r'<tool_call>\s*[{<]|<function=|\A\{\s*"name":\s*"\w+",\s*"(?:arguments|parameters)"')
CALL_CHARACTERS = 200  # later than this in a reply, a call is one that the notes quote
INLINE_THINKING = re.compile(
    r"(?s)\A(?:<(think|thinking)>.*?(?:</\1>|\Z)|(?:(?!<think>).)*?</think>(?=\s*\n|\Z))"
)
# Nothing but marks, or a line that announces notes which never come.
NO_CONTENT = re.compile(r"\W*|[^\n]{0,120}:")


@dataclass(frozen=True)
class Flaw:
    description: str
    remedy: str  # for the model
    shorter: bool = False


def notes_in(completion: Completion) -> str:
    """Some servers leave a model's thinking in its text."""
    return INLINE_THINKING.sub("", completion.message.text.strip()).strip()


def flaw_in(completion: Completion, replaces: int) -> Flaw | None:
    """`replaces` is the counted tokens that it is to stand for."""
    message = completion.message
    text = notes_in(completion)
    if message.calls or CALL.search(text[:CALL_CHARACTERS]):
        return Flaw("was a tool call", "No tool will run now.")
    if not text and (message.thinking or message.opaque or message.text.strip()):
        return Flaw("was only thinking", "Write the notes as your answer.")
    if completion.stop == "length":
        return Flaw("was cut off", "Be brief: a longer answer was cut off.", shorter=True)
    if NO_CONTENT.fullmatch(text) or completion.stop == "refusal":
        return Flaw("was empty or declined", "Write the notes now.")
    if is_excuse(text):
        return Flaw("was an error message or an apology", "Write the notes now.")
    if tokens.count(text) >= replaces:
        return Flaw("was no shorter than the history, which is short already", "Be brief.", shorter=True)
    return None
