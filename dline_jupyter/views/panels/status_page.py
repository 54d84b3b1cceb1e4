"""The dialog's Status page: the model, the window and the folders in use."""

from dline_jupyter.errors import DlineError
from dline_jupyter.phrases import plural
from dline_jupyter.session.report import Report
from dline_jupyter.settings import Dline, folders, keys
from dline_jupyter.version import __version__
from dline_jupyter.views.html import blocks
from dline_jupyter.views.html.blocks import Block, Fact


def status_page(report: Report, settings: Dline, limitations: list[str]) -> Block:
    allowed = ", ".join(report.allowed_tools())
    general = [
        Fact("Version", __version__),
        Fact("Conversation", report.conversation_id, plural(len(report.exchanges()), "turn")),
        Fact("Permission mode", settings.permission_mode, allowed and f"allowed for this kernel: {allowed}"),
    ]
    places = {
        "Working directory": folders.working_directory(),
        "Free to read": report.free_area,
        "Config file": folders.config_file(),
        "Data": folders.data_folder(),
        "Tool outputs": folders.outputs_folder(report.conversation_id),
        "Models": folders.models_folder(),
    }
    try:
        model = blocks.listing(_model(report, settings))
    except DlineError as error:  # the folders are what the user then needs
        model = blocks.warning(str(error))
    return blocks.stack(
        blocks.listing(general),
        model,
        *(blocks.warning(f"A library here lacks something that Dline uses. {text}") for text in limitations),
        blocks.listing([Fact(label, str(path)) for label, path in places.items()]),
    )


def _model(report: Report, settings: Dline) -> list[Fact]:
    endpoint = report.endpoint()
    reading = report.reading()
    if endpoint:
        address = "embedded" if endpoint.vendor == "local" else keys.redact(endpoint.base_url)
        facts = [
            Fact("Provider", endpoint.provider, f"{address}, {endpoint.protocol}"),
            Fact("Model", endpoint.model, f"effort {settings.effort}"),
        ]
    else:
        facts = [Fact("Provider", "not chosen"), Fact("Model", "not chosen", "/model NAME chooses one")]
    if endpoint:
        facts.append(_price(report))
    if budget := reading.budget:
        capped = (
            f"capped, of the model's {budget.model_window:,}" if budget.window < budget.model_window else ""
        )
        facts.append(Fact("Window", f"{budget.window:,} tokens", capped))
    else:
        facts.append(Fact("Window", "unknown", "/config context_window=N sets it"))
    if reading.trigger:
        facts.append(Fact("Trigger", f"{reading.trigger:,} tokens", f"rule: {settings.rule}"))
    else:
        facts.append(Fact("Trigger", "none", "auto-compact is off" if budget else "the window is unknown"))
    return [*facts, Fact("Context used", f"{reading.used:,} tokens", reading.warning)]


def _price(report: Report) -> Fact:
    if not (prices := report.prices_per_million()):
        return Fact("Price", "unknown", "config.toml can give it")
    return Fact("Price", "${:.4g} in, ${:.4g} out".format(*prices), "per million tokens")
