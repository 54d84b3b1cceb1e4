"""What the meter has learned about each model, carried from one conversation to the next."""

from dline_jupyter.archive.database import Database
from dline_jupyter.archive.entries import Calibration


def load(database: Database, origin: str) -> Calibration:
    rows = database.query("SELECT ratio, setup_ratio FROM calibrations WHERE origin = ?", (origin,))
    return Calibration(*rows[0]) if rows else Calibration()


def save(database: Database, origin: str, calibration: Calibration) -> None:
    with database.transaction() as connection:
        connection.execute(
            "INSERT OR REPLACE INTO calibrations VALUES (?, ?, ?)",
            (origin, calibration.ratio, calibration.setup_ratio),
        )
