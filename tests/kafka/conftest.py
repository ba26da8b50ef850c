import uuid
from contextlib import ExitStack

import pytest

from tests.broker import Broker, NoBroker, container, docker_runs
from tests.kafka.harness import Rig
from tests.kafka.threads import Fleet
from tests.needs import missing


@pytest.fixture(scope="session")
def broker():
    """Kafka from its jars, for tests that restart it or log in to it."""
    try:
        with Broker(secure=True) as running:
            yield running
    except NoBroker as error:
        missing(f"there is no Kafka: {error}")


@pytest.fixture(scope="session")
def address(request):
    """Of any broker."""
    with ExitStack() as stack:
        if docker_runs():
            yield stack.enter_context(container())
        else:
            yield request.getfixturevalue("broker").address


@pytest.fixture
def rig(address, tmp_path):
    with Rig(address, f"job-{uuid.uuid4().hex[:8]}", tmp_path) as made:
        yield made


@pytest.fixture
def own_rig(broker, tmp_path):
    """A rig on `broker`."""
    with Rig(broker.address, f"job-{uuid.uuid4().hex[:8]}", tmp_path) as made:
        yield made


@pytest.fixture
def fleet(rig):
    yield (made := Fleet(rig))
    made.stop()
