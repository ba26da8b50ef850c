"""Turns pydantic's report on bad settings into one sentence."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from tidemine.errors import SettingsError

M = TypeVar("M", bound=BaseModel)


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the nearest known one, if any is near."""
    return "".join(f"; did you mean {near}?" for near in get_close_matches(name, list(known), 1))


def validated(model: type[M], values: Mapping[str, object], spell: Callable[[str], str] = str) -> M:
    """The model built from `values`. `spell` writes a setting's name as the user knows it."""
    try:
        return model(**values)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        if first["type"] == "extra_forbidden":
            name = str(first["loc"][0])
            guess = suggestion(spell(name), map(spell, model.model_fields))
            raise SettingsError(
                f"{spell(name)} is not a setting that can be given here{guess}"
            ) from None
        reason = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        name = f"{spell(str(first['loc'][0]))} " if first["loc"] else ""
        raise SettingsError(name + reason) from None
