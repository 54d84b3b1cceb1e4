"""What the Lab extension's meter shows."""

from typing import Any

from dline_jupyter.agent.session import Session
from dline_jupyter.views import figures


def status(session: Session) -> dict[str, Any]:
    reading = session.reading()
    spend = session.ledger.spend(session.conversation.id)
    used = figures.tokens(reading.used)
    cost = figures.cost(spend)
    return {
        "context": f"{used} / {figures.tokens(reading.window)}" if reading.window else f"{used} tokens",
        "fraction": min(1, reading.used / reading.window) if reading.window else None,
        "warning": reading.warning,
        "cost": f"cost {cost}" if spend.unpriced_requests else cost,
        "effort": session.settings.effort,
        "model": reading.model,
    }
