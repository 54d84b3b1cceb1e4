"""What the rest of Dline knows of a provider: where it is, what it can take, and a reply in progress."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from dline_jupyter.messages import Usage
from dline_jupyter.settings.config import Prices

LOCAL = "local"


@dataclass(frozen=True)
class Endpoint:
    """One model at one address."""

    provider: str
    model: str
    base_url: str
    protocol: str
    key: str = field(default="", repr=False)
    vendor: str | None = None  # genai-prices' id, only at the vendor's own address; LOCAL if embedded
    prices: Prices | None = None  # the user's own
    owner: str = ""  # the preset whose own server this is
    key_variables: tuple[str, ...] = ()  # those whose key may be sent here, best first
    deployed: str = ""  # the model behind a deployment's name
    headers: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)  # `${NAME}` unexpanded
    options: Mapping[str, object] = field(default_factory=dict, hash=False)

    @property
    def known_as(self) -> str:
        """The name that tells the model's family, window and price."""
        return self.deployed or self.model

    @property
    def origin(self) -> str:
        """Names what wrote an opaque block. The embedded model's port changes, so it is left out."""
        place = "" if self.vendor == LOCAL else f" at {self.base_url}"
        return f"{self.model} ({self.provider}{place}, {self.protocol})"

    @property
    def address(self) -> str:
        """Names the server in a message."""
        return "the embedded model" if self.vendor == LOCAL else self.base_url


@dataclass(frozen=True)
class Limits:
    """A model's limits in tokens, None where unknown, and whether it sees images."""

    window: int | None
    max_output: int | None
    images: bool
    is_reported: bool = False  # the server has told the window


class Draft:
    """A reply as it arrives. The caller keeps it, so text and billed usage survive a failure."""

    def __init__(self, on_text: Callable[[str], None], on_thinking: Callable[[str], None]) -> None:
        self.started = False  # the server accepted the request
        self.usage: Usage | None = None
        self.cost_usd: float | None = None
        self.long_writes: int | None = None  # of the tokens written to the cache, where the server tells
        self._on_text = on_text
        self._on_thinking = on_thinking
        self._text: list[str] = []
        self._thinking: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._text)

    @property
    def thinking(self) -> str:
        return "".join(self._thinking)

    def write(self, text: str | None) -> None:
        if text:
            self._text.append(text)
            self._on_text(text)

    def think(self, text: str | None) -> None:
        if text:
            self._thinking.append(text)
            self._on_thinking(text)
