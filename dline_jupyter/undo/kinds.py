"""Which kind each object is. Libraries are known by name, so that none is imported for this."""

import sys
from collections import OrderedDict, deque
from types import ModuleType

from dline_jupyter.libraries import full_name, in_library
from dline_jupyter.undo import arrays, containers
from dline_jupyter.undo.containers import Holder
from dline_jupyter.undo.kind import ObjectKind
from dline_jupyter.undo.pandas_kinds import PandasArray, PandasFrame, PandasIndex
from dline_jupyter.undo.polars_kinds import PolarsFrame

INERT = ObjectKind()
FUNCTION = ObjectKind()  # its children depend on the namespace, so `Reach` finds them
LAZY_IMPORT = ObjectKind()  # `Saver` puts what it stands for in its place
FOREIGN = containers.Foreign()
DEFINITIONS = containers.Definitions()
ARRAY = arrays.Array()
PANDAS_FRAME = PandasFrame()

INERT_PACKAGES = {"datetime", "decimal", "fractions", "uuid", "pathlib", "re", "enum", "zoneinfo", "typing"}
INERT_PACKAGES |= {"logging", "_thread", "__future__"}
INERT_TYPES = {
    "builtins": "NoneType int float complex str bytes range slice ellipsis NotImplementedType code "
    "member_descriptor getset_descriptor method_descriptor wrapper_descriptor sentinel",
    "types": "GenericAlias UnionType",
    "collections": "_tuplegetter",
    "numpy": "generic dtype ufunc _ArrayFunctionDispatcher",
    "pandas": "Period Interval NAType ExtensionDtype BaseOffset",
    "polars": "Expr LazyFrame DataType",
    "pyarrow": "Table Array ChunkedArray RecordBatch Schema DataType",
}
HOLDER_TYPES = {
    "builtins": "tuple frozenset frozendict method builtin_function_or_method method-wrapper property "
    "staticmethod classmethod mappingproxy dict_keys dict_values dict_items",
    "functools": "partial",
}
# Classes of the standard library that keep nothing but attributes.
PLAIN_BASES = {"builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol", "types.SimpleNamespace"}
PLAIN_BASES |= {"argparse.Namespace", "collections.UserDict", "collections.UserList", "collections.ChainMap"}

KNOWN: dict[str, ObjectKind] = {
    **{f"{package}.{name}": INERT for package, names in INERT_TYPES.items() for name in names.split()},
    **{f"{package}.{name}": Holder() for package, names in HOLDER_TYPES.items() for name in names.split()},
    "builtins.list": containers.Items(list),
    "builtins.set": containers.Members(set),
    "builtins.dict": containers.Entries(dict),
    "builtins.bytearray": containers.Buffer(),
    "builtins.cell": containers.Closure(),
    "builtins.function": FUNCTION,
    "builtins.type": DEFINITIONS,
    "builtins.module": DEFINITIONS,
    "builtins.lazy_import": LAZY_IMPORT,
    "functools._lru_cache_wrapper": FUNCTION,
    "array.array": containers.Buffer(),
    "collections.deque": containers.Items(deque),
    "collections.OrderedDict": containers.Entries(OrderedDict),
    "numpy.memmap": FOREIGN,  # it is a file, and may be larger than the memory
    "numpy.ndarray": ARRAY,
    "pandas.DataFrame": PANDAS_FRAME,
    "pandas.Series": PANDAS_FRAME,
    "pandas.ExtensionArray": PandasArray(),
    "pandas.Index": PandasIndex(),
    "polars.DataFrame": PolarsFrame(),
    "polars.Series": PolarsFrame(),
}


def kind_of(cls: type) -> ObjectKind:
    if cls is object:
        return INERT
    for name in map(full_name, cls.__mro__):
        if name in KNOWN:
            return KNOWN[name]
        if name.partition(".")[0] in INERT_PACKAGES and name not in PLAIN_BASES:
            return INERT
    is_plain = all(_is_plain(base) or is_users(base) for base in cls.__mro__)
    return containers.Slots(cls) if is_plain else FOREIGN


def is_users(value: type | ModuleType) -> bool:
    """Whether a class or a module was written in the notebook, or in a file that is not installed."""
    name = value.__module__ if isinstance(value, type) else vars(value).get("__name__")
    module = sys.modules.get(str(name)) if isinstance(value, type) else value
    file = vars(module).get("__file__") if module else None
    return name == "__main__" or (isinstance(file, str) and file.endswith(".py") and not in_library(file))


def _is_plain(cls: type) -> bool:
    return full_name(cls) in PLAIN_BASES or cls.__module__ == "collections.abc"
