"""The doctor passes a sound server, and names the cause of each fault."""

import pytest

from dline_jupyter.session.doctor import REQUESTS
from dline_jupyter.views.panels.checkup import checkup
from tests.checkups import examined, failures, obliging
from tests.scripted import fail, overflow, say
from tests.sessions import start as start

KEY = "sk-doctor-0123456789"


def test_sound_server_passes_every_check(each_provider, start):
    each_provider.respond = obliging
    desk = start()
    findings = examined(desk)
    assert {name for name, each in findings.items() if each.state != "works"} == {"Price"}
    assert each_provider.count == REQUESTS and not each_provider.refusals
    assert {row["purpose"] for row in desk.report.ledger.rows()} == {"check"} and not desk.prompts


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (fail(401, f"Incorrect key {KEY}"), "Check the key"),
        (fail(402), "Add credit"),
        (fail(403), "may use scripted"),
        (fail(404), "Check the model's name"),
        (fail(429), "HTTP 429"),
        (fail(500), "HTTP 500"),
        (fail(307), "redirect"),
        (overflow(), "shorten the prompt"),
        (say("Half of it", fault="cut"), "broke"),
        (say("Half of it", fault="bad_json"), "not the JSON"),
        (say("Half of it", fault="error"), "failed 2 times"),
        (say("Half of it", fault="stall"), "No whole reply"),
        (say("Half of it", fault="html"), "web page"),
        (say(), "empty"),
        (say("No.", stop="refusal"), "declined"),
        (say("<function=python>"), "parser of tool calls"),
        (say("I would rather just talk about it."), "made no call"),
    ],
)
def test_each_fault_is_named_and_the_report_holds_no_key_or_address(
    provider, start, monkeypatch, fault, cause
):
    if fault.fault == "stall":
        monkeypatch.setattr("dline_jupyter.session.doctor.DEADLINE_SECONDS", 0.5)
    provider.use(key=KEY).respond = lambda request: fault
    desk = start()
    findings = examined(desk)
    assert cause in next(iter(failures(findings).values()))
    report = checkup(desk.report.endpoint(), list(findings.values()), "auto")
    assert all(private not in report.text + report.html for private in (KEY, "127.0.0.1"))


def test_what_a_server_lacks_is_no_failure(provider, start):
    def respond(request):
        if any(message.images for message in request.messages):
            return fail(400, "This model does not support image input")
        reply = obliging(request)
        return (say(reply) if isinstance(reply, str) else reply).but(usage=False, thinking="")

    provider.respond = respond
    findings = examined(start())
    absent = {name for name, each in findings.items() if each.state == "absent"}
    assert not failures(findings) and absent == {"Cache hit", "Image", "Thinking", "Usage", "Price"}
