"""The recipes, as docs/events.md prints them."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.events.reading import CLOCK, decode
from tidemine.settings.events import EventSettings
from tidemine.settings.window import WindowSettings
from tidemine.window.segments import Windows

PAGE = (Path(__file__).parents[2] / "docs" / "events.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^### (\w+)\n(.*?)(?=^###|\Z)", PAGE, re.MULTILINE | re.DOTALL))
RECIPE = re.compile(r"```sh\n(.*?)```\s+```json\n(.*?)```\s+```text\n(.*?)```", re.DOTALL)


def settings_of(flags):
    words = shlex.split(flags.replace("\\\n", ""))
    settings = {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        settings.setdefault(flag.removeprefix("--").replace("-", "_"), []).append(value)
    return {name: values if values[1:] else values[0] for name, values in settings.items()}


def transactions(flags, sample):
    settings = settings_of(flags)
    window = WindowSettings(session_gap=settings.pop("session_gap", None))
    values, keys = [json.loads(text) for text in re.split(r"\n(?=\S)", sample)], None
    if "@key" in flags:
        values, keys = values[1::2], [json.dumps(key).encode() for key in values[::2]]
    decoded = decode(values, keys, [CLOCK // 1000] * len(values), **settings)
    assert decoded.rejected == []
    windows = Windows(window, sessions=bool(EventSettings(**settings).session_field))
    windows.apply(decoded.events, CLOCK)
    assert windows.now < 1_710_000_000 * 10**6, "the time is the events' own"
    return sorted(" ".join(sorted(items)) for items in windows.transactions(None))


@pytest.mark.parametrize("name", ["Segment", "Snowplow", "GA4", "Debezium"])
def test_a_recipe_gives_the_transactions_that_it_shows(name):
    recipes = RECIPE.findall(SECTIONS[name])
    assert len(recipes) == SECTIONS[name].count("```sh") > 0
    for flags, sample, shown in recipes:
        assert transactions(flags, sample) == sorted(shown.splitlines())


def test_debezium_without_its_envelope():
    flags, sample, shown = RECIPE.findall(SECTIONS["Debezium"])[0]
    bare = re.sub(r'^\{"payload": (.*)\}$', r"\1", sample, flags=re.MULTILINE)
    assert "payload" not in bare
    assert transactions(flags, bare) == shown.splitlines()
