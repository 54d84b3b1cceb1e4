"""A prompt that got no reply is there for `try again`."""

import socket

import pytest

from dline_jupyter.errors import DlineError, ProviderError
from dline_jupyter.events import Notice
from tests.scripted import fail, say

FAULTS = {
    "429": [fail(429, retry_after=3_600)],
    "401": [fail(401)],
    "503": [fail(503)] * 5,
    "cut": [say("Half an answer.", fault="cut")] * 5,
}


def fails(desk, *arguments):
    with pytest.raises(ProviderError):
        desk.ask(*arguments)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_try_again_follows_the_question(fault, restart, each_provider, start):
    each_provider.use(key="sk-test-0123456789")
    desk = start("a.ipynb")
    each_provider.script(*FAULTS[fault])
    fails(desk, "How many rows?", "a")
    (start("a.ipynb") if restart else desk).ask("try again", "b")
    text = each_provider.turns[-1].text
    assert text.count("How many rows?") == 1 and "got no reply" in text and text.endswith("try again")


def test_prompt_is_kept_when_the_server_cannot_be_reached_at_all(provider, start):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        address = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
    desk = start(base_url=address, context_window=0)
    for _ in range(2):
        fails(desk, "How many rows?", "a")
    desk.settings.base_url = provider.environment["DLINE_BASE_URL"]
    desk.ask("try again", "b")
    assert provider.turns[-1].text.count("How many rows?") == 1 and not provider.refusals


@pytest.mark.parametrize(("again", "cell"), [("Question", None), ("Question", "a"), ("Edited question", "a")])
def test_asking_again_replaces_it(again, cell, provider, desk):
    provider.script(*FAULTS["429"] * 2)
    fails(desk, "Question", cell)
    fails(desk, "Question", cell)
    desk.ask(again, cell)
    assert desk.prompts == [again] and "got no reply" not in provider.turns[-1].text


def test_failed_rerun_keeps_both_its_prompt_and_the_later_turns(provider, desk):
    desk.ask("One", "a")
    desk.ask("Two", "b")
    provider.script(*FAULTS["429"] * 2)
    fails(desk, "Edited", "a")
    fails(desk, "Edited", "a")
    assert desk.prompts == ["One", "Two", "Edited"] and not desk.seen(Notice)
    desk.ask("Edited", "a")
    assert desk.prompts == ["Edited"]


def test_prompt_that_the_provider_refuses_does_not_block_the_next(provider, desk):
    provider.fail(400, "The content was filtered.")
    with pytest.raises(DlineError):
        desk.ask("Refused")
    desk.ask("Next")
    assert desk.prompts == ["Next"]
