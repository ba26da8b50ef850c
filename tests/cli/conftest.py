import os

import pytest
from click.testing import CliRunner

from tidemine.cli import tidemine


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder and with no settings around."""
    monkeypatch.chdir(tmp_path)
    for name in os.environ.keys() - {"TIDEMINE_CACHE_DIR", "TIDEMINE_DATA"}:
        if name.startswith("TIDEMINE_"):
            monkeypatch.delenv(name)

    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(tidemine, arguments, catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    return run
