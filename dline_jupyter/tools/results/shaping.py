"""From what a call returned to what is kept, and from that to what the model reads."""

from pathlib import Path

from msgspec.structs import replace

from dline_jupyter.context import tokens as counting
from dline_jupyter.masking import mask
from dline_jupyter.messages import Call, Message, Outcome
from dline_jupyter.phrases import plural
from dline_jupyter.tools.cutting import cut, cut_both, size
from dline_jupyter.tools.results import bundles
from dline_jupyter.tools.results import outputs as saved

KEPT_BYTES = 100 * 1024
PREVIEW_BYTES = 16_000
RESULT_BYTES = 64_000
STATUS_BYTES = 1_000
FRAME_BYTES = 3_000  # room in a result for the status, the notes and a path
CAPTION_BYTES = 2_000
PRECISION = 20  # a preview is within one part in this many of the longest that fits
STDERR = "[stderr]"
TRUNCATED = "[Output was truncated. The part left out was not kept.]"
EMPTY = "(no output)"


def kept(outcome: Outcome) -> Outcome:
    """The outcome with no secret in it, and no longer than the archive, hooks and views should hold."""
    text = mask(outcome.text)
    stderr = mask(outcome.stderr)
    truncated = outcome.truncated or size(text) + size(stderr) > KEPT_BYTES
    text, stderr = cut_both(text, stderr, KEPT_BYTES)
    change = outcome.change
    return replace(
        outcome,
        text=text,
        stderr=stderr,
        truncated=truncated,
        status=cut(mask(outcome.status), STATUS_BYTES),
        displays=tuple(map(bundles.for_the_archive, outcome.displays)),
        clue=mask(outcome.clue),
        captions=tuple(map(mask, outcome.captions)),
        tail=outcome.tail and cut(outcome.tail, KEPT_BYTES),
        change=change and replace(change, path=mask(change.path), diff=cut(mask(change.diff), KEPT_BYTES)),
        todo=outcome.todo and tuple(replace(task, text=mask(task.text)) for task in outcome.todo),
    )


def whole(outcome: Outcome) -> str:
    """All the text of a kept outcome."""
    return _laid_out(outcome.status, TRUNCATED if outcome.truncated else "", outcome.text, outcome.stderr)


def _laid_out(status: str, note: str, text: str, stderr: str) -> str:
    lead = [line for line in (status, note) if line]
    if stderr and (lead or text):
        return "\n".join([*lead, *([text.removesuffix("\n")] if text else []), STDERR, stderr])
    return "\n".join([*lead, *filter(None, (text, stderr))])


def shape(
    call: Call, outcome: Outcome, *, previewed: bool, outputs: Path, tokens: int | None, images: bool
) -> Message:
    """A kept outcome as the model reads it. Only the status is kept beyond `tokens`."""
    room = None if tokens is None else tokens - counting.RESULT_TOKENS
    pictures = list(outcome.images) if images else []
    if room is not None and pictures:
        for_text = min(room // 2, size(whole(outcome)) + len(EMPTY))
        while pictures and sum(map(counting.of_image, pictures)) > room - for_text:
            pictures.pop()
        room -= sum(map(counting.of_image, pictures))
    unseen = ""
    if missing := len(outcome.images) - len(pictures):
        why = "no room in the context" if images else "you can't see images"
        unseen = f"[{plural(missing, 'image')} shown to the user only: {why}.]"
        unseen = cut("\n".join(filter(None, (unseen, *outcome.captions[len(pictures) :]))), CAPTION_BYTES)

    limit = PREVIEW_BYTES if previewed else RESULT_BYTES - FRAME_BYTES
    text = "\n".join(filter(None, (whole(outcome), unseen))) or ("" if pictures else EMPTY)
    if size(outcome.text) + size(outcome.stderr) > limit or not _fits(text, room):
        text = _preview(outcome, unseen, limit, room, outputs if previewed else None)
    if outcome.clue and _fits(with_clue := _with_clue(text, outcome.clue), room):
        text = with_clue
    return Message("tool", text, tuple(pictures), call_id=call.id, is_error=outcome.is_error)


def _with_clue(text: str, clue: str) -> str:
    return clue if text == EMPTY else f"{text.rstrip()}\n{clue}"


def _fits(text: str, room: int | None) -> bool:
    # A token is at least a byte, so a short result needs no counting.
    return room is None or size(text) <= room or counting.count(text) <= room


def _preview(outcome: Outcome, unseen: str, limit: int, room: int | None, outputs: Path | None) -> str:
    note = "[Cut to fit. Ask for less at a time.]"
    if outputs:
        original = whole(outcome)
        held = "What was kept of it (the middle is gone)" if outcome.truncated else "All of it"
        try:
            saved.save(original, outputs)
            note = f"[Output cut. {held} is in {saved.path_for(original, outputs)} for read or search.]"
        except OSError:
            limit = RESULT_BYTES - FRAME_BYTES
            fits = size(outcome.text) + size(outcome.stderr) <= limit and _fits(original, room)
            note = TRUNCATED if outcome.truncated else ""
            if not fits:
                note = "[Output cut. It could not be saved.]"
    notes = [line for line in (note, unseen) if line]
    while notes and room is not None and counting.count("\n".join(notes)) > room // 2:
        notes.pop()  # the marks still say that it was cut
    note = "\n".join(notes)

    # The longest that fits, by halving.
    best = outcome.status or "…"
    low = 0
    high = limit
    while high - low > low // PRECISION:
        text = _laid_out(outcome.status, note, *cut_both(outcome.text, outcome.stderr, limit))
        if _fits(text, room):
            best = text
            low = limit
        else:
            high = limit - 1
        limit = (low + high + 1) // 2
    return best
