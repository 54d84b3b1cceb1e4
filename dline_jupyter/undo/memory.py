"""How much may be kept for undoing."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from dline_jupyter.settings.checks import size_in_bytes

PAST_LIMIT = "past undo_memory"
SURE_BYTES = 16_000_000  # any machine has this to spare, so it needs no measuring
# A container's limit and use, in both versions of cgroups. The machine's free memory says nothing of them.
CONTAINER_FILES = (
    ("memory.max", "memory.current"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"),
)
CGROUP = Path("/sys/fs/cgroup")


class Memory:
    """One turn's account. `setting` is `undo_memory`, and `held` is what earlier turns keep."""

    def __init__(self, setting: str, held: int = 0) -> None:
        self.used = 0
        self._setting = setting
        self._held = held

    def allows(self, size: int) -> bool:
        return (self._setting == "auto" and size <= SURE_BYTES) or size <= self._limit

    def take(self, size: int) -> bool:
        """Count these bytes, if there is room for them."""
        if fits := self.allows(self.used + size):
            self.used += size
        return fits

    @cached_property
    def _limit(self) -> int:
        return (_free_bytes() + self._held) // 4 if self._setting == "auto" else size_in_bytes(self._setting)


def _free_bytes() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    for limit, use in CONTAINER_FILES:
        with suppress(OSError, ValueError):  # no container, or no limit
            folder = (CGROUP / use).parent
            counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            used = int((CGROUP / use).read_text()) - int(counts.get("inactive_file", 0))
            free = min(free, int((CGROUP / limit).read_text()) - used)
    return max(free, 0)
