"""What makes a reply no summary."""

import re
from dataclasses import dataclass

from dline_jupyter.context import tokens
from dline_jupyter.messages import Completion

# Some gateways answer 200 and put their error where the reply belongs.
ERROR_TEXT = re.compile(
    r"\W{0,3}((api |proxy |upstream |internal (server )?)?error\b(\W{0,2}[:({\d]|\W*$)|rate limit).{0,400}",
    re.IGNORECASE | re.DOTALL,
)
# An apology or a refusal in place of the notes. It is short, and says so at once.
EXCUSE = re.compile(
    r"\W{0,3}(?:(?:i['’]?m |i am |we['’]?re |we are )?(?:so |very |really )?sorry|(?:i |we |my )?apolog|oops"
    r"|(?:unfortunately,? |as an ai[^.]{0,40})?"
    r"i(?: can['’]?t| can ?not| won['’]t|['’]m (?:un|not )able| am (?:un|not )able)"
    r"|(?:an? )?(?:\w+ )?error (?:has )?occurred|there was (?:an error|a problem)|something went wrong"
    r"|(?:the )?(?:service|server|model|request) (?:is |was |has )?(?:\w+ )?"
    r"(?:unavailable|overloaded|busy|failed|timed out)"
    r"|.{0,80}try again later|too many requests|bad gateway"
    r"|抱歉|对不起|很抱歉|申し訳|lo siento|désolé|entschuldigung|es tut mir leid).{0,400}",
    re.IGNORECASE | re.DOTALL,
)
INLINE_THINKING = re.compile(r"(?s)\A(?:<think>.*?(?:</think>|\Z)|(?:(?!<think>).)*?</think>(?=\s*\n|\Z))")
WRITTEN_CALL = re.compile(r"<tool_call>|<function=")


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
    if message.calls or WRITTEN_CALL.match(text):
        return Flaw("was a tool call", "No tool will run now.")
    if not text and (message.thinking or message.opaque or message.text.strip()):
        return Flaw("was only thinking", "Write the notes as your answer.")
    if completion.stop == "length":
        return Flaw("was cut off", "Be brief: a longer answer was cut off.", shorter=True)
    if not text or completion.stop == "refusal":
        return Flaw("was empty or declined", "Write the notes now.")
    if ERROR_TEXT.fullmatch(text) or EXCUSE.fullmatch(text):
        return Flaw("was an error message or an apology", "Write the notes now.")
    if tokens.count(text) >= replaces:
        return Flaw("was no shorter than the history, which is short already", "Be brief.", shorter=True)
    return None
