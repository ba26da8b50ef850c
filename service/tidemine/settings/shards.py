"""How one large search is spread over threads or machines."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from tidemine.settings.model import Settings

_ADDRESS = re.compile(r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", re.A)


def _ray_address(address: str) -> str:
    match = _ADDRESS.fullmatch(address)
    if address != "local" and not (match and 0 < int(match[1]) < 65536):
        raise ValueError(f"must be local, or the HOST:PORT of a cluster's head, not {address!r}")
    return address


class ShardSettings(Settings):
    shards: Annotated[int, Field(ge=1, le=256)] = 1
    """Split the closed engine's search into so many parts, which run at the same time. A small
    search is left whole."""
    ray: Annotated[str, AfterValidator(_ray_address)] | None = None
    """Run the shards as Ray actors, not threads: HOST:PORT of a cluster's head, or `local` to start
    one."""

    @model_validator(mode="after")
    def _shards_apply(self) -> Self:
        if self.ray and self.shards == 1:
            raise ValueError("ray runs the shards of a search, so it needs shards of 2 or more")
        if self.shards > 1 and (engine := getattr(self, "engine", "closed")) != "closed":
            raise ValueError(f"only the closed engine has shards, not the {engine} engine")
        return self
