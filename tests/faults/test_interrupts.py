"""An interrupt can arrive between any two lines."""

import _thread
import gc
import random
import signal
import threading
import time
from contextlib import suppress

import pytest

from dline_jupyter import interrupts
from dline_jupyter.archive.entries import Reply
from dline_jupyter.errors import Stopped
from dline_jupyter.events import Replied
from tests.faults.test_processes import busy
from tests.scripted import Gate
from tests.sessions import offer, prose


@pytest.mark.slow
@pytest.mark.timeout(300, method="thread")
# An interrupt inside a library's own clean-up can leave a socket or a finalizer to complain.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_interrupts_at_random_moments_leave_a_valid_conversation(provider, start):
    provider.use(protocol="anthropic", window=8_000, keep=5)
    provider.respond, chance, stops = busy, random.Random(2027), 0
    offer("dump", lambda *_: prose(100))
    desk = start()
    desk.ask("First")
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for number in range(200):
            with suppress(KeyboardInterrupt):
                try:
                    # It repeats as a user would, should the first leave a library's own lock held.
                    signal.setitimer(signal.ITIMER_REAL, chance.uniform(0.0005, 0.03), 5)
                    desk.ask(f"Prompt {number}")
                except Stopped:
                    stops += 1
                finally:
                    signal.setitimer(signal.ITIMER_REAL, 0)
            gc.collect(1)  # closes any `with` that was interrupted just before its block
    finally:
        signal.signal(signal.SIGALRM, previous)
    desk.ask("Last")

    again = start()
    again.session.resume(desk.conversation.id)
    saved = {node.entry.message.text for node in again.conversation.path if isinstance(node.entry, Reply)}
    assert again.conversation.context.messages == desk.conversation.context.messages
    assert {event.message.text for event in desk.seen(Replied)} <= saved
    assert stops > 20 and not provider.refusals


def test_stop_is_sent_again_when_it_comes_just_before_a_blocking_read(provider, desk, monkeypatch):
    gate, send = Gate(), signal.pthread_kill
    provider.say("Half of this arrives.", gate=gate)

    def noted_without_waking(*_):
        monkeypatch.setattr(signal, "pthread_kill", send)
        _thread.interrupt_main()

    def stop():
        gate.wait()
        time.sleep(0.1)
        monkeypatch.setattr(signal, "pthread_kill", noted_without_waking)
        interrupts.interrupt()

    stopper = threading.Thread(target=stop)
    stopper.start()
    with pytest.raises(Stopped), interrupts.handled():
        desk.ask("Talk")
    stopper.join()


def test_stop_that_has_landed_is_not_sent_again():
    def wait_for_it():
        stopper.start()
        stopper.join()
        time.sleep(2 * interrupts.RESEND_SECONDS)

    before, stopper = interrupts._arrived, threading.Thread(target=interrupts.interrupt)
    assert interrupts.shielded(wait_for_it) == (None, True)
    assert interrupts._arrived == before + 1
