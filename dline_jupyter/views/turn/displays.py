"""What a call printed and displayed, in its order."""

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from dline_jupyter.messages import Display, Outcome, well_formed
from dline_jupyter.views.html import code, style
from dline_jupyter.views.html.static import printable
from dline_jupyter.views.html.tags import Html, join, tag

BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")
PICTURES = ("image/png", "image/jpeg", "image/gif")
# Opens a long output scrolled to its end, where a traceback has its error and a command its verdict.
FROM_THE_END = "display:flex;flex-direction:column-reverse;"

# Gives the element in which a live view has the front end itself draw an output.
type Embed = Callable[[Display], Html]


@dataclass(frozen=True)
class OwnOutput:
    """A section that the notebook keeps as an output of its own, just as it would the user's."""

    display: Display

    def live(self, embed: Embed) -> Html:
        bundle = self.display.bundle
        if bundle.keys() == {"text/plain"}:
            return code.output(str(bundle["text/plain"]))
        kind = next(iter(bundle.keys() - {"text/plain"}))
        if len(bundle) <= 2 and kind in PICTURES and "text/plain" in bundle:
            size = self.display.metadata.get(kind, {})
            return _picture(bundle, size.get("width") if isinstance(size, dict) else None) or Html()
        return embed(self.display)


def as_text(text: str) -> OwnOutput:
    return OwnOutput(Display(0, {"text/plain": printable(text).strip("\n")}))


def result(outcome: Outcome) -> Html:
    """An outcome's text as the model was given it, its pictures, and its errors."""
    pictures = [{image.media_type: image.data} for image in outcome.images]
    shown = [picture for bundle in outcome.displays or pictures if (picture := _picture(bundle))]
    colour = style.RED if outcome.is_error else style.AMBER
    tinted = f"background-color:{style.tint(colour, 0.08)};"
    return join(
        _printed(outcome.text, FROM_THE_END if outcome.is_error else ""),
        shown,
        _printed(outcome.stderr, FROM_THE_END + code.WRAPPED + tinted),
    )


def _printed(text: str, more: str) -> Html | None:
    return code.output(text, more) if text.strip() else None


def _picture(bundle: Mapping[str, Any], width: Any = None) -> Html | None:
    forms = {kind: form for kind, form in bundle.items() if isinstance(form, str)}
    kind = next((kind for kind in (*PICTURES, "image/svg+xml") if kind in forms), "")
    data = forms.get(kind, "")
    if kind == "image/svg+xml":  # inside <img>, SVG runs and loads nothing
        data = base64.b64encode(well_formed(data).encode()).decode()
    if not BASE64.fullmatch(data):
        return None
    address = f"data:{kind};base64,{''.join(data.split())}"
    # Plots are drawn for white paper, and some leave their background clear.
    look = "display:block;max-width:100%;height:auto;margin:0;border-radius:4px;background-color:#ffffff;"
    label = well_formed(forms.get("text/plain", "")[:200]) or "Image"
    return tag("div", tag("img", src=address, alt=label, width=width, style=look), style="padding:8px 12px;")
