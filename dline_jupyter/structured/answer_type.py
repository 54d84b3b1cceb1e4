"""The type that an answer must have."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import pydantic

from dline_jupyter.errors import InvalidReply, SettingError
from dline_jupyter.masking import mask
from dline_jupyter.structured import json_schemas

WRAPPER = "value"  # providers take only an object, so any other type is this property of one
MAX_FAULTS = 5
FAULT_CHARACTERS = 200
INSTRUCTION = "Answer with only a JSON object that fits this schema:\n{schema}"
CORRECTION = "[That is no valid answer: {faults}. Answer again, with only the JSON object.]"
KINDS = "Give a dataclass, a pydantic model, an enum, or a type such as int, list[str] or Literal['a', 'b']."
FENCED = re.compile(r"^ *```\w*\n(.*?)\n *```", re.DOTALL | re.MULTILINE)


class AnswerType:
    """A Python type as the model is told of it, and the check that makes a reply a value of that type."""

    RETRIES = 2  # how often an invalid reply is asked for again

    def __init__(self, kind: Any) -> None:
        if isinstance(kind, Mapping | str | list | tuple):
            raise SettingError(f"schema must be a type, and this is a {type(kind).__name__}. {KINDS}")
        try:
            self._adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(kind)
            schema = json_schemas.plain(self._adapter.json_schema())
        except (pydantic.PydanticUserError, NameError, TypeError) as error:
            cause = re.split(r"\. |\n", str(error))[0].rstrip(".")
            raise SettingError(f"{kind!r} can't be a schema: {cause}. {KINDS}") from None
        self._is_wrapped = "properties" not in schema
        if self._is_wrapped:
            schema = json_schemas.wrapped(schema, WRAPPER)
        written = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
        self.instruction = mask(INSTRUCTION.format(schema=written))
        self.strict_schema = json_schemas.strict(schema)  # None if no provider could enforce it

    def read(self, reply: str) -> Any:
        """The value in a reply. Raises InvalidReply, which says what is wrong."""
        faults = []
        for document in self._readings(reply.strip()):
            try:
                return self._adapter.validate_json(document)
            except pydantic.ValidationError as error:
                faults.append("; ".join(map(_fault, error.errors()[:MAX_FAULTS])))
            except Exception as error:  # from a validator of the user's
                faults.append(f"{type(error).__name__}: {error}"[:FAULT_CHARACTERS])
        raise InvalidReply(mask(faults[0]) if faults else "it is not JSON")

    def correction(self, error: InvalidReply) -> str:
        """What the model is told of an invalid reply."""
        return CORRECTION.format(faults=error.faults)

    def _readings(self, reply: str) -> Iterator[str]:
        """Where nothing enforces the schema, a model adds a fence or a sentence, or drops the wrapper."""
        fenced = FENCED.findall(reply)
        braced = reply[reply.find("{") : reply.rfind("}") + 1]
        for text in dict.fromkeys([reply, *(fenced if len(fenced) == 1 else ()), braced]):
            with suppress(ValueError, RecursionError):
                found = json.loads(text)
                if self._is_wrapped and isinstance(found, dict) and WRAPPER in found:
                    yield json.dumps(found[WRAPPER])
                yield text
                return
        if self._is_wrapped and reply and "{" not in reply:
            yield json.dumps(reply)


def _fault(error: Any) -> str:
    place = ".".join(map(str, error["loc"]))
    return f"{place}: {error['msg']}"[:FAULT_CHARACTERS].removeprefix(": ")
