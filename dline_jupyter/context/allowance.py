"""The room that one round's results share."""

ROUND_SHARE = 0.8


class Allowance:
    """Calls that have not returned hold equal shares of what the others left."""

    def __init__(self, left: int | None, calls: int) -> None:
        self.left = left  # in the window; None while that is unknown
        self._pool = int(max(0, left or 0) * ROUND_SHARE)
        self._waiting = calls

    def share(self) -> int | None:
        return None if self.left is None else max(0, self._pool) // max(1, self._waiting)

    def take(self, tokens: int) -> None:
        """A call has returned this much."""
        self._waiting -= 1
        self._pool -= tokens
        if self.left is not None:
            self.left -= tokens
