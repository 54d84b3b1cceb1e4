"""What the Lab extension's meter shows."""

from typing import Any

from dline_jupyter.session.report import Report
from dline_jupyter.views.html import numbers


def status(report: Report, effort: str) -> dict[str, Any]:
    reading = report.reading()
    spend = report.ledger.spend(report.conversation_id)
    used = numbers.tokens(reading.used)
    cost = numbers.cost(spend)
    return {
        "context": f"{used} / {numbers.tokens(reading.window)}" if reading.window else f"{used} tokens",
        "fraction": min(1, reading.used / reading.window) if reading.window else None,
        "warning": reading.warning,
        "cost": f"cost {cost}" if spend.unpriced_requests else cost,
        "effort": effort,
        "model": reading.model,
    }
