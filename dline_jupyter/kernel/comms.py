"""Opening comms. Before ipykernel 6.19, as in Colab, the `comm` package knows nothing of the kernel."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from dline_jupyter.kernel.replacing import replaced


def create(target: str, comm_id: str) -> Any:
    if _is_shared():
        from comm import create_comm

        return create_comm(target_name=target, comm_id=comm_id)
    from ipykernel.comm import Comm

    return Comm(target_name=target, comm_id=comm_id)  # type: ignore[no-untyped-call]


def silenced() -> AbstractContextManager[None]:
    """New comms reach no front end."""
    if _is_shared():
        import comm

        return replaced(comm, create_comm=comm.DummyComm)
    if module := sys.modules.get("ipykernel.comm"):
        return replaced(module.Comm, open=lambda *_, **__: None)
    return nullcontext()


def _is_shared() -> bool:
    """ipykernel has imported the package by now, if it uses it."""
    ipykernel = sys.modules.get("ipykernel")
    return ipykernel is not None and ipykernel.version_info >= (6, 19) and "comm" in sys.modules
