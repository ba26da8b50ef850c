"""Which patterns become metrics."""

import re
from typing import Annotated, TypeAlias

from pydantic import BeforeValidator, Field, field_validator

from tidemine.settings.labels import items_in
from tidemine.settings.model import Settings

MAX_WATCHED = 100


def _itemset(value: object) -> tuple[str, ...]:
    """Text with commas between its items, or a list of them as TOML and JSON can give."""
    given = value if isinstance(value, list | tuple) else items_in(str(value))
    if not all(type(item) in (str, int) for item in given):
        raise ValueError(f"must have text or whole numbers as items, not {value!r}")
    items = {str(item).strip() for item in given}
    if not items or "" in items:
        raise ValueError(f"must be items with commas between, none of them blank, not {value!r}")
    if re.search("[\ud800-\udfff]", "".join(items)):
        raise ValueError(f"must be valid Unicode, not {value!r}")
    return tuple(sorted(items))


Watched: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(_itemset)]


class MonitoringSettings(Settings):
    watch: tuple[Watched, ...] = ()
    """An itemset to have metrics for, frequent or not, such as status=500,region=eu. Put an item
    that has a comma in double quotes. Repeat it for up to 100 itemsets."""
    metrics_top: Annotated[int, Field(ge=0, le=200)] = 20
    """How many of the top itemsets, rises and falls have metrics. 0 leaves out all that --watch
    does not name."""

    @field_validator("watch")
    @classmethod
    def _few(cls, itemsets: tuple[tuple[str, ...], ...]) -> tuple[tuple[str, ...], ...]:
        distinct = tuple(dict.fromkeys(itemsets))
        if len(distinct) > MAX_WATCHED:
            raise ValueError(f"takes at most {MAX_WATCHED} itemsets, not {len(distinct):,}")
        return distinct
