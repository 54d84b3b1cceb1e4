"""Reading what follows a command's name."""

import re
from dataclasses import dataclass

from dline_jupyter.errors import SettingError
from dline_jupyter.phrases import nearest


@dataclass(frozen=True)
class CommandLine:
    text: str  # what is left once the flags are taken out
    flags: dict[str, str]
    usage: str

    def error(self, cause: str) -> SettingError:
        return SettingError(f"{cause} Usage: {self.usage}")

    def choice(self, *choices: str) -> str:
        """The one optional word."""
        if self.text and self.text.lower() not in choices:
            raise self.error(f"{self.text!r} is not understood here.")
        return self.text.lower()

    def number(self) -> int | None:
        if self.text and not re.fullmatch("0*[1-9][0-9]{0,8}", self.text):
            raise self.error(f"N must be a whole number, 1 or more, not {self.text!r}.")
        return int(self.text) if self.text else None


def parse(text: str, flags: tuple[str, ...], usage: str, *, prose: bool = False) -> CommandLine:
    """Take out these flags. One that is declared as `--name N` takes a value, after a space or `=`."""
    takes_value = {flag.split()[0]: " " in flag for flag in flags}
    found: dict[str, str] = {}
    rest: list[str] = []
    words = iter(re.findall(r"\S+\s*", text))
    for word in words:
        is_at_an_end = not rest or (text.endswith(word) and not word[-1].isspace())
        if not (flags and word.startswith("--")) or (prose and not (word.strip() in flags and is_at_an_end)):
            rest.append(word)
            continue
        name, equals, value = word.strip().partition("=")
        if name not in takes_value:
            raise SettingError(f"There is no flag {name}. {nearest(name, takes_value)}")
        if takes_value[name] and not equals:
            value = next(words, "").strip()
        if takes_value[name] and (not value or value.startswith("--")):
            raise SettingError(f"{name} needs a value. Usage: {usage}")
        if equals and not takes_value[name]:
            raise SettingError(f"{name} takes no value. Usage: {usage}")
        found[name] = value
    return CommandLine("".join(rest).strip(), found, usage)


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
