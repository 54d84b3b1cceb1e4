"""What a piece of code refers to, as far as can be told without running it."""

import ast
import dis
import functools
import re
import warnings
from dataclasses import dataclass
from types import CodeType

# With one of these, code can get at a variable without naming it.
DYNAMIC_NAMES = frozenset({"globals", "locals", "vars", "eval", "exec", "get_ipython", "__import__", "ask"})
DYNAMIC_WORDS = frozenset({"__main__", "__globals__", "f_globals", "f_locals", "user_ns", "run_path"})
ARRAY_MAKERS = ("np", "numpy", "pd", "pandas", "pa", "pyarrow", "jnp", "array")
SHELL_ESCAPE = re.compile(r"(?m)(?:^|=)\s*!(?!=)|^\s*%+(?:bash|sh|script|system|sx|pip|conda|uv)\b")


@dataclass(frozen=True)
class Uses:
    """The names in some code, its functions' included."""

    names: frozenset[str] = frozenset()  # global ones that it reads
    words: frozenset[str] = frozenset()  # attributes and imports
    strings: frozenset[str] = frozenset()
    assigns_items: bool = False

    def __or__(self, other: "Uses") -> "Uses":
        return Uses(
            self.names | other.names,
            self.words | other.words,
            self.strings | other.strings,
            self.assigns_items or other.assigns_items,
        )

    @property
    def is_dynamic(self) -> bool:
        return bool(self.names & DYNAMIC_NAMES or (self.words | self.strings) & DYNAMIC_WORDS)


def of_source(source: str) -> Uses:
    try:
        with warnings.catch_warnings(action="ignore"):
            return of_code(compile(source, "<call>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return _of_magics(source)


@functools.lru_cache(maxsize=512)
def of_code(code: CodeType) -> Uses:
    names = set()
    words = set()
    assigns_items = False
    previous = None
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS"):
            names.add(step.argval)
        elif step.opname in ("STORE_SUBSCR", "STORE_SLICE"):
            assigns_items = True
        # `column.array` exposes a column's memory, and `np.array` does not.
        elif step.opcode in dis.hasname and not (step.argval == "array" and previous in ARRAY_MAKERS):
            words.add(step.argval)
        previous = step.argval
    strings = frozenset(value for value in code.co_consts if isinstance(value, str))
    uses = Uses(frozenset(names), frozenset(words), strings, assigns_items)
    for value in code.co_consts:
        if isinstance(value, CodeType):
            uses |= of_code(value)
    return uses


def _of_magics(source: str) -> Uses:
    """IPython's own syntax doesn't compile, so each word in it may be a name."""
    words = set(re.findall(r"\w+", source))
    if re.search(r"(?m)^\s*%(?:run|rerun|macro)\b", source):
        words.add("exec")
    if SHELL_ESCAPE.search(source):
        words.add("subprocess")
    strings = frozenset(text for _, text in re.findall(r"""(["'])(.*?)\1""", source))
    return Uses(frozenset(words), frozenset(words), strings, assigns_items=True)
