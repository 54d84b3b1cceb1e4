"""Telling an apology, a refusal or an error message from the notes that were asked for.

Some gateways answer 200 and put their error where the reply belongs. An excuse is short, and speaks of the
request or the service. Notes speak of the user's work.
"""

import re

MAX_EXCUSE_CHARACTERS = 800


def _any_of(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


# Words that only soften what follows them.
HEDGES = _any_of(
    r"\A(?:(?:unfortunately|regrettably|sadly|hmm+|well|i(?:'m| am) afraid|i regret|it (?:seems|looks like))"
    r"(?: that)?[,.]? )+"
)
# No notes begin so.
OPENING = _any_of(
    r"(?:i'?m |i am |we'?re |we are )?(?:so |very |really )?sorry(?!-)|(?:i |we |my )?apolog|oops|as an ai",
    r"i(?: can'?t| can ?not| won't| will not| must decline|(?:'m| am) (?:un|not )able)",
    r"(?:api |proxy |upstream |internal (?:server )?)?error\b(?:\W{0,2}[:({\d\]]|\W*$)",
    r"(?:http )?[45]\d\d\b\W{0,3}(?:bad|too|service|internal|gateway|unauthori|forbidden|not found|error)",
    r"too many requests|bad gateway|gateway time|something went wrong|!doctype html|html\b[^<]*>",
    "抱歉|对不起|很抱歉|申し訳|죄송|lo siento|desculpe|désolé|je ne peux pas|entschuldigung|es tut mir leid",
)
# Notes about a failure may say these too, but they also speak of the work.
COMPLAINT = _any_of(
    r"\A(?:i |we )?(?:was |were )?(?:unable to|failed to|could ?n[o']t|can'?t|cannot) "
    r"(?:generate|process|summari|complete|respond|help)",
    r"\A(?:i do(?: not|n't) (?:see|have)|rate limit|there was (?:an error|a problem))",
    r"\A(?:an? )?(?:\w+ )?error (?:has )?(?:occurred|happened)",
    r"\A(?:the )?(?:service|server|model|request|connection) (?:is |was |has )?(?:\w+ )?"
    r"(?:unavailable|overloaded|busy|failed|timed out|refused|reset)",
    r"try again later|please (?:try again|retry)|稍后[再重]试",
    r"nothing to summari|no (?:conversation|history|messages?) to summari",
    r"your (?:\w+ )?(?:limit|quota|plan|credits?)\b|(?:usage|content) polic",
)
OF_THE_WORK = _any_of(r"\buser\b", "`", r"^\s*(?:#+|[-*]) .*\n", "用户")


def is_excuse(text: str) -> bool:
    if len(text) > MAX_EXCUSE_CHARACTERS:
        return False
    words = HEDGES.sub("", re.sub(r"^\W{0,3}", "", text.replace("’", "'")))
    return bool(OPENING.match(words) or (COMPLAINT.search(words) and not OF_THE_WORK.search(text)))
