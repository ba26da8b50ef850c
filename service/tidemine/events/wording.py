"""Quotes users' text in messages: cut short, and with no character that could steer a terminal."""

from collections.abc import Iterable

_LONGEST = 60
_MOST = 30


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST else text[:_LONGEST] + "...")


def listed(names: Iterable[str]) -> str:
    """
    >>> print(listed(["a", "b\\x1b", "a"]))
    'a', 'b\\x1b'
    """
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _MOST} more" if len(distinct) > _MOST else ""
    return ", ".join(map(quoted, distinct[:_MOST])) + more or "none"
