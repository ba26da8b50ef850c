"""How one large search is spread over threads or machines."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field


class ShardSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    shards: Annotated[int, Field(ge=1, le=256)] = 1
    """Split the closed engine's search into so many parts, which run at the same time."""
