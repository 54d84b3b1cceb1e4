"""Whatever the history: no request is refused, no message goes uncovered, and compaction never loops."""

import itertools
import json
import random

import pytest

from dline_jupyter.archive.entries import Prompt, Reply, Result, Summary
from dline_jupyter.events import CallFinished, CompactionFinished
from dline_jupyter.tools.builtin import recall
from dline_jupyter.tools.results.shaping import whole
from tests import transcript
from tests.scripted import PROTOCOLS, call, say
from tests.sessions import offer, prose

FIRST_RULE = "Never write to the folder raw/, whatever happens."


class Coverage:
    """After each compaction, checks every message of the path against what the provider was really sent."""

    def __init__(self, desk, provider, forgetting=True):
        self.desk, self.provider, self.forgetting = desk, provider, forgetting
        self.checked, self.compactions = set(), 0
        desk.listeners.append(self.check)

    def check(self, event):
        if not isinstance(event, CompactionFinished):
            return
        conversation, self.compactions = self.desk.conversation, self.compactions + 1
        requests = [request for request in self.provider.summaries if not request.refusal]
        given = "".join(message.text for request in requests for message in request.messages)
        sent = {item.id for item in conversation.context.items}
        for node in conversation.path:
            if isinstance(node.entry, Prompt | Reply | Result) and node.id not in sent | self.checked:
                text = node.entry.message.text.strip()
                in_pieces = f"message m{node.id}]" in given
                assert text in given or f'recall(id="m{node.id}")' in given or in_pieces, (
                    f"m{node.id} is lost"
                )
                self.checked.add(node.id)
        if self.forgetting:
            self.provider.requests.clear()


def assert_no_loop(conversation):
    """A summary follows another at once only to cover steps that were taken while that one was written."""
    nodes = [node for node in conversation.path if isinstance(node.entry, Reply | Summary)]
    replies = [node.id for node in nodes if isinstance(node.entry, Reply)]
    for first, second in itertools.pairwise(nodes):
        if isinstance(first.entry, Summary) and isinstance(second.entry, Summary):
            uncovered = [id for id in replies if first.entry.through < id < first.id]
            assert len(uncovered) > 1, "the first left only the latest round"
            assert second.entry.through >= uncovered[0], "the second covers nothing new"
    assert all(point.tokens_after < point.tokens_before for point in conversation.checkpoints())


@pytest.mark.slow
@pytest.mark.parametrize("window", [8_000, 32_000, 64_000, 200_000])
@pytest.mark.parametrize("protocol", [*PROTOCOLS, "native"])
def test_real_transcript_replays(protocol, window, provider, start):
    native = protocol == "native"
    provider.use(protocol="openai-responses" if native else protocol, window=window, factor=1.25)
    text_on_responses = protocol == "openai-responses"
    desk = start(summary_strategy="rolling" if text_on_responses else "auto")
    provider.summarize = lambda request: prose(min(2_000, window // 16))
    coverage = None if native else Coverage(desk, provider)
    prompts = []

    def check_rules(event):
        if isinstance(event, CompactionFinished) and window >= 32_000 and not native:
            sent = "\n".join(message.text for message in desk.conversation.context.messages)
            assert FIRST_RULE in sent and f"Rule {max(0, len(prompts) - 10)}: keep it tidy." in sent

    desk.listeners.append(check_rules)
    for prompt in transcript.turns(provider):
        prompts.append(f"{prompt}\nRule {len(prompts)}: keep it tidy. {FIRST_RULE * (not prompts)}")
        desk.ask(prompts[-1])
        provider.requests[:] = provider.summaries if coverage else []

    assert not provider.refusals
    assert desk.conversation.checkpoints() or window == 200_000
    assert_no_loop(desk.conversation)
    if protocol == "anthropic":
        assert_recall_is_exact(desk, prompts)


def assert_recall_is_exact(desk, prompts):
    conversation = desk.conversation
    outcomes = {event.call.id: whole(event.outcome) for event in desk.seen(CallFinished)}
    expected = dict(zip(conversation.prompts, prompts, strict=True))
    for node in conversation.path:
        if isinstance(node.entry, Result):
            expected[node.id] = outcomes[node.entry.message.call_id]
    assert len(expected) > 400
    for id, text in expected.items():
        assert recall.fetch(conversation.tree, f"m{id}", 0, None).text == text


@pytest.mark.parametrize("seed", range(40))
def test_random_history_window_and_settings(seed, provider, start):
    chance = random.Random(seed)
    windows = [4_096, 8_192, 16_000, 32_000, 64_000]
    provider.use(
        protocol=chance.choice(PROTOCOLS), window=chance.choice(windows), factor=chance.uniform(0.9, 1.3)
    )
    desk = start(
        autocompact=chance.choice(["default", "reserve", "economy", "1%", "40%", "97%"]),
        summary_strategy="merge"
        if provider.protocol == "openai-responses"
        else chance.choice(["auto", "merge"]),
    )
    offer("make", lambda arguments, _: prose(*json.loads(arguments).values()))
    provider.summarize = lambda request: prose(chance.choice([10, min(200, request.max_output // 4)]))
    coverage = Coverage(desk, provider)

    def size():
        return int(provider.window * chance.choice([0.002, 0.01, 0.05, 0.15]))

    for turn in range(14):
        for step in range(chance.choice([0, 1, 2, 6])):
            reply = say(prose(min(size(), 400), f"<{turn}.{step}>"), thinking=chance.choice(["", "Hmm."]))
            for number in range(chance.choice([1, 1, 3, 6])):
                reply += call(
                    "make", tokens=size() * chance.choice([1, 1, 20]), seed=f"<{turn}.{step}.{number}>"
                )
            provider.script(reply)
        provider.say(prose(min(size(), 400), f"<answer {turn}>"))
        desk.ask(prose(size(), f"<prompt {turn}>"))
        if chance.random() < 0.15:
            provider.use(window=chance.choice(windows))

    assert not provider.refusals
    assert coverage.compactions or desk.conversation.context.used < provider.window
    assert_no_loop(desk.conversation)
