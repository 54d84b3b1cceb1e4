"""Showing a command's view in its cell, and closing its widget once that is of no more use."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from dline_jupyter.commands.printed import Printed
from dline_jupyter.kernel.output import Publish, publisher
from dline_jupyter.messages import WIDGET_TYPE
from dline_jupyter.views.html.static import Bundle, View

if TYPE_CHECKING:
    from dline_jupyter.kernel.host import IPythonHost


@dataclass(frozen=True)
class _Opened:
    widget: Any
    run: str
    static: Bundle
    display_id: str
    publish: Publish


class Outputs:
    """The open widgets of a kernel's cells.

    A page never says that it has cleared an output, and an open panel redraws at each changed setting.
    """

    def __init__(self, host: "IPythonHost") -> None:
        self._host = host
        self._opened: dict[str, list[_Opened]] = {}  # by cell id

    def show(self, view: View | None) -> None:
        cell = self._host.cell()
        cell_id, run = (cell.id, cell.run) if cell and cell.id != cell.run else ("", "")
        self._forget_closed()
        opened = self._opened.setdefault(cell_id, [])
        while opened and opened[-1].run != run:
            opened.pop().widget.close()
        if isinstance(view, Printed):
            print(view.text)
        elif view is not None:
            publish = publisher(self._host.shell)
            bundle = view._repr_mimebundle_()
            static = {kind: form for kind, form in bundle.items() if kind != WIDGET_TYPE}
            if WIDGET_TYPE not in bundle:
                publish(static)
            elif self._host.can_click():
                opened.append(_Opened(view, run, static, display_id := uuid.uuid4().hex, publish))
                publish(bundle, display_id)
                opened[-1].widget.when_over(partial(_settle, opened[-1]))
            else:  # a saved widget would only hide the static form
                view.close()  # type: ignore[attr-defined]
                publish(static)

    @contextmanager
    def keeping_current(self) -> Iterator[None]:
        """After a prompt or a command, the panels that follow the conversation are drawn again."""
        earlier = [each.widget for views in self._opened.values() for each in views]
        try:
            yield
        finally:
            for widget in earlier:
                if widget.comm:
                    widget.follow_conversation()

    def close(self) -> None:
        """Leave each widget's static form in its place."""
        while self._opened:
            for each in self._opened.popitem()[1]:
                each.publish(each.static, each.display_id, update=True)
                each.widget.close()

    def _forget_closed(self) -> None:
        """A view that has ended by itself would otherwise hold on to all that it showed."""
        still_open = (
            (id, [each for each in views if each.widget.comm]) for id, views in self._opened.items()
        )
        self._opened = {id: views for id, views in still_open if views}


def _settle(opened: _Opened) -> None:
    """Put the final form of a view that has ended by itself in its widget's place."""
    if opened.widget.comm:
        opened.static.update(opened.widget.static()._repr_mimebundle_())
        opened.publish(opened.static, opened.display_id, update=True)
        opened.widget.close()
