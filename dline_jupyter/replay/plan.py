"""Which record a cell's run may replay, and how far its answer can be trusted. Pure."""

from collections.abc import Container, Mapping

from dline_jupyter.archive.entries import Ending
from dline_jupyter.archive.tree import title_of
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.events import Verdict
from dline_jupyter.host import Cell
from dline_jupyter.replay.notebook import Filed, Notebook
from dline_jupyter.replay.record import Record

TITLE_CHARACTERS = 40


def matching(notebook: Notebook, cell: Cell, text: str, used: Container[str]) -> Filed | None:
    """The record of this prompt or command that the cell holds, and that has not been `used`."""
    same = [each for id, each in notebook.filed.items() if each.record.text == text and id not in used]
    own = [each for each in same if each.cell == cell.id]
    if current := [each for each in own if not each.replaced]:
        return current[0]
    saved = notebook.saved
    if own and not any(each.cell == cell.id and each.record.id in used for each in notebook.filed.values()):
        return own[-1]  # the prompt was changed back, or the change was never saved
    if not saved or (saved.cell_ids and cell.has_saved_id):
        return None
    # With no ids to go by, the file's order decides.
    order = {id: at for at, id in enumerate(saved.records)}
    return min(
        (each for each in same if not each.replaced or each.record.id in order),
        key=lambda each: (each.replaced, order.get(each.record.id, len(order))),
        default=None,
    )


def held_by(notebook: Notebook, cell: Cell, text: str) -> list[Filed]:
    """The turns that a cell holds. With no ids to go by, a saved cell with this prompt is the same."""
    saved = notebook.saved
    ids: set[str] = set()
    if saved and not (saved.cell_ids and cell.has_saved_id):
        namesakes = [each for each in saved.cells if text in each.source and each.records]
        ids = {record.id for record in namesakes[0].records} if len(namesakes) == 1 else set()
    turns = (each for each in notebook.filed.values() if each.record.kind == "turn" and not each.replaced)
    return [each for each in turns if each.cell == cell.id or each.record.id in ids]


def below(notebook: Notebook, cell: Cell) -> list[Filed]:
    """The turns of the saved cells under this one."""
    ids = [each.id for each in notebook.saved.cells] if notebook.saved else []
    lower = set(ids[ids.index(cell.id) + 1 :]) if cell.id in ids else set()
    return [each for each in notebook.filed.values() if each.cell in lower and each.record.kind == "turn"]


def waiting(notebook: Notebook, filed: Filed, outcomes: Container[str]) -> list[Record]:
    """The turns that this one rests on and that Run All has yet to reach, lower on the page."""
    lower: set[str] = set()
    for cell in reversed(notebook.saved.cells if notebook.saved else ()):
        held = {record.id for record in cell.records}
        if filed.record.id in held or (cell.id and cell.id == filed.cell):
            earlier = (each for each in notebook.before(filed.record) if each.record.id not in outcomes)
            return [each.record for each in earlier if {each.record.id, each.cell} & lower]
        lower |= {*held, cell.id} - {""}
    return []


def is_above_every_turn(notebook: Notebook, filed: Filed) -> bool:
    """Whether Run All comes to this record's cell before any recorded turn, as far as the file tells."""
    turn_cells = {each.cell for each in notebook.filed.values() if each.record.kind == "turn"}
    for cell in notebook.saved.cells if notebook.saved else ():
        if cell.id == filed.cell or any(record.id == filed.record.id for record in cell.records):
            return True
        if (cell.id and cell.id in turn_cells) or any(record.kind == "turn" for record in cell.records):
            return False
    return False


def before(conversation: Conversation, turns: list[Filed], cell: str, spared: Container[int]) -> int:
    """Where the conversation stood before the first of these turns, or of the cell's unfinished ones."""
    ends = (conversation.tree.nodes.get(each.entry) for each in turns if each.conversation == conversation.id)
    prompts = {end.entry.prompt for end in ends if end and isinstance(end.entry, Ending)}
    for id, prompt in conversation.prompts.items():
        if id not in spared and (id in prompts or (prompt.link and prompt.link.cell == cell)):
            return conversation.tree.nodes[id].parent
    return conversation.head


def fits(notebook: Notebook, filed: Filed) -> bool:
    """Whether the turn is in the conversation as that stands, or comes next."""
    conversation = notebook.conversation
    if filed.conversation != conversation.id:
        return False
    return notebook.latest(conversation) == filed.record.after or any(
        node.id == filed.entry for node in conversation.path
    )


def verdict(notebook: Notebook, filed: Filed, outcomes: Mapping[str, str]) -> Verdict:
    """`outcomes` holds each turn that has run in this kernel, with why it is stale, or nothing."""
    if stale := outcomes.get(filed.record.id) or stale_before(notebook, filed, outcomes):
        return Verdict("stale", stale)
    chain = list(notebook.chain(filed.record.id))
    if chain[-1].record.after:
        return Verdict("unchecked", "It rests on an earlier turn that is no longer in this notebook.")
    for earlier in notebook.before(filed.record):
        if earlier.record.id not in outcomes and _may_have_changed(notebook, earlier):
            return Verdict("unchecked", f"It rests on {_named(earlier)}, which has not run in this kernel.")
    return Verdict("current")


def stale_before(notebook: Notebook, filed: Filed, outcomes: Mapping[str, str]) -> str:
    """Why an earlier turn that this rests on no longer holds, or nothing."""
    then = filed.record.at  # a turn that was already replaced by then is one that the user chose to resume
    for earlier in notebook.before(filed.record):
        if earlier.replaced and not any(at < then for at in _times_replaced(notebook, earlier.record.id)):
            return f"it rests on {_named(earlier)}, which has since been asked again"
        if reason := outcomes.get(earlier.record.id):
            return f"it rests on {_named(earlier)}, where {reason}"
    missing = [filed, *notebook.chain(filed.record.after)][-1].record.after
    if missing and min(_times_replaced(notebook, missing), default=0) > then:
        return "it rests on a turn that has since been asked again"
    return ""


def is_overtaken(notebook: Notebook, command: Filed, outcomes: Mapping[str, str]) -> bool:
    """Whether this kernel has run a newer turn in place of one that the command acted on."""
    acted_on = {each.record.id for each in notebook.chain(command.record.after)}
    ran = (notebook.filed[id].record for id in outcomes if id in notebook.filed)
    return any(record.at > command.record.at and acted_on.intersection(record.replaces) for record in ran)


def _times_replaced(notebook: Notebook, id: str) -> list[float]:
    return [each.record.at for each in notebook.filed.values() if id in each.record.replaces]


def _may_have_changed(notebook: Notebook, filed: Filed) -> bool:
    """A turn of talk alone, whose cell is gone, can never run and has nothing to check."""
    record = filed.record
    saved = notebook.saved
    is_gone = not filed.cell or bool(saved and filed.cell not in saved.cell_ids and saved.cell_ids)
    is_in_file = bool(saved and record.id in saved.records and not filed.cell and filed.foreign)
    return (
        not is_gone or is_in_file or bool(record.basis.attached) or any(step.calls for step in record.steps)
    )


def _named(filed: Filed) -> str:
    return f"“{title_of(filed.record.text, TITLE_CHARACTERS)}”"
