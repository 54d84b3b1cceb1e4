"""The chat box: a transcript, and a field for prompts and commands."""

import re
import uuid
from collections import deque
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager

from dline_jupyter import interrupts
from dline_jupyter.errors import DlineError, Stopped
from dline_jupyter.kernel.host import IPythonHost
from dline_jupyter.kernel.output import publisher
from dline_jupyter.kernel.tap import has_page, on_main, tap
from dline_jupyter.session.report import Report
from dline_jupyter.settings import Dline
from dline_jupyter.views.html import code, style
from dline_jupyter.views.html.markup import Prose
from dline_jupyter.views.html.static import FEED_PREFIX, Static
from dline_jupyter.views.html.tags import Html, tag
from dline_jupyter.views.turn.live import Live, Stage
from dline_jupyter.views.turn.sections import prompt, waiting
from dline_jupyter.views.turn.state import TurnState
from dline_jupyter.views.widgets.feed import Feed
from dline_jupyter.views.widgets.surface import Gesture, Surface

COMMAND = re.compile(r"/[A-Za-z-]+(?!\S)")
MAGIC = re.compile(r"%%?([a-z]+)(?!\S)\s*")
EARLIER_TURNS = 10
PLACEHOLDER = "Ask about your data, or type /help"
SAVED_NOTE = "A chat box was open here. Run the cell to go on, or /history to read the conversation."
TERMINAL_NOTE = "The chat box needs a notebook. Here, type %dline and your prompt."


class Chat:
    """The stage for every turn that is typed into it."""

    def __init__(
        self,
        report: Report,
        settings: Dline,
        host: IPythonHost,
        submit: Callable[[str, Stage], object],
        magics: Container[str],
    ) -> None:
        """`submit` runs a prompt or a command, and returns the command's view. `magics` are commands too."""
        self._magics = magics
        self._report = report
        self._settings = settings
        self._submit = submit
        self.cell = host.cell()
        self._transcript = list(self._earlier())
        self._first_shown = max(0, len(report.exchanges()) - EARLIER_TURNS)
        self._waiting: deque[str] = deque()
        self._live: Live | None = None
        self._saved_id = f"dline-saved-{uuid.uuid4().hex}"
        self._feed = Feed(self._frame(), self._act, self._static, FEED_PREFIX + uuid.uuid4().hex)
        self.paint([])
        # The transcript has an output of its own: replacing the box's would take the focus from its field.
        self._publish = publisher(host.shell)
        if has_page(host.shell):
            self._publish(self._saved()._repr_mimebundle_(), self._saved_id)

    def feed(self) -> Feed:
        return self._feed

    def show_again(self) -> None:
        """The cell that opened the box has ended, so its output can't be added to."""

    @contextmanager
    def attending(self, live: Live) -> Iterator[None]:
        self._live = live
        try:
            with tap(self._feed.model_id, lambda data: self._feed.receive(data.get("content", {}))):
                yield
        finally:
            self._live = None

    def paint(self, parts: list[Html]) -> None:
        self._feed.patch([*self._transcript, *parts, *map(waiting, list(self._waiting))])

    def finish(self, turn: TurnState, notes: list[str]) -> None:
        self._transcript += turn.live(self._feed.embed)
        if turn.footer.started:
            self._transcript.append(turn.footer.html(warning=False))
        self._waiting.extendleft(reversed(notes))

    def _act(self, action: Gesture) -> None:
        line = self._without_magic(action.value.strip())
        if action.name == "send" and line == "/status" and self._live:
            self._live.act(Gesture("status"))
        elif action.name == "send" and self._live and self._live.notes and not COMMAND.match(line):
            self._live.act(Gesture("note", line))
        elif action.name == "send" and line:
            self._waiting.append(line)
            on_main(self._work)
        elif self._live:
            self._live.act(action)

    def _without_magic(self, line: str) -> str:
        """People type here what they would type in a cell."""
        match = MAGIC.match(line)
        if match and match[1] == "dline":
            return line[match.end() :]
        return f"/{line[1:]}" if match and match[1] in self._magics else line

    def _work(self) -> None:
        """A command that is sent during a turn waits for it."""
        while self._waiting and not self._live:
            self._run(self._waiting.popleft())

    def _run(self, line: str) -> None:
        self._transcript.append(prompt(line))
        self._feed.host(None)
        self.paint([])
        try:
            with interrupts.handled():
                self._reply(self._submit(line, self))
        except (Stopped, KeyboardInterrupt) as stop:
            self._transcript.append(style.callout(style.GREY, "■", str(stop) or "Stopped."))
            if self._waiting:
                self._feed.give_back("\n".join(self._waiting))
                self._waiting.clear()
        except DlineError as error:
            self._transcript.append(style.callout(style.RED, "✕", str(error)))
        except Exception as error:  # the kernel only logs what a widget's handler raises
            self._transcript.append(style.callout(style.RED, "✕", f"Dline failed: {type(error).__name__}"))
            raise
        finally:
            self.paint([])
            self._feed.show(self._frame())
            self._publish(self._saved()._repr_mimebundle_(), self._saved_id, update=True)

    def _reply(self, view: object) -> None:
        if isinstance(view, Surface):
            self._feed.host(view)
            view.when_over(lambda: None)
        elif hasattr(view, "_repr_mimebundle_"):
            bundle = view._repr_mimebundle_()
            self._transcript.append(Html(bundle.get("text/html") or code.output(bundle["text/plain"])))

    def _earlier(self) -> Iterator[Html]:
        turns = self._report.exchanges()
        if len(turns) > EARLIER_TURNS:
            yield tag("div", style.muted("Earlier turns are in /history."), style="margin:8px 0;")
        for turn in turns[-EARLIER_TURNS:]:
            yield prompt(turn.prompt)
            yield Prose(turn.answer).html(True)

    def _frame(self) -> Html:
        settings = self._settings
        try:
            warning = self._report.reading().warning
        except DlineError:  # the next prompt will say what is wrong
            warning = ""
        effort = style.muted(f"● {settings.effort} · /effort")
        field = tag(
            "textarea",
            class_="dline-field dline-composer",
            data_field="prompt",
            placeholder=PLACEHOLDER,
            aria_label="Prompt",
            rows=1,
            data_focus=True,
        )
        return style.frame(
            tag("style", Html(f".{self._saved_id} {{ display: none; }}")),
            style.card(
                tag("div", tag("div", data_parts=True), class_="dline-transcript", role="log"),
                tag("div", data_guests=True),
                tag("div", effort, class_="dline-effort", style="text-align:right;margin:2px 0;"),
                tag(
                    "div",
                    field,
                    style.button("Send", "send", primary=True, data_submit=True, style="padding:6px 14px;"),
                    data_form=True,
                    style="display:flex;align-items:flex-end;gap:8px;",
                ),
                tag("div", style.warning(warning), style="margin-top:6px;") if warning else None,
            ),
            theme=settings.theme,
        )

    def _static(self) -> Static:
        return Static(TERMINAL_NOTE, style.frame(style.muted(SAVED_NOTE), theme=self._report.theme))

    def _saved(self) -> Static:
        """The transcript for the notebook's file. It is hidden for as long as the box shows the same."""
        turns = self._report.exchanges()
        # There are fewer after /clear or /rewind.
        self._first_shown = min(self._first_shown, max(0, len(turns) - EARLIER_TURNS))
        turns = turns[self._first_shown :]
        parts = [part for turn in turns for part in (prompt(turn.prompt), Prose(turn.answer).html(False))]
        html = style.frame(
            tag("div", style.card(parts) if parts else None, class_=self._saved_id), theme=self._report.theme
        )
        text = "\n\n".join(f"> {turn.prompt}\n\n{turn.answer}" for turn in turns)
        return Static(text, html).holding(self._report.loose_records(self.cell.id if self.cell else ""))
