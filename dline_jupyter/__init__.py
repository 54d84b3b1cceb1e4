"""A tool-using AI agent inside your Jupyter kernel. Start with `%load_ext dline_jupyter`."""

import importlib
from typing import TYPE_CHECKING, Any

from dline_jupyter.version import __version__ as __version__

if TYPE_CHECKING:
    from dline_jupyter.api import *  # noqa: F403
    from dline_jupyter.context.simulation import simulate as simulate
    from dline_jupyter.errors import *  # noqa: F403
    from dline_jupyter.events import *  # noqa: F403

# Imported when first used, so that loading the extension costs next to nothing.
_EXPORTS = {
    "api": "Answer ask ask_each on requests tool",
    "context.simulation": "simulate",
    "errors": "ApprovalUnavailable ArchiveError AuthenticationError CompactionError ContextOverflow "
    "DlineError InvalidReply LimitReached ProviderError SettingError Stopped TransientError",
    "events": "AnswerWithdrawn CallFinished CallOutput CallStarted CompactionFailed CompactionFinished "
    "CompactionProgress CompactionStarted Event Metered Notice Preparing Replied Retracted Retrying "
    "RowsProgress SummaryDelta TextDelta ThinkingDelta TodoChanged TurnFinished TurnStarted",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})


def load_ipython_extension(shell: Any) -> None:
    from dline_jupyter.commands import extension

    extension.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from dline_jupyter.commands import extension

    extension.unload()
