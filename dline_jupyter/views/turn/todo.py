"""The to-do list."""

from dataclasses import dataclass

from dline_jupyter.messages import Task
from dline_jupyter.views.html import markdown, style
from dline_jupyter.views.html.tags import Html, tag

MARKS = {
    "done": ("✓", style.GREEN, style.MUTED + "text-decoration:line-through;", "[x]"),
    "active": ("▸", style.ACCENT, style.STRONG, "[~]"),
    "pending": ("○", style.GREY, "", "[ ]"),
}


@dataclass(frozen=True)
class Checklist:
    """The to-do list as a section of a turn, with how much of it is done."""

    items: tuple[Task, ...]

    @property
    def _done(self) -> int:
        return sum(task.status == "done" for task in self.items)

    @property
    def _progress(self) -> str:
        return f"{self._done} / {len(self.items)} done"

    def parts(self, live: bool) -> list[Html]:
        gauge = tag("div", style.bar(self._done / len(self.items), style.GREEN), style="width:72px;")
        title = tag("span", "To-do", style=style.STRONG + "margin-right:auto;")
        header = tag("div", title, gauge, style.muted(self._progress), style=style.ROW + style.SMALL)
        look = style.CARD + "margin:8px 0;padding:6px 12px 8px;font-size:13px;"
        return [tag("div", header, map(_row, self.items), class_="dline-todo", style=look)]

    def markdown(self) -> str:
        rows = (f"- {MARKS[task.status][3]} {markdown.line(task.text)}" for task in self.items)
        return f"**To-do** · {self._progress}\n\n" + "\n".join(rows)

    def text(self) -> str:
        rows = (f"  {MARKS[task.status][3]} {task.text}" for task in self.items)
        return "\n".join([f"To-do · {self._progress}", *rows])


def _row(task: Task) -> Html:
    glyph, colour, look, _ = MARKS[task.status]
    mark = tag("span", glyph, title=task.status, style=f"color:{colour};width:12px;flex:none;")
    return tag("div", mark, tag("span", task.text, style=look), style="display:flex;gap:8px;margin-top:3px;")
