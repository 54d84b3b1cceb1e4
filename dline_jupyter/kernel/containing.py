"""Recording all that the agent's code would have IPython send to the front end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from dline_jupyter.kernel.replacing import replaced
from dline_jupyter.tools.displays import frames
from dline_jupyter.tools.results.bundles import for_the_page
from dline_jupyter.tools.running.diverting import diverted, suspend
from dline_jupyter.tools.running.recording import Recording


@contextmanager
def contained(shell: Any, recording: Recording) -> Iterator[None]:
    publisher = _Publisher(shell, recording)

    def showtraceback(*_: object, **__: object) -> None:
        if error := sys.exception():  # one that a magic or a formatter has caught
            recording.fail(error, file="")

    def page(data: Any, **_: object) -> None:
        print(data["text/plain"] if isinstance(data, dict) else data)

    # A shell that is neither a kernel's nor a terminal's has no way to be left.
    leaving = {"ask_exit": sys.exit} if hasattr(shell, "ask_exit") else {}
    with (
        diverted(shell.display_formatter, format=publisher.format),
        diverted(shell.display_pub, publish=publisher.publish, clear_output=publisher.clear),
        diverted(shell.hooks, show_in_pager=page),
        diverted(
            shell,
            **leaving,
            set_next_input=lambda text, replace=False: print(text),
            showtraceback=showtraceback,
        ),
    ):
        yield


@contextmanager
def sparing_output_widgets(code: str) -> Iterator[None]:
    """What is shown under `with output:` belongs in that widget, and it is the page that puts it there."""
    if "ipywidgets" not in sys.modules and "ipywidgets" not in code:
        yield
        return
    from ipywidgets import Output

    enter, leave = Output.__enter__, Output.__exit__
    resumes: list[Callable[[], None]] = []

    def entering(widget: object) -> object:
        resumes.append(suspend("stdout", "stderr", "publish", "clear_output"))
        return enter(widget)

    def leaving(widget: object, *failure: object) -> object:
        try:
            return leave(widget, *failure)
        finally:
            if resumes:
                resumes.pop()()

    with replaced(Output, __enter__=entering, __exit__=leaving):
        yield


class _Publisher:
    """Stands in for IPython's, and remembers which object each bundle was made of."""

    def __init__(self, shell: Any, recording: Recording) -> None:
        self._shell = shell
        self._outputs = recording.outputs
        self._formatted: tuple[object, object] = (None, None)

    def format(self, value: object, *arguments: Any, **options: Any) -> Any:
        formatter = self._shell.display_formatter
        with frames.as_usual() if frames.is_pandas_frame(value) else nullcontext():
            bundle, metadata = type(formatter).format(formatter, value, *arguments, **options)
        self._formatted = bundle, value
        return bundle, metadata

    def publish(
        self,
        data: Any,
        metadata: Any = None,
        *_: object,
        transient: Any = None,
        update: bool = False,
        **__: object,
    ) -> None:
        bundle, value = self._formatted
        source = value if bundle is data else None
        id = str((transient or {}).get("display_id", ""))
        if not update:
            self._outputs.add(data, metadata, id, source)
        elif not self._outputs.update(data, metadata, id, source):
            # It is an output of an earlier call, or of one of the user's cells.
            target = self._shell.display_pub
            type(target).publish(target, for_the_page(data), metadata, transient=transient, update=True)

    def clear(self, wait: bool = False) -> None:
        self._outputs.clear(wait=wait)
