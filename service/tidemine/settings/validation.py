"""Turns pydantic's report on bad settings into one sentence."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from tidemine.errors import SettingsError

M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], values: Mapping[str, object], spell: Callable[[str], str] = str) -> M:
    """The model built from `values`. `spell` writes a setting's name as the user knows it."""
    try:
        return model(**values)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        reason = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        name = f"{spell(str(first['loc'][0]))} " if first["loc"] else ""
        raise SettingsError(name + reason) from None
