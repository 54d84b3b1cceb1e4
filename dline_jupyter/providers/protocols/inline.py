"""Thinking and calls that a server leaves in a reply's text, when it does not parse the model's markup."""

import re
from collections.abc import Sequence

from dline_jupyter.providers.base import Draft

OPENING, CLOSING = "<think>", "</think>"
CLOSINGS = {OPENING: CLOSING, "[THINK]": "[/THINK]"}  # the second pair is Mistral's
# Not as a word of a sentence, as in "the </think> tag".
CLOSING_MARK = re.compile(rf"""(?<![ "'(]){CLOSING}|{CLOSING}(?![ "').,;:])""")
CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
CALL_MARKS = (
    *("<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>", "<|tool_call", "<invoke name="),
    *("<｜tool▁call", "<|channel|>commentary"),
)
# A whole reply that is a call's JSON, as Llama and Qwen write it when the server has no parser for them.
BARE_CALL = re.compile(
    r'(?:```(?:json)?\s*)?\[?\s*\{\s*(?:"type":\s*"function",\s*)?"name":\s*"(?P<name>[^"]+)",'
    r'\s*"(?:arguments|parameters)":.*[}\]]\s*(?:```)?',
    re.DOTALL,
)
NEXT_WORD = re.compile(r" (\w+) ")
NAME_CHARACTERS = 200  # within which a call names its tool, unless the arguments come first


class ThinkTags:
    """Passes a reply's text to its draft, and what is within <think> at its start as thinking."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._held = ""  # may yet prove to be a tag, or the blank after one
        self._place = "start"
        self._closing = CLOSING

    def write(self, text: str) -> None:
        self._held += text
        if self._place == "start":
            self._open()
        if self._place == "inside":
            self._think()
        if self._place == "after" and self._held.strip():
            self._held = self._held.lstrip()
            self._place = "answer"
        if self._place == "answer":
            self.flush()

    def flush(self) -> None:
        held, self._held = self._held, ""
        if self._place == "inside":
            self._draft.think(held)
        elif self._place != "after":
            self._draft.write(held)

    def _open(self) -> None:
        start = self._held.lstrip()
        if opening := next(filter(start.startswith, CLOSINGS), None):
            self._held = start.removeprefix(opening)
            self._closing = CLOSINGS[opening]
            self._place = "inside"
        elif not any(each.startswith(start) for each in CLOSINGS):
            self._place = "answer"

    def _think(self) -> None:
        thought, closing, rest = self._held.partition(self._closing)
        if closing:
            self._held = rest
            self._place = "after"
        else:
            self._held = thought[-len(self._closing) :]
            thought = thought.removesuffix(self._held)
        self._draft.think(thought)


def without_opened_thinking(text: str) -> tuple[str, str]:
    """The answer and the thinking, where the template opened <think> and the reply only closes it."""
    found = CLOSING_MARK.search(_outside_code(text)) if CLOSING in text else None
    if not found or OPENING in text[: found.start()]:
        return text, ""
    return text[found.end() :].lstrip(), text[: found.start()].strip()


def has_written_call(text: str, tools: Sequence[str]) -> bool:
    """Whether the text holds a call of one of these tools. One that is quoted as code is only spoken of."""
    if (bare := BARE_CALL.fullmatch(text.strip())) and bare["name"] in tools:
        return True
    if not (tools and any(mark in text for mark in CALL_MARKS)):
        return False
    prose = _outside_code(text)
    for mark in (mark for mark in CALL_MARKS if mark in prose):
        at = prose.find(mark)
        word = NEXT_WORD.match(text, at + len(mark))
        if word and word[1] not in tools:  # the sentence goes on, as in "use <tool_call> tags to read"
            continue
        if text[at + len(mark) :].lstrip().startswith('{"name"'):  # even of a tool that it made up
            return True
        if any(name in text[at : at + NAME_CHARACTERS] or f'"name": "{name}"' in text[at:] for name in tools):
            return True
    return False


def _outside_code(text: str) -> str:
    """With blanks in place of its code, so that positions stay."""
    return CODE.sub(lambda code: " " * len(code[0]), text)
