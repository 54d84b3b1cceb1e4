"""Running a prompt's cell again: what its earlier turns changed is undone, or else told to the model."""

from dataclasses import dataclass

from dline_jupyter.agent.turn import Turn
from dline_jupyter.events import Notice
from dline_jupyter.host import Cell
from dline_jupyter.phrases import listed
from dline_jupyter.tools.cutting import clip
from dline_jupyter.undo.journal import Journal
from dline_jupyter.undo.journals import Journals

MAX_TOLD_TURNS = 3
CODE_CHARACTERS = 1_500
MAX_NAMES = 8
CHECK_FIRST = "Check the present state before you do any of that again."


@dataclass(frozen=True)
class Redoing:
    """Prepares one turn for its place among those that have run in this kernel."""

    journals: Journals
    turn: Turn
    cell: Cell | None

    def undo_earlier_runs(self) -> None:
        standing: list[tuple[Journal, str]] = []
        for past in self.journals.of_earlier_runs(self.cell) if self.cell else ():
            if past.journal.is_empty:
                self.journals.undo(past)
            elif obstacle := _obstacle(past.journal):
                standing.append((past.journal, obstacle))
            else:
                restoration = self.journals.undo(past)
                self.turn.look()
                self.turn.emit(Notice(f"Undid this cell's earlier turn. {restoration}"))
                if restoration.left:
                    left = "; ".join(restoration.left)
                    self._tell(past.journal, f"It was undone, except for: {left}.")
        if standing:
            self.turn.emit(Notice(f"This cell's earlier turn was not undone: {standing[0][1]}.", "warning"))
        for journal, obstacle in standing[:MAX_TOLD_TURNS]:
            changed = f" It changed {journal.line}." if journal.line and not self.turn.is_blind else ""
            self._tell(journal, f"It was not undone: {obstacle}.{changed}")

    def tell_of_last_turn(self, conversation: str, prompt: int) -> None:
        """Have the model learn what the turn before this one changed, and what has been undone since."""
        past = self.journals.of_prompt(conversation, prompt)
        if past and past.journal.line and not self.turn.is_blind:
            self.turn.remarks.append(f"Your last turn changed {past.journal.line}")
        elif not past and (conversation, prompt) in self.journals.undone:
            self.turn.remarks.append("What your last turn did to variables and files has since been undone.")
        self.turn.remarks += self.journals.remarks
        self.journals.remarks.clear()

    def _tell(self, journal: Journal, fate: str) -> None:
        code = clip("\n".join(journal.code), CODE_CHARACTERS)
        ran = f" The code that it ran:\n{code}\n" if code else " "
        self.turn.remarks.append(
            f"This prompt replaces an earlier turn, which you no longer see. {fate}{ran}{CHECK_FIRST}"
        )


def _obstacle(journal: Journal) -> str:
    if touched := journal.touched():
        return f"{listed(touched, MAX_NAMES)} {'has' if len(touched) == 1 else 'have'} been changed since"
    return f"it can't be in full, because of {'; '.join(journal.left())}" if journal.has_losses else ""
