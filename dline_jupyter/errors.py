"""Expected failures. Each message names the cause and the cure, and is shown without a traceback."""


class DlineError(Exception):
    """The base of every expected failure."""

    def __str__(self) -> str:
        return super().__str__().encode(errors="replace").decode()  # a path may hold a lone surrogate

    def _render_traceback_(self) -> list[str]:
        # IPython shows these lines in place of the traceback, and still fails the cell.
        return [str(self)]


class SettingError(DlineError):
    """A setting, a command's argument or `config.toml` is wrong."""


class ArchiveError(DlineError):
    """The archive can't be read or written."""


class CompactionError(DlineError):
    """A compaction ended without effect."""


class LimitReached(DlineError):
    """A turn ran into `max_steps`, `max_turn_cost` or a size limit."""


class Stopped(DlineError):
    """The user stopped the work."""


class ApprovalUnavailable(DlineError):
    """A call needs approval, and there is nobody to ask."""


class InvalidReply(DlineError):
    """The model's answer does not fit the schema that it was given. `faults` says how."""

    def __init__(self, faults: str) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        return f"The model's answer does not fit the schema: {super().__str__()}."


class ProviderError(DlineError):
    """A request to the model failed."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class AuthenticationError(ProviderError):
    """The key is missing or was refused."""


class TransientError(ProviderError):
    """The same request may well succeed later: a rate limit, an overload, a broken stream."""

    def __init__(self, message: str, *, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message, status=status)
        self.retry_after = retry_after


class Filtered(ProviderError):
    """The provider's content filter refused something in the request."""


class ContextOverflow(ProviderError):
    """The provider says that the prompt is too long. `window` is its limit, where it names one."""

    def __init__(self, message: str, *, status: int | None = None, window: int | None = None) -> None:
        super().__init__(message, status=status)
        self.window = window
