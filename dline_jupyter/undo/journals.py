"""The journals of one kernel's turns."""

from collections.abc import Callable
from dataclasses import dataclass

from dline_jupyter import interrupts
from dline_jupyter.host import Cell, Host
from dline_jupyter.settings import Dline
from dline_jupyter.undo.journal import Journal, Restoration
from dline_jupyter.undo.memory import Memory

MAX_TURNS = 100


@dataclass(eq=False)
class PastTurn:
    """A turn that has run in this kernel and has not been undone."""

    journal: Journal
    conversation: str
    prompt: int  # its entry
    cell: Cell | None
    is_replay: bool
    on_undone: Callable[[], None] | None  # tells its view


class Journals:
    """Owns the journals, and keeps them within `undo_memory` by letting the oldest go."""

    def __init__(self, host: Host, settings: Dline) -> None:
        self.turns: list[PastTurn] = []  # oldest first
        self.remarks: list[str] = []  # what the model has yet to be told of undoing
        self.undone: set[tuple[str, int]] = set()  # by conversation and prompt; /resume can return to them
        self._host = host
        self._settings = settings

    def begin(self) -> Journal:
        held = self._trim()
        return Journal(self._host, lambda: Memory(self._settings.undo_memory, held))

    def add(self, turn: PastTurn) -> None:
        self.turns.append(turn)
        if len(self.turns) > MAX_TURNS:
            self.turns.pop(0).journal.let_go()
        self._trim()

    def of_prompt(self, conversation: str, prompt: int) -> PastTurn | None:
        same = (
            each for each in self.turns[::-1] if (each.conversation, each.prompt) == (conversation, prompt)
        )
        return next(same, None)

    def of_earlier_runs(self, cell: Cell) -> list[PastTurn]:
        """Newest first."""
        same = (each for each in reversed(self.turns) if each.cell and each.cell.id == cell.id)
        return [each for each in same if each.cell and each.cell.run != cell.run]

    def undo(self, turn: PastTurn) -> Restoration:
        """An interrupt can't leave it half done."""
        self.turns.remove(turn)
        if not turn.journal.is_empty:
            self.undone.add((turn.conversation, turn.prompt))
        return interrupts.shielded(turn.journal.undo)[0]

    def close(self) -> None:
        while self.turns:
            self.turns.pop().journal.let_go()

    def _trim(self) -> int:
        """Returns the bytes that are still held."""
        sizes = {turn.journal: turn.journal.held() for turn in self.turns}
        held = sum(sizes.values())
        memory = Memory(self._settings.undo_memory, held)
        for journal, size in sizes.items():
            if size and not memory.allows(held):
                journal.let_go()
                held -= size
        return held
