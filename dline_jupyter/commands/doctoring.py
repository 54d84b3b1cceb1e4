"""`/doctor`."""

from dline_jupyter.commands.arguments import CommandLine
from dline_jupyter.commands.extension import Extension
from dline_jupyter.concurrency import Cancel
from dline_jupyter.errors import ProviderError, SettingError
from dline_jupyter.events import Listener
from dline_jupyter.masking import mask
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.session.doctor import REQUESTS, Doctor, Finding
from dline_jupyter.session.run import Run
from dline_jupyter.views.html import numbers
from dline_jupyter.views.html.static import View
from dline_jupyter.views.panels.checkup import checkup

CLICKS = "Clicks in a cell"


def doctor(extension: Extension, arguments: CommandLine) -> Run[View]:
    session = extension.session
    theme = extension.settings.theme

    def work(emit: Listener, cancel: Cancel) -> View:
        try:
            model = session.runtime.connected(session.conversation.id, emit)
        except (ProviderError, SettingError) as error:
            return checkup(_chosen(extension), [Finding("Connection", "fails", mask(str(error)))], theme)
        examination = Doctor(model, extension.settings, emit, cancel)
        question = _question(model.endpoint.model, examination.most_dollars())
        clicked = None if "--yes" in arguments.flags else extension.host.confirm_by_click(question)
        if not (extension.confirmed(arguments, question) if clicked is None else clicked):
            return extension.say("Nothing was sent.")
        findings = [*examination.examine(), _clicks(clicked, arguments)]
        return checkup(model.endpoint, findings, theme)

    return Run(work)


def _chosen(extension: Extension) -> Endpoint | None:
    try:
        return extension.session.report.endpoint()
    except SettingError:
        return None


def _question(model: str, dollars: float | None) -> str:
    if dollars is None:
        cost = "Their price is unknown"
    else:
        cost = f"They cost at most about {numbers.dollars(dollars)}" if dollars else "They cost nothing"
    return f"Make {REQUESTS} small requests to {model}? {cost}, and they hold none of your data."


def _clicks(clicked: bool | None, arguments: CommandLine) -> Finding:
    if clicked:
        return Finding(CLICKS, "works", "Yours arrived while the cell ran.")
    if "--yes" in arguments.flags:
        return Finding(CLICKS, "absent", "Not checked, because of --yes.")
    return Finding(CLICKS, "absent", "No page answered, so approvals are typed.")
