"""Whatever a server does at any step, the next prompt is answered."""

import json
import random
from contextlib import suppress

import pytest

from dline_jupyter.errors import DlineError, ProviderError
from dline_jupyter.events import Retracted
from dline_jupyter.model import ATTEMPTS
from dline_jupyter.views.turn.state import TurnState
from tests.scripted import call, fail, overflow, raw_call, say
from tests.sessions import desk as desk
from tests.sessions import prose
from tests.sessions import start as start

WRITTEN_CALL = '<tool_call>{"name": "python", "arguments": {"code": "1"}}</tool_call>'
FILTERED = "The prompt triggered the content management policy, and was filtered."
FAULTS = [
    *(fail(status) for status in (400, 401, 403, 404, 413, 422, 429, 500, 529)),
    *(say("Half of it", fault=fault) for fault in ("cut", "error", "bad_json", "html")),
    fail(400, "Invalid `signature` in `thinking` block"),
    fail(400, "Conversation roles must alternate user/assistant"),
    fail(400, "tool_use_failed"),
    fail(400, FILTERED),
    overflow(),
    say(),
    say(thinking="Only thinking"),
    say("No.", stop="refusal"),
    say("Cut", stop="length"),
    say("Hm.</think>Yes"),
    say(WRITTEN_CALL),
    call("python", code="1").but(stop="length"),
    call("no.such tool"),
    raw_call("python", '{"code": '),
]
STEPS = 3


@pytest.mark.parametrize("step", range(STEPS))
def test_no_fault_at_any_step_blocks_the_next_prompt(each_provider, start, step):
    each_provider.use(key="key-0123456789")
    chance, desk = random.Random(step), start()
    for fault in chance.sample(FAULTS, len(FAULTS)):
        good = [say(thinking="Hm") + call("python", code=f"x = {at}") for at in range(step)]
        replies = iter([*good, *[fault] * chance.choice([1, ATTEMPTS])])
        each_provider.respond = lambda request, replies=replies: next(replies, "Done.")
        with suppress(DlineError):
            desk.ask(prose(100, "Work."))
        each_provider.respond = lambda request: "Fine."
        assert desk.ask("And now?").text == "Fine.", fault
    # A new connection offers refused thinking once more.
    assert all("`thinking` block" in reason for reason in each_provider.refusals)


def test_thinking_that_was_refused_does_not_block_the_next_kernel(provider, start, tmp_path):
    provider.use(protocol="anthropic")
    refusal = fail(400, "Invalid `signature` in `thinking` block")
    provider.script(say("One.", thinking="Hm"), refusal, say("Two.", thinking="So"))
    first = start(tmp_path / "a.ipynb")
    first.ask("First", "a")
    first.ask("Second", "b")
    first.session.runtime.close()
    assert start(tmp_path / "a.ipynb").ask("Third", "c").text == "Done."
    assert "Two." in provider.requests[-1].text and "bound to a different" in provider.refusals[0]


@pytest.mark.parametrize("calls", [0, 2])
@pytest.mark.parametrize("refusal", [say("No.", stop="refusal"), fail(400, FILTERED)])
def test_refused_turn_is_not_sent_again_even_in_a_brief(desk, provider, calls, refusal):
    provider.script(prose(3_000), *[call("python", code="1")] * calls, refusal)
    desk.ask("Harmless.")
    with pytest.raises(ProviderError, match="won't be sent again"):
        desk.ask("Forbidden words")
    desk.ask("Rephrased")
    desk.compact()
    desk.ask("Later")
    later = provider.requests[calls + 2 :]
    assert "Harmless" in later[0].text and not any("Forbidden" in request.text for request in later)


def test_call_written_as_text_is_asked_for_again_and_never_kept(desk, provider):
    provider.script(WRITTEN_CALL, call("python", code="x = 42"), "Done.")
    assert desk.ask("Set x.").text == "Done." and desk.user.namespace["x"] == 42
    assert "could not be read" in provider.requests[1].last.text
    assert (
        "could not be read" not in provider.requests[2].text
        and "<tool_call>" not in provider.requests[2].text
    )


def test_thinking_that_was_streamed_as_text_leaves_the_answer(desk, provider):
    provider.script("Perhaps 41? No.</think>It is 42.", "Plain.")
    desk.listeners.append((turn := TurnState(desk.settings)).apply)
    assert desk.ask("Well?").text == "It is 42."
    saved = "".join(output.text for output in turn.saved())
    assert "It is 42." in saved and "Perhaps" not in saved
    desk.ask("And?")
    assert len(desk.seen(Retracted)) == 1


def test_list_written_as_a_string_is_decoded_but_text_is_not(desk, provider, tmp_path):
    items = json.dumps([{"text": "Check", "status": "done"}])
    provider.script(call("todo", items=items) + call("write", path="a.json", content="[1]"))
    desk.ask("Plan.")
    assert [task.text for task in desk.conversation.todo] == ["Check"]
    assert (tmp_path / "a.json").read_text() == "[1]"
