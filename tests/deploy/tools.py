"""The programs that check what is in deploy/."""

import shutil
import subprocess
from pathlib import Path

from tests.needs import missing

ROOT = Path(__file__).parents[2]


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def output_of(name, *arguments, **options):
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
