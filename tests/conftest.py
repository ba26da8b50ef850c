import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.needs import missing

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    folder = os.environ.get("TIDEMINE_DATA")
    if not folder or not Path(folder).is_dir():
        missing("TIDEMINE_DATA does not name the folder of public data sets")
    return Path(folder).resolve()
