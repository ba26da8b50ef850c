"""Makes a folder read-only, to root as well."""

import os
import subprocess
from contextlib import contextmanager


@contextmanager
def read_only(folder):
    """Yields the words to put before a command, which take root's way round permissions."""
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    powerless = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    try:
        yield powerless if os.geteuid() == 0 else []
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)
