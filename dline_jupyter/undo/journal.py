"""One turn's changes: kept while it runs, told when it ends, and taken back on request."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dline_jupyter.host import Host
from dline_jupyter.masking import mask
from dline_jupyter.phrases import listed
from dline_jupyter.settings import folders
from dline_jupyter.undo import effects
from dline_jupyter.undo.files import FileChanges
from dline_jupyter.undo.memory import Memory
from dline_jupyter.undo.reach import Reach
from dline_jupyter.undo.saving import Saver, unsaveable
from dline_jupyter.undo.variables import Variable, VariableChanges

MAX_TOLD = 8  # changes in the line that ends a turn


@dataclass(frozen=True)
class Restoration:
    """What undoing did. Each part names variables and files."""

    restored: list[str]
    removed: list[str]  # those that the turn had made
    left: list[str]  # each with the reason

    def __str__(self) -> str:
        sentences = (
            self.restored and f"Restored {listed(self.restored, 20)}.",
            self.removed and f"Removed {listed(self.removed, 20)}.",
            self.left and f"Not restored: {'; '.join(self.left)}.",
        )
        return " ".join(each for each in sentences if each) or "It had changed no variable or file."


class Journal:
    """Owns all that is needed to undo one turn. Its tools write to it, and the session reads it."""

    def __init__(self, host: Host, memory: Callable[[], Memory]) -> None:
        self.line = ""  # what the turn changed, once it has ended
        self.code: list[str] = []
        self._host = host
        self._new_memory = memory
        self._memory = memory()
        self._files = FileChanges(self._memory)
        self._saver: Saver | None = None
        self._changes: VariableChanges | None = None
        self._lasting: dict[str, None] = {}
        self._folder = folders.working_directory()  # from which files are named

    def foresee(self, code: str) -> list[str]:
        """What could not be restored, if this Python ran next."""
        reach = Reach(self._host.namespace, self._host.variables())
        if self._saver:
            reach.start = self._saver.reach.start
        unsaved = unsaveable(reach, code, self._new_memory())
        return [*_with_reasons(unsaved.items()), *effects.foreseen(reach.uses)]

    @contextmanager
    def running(self, code: str) -> Iterator[Callable[[str, tuple[Any, ...]], None]]:
        """Keep what this Python changes. Gives the function that must hear its audit events."""
        saver = self._saver = self._saver or Saver(self._host.namespace, self._host.variables(), self._memory)
        saver.save_for(code)
        self.code.append(code)
        uses = saver.reach.uses
        self._lasting |= dict.fromkeys(effects.foreseen(uses))
        watcher = effects.Effects(self._files, self._lasting, folders.working_directory())
        with watcher.watching_compiled_code(uses, map(saver.namespace.get, uses.names)), saver.noting_names():
            yield watcher.hear

    def keep_file(self, path: Path) -> None:
        """Call before a tool writes a file, and makes any folders that it lacks."""
        for each in (*(folder for folder in path.parents if not folder.exists()), path):
            self._files.keep(each)

    def note_lasting(self, deed: str) -> None:
        """Something is about to be done that nothing here can take back."""
        self._lasting[deed] = None

    def close(self) -> None:
        """The turn has ended, however that was."""
        self._files.close()
        memory = self._memory
        memory.used = sum(kept.size for kept in self._files.kept.values())
        if saver := self._saver:
            self._saver = None
            self._changes = VariableChanges(saver, memory)
        told = [
            f"{each.name}: {each.words}" for each in self._variables if each.words and each.name[0] != "_"
        ]
        for path, kept in self._files.kept.items():
            if "folder" not in (kept.before.kind, kept.after and kept.after.kind):
                told.append(f"{self._name(path)}: {kept.words}")
        more = [f"and {len(told) - MAX_TOLD:,} more"] if len(told) > MAX_TOLD else []
        self.line = mask(" · ".join([*told[:MAX_TOLD], *more]))

    @property
    def is_empty(self) -> bool:
        return not (self._variables or self._files.kept or self.left())

    @property
    def has_losses(self) -> bool:
        """Whether something is known to have changed, and can't be put back."""
        files = (kept for kept in self._files.kept.values() if kept.loss != effects.OUTSIDE)
        return any(each.loss for each in self._variables) or any(kept.loss for kept in files)

    def holds(self, path: Path) -> bool:
        return path in self._files.kept

    def held(self) -> int:
        """The bytes that it keeps alive."""
        variables = sum(each.held(self._host.namespace) for each in self._variables)
        return variables + sum(kept.size for kept in self._files.kept.values())

    def touched(self) -> list[str]:
        """The variables and files that have been changed since, which undoing would discard."""
        variables = self._changes.touched() if self._changes else []
        return [*variables, *map(self._name, self._files.touched())]

    def left(self) -> list[str]:
        """What undoing leaves as it is, each with the reason."""
        reasons = dict(self._changes.unsaved) if self._changes else {}
        reasons |= {each.name: each.loss for each in self._variables if each.loss}
        reasons |= {self._name(path): kept.loss for path, kept in self._files.kept.items() if kept.loss}
        return [*_with_reasons(reasons.items()), *self._lasting]

    def undo(self) -> Restoration:
        if self._changes:
            self._changes.restore()
        self._files.restore()
        variables = [each for each in self._variables if not each.loss and each.name[0] != "_"]
        done = [(each.name, each.is_new) for each in variables]
        kept = (each for each in self._files.kept.values() if not each.loss)
        done += [(self._name(each.path), each.words == "created") for each in kept]
        restoration = Restoration(
            [name for name, is_new in done if not is_new],
            [name for name, is_new in done if is_new],
            self.left(),
        )
        self.let_go()
        return restoration

    def let_go(self) -> None:
        """Free all that it keeps. It can still say what it would have restored."""
        if self._changes:
            self._changes.let_go()
        self._files.let_go()

    @property
    def _variables(self) -> list[Variable]:
        return list(self._changes.variables.values()) if self._changes else []

    def _name(self, path: Path) -> str:
        return mask(str(path.relative_to(self._folder) if path.is_relative_to(self._folder) else path))


def _with_reasons(reasons: Iterable[tuple[str, str]]) -> list[str]:
    """Names that share a reason are given together, and none is left out."""
    names: dict[str, list[str]] = {}
    for name, reason in reasons:
        names.setdefault(reason, []).append(name)
    return [f"{listed(same, 100)} ({reason})" for reason, same in names.items()]
