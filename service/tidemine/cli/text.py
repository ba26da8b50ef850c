"""Keeps users' text from steering a terminal."""

import re

# Control characters, line separators, and the marks that reorder the text around them.
_STEERING = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""
    >>> print(printable("red\x1b[31m\n"))
    red\x1b[31m\n
    """
    return _STEERING.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
