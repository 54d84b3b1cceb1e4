"""What one kernel has learned of its notebook: which cells have run, and which recorded answers held."""

from collections.abc import Callable, Mapping
from typing import Literal

from dline_jupyter.events import Listener, Verdict
from dline_jupyter.host import Cell
from dline_jupyter.replay import basis, plan, running
from dline_jupyter.replay.notebook import Filed, Notebook

# "fallback" is "code" for a recorded turn, and "auto" for any other. It applies when there is no model.
type Mode = Literal["auto", "code", "fallback", "off"]


class Progress:
    """The one owner of replay's state in memory. Each session has one for its notebook."""

    def __init__(self, notebook: Notebook) -> None:
        self.notebook = notebook
        self.is_steered = False  # the user has chosen a place by hand, so no replay may choose another
        self.has_prompted = False
        self.instructions: list[str] = []  # the files that the user has been told are read
        self.warnings = list(notebook.saved.problems) if notebook.saved else []  # for the next turn to show
        self.outcomes: dict[str, str] = {}  # by record that has run here: why it is stale, or nothing
        self.overtaken: set[str] = set()  # turns that an edit to a cell above them has set aside
        self.deferred: set[str] = (
            set()
        )  # turns whose variables differ for now, as a cell below has yet to run
        self.unchecked: dict[str, tuple[Verdict, Listener]] = {}  # answers that are still to be corrected
        self.applied: set[str] = set()  # turns that have run since their `/code` cell last did
        # Of the running cell's present run:
        self.records_of_run: set[str] = set()
        self.prompts_of_run: set[int] = set()
        self._run = ""
        self._first_runs: dict[str, str] = {}  # by cell

    def is_first_run(self, cell: Cell | None) -> bool:
        return cell is not None and self._first_runs.setdefault(cell.id, cell.run) == cell.run

    def matching(self, cell: Cell | None, text: str, mode: Mode) -> Filed | None:
        """The record that this run of the cell may replay for a prompt or a command."""
        if not cell:
            return None
        if cell.run != self._run:
            self._run = cell.run
            self.records_of_run = set()
            self.prompts_of_run = set()
        is_first_run = self.is_first_run(cell)
        if mode == "off" or not (is_first_run or mode in ("code", "fallback")):
            return None
        used = self.outcomes if is_first_run else self.records_of_run
        filed = plan.matching(self.notebook, cell, text, used)
        if not (filed and self.notebook.has_entries(filed)):
            return None
        if mode == "fallback" and not (is_first_run or filed.foreign):
            return None  # its author has had a model, and can be offered one again
        if filed.cell != cell.id:
            filed.cell = cell.id
            self.notebook.file(filed)
        return filed

    def old_turns(self, cell: Cell | None, text: str) -> list[Filed]:
        """The turns that the cell holds from its earlier runs."""
        held = plan.held_by(self.notebook, cell, text) if cell else []
        return [each for each in held if each.record.id not in self.records_of_run]

    def note(self, filed: Filed, stale: str = "") -> None:
        """A record has been made or replayed."""
        self.outcomes[filed.record.id] = stale
        self.records_of_run.add(filed.record.id)
        if filed.record.kind == "turn":
            conversation = self.notebook.opened(filed.conversation)
            self.prompts_of_run.add(running.nodes_of(conversation, filed)[0].id)

    def note_resume(self, cell: Cell | None) -> None:
        """Above recorded turns, the first run of a `/resume` is taken for part of Run All."""
        self.is_steered = not (cell and self.is_first_run(cell) and plan.below(self.notebook, cell))

    def take_applied(self, id: str) -> bool:
        """Whether this turn, or one that replaced it, has run since this was last asked."""
        heirs = {each.record.id for each in self.notebook.filed.values() if id in each.record.replaces}
        applied = self.applied & {id, *heirs}
        self.applied -= applied
        return bool(applied)

    def staleness(self, filed: Filed) -> str:
        """Why a turn's answer is known not to hold, or nothing."""
        return self.outcomes.get(filed.record.id) or plan.stale_before(self.notebook, filed, self.outcomes)

    def correct_unchecked(self, variables: Callable[[], Mapping[str, object]]) -> None:
        """Send each unchecked answer's view the verdict that is known by now."""
        for id, (shown, emit) in list(self.unchecked.items()):
            filed = self.notebook.filed.get(id)
            verdict = plan.verdict(self.notebook, filed, self.outcomes) if filed else shown
            if filed and id in self.deferred and verdict.state == "current":
                earlier = [each.record for each in self.notebook.before(filed.record)]
                if reason := basis.variable_difference(variables(), filed.record, earlier):
                    self.outcomes[id] = reason
                    verdict = Verdict("stale", reason)
            self.unchecked[id] = verdict, emit
            if verdict.state != "unchecked":
                del self.unchecked[id]
            if verdict != shown:
                emit(verdict)
