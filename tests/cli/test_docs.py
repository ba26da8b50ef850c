import json
import re

import jsonschema
import pytest

from tests.cli.reference import DOCS, PAGES
from tests.stream.memory import Cluster, baskets


@pytest.mark.parametrize("name", PAGES)
def test_a_generated_page_is_current(name):
    written = (DOCS / name).read_text(encoding="utf-8")
    assert written == PAGES[name](), "run: python -m tests.cli.reference"


def test_the_example_message_is_a_real_one():
    example = re.search(r"```json\n(.*?)```", (DOCS / "messages.md").read_text(), re.DOTALL)[1]
    cluster = Cluster(window=4, min_count=2, min_confidence=0.8, flush_size=4)
    assert json.loads(example) == cluster.run(baskets("ac ac a d ab ab b d")).messages[1]


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": "all", "max_p_value": 1, "compare": True},
        {"engine": "maximal"},
        {"engine": "maximal", "subsets": True, "relaxation": 0.5},
    ],
)
def test_real_messages_fit_the_schema_and_have_no_other_fields(settings):
    schema = json.loads((DOCS / "message.schema.json").read_text())
    for definition in (schema, *schema["$defs"].values()):
        definition["additionalProperties"] = False
    cluster = Cluster(window=40, min_count=2, flush_size=20, **settings)
    messages = cluster.run(baskets("ac ac a d " * 15 + "ab abc b d " * 15)).messages
    for message in messages:
        jsonschema.validate(message, schema)
    assert any(message["dropped_itemsets"] or message["declined"] for message in messages)
