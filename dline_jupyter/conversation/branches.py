"""Naming a place to go back to: a turn, a checkpoint, a conversation, or one of its branches."""

from collections.abc import Sequence

from dline_jupyter.archive import directory
from dline_jupyter.archive.entries import ROOT, Prompt, Setup
from dline_jupyter.archive.tree import Tree, title_of
from dline_jupyter.conversation.history import Listing
from dline_jupyter.errors import SettingError

LISTED_CONVERSATIONS = 20


def pick[T](items: Sequence[T], number: int, kind: str, command: str) -> T:
    if not items:
        raise SettingError(f"This conversation has no {kind} yet.")
    if not 1 <= number <= len(items):
        raise SettingError(
            f"There is no {kind} {number}. The last is {len(items)}, and {command} lists them."
        )
    return items[number - 1]


def resolve(current: Tree, prefix: str) -> str:
    """The id that begins with `prefix`. With none, the current conversation's."""
    if prefix in ("", current.id):
        return current.id
    ids = directory.matching(current.database, prefix)
    if len(ids) != 1:
        problem = "Several conversations begin with" if ids else "There is no conversation"
        raise SettingError(f"{problem} {prefix}. /resume lists them.")
    return ids[0]


def find(current: Tree, reference: str) -> tuple[Tree, int]:
    """The tree and the entry that `id` or `id@entry` names."""
    prefix, _, entry = reference.strip().partition("@")
    id = resolve(current, prefix)
    tree = current if id == current.id else Tree(current.database, id)
    if not entry:
        return tree, tree.head
    if not (entry.isdecimal() and len(entry) < 20 and int(entry) in (ROOT, *tree.nodes)):
        raise SettingError(
            f"Conversation {id} has no branch {entry}. /resume {id}, and then /resume, lists them."
        )
    return tree, int(entry)


def listings(current: Tree, search: str = "") -> list[Listing]:
    """The recent conversations that a search finds. The current one is followed by its other branches."""
    found = []
    for it in directory.recent(current.database, current.id, LISTED_CONVERSATIONS, search):
        found.append(Listing(it.id, it.title, it.notebook, it.updated, it.turns, it.id == current.id, False))
        if it.id == current.id:
            found += _branches(current, it.notebook)
    return found


def _branches(tree: Tree, notebook: str) -> list[Listing]:
    last_prompts: dict[int, tuple[int, str]] = {ROOT: (0, "")}
    for node in tree.nodes.values():
        turns, text = last_prompts[node.parent]
        last_prompts[node.id] = (
            (turns + 1, node.entry.text) if isinstance(node.entry, Prompt) else (turns, text)
        )
    inner = {tree.head, *(node.parent for node in tree.nodes.values())}
    found = []
    for node in reversed(tree.nodes.values()):
        # A branch that ends at its prompt is a turn that failed before the model said anything.
        if node.id not in inner and not isinstance(node.entry, Prompt | Setup):
            turns, text = last_prompts[node.id]
            found.append(
                Listing(f"{tree.id}@{node.id}", title_of(text), notebook, node.at, turns, False, True)
            )
    return found
