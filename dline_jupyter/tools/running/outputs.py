"""The rich outputs of one call, in their order among what it printed."""

import base64
import itertools
import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import astuple, replace

from dline_jupyter.messages import WIDGET_TYPE, Display, Image, Outcome, Rendering
from dline_jupyter.phrases import plural
from dline_jupyter.tools import images
from dline_jupyter.tools.base import ToolError
from dline_jupyter.tools.displays import gist, widgets
from dline_jupyter.tools.displays.gist import Gist
from dline_jupyter.tools.results import bundles
from dline_jupyter.tools.results.capture import Capture

MAX_DISPLAYS = 200
MAX_DISPLAY_BYTES = 50_000_000

_keys = itertools.count(1)


@dataclass
class _Output:
    display: Display
    size: int
    source: object  # the widget, if it is one
    gist: Gist | None  # where that had to be taken at once


class RichOutputs:
    """Owns a call's displays. `on_change` is given them all, each time that they change."""

    def __init__(self, stdout: Capture, on_change: Callable[[tuple[Display, ...]], None]) -> None:
        self._stdout = stdout
        self._on_change = on_change
        self._outputs: list[_Output] = []
        self._cleared: tuple[list[_Output], str] | None = None  # they stay if nothing takes their place
        self._updates: dict[str, Display] = {}  # to earlier outputs, by id
        self._left_out = 0
        self._lock = threading.RLock()

    def add(self, bundle: Mapping[str, Any], metadata: Any, id: str, source: object) -> None:
        if bundle.keys() <= {"text/plain"} and not id:
            if text := bundle.get("text/plain"):
                self._stdout.write(f"{text}\n")
            return
        output = _made(bundle, metadata, id, source)
        with self._lock:
            size = output.size + sum(each.size for each in self._outputs)
            if len(self._outputs) == MAX_DISPLAYS or size > MAX_DISPLAY_BYTES:
                self._left_out += 1
                return
            output.display = replace(output.display, printed=self._stdout.take())
            self._outputs.append(output)
            self._announce()

    def update(self, bundle: Mapping[str, Any], metadata: Any, id: str, source: object) -> bool:
        """False if no output of this call has that id."""
        with self._lock:
            places = [at for at, each in enumerate(self._outputs) if each.display.id == id]
            for at in places:
                printed = self._outputs[at].display.printed
                self._outputs[at] = output = _made(bundle, metadata, id, source)
                output.display = replace(output.display, printed=printed)
            if not places:
                self._updates[id] = replace(_made(bundle, metadata, id, source).display, is_update=True)
            self._announce()
        return bool(places)

    def clear(self, *, wait: bool) -> None:
        """As `clear_output` does, before each frame of an animation."""
        with self._lock:
            cleared = self._outputs, self._stdout.take()
            if not wait or any(cleared):
                self._cleared = cleared if wait else None
            self._outputs = []
            self._left_out = 0
            if not wait:
                self._announce()

    def outcome(self) -> Outcome:
        """What the model is told. The call has ended, so each widget is as it will stay."""
        tail = self._stdout.take()
        if self._cleared and not (self._outputs or tail):
            self._outputs, tail = self._cleared
        if self._left_out:
            limits = f"{MAX_DISPLAYS} outputs or {MAX_DISPLAY_BYTES // 10**6} MB"
            tail += f"[{plural(self._left_out, 'more output')} not shown: a call shows at most {limits}.]\n"
        told = _Telling()
        for output in self._outputs:
            told.add(output)
        self._close_widgets()
        if self._outputs or self._cleared:
            self._announce()
        told.texts.append(tail)
        for update in self._updates.values():
            told.texts.append(
                f"[An earlier output now shows] {gist.of_bundle(update.bundle, rendering=False).text}\n"
            )
        return Outcome(
            "".join(told.texts),
            images=tuple(told.images),
            displays=tuple(each.display.bundle for each in self._outputs),
            captions=tuple(told.captions),
            chart_digests=tuple(told.digests),
            tail=tail if self._outputs or self._updates else None,
        )

    def _close_widgets(self) -> None:
        """Have each widget's plain form, which is what a notebook keeps of it, show how it ended."""
        for output in (each for each in self._outputs if each.source is not None):
            final = {} if widgets.is_closed(output.source) else {"text/plain": widgets.text_of(output.source)}
            output.display = replace(output.display, bundle=final and output.display.bundle | final)

    def _announce(self) -> None:
        self._on_change((*self._updates.values(), *(each.display for each in self._outputs)))


class _Telling:
    """The gists of a call's outputs, so far."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.images: list[Image] = []
        self.captions: list[str] = []
        self.digests: list[str] = []

    def add(self, output: _Output) -> None:
        has_room = len(self.images) < images.MAX_PER_CALL
        found = output.gist or gist.of_bundle(output.display.bundle, output.source, rendering=has_room)
        printed = output.display.printed
        self.texts += printed, "\n" if printed[-1:] not in "\n" else "", found.text and f"{found.text}\n"
        if found.data_digest:
            self.digests.append(found.data_digest)
        if found.picture is None:
            return
        try:
            if not has_room:
                raise ToolError(images.TOO_MANY)
            image = images.load(found.picture)
            self.images.append(Rendering(*astuple(image)) if found.is_rendering else image)
            self.captions.append(found.caption)
        except ToolError as error:
            self.texts += f"[Image left out. {error}]\n", found.caption and f"{found.caption}\n"


def _made(bundle: Mapping[str, Any], metadata: Any, id: str, source: object) -> _Output:
    encoded = json.dumps([dict(bundle), metadata or {}], default=_plain, skipkeys=True)
    data, metadata = json.loads(encoded, parse_constant=lambda _: None)
    display = Display(next(_keys), bundles.for_the_page(data), bundles.for_the_page(metadata), id)
    return _Output(
        display, len(encoded), source if WIDGET_TYPE in data else None, gist.of_object(source, data)
    )


def _plain(value: Any) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.tolist() if hasattr(value, "tolist") else str(value)
