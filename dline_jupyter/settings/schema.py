"""What the settings are: their names, types and defaults."""

from typing import Any

from traitlets import Bool, Enum, Float, Int, TraitType, Unicode
from traitlets.config import Configurable

PROTOCOLS = ("anthropic", "openai-chat", "openai-responses")
EFFORTS = ("off", "low", "medium", "high", "xhigh", "max")
RULES = ("default", "reserve", "economy")
STATUS_ITEMS = ("model", "effort", "tokens", "cache", "context", "cost", "time")
RESERVE_SETTINGS = ("compression_point", "min_reserve", "max_reserve")
MAX_THOUSANDS = 2_147_483
MAX_CAP_THOUSANDS = 3_999  # no window is that large, so a larger number was meant as tokens
MAX_PERCENT = 97
MIN_WINDOW_TOKENS = 1_000


class Schema(Configurable):
    """One trait for each setting."""

    provider = Unicode("", help="A preset, or a provider named in config.toml. Empty: go by the model.")
    model = Unicode("", help="The model's name. Empty: suggested by a key, or else the embedded model.")
    base_url = Unicode("", help="The address of the API, for a server that has no preset.")
    protocol = Enum(("", *PROTOCOLS), "", help="The wire protocol. Empty: the provider's own.")
    context_window = Int(0, help="The model's window in tokens. 0: ask the server or the catalogue.")
    max_output_tokens = Int(0, help="The longest reply in tokens. 0: chosen for the model.")
    effort = Enum(EFFORTS, "medium", help="How hard the model thinks, where it can.")
    permission_mode = Enum(
        ("ask", "accept-edits", "auto", "read-only"), "ask", help="Which tool calls need your approval."
    )
    kernel_context = Enum(("schema", "full", "off"), "schema", help="What a prompt tells of the kernel.")
    replay = Enum(
        ("auto", "code", "off"),
        "auto",
        help="After a restart: ask the model at a difference, never, or always.",
    )
    notebook = Unicode("", help="The notebook's file, where the front end doesn't tell it.")
    undo_memory = Unicode(
        "auto",
        help="The most to keep for /undo, such as 500MB. auto: a quarter of the free memory.",
    )
    autocompact = Unicode("default", help="When to compact: default, reserve, economy, N%, on or off.")
    compression_point = Int(MAX_PERCENT, help="For the reserve rule: the share of the window to fill, in %.")
    min_reserve = Int(5, help="The least room to keep for a summary, in thousands of tokens.")
    max_reserve = Int(30, help="The most room to keep for a summary, in thousands of tokens.")
    max_context = Int(0, help="A cap on the window, in thousands of tokens. 0: no cap.")
    summary_strategy = Enum(("auto", "rolling", "merge"), "auto", help="How a long history is summarised.")
    cache_lifetime = Enum(
        ("auto", "5m", "1h"), "auto", help="How long Claude's prompt cache lasts. auto: by your own pauses."
    )
    focus_chain = Bool(True, help="Whether the to-do list feeds each summary.")
    max_steps = Int(200, help="The most requests that one turn may make, its subagents' included.")
    max_turn_cost = Float(0.0, help="The most that one turn may cost, in US dollars. 0: no limit.")
    theme = Enum(("auto", "light", "dark"), "auto", help="The colours of the views.")
    status_line = Unicode(
        "model,tokens,context,cost", help=f"What a turn's footer shows, from: {', '.join(STATUS_ITEMS)}."
    )


TRAITS = {
    name: trait.tag(config=True) for name, trait in vars(Schema).items() if isinstance(trait, TraitType)
}
NAMES = tuple(TRAITS)
DEFAULTS: dict[str, Any] = {name: trait.default_value for name, trait in TRAITS.items()}
