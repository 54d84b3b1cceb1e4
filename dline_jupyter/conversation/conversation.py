"""A pointer into the archive's tree, and everything that follows from the path to it."""

from dline_jupyter.archive.entries import (
    ROOT,
    Entry,
    Node,
    Prompt,
    Recap,
    Remark,
    Reply,
    Result,
    Summary,
    Trim,
)
from dline_jupyter.archive.tree import Tree
from dline_jupyter.compaction.preparation import Preparation
from dline_jupyter.context import tokens
from dline_jupyter.context.sent import Context
from dline_jupyter.conversation import history
from dline_jupyter.conversation.figures import Sources
from dline_jupyter.messages import Call, Image, Message, Outcome, Task

UNFINISHED = "This call was interrupted and has no result. It may have run in part, or not at all."
NOTE_LEAD = "[The user typed this while you were working. Take it into account from here on.]"
# Other facts are kept beside the variables in what is `described`, under names in brackets.
ERROR = "(error)"


class Conversation:
    """One branch of a tree, folded entry by entry into what is sent and what the agent must remember.

    A session has one at a time, and each subagent its own. All changes to the tree go through here.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.id = tree.id
        self.preparation: Preparation | None = None  # a summary of this branch, ready or on its way
        self._start_over()
        self._follow()

    @property
    def head(self) -> int:
        return self.tree.head

    def append(self, entry: Entry, original: Outcome | None = None) -> Node:
        self._apply(node := self.tree.append(entry, original))
        return node

    def remark(self, text: str, images: tuple[Image, ...] = (), delivers: int = ROOT) -> None:
        message = Message("user", text, images)
        self.append(Remark(message, tokens.of_message(message), delivers))

    def note(self, typed: str) -> None:
        """Add what the user typed while the turn ran."""
        message = Message("user", f"{NOTE_LEAD}\n{typed}")
        self.append(Remark(message, tokens.of_message(message), typed=typed))

    def withdraw_answer(self, reason: str) -> None:
        message = Message("user", reason)
        self.append(Remark(message, tokens.of_message(message), withdraws=True))

    def close_calls(self) -> None:
        """Give a result to each call that a crash left without one."""
        for id in list(self.context.unanswered):
            message = Message("tool", UNFINISHED, call_id=id, is_error=True)
            self.append(Result(message, tokens.of_message(message, tokens.rough), status="stopped"))

    def move(self, head: int) -> None:
        """Go to another entry for good."""
        self.tree.move(head)
        self._follow()

    def visit(self, head: int) -> None:
        """Go to an entry in memory alone. The archive hears of it with the next entry or move."""
        self.tree.head = head
        self._follow()

    def reload(self) -> None:
        """Start again from the archive: an interrupt or a failed write can leave a step half applied."""
        self.tree.reload()
        self.refold()

    def refold(self) -> None:
        """Go over the path again, after one of its entries was replaced."""
        self._start_over()
        self._follow()

    def drop_preparation(self) -> None:
        if preparation := self.preparation:
            self.preparation = None
            preparation.cancel()

    def in_view(self) -> set[int]:
        """The entries that the model is sent whole."""
        return {item.id for item in self.context.items if not item.full}

    def checkpoints(self) -> list[history.Checkpoint]:
        return history.checkpoints(list(self.tree.nodes.values()))

    def _start_over(self) -> None:
        self.path: list[Node] = []
        self.context = Context()
        self.prompts: dict[int, Prompt] = {}
        self.user_texts: dict[int, str] = {}  # all that the user typed, for the brief
        self.held: dict[int, Call] = {}  # results that the model is still owed
        self.todo: tuple[Task, ...] = ()
        self.files: dict[str, None] = {}  # those changed, in order
        self.made: dict[str, int] = {}  # by variable, the reply whose call made it
        self._reply = ROOT
        self.sources = Sources()
        self.kernel = ""  # the one that the last prompt came from
        self.described: dict[str, str] = {}  # what the messages that are sent say of its variables

    def _follow(self) -> None:
        last = self.path[-1].id if self.path else ROOT
        nodes = self.tree.path(self.head, last)
        if (nodes[0].parent if nodes else self.head) != last:
            self._start_over()
        for node in nodes:
            self._apply(node)
        if (preparation := self.preparation) and not self._leads_on_from(preparation.head):
            self.drop_preparation()

    def _leads_on_from(self, head: int) -> bool:
        """Whether the path passes through that entry, with nothing summarised or left out since."""
        for node in reversed(self.path):
            if node.id == head or isinstance(node.entry, Summary | Trim):
                return node.id == head
        return False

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
                    self.user_texts[node.id] = f"(On denying a call to {call.name}:) {entry.reason}"
                self.made |= dict.fromkeys(entry.made, self._reply)
                if entry.change:
                    self.files[entry.change.path] = None
            case Remark():
                self.held.pop(entry.delivers, None)
                if entry.typed:
                    self.user_texts[node.id] = entry.typed
            case Recap():
                self.user_texts |= entry.prompts
            case Prompt():
                self.prompts[node.id] = entry
                self.user_texts[node.id] = entry.text
                if entry.kernel != self.kernel:
                    self.kernel = entry.kernel
                    self.described = {}
                self.described.update(entry.described)
            case Summary() | Trim():
                told = entry.described if isinstance(entry, Summary) else {}
                # The error is old news by now, and is not told again.
                self.described = {ERROR: self.described.get(ERROR, ""), **told}
                for id in entry.dropped if isinstance(entry, Trim) and entry.is_refused else ():
                    self.user_texts.pop(id, None)
            case Reply():
                self._reply = node.id
