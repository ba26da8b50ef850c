"""Uses an installed tidemine as a user who is not root and has no home."""

import json
import os
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

from tests.broker import HOST, free_ports
from tests.install.package import ROOT

_NO_ACCOUNT = 65532
_PATIENCE = 900
_BASKETS = "order,product\n1,bread\n1,milk\n2,bread\n2,milk\n2,jam\n3,tea\n"
_FIELDS = ["--items-field", "product", "--session-field", "order"]
_FREQUENT = [(["bread", "milk"], 2)]
_ROUTES = ["itemsets", "rules", "trends", "recommend", "items", "graph", "status", "openapi.json"]


def _counts(snapshot):
    return [(row["items"], row["count"]) for row in snapshot["itemsets"]]


def _eventually(probe, process):
    deadline = time.monotonic() + _PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            if probe():
                return
        time.sleep(1)
    raise AssertionError(f"no results from {process.args}")


class Trial:
    def __init__(self, venv, folder):
        self._program = venv / "bin/tidemine"
        self._work = folder / "work"
        self._work.mkdir()
        self._work.chmod(0o777)
        (self._work / "orders.csv").write_text(_BASKETS)
        self._place = {"cwd": self._work, "env": {"TIDEMINE_CACHE_DIR": str(self._work / "cache")}}
        if os.geteuid() == 0:
            self._place |= {"user": _NO_ACCOUNT, "group": _NO_ACCOUNT, "extra_groups": []}

    def mine_with_no_cache(self):
        # With no HOME either, an ordinary user would get the one that their account names.
        env = {} if "user" in self._place else {"HOME": str(self._program.parent)}
        flags = [*_FIELDS, "--min-count", "2", "--format", "json"]
        done = self._call("mine", "orders.csv", *flags, env=env)
        assert _counts(json.loads(done.stdout)) == _FREQUENT, done.stdout
        assert "TIDEMINE_CACHE_DIR" in done.stderr, done.stderr
        assert os.listdir(self._work) == ["orders.csv"]  # noqa: PTH208

    def ask_for_missing_extras(self):
        for extra, command in {
            "demo": ["demo", "--http", "off"],
            "plot": ["evaluate", "orders.csv", *_FIELDS, "--plot", "quality.png"],
            "ray": ["mine", "orders.csv", *_FIELDS, "--shards", "2", "--ray", "local"],
        }.items():
            said = self._call(*command, status=2).stderr
            assert f"pip install '.[{extra}]'" in said, said

    def run(self, brokers, name):
        job = ["--brokers", brokers, "--name", name]
        self._call("feed", "orders.csv", *_FIELDS, "--brokers", brokers, "--topic", name)
        flags = ["--input-topic", name, "--window", "1h", "--min-count", "2", *_FIELDS]
        with self._serving("run", *job, *flags) as (process, get):
            _eventually(lambda: _counts(get("itemsets").json()) == _FREQUENT, process)
            assert "tidemine_window_transactions 3.0" in get("metrics").text
            latest = self._call("tail", *job, "--once", "--format", "json").stdout
            assert _counts(json.loads(latest)) == _FREQUENT, latest
            self._call("verify", *job)

    def demo(self):
        with self._serving("demo") as (process, get):
            _eventually(lambda: get("trends").json()["total"], process)
            item = get("items").json()["items"][0]["item"]
            for route in _ROUTES:
                assert get(route).json()
            for route in ("count", "history", "lattice"):
                assert get(route, item=item).json()
            static = ROOT / "service/tidemine/web/static"
            assert get("").content == (static / "index.html").read_bytes()
            for file in static.iterdir():
                assert get(f"static/{file.name}").content == file.read_bytes()

    def _call(self, *arguments, status=0, **place):
        print("  tidemine", *arguments, flush=True)
        done = subprocess.run(
            [self._program, *arguments],
            **self._place | place,
            capture_output=True,
            text=True,
            timeout=_PATIENCE,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr and "Warning:" not in done.stderr, done.stderr
        return done

    @contextmanager
    def _serving(self, *arguments):
        """The process, and a way to GET from it. It must then stop cleanly."""
        print("  tidemine", *arguments, flush=True)
        address = f"{HOST}:{free_ports(1)[0]}"
        command = [self._program, *arguments, "--http", address]
        with (
            httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60) as client,
            subprocess.Popen(command, stdout=subprocess.DEVNULL, **self._place) as process,
        ):
            try:
                yield process, lambda path, **ask: client.get(path, params=ask).raise_for_status()
            finally:
                process.terminate()
        assert process.returncode == 0
