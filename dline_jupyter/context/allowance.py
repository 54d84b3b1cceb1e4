"""The room that one round's results share."""

ROUND_SHARE = 0.8


class Allowance:
    """The tokens that a round's results may take. Calls that have not returned hold equal
    shares of what the others left.

    `left` is in the model's tokens, and None while the window is unknown. Shares and results are in
    counted tokens, each worth `ratio` of the model's.
    """

    def __init__(self, left: int | None, calls: int, ratio: float = 1.0, floor: int = 0) -> None:
        self._left = left
        self._waiting = calls
        self._ratio = ratio
        self._floor = floor
        self._taken = 0

    def share(self) -> int | None:
        if self._left is None:
            return None
        return max(0, int(self._left * ROUND_SHARE / self._ratio) - self._taken) // max(1, self._waiting)

    def take(self, tokens: int) -> None:
        """A call has returned this much."""
        self._waiting -= 1
        self._taken += tokens

    def leaves_floor(self, taking: int = 0) -> bool:
        """Whether the window keeps its floor free, even with `taking` more."""
        return self._left is None or self._left - (self._taken + taking) * self._ratio >= self._floor
