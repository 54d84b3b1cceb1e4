"""A prompt that got no reply. It stays in the conversation, so that `try again` means something."""

from msgspec.structs import replace

from dline_jupyter.archive.entries import CellLink, Node, Prompt
from dline_jupyter.context import tokens
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.errors import ContextOverflow, ProviderError
from dline_jupyter.host import Cell
from dline_jupyter.messages import Message

REMARK = "The prompt before this one got no reply. Act on it only if this one asks you to."
REFUSING_STATUSES = (400, 413, 422)


def last(conversation: Conversation) -> Node | None:
    """The prompt that ends the conversation, if one does."""
    items = conversation.context.items
    return conversation.tree.nodes[items[-1].id] if items and items[-1].kind == "prompt" else None


def is_worth_keeping(failure: BaseException) -> bool:
    """A prompt that the provider refused as it is would get every later one refused too."""
    refused = isinstance(failure, ProviderError) and failure.status in REFUSING_STATUSES
    return not (refused or isinstance(failure, ContextOverflow))


def make_way(conversation: Conversation, text: str, cell: Cell | None) -> None:
    """Step back from an unanswered prompt that is now being asked again, in the same words or cell."""
    if (node := last(conversation)) and isinstance(prompt := node.entry, Prompt):
        same_cell = cell and prompt.link and prompt.link.cell == cell.id
        if same_cell or prompt.text == text:
            conversation.visit(prompt.link.after if prompt.link else node.parent)


def keep(conversation: Conversation, prompt: Prompt, cell: Cell | None) -> None:
    """Put it at the end, so that a re-run which failed sets no later turn aside."""
    conversation.close_calls()
    conversation.append(replace(prompt, link=cell and CellLink(cell.id, conversation.head)))


def keep_unsent(conversation: Conversation, text: str, cell: Cell | None) -> None:
    """For a provider that could not even be reached."""
    make_way(conversation, text, cell)
    message = Message("user", text)
    size = tokens.of_message(message, tokens.rough)
    keep(conversation, Prompt(message, size, text, conversation.kernel), cell)
