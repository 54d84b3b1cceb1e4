"""Showing something in the running cell."""

import sys
from typing import Any, Protocol


class Publish(Protocol):
    def __call__(
        self,
        bundle: dict[str, Any],
        display_id: str | None = None,
        update: bool = False,
        metadata: Any = None,
    ) -> None:
        """Show a MIME bundle, or with `update` replace the one that has this id."""


def publisher(shell: Any) -> Publish:
    """A way to the cell that is running now: from any thread, and past the capture of the agent's code."""
    target = shell.display_pub
    parent = getattr(target, "parent_header", None)

    def publish(
        bundle: dict[str, Any], display_id: str | None = None, update: bool = False, metadata: Any = None
    ) -> None:
        transient = {"display_id": display_id} if display_id else {}
        if parent is None:  # a terminal, or %%capture
            type(target).publish(target, bundle, metadata or {}, transient=transient, update=update)
            return
        if not update:  # what the cell printed earlier belongs above
            sys.stdout.flush()
            sys.stderr.flush()
        kind = "update_display_data" if update else "display_data"
        content = {"data": bundle, "metadata": metadata or {}, "transient": transient}
        target.session.send(target.pub_socket, kind, content, parent=parent, ident=target.topic)

    return publish
