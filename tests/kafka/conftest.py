import uuid

import pytest

from tests.kafka.harness import Rig
from tests.kafka.threads import Fleet


@pytest.fixture
def own_rig(broker, tmp_path):
    """A rig on `broker`."""
    with Rig(broker.address, f"job-{uuid.uuid4().hex[:8]}", tmp_path) as made:
        yield made


@pytest.fixture
def fleet(rig):
    yield (made := Fleet(rig))
    made.stop()
