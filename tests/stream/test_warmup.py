import logging
import subprocess
import sys

import numba

from tidemine.cli.compiling import announcing_compilation

UNCOMPILED = """
import gc
from numba.core.dispatcher import Dispatcher
from tidemine.cli.compiling import compile_all

compile_all()
for found in gc.get_objects():
    if isinstance(found, Dispatcher) and found.targetoptions.get("nogil"):
        print(found.py_func.__module__, found.py_func.__name__, len(found.signatures))
"""


def test_one_call_compiles_every_kernel_that_a_job_imports():
    done = subprocess.run([sys.executable, "-c", UNCOMPILED], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    kernels = [line.split() for line in done.stdout.splitlines() if line.startswith("tidemine")]
    assert {"events", "window", "mining", "stream"} <= {row[0].split(".")[1] for row in kernels}
    assert [row for row in kernels if row[2] == "0"] == []


def test_compilation_is_announced_once_and_only_when_it_happens(caplog):
    caplog.set_level(logging.INFO, "tidemine")
    double = numba.njit(lambda x: 2 * x)
    with announcing_compilation():
        double(1), double(1.0)
    with announcing_compilation():
        double(2)
    assert [message.split()[0] for message in caplog.messages] == ["compiling"]
