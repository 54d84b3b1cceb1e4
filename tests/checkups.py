"""Running the doctor's checks on a desk's model."""

from dline_jupyter.concurrency import Cancel
from dline_jupyter.session.doctor import Doctor
from tests.scripted import call, say


def examined(desk):
    """The findings, by name."""
    model = desk.session.runtime.connected(desk.conversation.id, desk.events.append)
    findings = Doctor(model, desk.settings, desk.events.append, Cancel()).examine()
    return {finding.name: finding for finding in findings}


def failures(findings):
    return {name: finding.detail for name, finding in findings.items() if finding.state == "fails"}


def obliging(request):
    """A scripted model that does as each check asks."""
    if "sum of units" in request.last.text:
        return say(thinking="I should look.") + call("python", code="sum(units)")
    if request.last.images:
        return "Green."
    return "One, two, three, four, five, six, seven, eight, nine, ten."
