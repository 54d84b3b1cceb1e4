"""A pointer into the archive's tree, and everything that follows from the path to it."""

from dline_jupyter.agent import record
from dline_jupyter.agent.awareness import ERROR
from dline_jupyter.agent.prompts import UNFINISHED
from dline_jupyter.agent.record import Checkpoint, Shown, Turn
from dline_jupyter.archive.entries import ROOT, Entry, Node, Note, Prompt, Recap, Result, Summary, Trim
from dline_jupyter.archive.tree import Tree
from dline_jupyter.context import tokens
from dline_jupyter.context.sent import Context
from dline_jupyter.messages import Call, Image, Message, Outcome, Task


class Conversation:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.id = tree.id
        self._start_over()
        self._follow()

    @property
    def head(self) -> int:
        return self.tree.head

    def append(self, entry: Entry, original: Outcome | None = None) -> Node:
        self._apply(node := self.tree.append(entry, original))
        return node

    def note(self, text: str, images: tuple[Image, ...] = (), delivers: int = ROOT) -> None:
        message = Message("user", text, images)
        self.append(Note(message, tokens.of_message(message), delivers))

    def close_calls(self) -> None:
        """Give a result to each call that a crash left without one."""
        for id in list(self.context.unanswered):
            message = Message("tool", UNFINISHED, call_id=id, is_error=True)
            self.append(Result(message, tokens.of_message(message, tokens.rough), status="stopped"))

    def original(self, id: int) -> Outcome:
        """The result with this id, before it was shaped for the model."""
        result = self.tree.nodes[id].entry
        assert isinstance(result, Result)
        return record.original(result, dict(self.tree.originals(id)).get(id))

    def move(self, head: int, *, replaying: bool = False) -> None:
        self.tree.move(head, replaying=replaying)
        self._follow()

    def visit(self, head: int) -> None:
        """Move for now. The archive hears of it with the next entry or move."""
        self.tree.head = head
        self._follow()

    def reload(self) -> None:
        """Start again from the archive: an interrupt or a failed write can leave a step half applied."""
        self.tree.reload()
        self._start_over()
        self._follow()

    def catch_up(self) -> None:
        """Learn of the branches that other kernels have added."""
        self.tree.reload()
        self._follow()

    def return_to(self, head: int) -> None:
        """Undo a piece of work that failed. The entries that it made stay, as a branch."""
        self.visit(head if head in self.tree.nodes else ROOT)
        self.move(self.head, replaying=True)  # it may have been a replay, whose later turns still wait

    def turns(self) -> list[Turn]:
        return record.turns(self.path)

    def checkpoints(self) -> list[Checkpoint]:
        return record.checkpoints(list(self.tree.nodes.values()))

    def record(self) -> list[Shown]:
        return list(record.shown(self.path, dict(self.tree.originals())))

    def lines(self) -> tuple[int, int]:
        """Added and removed, on every branch: going back does not undo a change to a file."""
        entries = (node.entry for node in list(self.tree.nodes.values()))
        changes = [entry.change for entry in entries if isinstance(entry, Result) and entry.change]
        return sum(change.added for change in changes), sum(change.removed for change in changes)

    def _start_over(self) -> None:
        self.path: list[Node] = []
        self.context = Context()
        self.prompts: dict[int, Prompt] = {}
        self.words: dict[int, str] = {}  # all that the user typed, for the brief
        self.held: dict[int, Call] = {}  # results that the model is still owed
        self.todo: tuple[Task, ...] = ()
        self.files: dict[str, None] = {}  # those changed, in order
        self.kernel = ""  # the one that the last prompt came from
        self.told: dict[str, str] = {}  # what the messages that are sent say of its variables

    def _follow(self) -> None:
        last = self.path[-1].id if self.path else ROOT
        nodes = self.tree.path(self.head, last)
        if (nodes[0].parent if nodes else self.head) != last:
            self._start_over()
        for node in nodes:
            self._apply(node)

    def _apply(self, node: Node) -> None:
        self.path.append(node)
        self.context.apply(node)
        match entry := node.entry:
            case Result():
                self.todo = self.todo if entry.todo is None else entry.todo
                call = self.context.items[-1].call
                if call and entry.held:
                    self.held[node.id] = call
                if call and entry.reason:
                    self.words[node.id] = f"(On denying a call to {call.name}:) {entry.reason}"
                if entry.change:
                    self.files[entry.change.path] = None
            case Note():
                self.held.pop(entry.delivers, None)
            case Recap():
                self.words |= entry.prompts
            case Prompt():
                self.prompts[node.id], self.words[node.id] = entry, entry.text
                if entry.kernel != self.kernel:
                    self.kernel, self.told = entry.kernel, {}
                self.told.update(entry.told)
            case Summary() | Trim():
                self.told = {ERROR: self.told.get(ERROR, "")}  # by now it is old news
