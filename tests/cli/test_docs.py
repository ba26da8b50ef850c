import json
import re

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
