"""The small language that names fields: `a.b[].c`, `@key`, `a|b` and `PATH=VALUE`."""

from typing import NamedTuple

KEY = "@key"
EACH = "[]"


class Path(NamedTuple):
    in_key: bool
    """It starts at the record's key, not its value."""
    steps: tuple[str, ...]
    """Field names, and EACH for the elements of a list."""


class Condition(NamedTuple):
    field: str
    negated: bool
    value: str


def alternatives(field: str) -> list[str]:
    """The paths of a field, in order of preference."""
    return [text.strip() for text in field.split("|")]


def parse_path(text: str) -> Path:
    """A final `[]` is dropped, since any field may hold one value or a list.

    >>> parse_path("@key.lines[].tags[]")
    Path(in_key=True, steps=('lines', '[]', 'tags'))
    """
    steps: list[str] = []
    for part in text.removesuffix(EACH).split("."):
        name, lists = part, 0
        while name.endswith(EACH):
            name, lists = name.removesuffix(EACH), lists + 1
        steps += [name] * (bool(name) or "." in text) + [EACH] * lists
    if text.startswith(EACH) and steps[:1] == [""]:
        del steps[0]
    in_key = steps[:1] == [KEY]
    return Path(in_key, tuple(steps[in_key:]))


def parse_condition(text: str) -> Condition:
    """
    >>> parse_condition("url != /?q=*")
    Condition(field='url', negated=True, value='/?q=*')
    """
    left, equals, value = text.partition("=")
    field = left.removesuffix("!").strip()
    if not equals or not all(alternatives(field)) or field[-1] in "<>" or value.startswith("="):
        raise ValueError(f"must be PATH=VALUE or PATH!=VALUE, such as type=track, not {text!r}")
    return Condition(field, left.endswith("!"), value.strip())
