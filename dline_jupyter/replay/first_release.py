"""Filing the turns of archive format 1, which tied conversations to cells and had no records."""

import hashlib

from dline_jupyter.archive import notebooks
from dline_jupyter.archive.entries import ROOT, Ending, Prompt, Setup, Summary
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.replay import basis, recording, saved
from dline_jupyter.replay.notebook import Filed, Notebook
from dline_jupyter.replay.record import Basis, Record


def adopt(notebook: Notebook, running: str) -> None:
    """Take over the conversations that this notebook's cells used. A copy starts anew, as it did then."""
    cells = {running, *notebook.saved.cell_ids} if notebook.saved else set()
    found = notebooks.of_first_release(notebook.database, notebook.path, cells) if notebook.path else []
    own = {
        use.conversation: use for use in found if use.path == notebook.path or not _still_has(use.path, cells)
    }
    if not own:
        return
    notebook.is_stored = True
    with notebook.database.transaction():
        for id, use in own.items():
            conversation = notebook.opened(id)
            if use.reached in conversation.tree.nodes:
                conversation.visit(use.reached)
            notebook.switch(conversation)
            if use.clear_cell:
                record = Record(_id(conversation, ROOT), id, 0, "/clear", "clear")
                notebook.file(Filed(record, use.clear_cell, id, ROOT))
            _file_turns(notebook, conversation)


def _id(conversation: Conversation, entry: int) -> str:
    return hashlib.sha256(f"{conversation.id}@{entry}".encode()).hexdigest()[:16]


def _still_has(path: str, cells: set[str]) -> bool:
    file = saved.read(path)
    return bool(file and file.cell_ids & cells)


def _file_turns(notebook: Notebook, conversation: Conversation) -> None:
    tree = conversation.tree
    described: dict[str, str] = {}
    after = model = ""
    for node in conversation.path:
        id = _id(conversation, node.id)
        if isinstance(node.entry, Setup):
            model = node.entry.origin.partition(" (")[0]
        elif isinstance(node.entry, Prompt):
            described |= node.entry.described
        elif isinstance(node.entry, Summary) and node.entry.link:
            record = Record(
                id,
                conversation.id,
                node.at,
                "/compact",
                "compact",
                after,
                steps=recording.summary_steps(node),
            )
            notebook.file(Filed(record, node.entry.link.cell, conversation.id, node.id))
            after = id
        elif isinstance(node.entry, Ending):
            first = tree.nodes[node.entry.prompt]
            prompt = first.entry
            assert isinstance(prompt, Prompt)
            known = {name: text for name, text in described.items() if text and not name.startswith("(")}
            earlier = [each.record for each in notebook.chain(after)][::-1]
            used = tuple(name for name, text in node.entry.variables.items() if text)
            rests_on = Basis(*basis.packed(known, earlier), used, attached=basis.attached_to(prompt))
            steps = recording.steps(tree, tree.path(node.id, first.parent))
            record = Record(
                id,
                conversation.id,
                node.at,
                prompt.text,
                after=after,
                model=model,
                basis=rests_on,
                steps=steps,
            )
            notebook.file(Filed(record, prompt.link.cell if prompt.link else "", conversation.id, node.id))
            after = id
