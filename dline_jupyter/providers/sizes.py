"""What a server's refusal says of sizes: that the input is too long, or that less output must be asked for.

Each server has its own words. All speak of the input, of its size and of a limit, so those are looked for.
"""

import re

from dline_jupyter.settings.schema import MIN_WINDOW_TOKENS

LEAST_OUTPUT_TOKENS = 256


def _words(*alternatives: str) -> re.Pattern[str]:
    """Any of these at the start of a word, where an underscore parts words too."""
    return re.compile(rf"(?<![a-z])(?:{'|'.join(alternatives)})", re.IGNORECASE)


# These hold the word "message", "input" or "request", and say nothing of the input as a whole.
NOISE = _words(
    r"""input\\*["']\s?:(?s:.*)""",  # pydantic quotes the request back, with the user's own words
    r"""\w{1,40}\\*["']\s?:""",  # a key of the error's JSON
    r"(?:invalid|bad|failed to \w+)[ _]?(?:request|input|prompt)(?:_?error)?|input validation|request[ _]id",
    r"(?:messages|input)(?:\[\d+\]|\.\d+)[\w.\[\]]*",  # the path of one field
)
INPUT = _words("prompt", "input", "conversation", "messages?(?![a-z])", "request(?![a-z])", "sequence")
CONTEXT = _words("context", "n_ctx")
SIZE = _words("tokens?", "length", "size", "window", r"too (?:long|large|big)", "overflow")
LIMIT = _words(
    *("exceed", "maximum", "limit", "overflow", "reduce", "is only", "up to", "at most", "range of"),
    *(r"too (?:long|large|big|many)", r"(?:great|long|larg)er than", r"(?:less|fewer|more) than"),
    *(r"(?:over|above|beyond) the", r"<=|> ?\d"),
)
CHINESE = re.compile("(?=.*(?:输入|上下文|提示))(?=.*(?:超[过出长]|过长))")
# A compaction is the cure for these too.
TOO_MANY = _words(r"too many (?:images|(?:input |prompt )?tokens)", "too much media")
OTHER_LIMIT = _words(r"per (?:min|hour|day)", "quota", r"rate.?limit", "please wait", "throttl", "credits")
OUTPUT_FIELD = _words(r"max_?(?:completion_?|output_?|new_)?tokens")
WINDOW = re.compile(
    r'(?:tokens > |(?:context|prompt|model) length (?:is|of)(?: only)? |\bn_ctx"?: ?|context size \('
    r"|tokens allowed \()(\d{1,9})\b",
    re.IGNORECASE,
)


def is_overflow(body: str) -> bool:
    if OTHER_LIMIT.search(body):
        return False
    text = NOISE.sub(" ", body)
    # A complaint about the output's limit may mention the context, but not the input.
    is_of_input = INPUT.search(text) or (CONTEXT.search(text) and not OUTPUT_FIELD.search(text))
    is_past_limit = SIZE.search(text) and LIMIT.search(text)
    return bool((is_of_input and is_past_limit) or TOO_MANY.search(text) or CHINESE.match(text))


def stated_window(body: str) -> int | None:
    match = WINDOW.search(body)
    return int(match[1]) if match and int(match[1]) >= MIN_WINDOW_TOKENS else None


def stated_output_limit(complaint: str, asked: int) -> int | None:
    """The lower limit that a server gives, when it refuses the one that was `asked` for."""
    if not (field := OUTPUT_FIELD.search(complaint)):
        return None
    numbers = re.findall(r"(?<![\w.-])\d{3,7}(?![\w-])", complaint[field.end() :])
    return max(
        (number for number in map(int, numbers) if LEAST_OUTPUT_TOKENS <= number < asked), default=None
    )
