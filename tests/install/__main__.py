"""Installs tidemine outside the checkout, as its users do, and tries it there.

    python -m tests.install [oldest] [newest] [--python PROGRAM]

`oldest` is a wheel, built from the sdist, on the oldest Python with the lowest versions that
pyproject.toml allows. `newest` is the last commit, from a git URL, on the newest Python with the
latest versions. Each needs the package index, and compiles for some minutes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from stat import S_IXOTH

from tests.broker import Broker
from tests.install.package import PYTHONS, ROOT
from tests.install.trial import Trial
from tests.readonly import read_only


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], cwd=ROOT, check=True)


def install(venv, *arguments):
    # Copies, since making a link read-only would reach into uv's cache.
    uv("pip", "install", "--python", venv, "--link-mode", "copy", *arguments)


def oldest(venv):
    """Installs the base package, and gives the arguments that add the demo's extra."""
    lowest = ["--resolution", "lowest-direct", "--requirements", "pyproject.toml"]
    uv("build", "--out-dir", venv / "dist")
    install(venv, *lowest)
    install(venv, *(venv / "dist").glob("*.whl"))
    return [*lowest, "--extra", "demo"]


def newest(venv):
    url = f"git+{ROOT.as_uri()}"
    install(venv, f"tidemine @ {url}")
    return [f"tidemine[demo] @ {url}"]


def check(way, python, brokers):
    with tempfile.TemporaryDirectory(prefix="tidemine-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        venv = folder / "venv"
        uv("venv", "--python", python, venv)
        interpreter = (venv / "bin/python").resolve()
        if os.geteuid() == 0 and not all(up.stat().st_mode & S_IXOTH for up in interpreter.parents):
            sys.exit(f"Only root can reach {interpreter}: name another with --python.")
        extra = way(venv)
        size = sum(file.stat().st_size for file in venv.glob("lib/**/*") if file.is_file())
        print(f"{way.__name__}, on {python}: {size / 1e6:.0f} MB", flush=True)
        trial = Trial(venv, folder)
        with read_only(venv):
            trial.mine_with_no_cache()
            trial.ask_for_missing_extras()
            trial.run(brokers, way.__name__)
        install(venv, *extra)
        with read_only(venv):
            trial.demo()
        print(f"{way.__name__} works", flush=True)


def main():
    ways = {"oldest": (oldest, PYTHONS[0]), "newest": (newest, PYTHONS[-1])}
    parser = argparse.ArgumentParser("python -m tests.install", usage=__doc__)
    parser.add_argument("ways", nargs="*", help="oldest or newest; by default both")
    parser.add_argument("--python", help="another interpreter, which any user must be able to run")
    given = parser.parse_args()
    if unknown := set(given.ways) - set(ways):
        parser.error(f"there is no {unknown.pop()}")
    with Broker() as broker:
        for name in given.ways or ways:
            way, python = ways[name]
            check(way, given.python or python, broker.address)


if __name__ == "__main__":
    main()
