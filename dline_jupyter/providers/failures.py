"""From what a server says went wrong to a typed error that names the cause and the cure."""

import email.utils
import math
import re
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from dline_jupyter.errors import AuthenticationError, ContextOverflow, Filtered, ProviderError, TransientError
from dline_jupyter.masking import mask
from dline_jupyter.providers import sizes
from dline_jupyter.providers.base import Endpoint

MAX_QUOTED_CHARACTERS = 400
TRANSIENT_STATUSES = (408, 409, 429)
NEVER_OVERFLOWS = (401, 402, 408, 429, 503, 504, 529)  # those speak of other tokens and limits
OVERFLOW_CURE = "Run /compact, shorten the prompt, or switch to a larger window with /model."

MALFORMED_CALL = re.compile(
    "tool_use_failed|malformed.(function|tool).call|(parse|parsing) (the )?tool.call(?!.id)",
    re.IGNORECASE,
)
# Gemini's RetryInfo, and the sentences of Azure, Groq and OpenAI.
DELAY = re.compile(
    r'(?:"retryDelay": ?"|(?:retry|try again) (?:in|after) )(?:(\d{1,4})m)?(\d{1,6}(?:\.\d+)?) ?(ms|s)',
    re.IGNORECASE,
)
OUT_OF_CREDIT = re.compile("insufficient_quota|credit balance is too low|insufficient balance", re.IGNORECASE)
FILTERED = re.compile(
    r"content.(filter|policy|management)|usage polic|content exists risk|flagged|inappropriate content",
    re.IGNORECASE,
)
FILTER_CURE = "This turn won't be sent again. Rephrase it, or /rewind if an earlier turn is the cause."
# Gemini and xAI answer a wrong key with 400.
WRONG_KEY = re.compile(
    "api key not valid|pass a valid api key|api key expired|incorrect api key", re.IGNORECASE
)
# An error that follows HTTP 200 has only its type or code to tell what kind it is.
STATUS_OF_KIND = {
    "invalid|policy|filter|image|mismatch": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit": 429,
    "overloaded_error": 529,
}


class Unreachable(TransientError):
    """No connection could be made."""


class OutOfCredit(ProviderError):
    """The account can't pay for a request."""


class MalformedCall(TransientError):
    """The model meant to call a tool, and wrote something that is no call."""

    def __init__(self, cause: str, *, status: int | None = None) -> None:
        cure = "If the server is your own, switch on its parser of tool calls. Or choose another model."
        super().__init__(f"{cause} {cure}", status=status, retry_after=0)


class Reported(Exception):
    """The server put an error in a reply that began with HTTP 200."""

    def __init__(self, error: object) -> None:
        self.body = msgspec.json.encode({"error": error}).decode()


class Garbled(Exception):
    """A reply is not what the protocol describes. The argument completes "The reply from X …"."""


def refusal(endpoint: Endpoint, status: int | None, body: str, headers: Mapping[str, str]) -> ProviderError:
    """The error for this answer. `status` is None for one that came in the middle of a reply."""
    error = _error_object(body)
    status = status or _status(error)
    quoted = _quoted(error, body)
    cause = f"HTTP {status} from {endpoint.address}" + (f": {quoted}" if quoted else ".")

    if status == 413 or (status not in NEVER_OVERFLOWS and sizes.is_overflow(body)):
        return ContextOverflow(f"{cause} {OVERFLOW_CURE}", status=status, window=sizes.stated_window(body))
    if status == 401 or WRONG_KEY.search(body):
        return AuthenticationError(cause, status=status)
    if status == 402 or OUT_OF_CREDIT.search(body):
        return OutOfCredit(f"{cause} Add credit to the account, or switch with /model.", status=status)
    if status in (400, 403) and FILTERED.search(body):
        return Filtered(f"{cause} {FILTER_CURE}", status=400)
    if status in (400, 422, 500) and MALFORMED_CALL.search(body):
        return MalformedCall(cause, status=status)
    message = f"{cause} {_cure(status, endpoint)}"
    transient = status in TRANSIENT_STATUSES or (status >= 500 and status != 501)
    if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), transient):
        return TransientError(message, status=status, retry_after=_delay(headers, body))
    return ProviderError(message, status=status)


def _cure(status: int, endpoint: Endpoint) -> str:
    if 300 <= status < 400:
        return "A redirect is never followed, as it could carry your key elsewhere. Correct base_url."
    if status == 403:
        return f"Check that your key may use {endpoint.model}."
    if status in (404, 405):
        return (
            f"Check the model's name ({endpoint.model}), the protocol, and base_url, which often ends in /v1."
        )
    if status in TRANSIENT_STATUSES or status >= 500:
        return "Try again later, or switch with /model."
    return "Check the model and its settings with /config."


def _error_object(body: str) -> dict[str, Any]:
    try:
        found = msgspec.json.decode(body)
    except (msgspec.DecodeError, RecursionError):
        return {}
    if isinstance(found, list) and found:  # Gemini
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found
    return found if isinstance(found, dict) else {"message": found}


def _status(error: dict[str, Any]) -> int:
    code = error.get("code")
    if isinstance(code, int) and 400 <= code < 600:
        return code
    kind = f"{code} {error.get('type')}"
    return next((status for pattern, status in STATUS_OF_KIND.items() if re.search(pattern, kind)), 500)


def _quoted(error: dict[str, Any], body: str) -> str:
    """The server's own words as one short sentence."""
    if message := error.get("message") or error.get("detail"):
        metadata = error.get("metadata")  # where OpenRouter keeps the words of the server behind it
        text = (
            f"{message}: {metadata['raw']}" if isinstance(metadata, dict) and "raw" in metadata else message
        )
    elif body.lstrip().startswith("<"):
        title = re.search("<title>([^<]*)<", body, re.IGNORECASE)
        text = f"a web page titled {title[1]}" if title else "a web page"
    else:
        text = body
    text = " ".join(mask(str(text)).split())
    text = "".join(filter(str.isprintable, text[:MAX_QUOTED_CHARACTERS]))
    return text if text.endswith((".", "!", "?")) or not text else f"{text}."


def _delay(headers: Mapping[str, str], body: str) -> float | None:
    if (seconds := _retry_after(headers)) is not None or not (match := DELAY.search(body)):
        return seconds
    return 60 * int(match[1] or 0) + float(match[2]) / (1_000 if match[3] == "ms" else 1)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit_seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) * unit_seconds
        except ValueError:
            continue
        return max(0.0, seconds) if math.isfinite(seconds) else None
    try:
        return max(
            0.0, email.utils.parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return None
