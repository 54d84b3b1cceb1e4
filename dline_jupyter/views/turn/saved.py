"""A finished turn as a notebook's outputs. Each picture and each long text is in just one of them."""

from collections.abc import Iterator, Sequence

from dline_jupyter.messages import Display, Frozen
from dline_jupyter.views.html import markdown, style
from dline_jupyter.views.html.static import Static
from dline_jupyter.views.html.tags import tag
from dline_jupyter.views.turn.calls import Card, TextAllowance
from dline_jupyter.views.turn.displays import OwnOutput
from dline_jupyter.views.turn.footer import Footer
from dline_jupyter.views.turn.sections import Section

# Dline's own views and the code's outputs take turns. Both ends are views, and a view may be empty.
Saved = Static | Display


def saved_outputs(
    sections: Sequence[Section], footer: Footer, records: tuple[Frozen, ...], theme: str
) -> list[Saved]:
    outputs: list[Saved] = []
    run: list[Section] = []
    for piece in _pieces(sections):
        if isinstance(piece, OwnOutput):
            outputs += _view(run, theme), piece.display
            run = []
        else:
            run.append(piece)
    return [*outputs, _view([*run, footer], theme).holding(records)]


def _pieces(sections: Sequence[Section]) -> Iterator[Section | OwnOutput]:
    allowance = TextAllowance()
    for section in sections:
        yield from section.saved_pieces(allowance) if isinstance(section, Card) else [section]


def _view(sections: Sequence[Section], theme: str) -> Static:
    if not (parts := [part for section in sections for part in section.parts(False)]):
        return Static("")
    return Static(
        markdown.paragraphs(section.text() for section in sections),
        style.frame(tag("div", parts, class_="dline-turn"), theme=theme),
        markdown.paragraphs(section.markdown() for section in sections),
    )
