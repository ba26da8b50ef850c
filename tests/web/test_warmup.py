"""Runs itself as a new process, in which no other test has loaded a kernel."""

import gc
import subprocess
import sys

from numba.core.registry import CPUDispatcher

from tests.web.serving import live
from tests.web.test_patterns import EARLIER, HELD, ROUTES, events
from tidemine.cli.compiling import compile_all
from tidemine.settings.demo import DemoSettings

FLAGS = {"window": 120, "min_count": 6, "compare": True, "recommend": True}
CHANGES = [{"top": 50, "rules": "all"}, {"rules": "basis", "max_p_value": 1}, {"max_length": 2}]


def test_no_request_needs_a_kernel_that_the_start_did_not_compile():
    command = [sys.executable, "-m", "tests.web.test_warmup"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "set()\n"), done.stderr


def compiled():
    kernels = (each for each in gc.get_objects() if type(each) is CPUDispatcher)
    return {(kernel.__name__, types) for kernel in kernels for types in kernel.signatures}


def main():
    compile_all(DemoSettings(**FLAGS))
    before = compiled()
    with live(**FLAGS) as job:
        for batch, changes in zip(([], EARLIER, HELD), CHANGES, strict=True):
            job.flush(events(batch))
            assert job.patch(**changes).status_code == 200
            for path, _, query in ROUTES:
                job.get(path, **query)
            job.get("/rules", item="a", min_lift=1)
            job.get("/graph", item="a")
    print(compiled() - before)


if __name__ == "__main__":
    main()
