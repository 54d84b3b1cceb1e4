"""What a command returns for display."""

import re
from dataclasses import dataclass
from typing import Any, Protocol

from dline_jupyter.messages import well_formed
from dline_jupyter.views.html.tags import Html

Bundle = dict[str, Any]

WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"
FEED_PREFIX = "dline-turn-"  # of the id of each widget that can show a running turn
# Whole colour and title sequences first, so that they leave no litter, and then every other control.
TERMINAL_CONTROLS = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)


class View(Protocol):
    def _repr_mimebundle_(self, **kwargs: Any) -> Bundle: ...


@dataclass(frozen=True)
class Static:
    """A view that needs no kernel. `html` is already in its `style.frame`."""

    text: str
    html: Html | None = None
    markdown: str = ""

    def _repr_mimebundle_(self, **kwargs: Any) -> Bundle:
        forms = {"text/html": self.html, "text/markdown": self.markdown}
        bundle = {kind: well_formed(str(form)) for kind, form in forms.items() if form}
        return {"text/plain": printable(self.text), **bundle}


def printable(text: str) -> str:
    """Text that a terminal shows and can't obey."""
    return TERMINAL_CONTROLS.sub("", well_formed(text))
