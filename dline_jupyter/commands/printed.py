"""A command's result that is meant to be copied or parsed."""

import html
from dataclasses import dataclass


@dataclass(frozen=True)
class Printed:
    """A cell prints it, so `%%capture` and scripts can read it. The chat box shows it like any view."""

    text: str

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": self.text, "text/html": f"<pre>{html.escape(self.text)}</pre>"}
