import json
import random

from dline_jupyter.messages import Call, Message
from dline_jupyter.providers.protocols.transcript import PORTABLE_ID, Transcript
from dline_jupyter.providers.protocols.wire import MAX_TRANSCRIPTS
from tests.providers.rig import agreeable, results, send, speaking


def transcript(encoded=None):
    def encode(group, marked):
        if encoded is not None:
            encoded.extend(group)
        shown = [(m.text, m.call_id, [call.id for call in m.calls]) for m in group]
        return json.dumps([shown, marked]).encode() if group[0].text or group[0].calls else b""

    return Transcript(encode, PORTABLE_ID.fullmatch)


def some_messages(chance):
    if chance.random() < 0.4:
        return [Message(chance.choice(["user", "assistant"]), chance.choice(["", "a", "b"]))]
    ids = chance.sample(["0", "1", "2", "not portable"], chance.randint(1, 3))
    asked = Message("assistant", calls=tuple(Call(id, "read", "{}") for id in ids))
    return [asked, *results(asked, chance.choice("xy"))]


def test_after_any_edits_the_bytes_are_those_of_a_fresh_encoding():
    chance, kept, messages = random.Random(3), transcript(), []
    for _ in range(2_000):
        if chance.random() < 0.25:
            del messages[chance.randint(0, len(messages)) :]
        if chance.random() < 0.8:
            messages += some_messages(chance)
        fresh = transcript()
        fresh.update(messages)
        kept.update(messages)
        assert kept.fragments() == fresh.fragments()
        assert kept.marked_fragments({"mark": 1}, True) == fresh.marked_fragments({"mark": 1}, True)


def test_step_encodes_only_the_end_of_a_long_history():
    kept = transcript(encoded := [])
    kept.update(messages := [Message("user", str(number)) for number in range(1_000)])
    encoded.clear()
    messages.append(Message("user", "new"))
    kept.update(messages)
    assert [message.text for message in encoded] == ["999", "new"]


def test_only_the_latest_conversations_are_kept():
    model = speaking("openai-chat", agreeable)
    for number in range(50):
        send(model, f"Row {number}")
    assert len(model._wire._transcripts) == MAX_TRANSCRIPTS
