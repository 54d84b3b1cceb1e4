"""A strict scripted provider on loopback. It speaks all three protocols and refuses what real servers do.

The fixture `provider` is a started one (`openai-chat`, a window of 200,000), already named by the DLINE_
variables. `each_provider` is the same, once per protocol. Hand `provider.environment` to a kernel.

    provider.use(protocol="anthropic", window=8_000)     # any attribute of `Provider`; the variables follow
    provider.call("python", code="x = 1")                # queue one reply with one call
    provider.say("x is 1", thinking="Easy.")             # queue an answer; takes any field of `Reply`
    provider.fail(429, retry_after=0)                    # queue an HTTP error
    provider.script(say("Two.") + call("read", path="a") + call("read", path="b"), "Plain text will do.")
    provider.respond = lambda request: say(request.last.text.upper())   # once the queue is empty ("Done.")

Faults and pace are fields of a reply: `say("…", fault="cut")`, `call("bash", command="ls").but(delay=2)`.

    fault="cut" | "stall" | "error" | "bad_json"   half way through the reply, or through its last call
    fault="html"                                   a proxy's page; with `fail(502, fault="html")` as an error
    usage=False, cost=0.01, stop="length" | "refusal", deltas=20_000, pace=500, delay=2 (before the headers)
    gate=Gate()       holds the stream half way: `gate.wait()` until it is held, then `gate.open()`
    raw_call("read", '{"path": ')                  a call with arguments exactly as given
    overflow()                                     the protocol's own "prompt is too long"

A reply longer than the request's output limit is cut there, as a real one is.

Summary requests and `/responses/compact` leave that queue alone. They take from
`provider.script_summaries(…)`, and then from `provider.summarize(request)`, which writes a short summary.

`provider.requests` holds each `Request`, refused or not, in one form for all protocols: `system`, `tools`
(names), `messages` (`role`, `text`, `calls`, `call_id`, `images`, `thinking`), `last`, `text` (all of it),
`body`, `headers`, `tokens`, `max_output`, `usage`, `reply`, `is_summary`, `refusal`. `provider.turns` and
`provider.summaries` divide them, and `provider.refusals` lists the reasons: `assert not provider.refusals`.
`provider.wait_for(n)` returns once n requests have arrived.
"""

from tests.scripted.provider import PROTOCOLS, Provider
from tests.scripted.replies import Gate, Reply, call, fail, overflow, raw_call, say
from tests.scripted.request import Request

__all__ = ["PROTOCOLS", "Gate", "Provider", "Reply", "Request", "call", "fail", "overflow", "raw_call", "say"]
