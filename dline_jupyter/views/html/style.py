"""The visual language of every view.

An untrusted notebook loses <style>, var() and inline <svg>, so styles are inline. Text inherits the page's
colour, greys are translucent and accents are mid-tones, so one rendering suits light and dark pages.
"""

from dline_jupyter.views.html.tags import Attribute, Child, Html, tag

BLUE = "#3f83e0"
TEAL = "#1a9a9a"
GREEN = "#2f9a58"
AMBER = "#bf7d12"
RED = "#dd524c"
VIOLET = "#9169e0"
GREY = "#838a94"
ACCENT = BLUE

WASH = "rgba(128,134,144,0.08)"  # behind code and cards
FILL = "rgba(128,134,144,0.18)"  # tracks, chips and empty cells
LINE = "1px solid rgba(128,134,144,0.28)"

SANS = "font-family:system-ui,'Segoe UI',Helvetica,Arial,sans-serif;"
MONO = "font-family:ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;font-size:12px;"
SMALL = "font-size:12px;"
MUTED = "opacity:0.68;"
STRONG = "font-weight:600;"
ROW = "display:flex;align-items:center;gap:8px;"
SPREAD = ROW + "justify-content:space-between;"
CARD = f"border:{LINE};border-radius:8px;"
PADDED = "padding:12px 16px;"
# Jupyter stripes, centres and right-aligns every table, unless the table says otherwise.
TABLE = "border-collapse:collapse;table-layout:auto;margin:0;font-size:13px;color:inherit;"
TABLE_ROW = "background:transparent;"
CELL = "padding:4px 16px 4px 0;text-align:left;vertical-align:top;max-width:none;"

THEMES = {
    "auto": "padding:0 4px;",
    "light": "color:#1f2328;background-color:#ffffff;padding:12px 16px;border-radius:8px;",
    "dark": "color:#e3e6ea;background-color:#17191c;padding:12px 16px;border-radius:8px;",
}


def tint(colour: str, alpha: float = 0.12) -> str:
    """A translucent version of an accent, for backgrounds."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{alpha})"


def frame(*children: Child, theme: str = "auto") -> Html:
    """The outermost element of a view. It keeps MathJax from reading two prices as one formula."""
    return tag(
        "div",
        *children,
        class_=f"dline dline-{theme} mathjax_ignore tex2jax_ignore",
        style=f"{SANS}font-size:14px;line-height:1.5;max-width:920px;box-sizing:border-box;{THEMES[theme]}",
    )


def card(*children: Child) -> Html:
    return tag("div", *children, style=CARD + PADDED)


def heading(title: str, *aside: Child) -> Html:
    """A card's title, with quieter facts or buttons at the right."""
    return tag(
        "div",
        tag("span", title, style=STRONG),
        tag("span", *aside, style=ROW + SMALL),
        style=SPREAD + "flex-wrap:wrap;gap:2px 8px;margin-bottom:8px;",
    )


def muted(*children: Child, title: str | None = None) -> Html:
    return tag("span", *children, style=MUTED + SMALL, title=title)


def coloured(colour: str, *children: Child) -> Html:
    return tag("span", *children, style=f"color:{colour};")


def mono(*children: Child) -> Html:
    """A command, a name or a path within a sentence."""
    return tag("code", *children, style=INLINE_CODE)


INLINE_CODE = f"{MONO}color:inherit;background-color:{FILL};padding:1px 5px;border-radius:4px;"


def badge(text: str, colour: str = GREY, title: str | None = None) -> Html:
    shape = "font-size:11px;padding:1px 8px;border-radius:10px;white-space:nowrap;"
    return tag("span", text, style=f"{shape}background-color:{tint(colour, 0.2)};", title=title)


def bar(fraction: float, colour: str = ACCENT) -> Html:
    """A thin gauge, as wide as its parent."""
    shape = "height:4px;border-radius:2px;"
    width = f"width:{100 * min(max(fraction, 0), 1):.1f}%;"
    filled = tag("div", style=f"{shape}{width}background-color:{colour};")
    return tag("div", filled, style=f"{shape}background-color:{FILL};")


def callout(colour: str, glyph: str, *children: Child) -> Html:
    """A warning or an error. The glyph says what the colour does."""
    return tag(
        "div",
        tag("span", glyph, style=f"color:{colour};{STRONG}"),
        tag("span", *children, style="white-space:pre-wrap;min-width:0;"),
        style="display:flex;gap:8px;font-size:13px;padding:6px 12px;margin:8px 0;border-radius:6px;"
        f"background-color:{tint(colour)};",
    )


def warning(text: str) -> Html:
    """The low-context warning."""
    return tag("span", coloured(AMBER, "▲ "), text, class_="dline-warning", style=SMALL)


def button(
    label: Child, action: str, value: str | int = "", *, primary: bool = False, **more: Attribute
) -> Html:
    """For live views only. A click reaches the surface's handler as `Action(action, value)`."""
    kind = "dline-button dline-primary" if primary else "dline-button"
    return tag("button", label, type="button", class_=kind, data_action=action, data_value=value, **more)
