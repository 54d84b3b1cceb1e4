"""The Summary card: a compaction as it runs, and what it left."""

import re
from dataclasses import dataclass, field

from dline_jupyter.events import CompactionFinished, CompactionProgress, CompactionStarted
from dline_jupyter.views.html import markdown, numbers, style
from dline_jupyter.views.html.markup import Prose
from dline_jupyter.views.html.tags import Child, Html, tag

FOLDED = "⎿ Compacted (ctrl+o to see full summary)"
UNFOLDED = "✻ Conversation compacted"
READY = "A summary is ready. It takes effect when the context is at the trigger."
# Few fonts have the corner's character, so it is drawn.
CORNER = (
    "display:inline-block;width:6px;height:8px;margin:0 2px 3px 2px;overflow:hidden;color:transparent;"
    f"border-left:1px solid {style.GREY};border-bottom:1px solid {style.GREY};"
)
LOOK = f"{style.CARD}padding:10px 12px;margin:8px 0;background-color:{style.tint(style.VIOLET, 0.05)};"


@dataclass(frozen=True)
class Compacting:
    started: CompactionStarted
    progress: CompactionProgress | None = None
    prose: Prose = field(default_factory=Prose)
    is_written: bool = False

    def parts(self, live: bool) -> list[Html]:
        if not live:
            return []
        if self.is_written:
            return [_card(None, style.muted(READY))]
        progress = self.progress
        written = self.prose.html(live)
        doing = tag("span", "●", class_="dline-pulse", style=f"color:{style.VIOLET};")
        return [
            _card(
                [
                    doing,
                    style.muted(stage(progress)),
                    style.button("Cancel", "cancel" if self.started.cancel else "stop"),
                ],
                _sizes(
                    f"{self.started.tokens_before:,} tokens"
                    + (" · in the background" if self.started.cancel else ""),
                    self.started.automatic,
                ),
                tag("div", style.bar(progress.number / progress.total, style.VIOLET), style="margin-top:8px;")
                if progress and progress.total and progress.total > 1
                else None,
                tag("div", tag("div", written), class_="dline-ticker") if written else None,
            )
        ]

    def markdown(self) -> str:
        return ""

    def text(self) -> str:
        return ""


class Compacted:
    """The card of a finished compaction, which unfolds to its summary."""

    def __init__(self, finished: CompactionFinished, automatic: bool = False) -> None:
        self._finished = finished
        self._automatic = automatic
        self._prose = Prose(finished.summary)
        self._command = f"/restore {finished.checkpoint}"

    @property
    def _change(self) -> str:
        return f"{self._finished.tokens_before:,} → {self._finished.tokens_after:,} tokens"

    @property
    def _cost(self) -> str:
        return (
            "replayed, no cost" if self._finished.replayed else f"cost {numbers.cost(self._finished.spend)}"
        )

    def parts(self, live: bool) -> list[Html]:
        done = self._finished
        conversation = re.sub(r"[^\w-]", "", done.conversation)
        restore = tag(
            "span",
            style.mono(self._command),
            class_=f"dline-restore dline-checkpoint-{done.checkpoint} dline-conversation-{conversation}",
            title=self._command,
            style=style.ROW,
        )
        gauge = style.bar(done.tokens_after / max(1, done.tokens_before), style.VIOLET)
        return [
            _card(
                [style.muted(f"Compaction checkpoint {done.checkpoint}"), restore],
                [
                    tag("div", gauge, style="width:72px;"),
                    _sizes(self._change, self._automatic),
                    style.muted("· ", self._cost, title=numbers.ESTIMATE_NOTE),
                ],
                folded(self._prose, live),
            )
        ]

    def markdown(self) -> str:
        facts = markdown.line(f"{self._change} · {self._cost}")
        checkpoint = f"Compaction checkpoint {self._finished.checkpoint}: `{self._command}`"
        return markdown.paragraphs(
            [f"**Summary** · {facts} · {checkpoint}", UNFOLDED, markdown.of(self._prose)]
        )

    def text(self) -> str:
        checkpoint = f"Compaction checkpoint {self._finished.checkpoint}: {self._command}"
        return f"Summary\n{FOLDED}\n  {self._change} · {self._cost}\n  {checkpoint}"


def stage(progress: CompactionProgress | None) -> str:
    if progress is None:
        return "Compacting…"
    if progress.stage == "native":
        text = "Compacting at the provider" + (f", part {progress.number}" if progress.number > 1 else "")
    elif progress.stage == "pass":
        text = f"Pass {progress.number}"
    elif progress.total and progress.total > 1:
        text = f"{progress.stage.capitalize()}s: {progress.number} of {progress.total} done"
    else:
        text = "Merging" if progress.stage == "merge" else "Chunk 1 of 1"
    return text + (" · reused a stored summary" if progress.reused else "")


def folded(prose: Prose, live: bool) -> Html:
    return tag(
        "details",
        tag(
            "summary",
            tag("span", FOLDED[0], style=CORNER),
            FOLDED[1:],
            style="display:block;cursor:pointer;font-size:13px;",
        ),
        tag(
            "div",
            tag("div", UNFOLDED, style=f"color:{style.VIOLET};{style.STRONG}"),
            prose.html(live),
            style=f"margin-top:8px;padding-top:8px;border-top:{style.LINE};font-size:13px;",
        ),
        class_="dline-details",
        style="margin-top:6px;",
    )


def _sizes(text: str, automatic: bool) -> Html:
    return style.muted(text, " · automatic" if automatic else None)


def _card(aside: Child, facts: Child, *body: Child) -> Html:
    return tag(
        "div",
        tag(
            "div",
            tag("span", "Summary", style=style.STRONG),
            tag("span", aside, style=style.ROW + style.SMALL),
            style=style.SPREAD + "flex-wrap:wrap;",
        ),
        tag("div", facts, style=style.ROW + "flex-wrap:wrap;gap:0 6px;margin-top:2px;"),
        body,
        class_="dline-summary",
        style=LOOK,
    )
