"""The dialog's Status page: the model, the window and the folders in use."""

from dline_jupyter import folders, keys
from dline_jupyter.agent.session import Session
from dline_jupyter.errors import DlineError
from dline_jupyter.version import __version__
from dline_jupyter.views import blocks, figures
from dline_jupyter.views.blocks import Block, Fact


def status_page(session: Session) -> Block:
    conversation, settings = session.conversation, session.settings
    allowed = ", ".join(sorted({tool for tool, _ in session.runtime.grants.current}))
    general = [
        Fact("Version", __version__),
        Fact("Conversation", conversation.id, figures.counted(len(conversation.prompts), "turn")),
        Fact("Permission mode", settings.permission_mode, allowed and f"allowed for this kernel: {allowed}"),
    ]
    places = {
        "Working directory": folders.working_directory(),
        "Free to read": session.host.starting_folder,
        "Config file": folders.config_file(),
        "Data": folders.data_folder(),
        "Tool outputs": folders.outputs_folder(conversation.id),
        "Models": folders.models_folder(),
    }
    try:
        model = blocks.listing(_model(session))
    except DlineError as error:  # the folders are what the user then needs
        model = blocks.warning(str(error))
    return blocks.stack(
        blocks.listing(general),
        model,
        blocks.listing([Fact(label, str(path)) for label, path in places.items()]),
    )


def _model(session: Session) -> list[Fact]:
    endpoint, reading, settings = session.endpoint(), session.reading(), session.settings
    if endpoint:
        address = "embedded" if endpoint.vendor == "local" else keys.redact(endpoint.base_url)
        facts = [
            Fact("Provider", endpoint.provider, f"{address}, {endpoint.protocol}"),
            Fact("Model", endpoint.model, f"effort {settings.effort}"),
        ]
    else:
        facts = [Fact("Provider", "not chosen"), Fact("Model", "not chosen", "/model NAME chooses one")]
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
