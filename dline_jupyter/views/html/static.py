"""What a command returns for display."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

from dline_jupyter.messages import RECORD_TYPE, Frozen, well_formed
from dline_jupyter.replay.record import enveloped
from dline_jupyter.views.html.tags import Html

type Bundle = dict[str, Any]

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
    records: tuple[Frozen, ...] = ()

    def holding(self, records: Iterable[Frozen]) -> Self:
        return replace(self, records=tuple(records))

    def _repr_mimebundle_(self, **kwargs: Any) -> Bundle:
        forms = {"text/html": self.html, "text/markdown": self.markdown}
        bundle: Bundle = {kind: well_formed(str(form)) for kind, form in forms.items() if form}
        if self.records:
            bundle[RECORD_TYPE] = enveloped(self.records)
        return {"text/plain": printable(self.text), **bundle}


def printable(text: str) -> str:
    """Text that a terminal shows and can't obey."""
    return TERMINAL_CONTROLS.sub("", well_formed(text))
