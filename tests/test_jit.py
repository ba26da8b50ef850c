"""The kernel cache: what a hit loads, and which folders are kept."""

import os
import subprocess
import sys
import time

from tests.readonly import read_only
from tidemine import jit

PROGRAM = """
import sys
import numpy as np
from tidemine.baskets import Baskets
taken = Baskets(np.array([0, 1, 3]), np.array([7, 8, 9], np.int32)).take(np.array([1]))
print(taken.items.tolist(), "numba.np.linalg" in sys.modules)
"""


def run(cache, before=(), **variables):
    environment = os.environ | {"TIDEMINE_CACHE_DIR": str(cache)} | variables
    command = [*before, sys.executable, "-c", PROGRAM]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_a_cached_kernel_runs_without_the_compilers_imports(tmp_path):
    assert run(tmp_path) == "[8, 9] True"
    assert run(tmp_path) == "[8, 9] False"


def test_a_module_that_has_only_moved_gets_another_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TIDEMINE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "_source", lambda module: (b"the same text", []))
    assert jit._cache_folder("tidemine.here") != jit._cache_folder("tidemine.down.there")


def test_only_our_own_long_unused_folders_are_removed(tmp_path):
    old, recent, foreign = f"kernels-{'a' * 16}", f"kernels-{'b' * 16}", "photos"
    for name, days in ((old, 40), (recent, 20), (foreign, 400)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").touch()
        os.utime(tmp_path / name, (time.time() - days * 86_400,) * 2)
    run(tmp_path)
    left = {folder.name for folder in tmp_path.iterdir()}
    assert old not in left
    assert {recent, foreign} < left


def test_kernels_run_where_nothing_can_be_cached(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file" / "cache") == "[8, 9] True"


def test_a_read_only_cache_is_loaded_from_and_a_miss_is_no_error(tmp_path):
    portable = {"NUMBA_CPU_NAME": "generic"}
    run(tmp_path, **portable)
    with read_only(tmp_path) as before:
        assert run(tmp_path, before, **portable) == "[8, 9] False"
        assert run(tmp_path, before) == "[8, 9] True"
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_a_user_with_no_home_is_told_how_to_keep_kernels(tmp_path):
    script = (
        "import pwd; pwd.getpwuid = {}.__getitem__\n"
        "from tidemine.cli.compiling import announcing_compilation\n"
        f"with announcing_compilation(): exec({PROGRAM!r})"
    )
    homes = ("HOME", "XDG_CACHE_HOME", "TIDEMINE_CACHE_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in homes}
    place = {"env": environment, "cwd": tmp_path}
    done = subprocess.run([sys.executable, "-c", script], **place, capture_output=True, text=True)
    assert done.stdout == "[8, 9] True\n", done.stderr
    assert "until TIDEMINE_CACHE_DIR names a folder" in done.stderr
    assert not list(tmp_path.iterdir())
