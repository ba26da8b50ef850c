"""A job on roles, as replicas join, leave, freeze and are killed under a shop's real invoices."""

import csv
import gzip
import json
import random
import signal
import time
from bisect import bisect_left
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from tests.kafka.checker import check_dead_letters, replay, truth
from tests.kafka.harness import CLEANED, UNREADABLE, Rig, event, until
from tests.soak.traffic import PARTITIONS, flowing

SHARES, SPAN = 3, timedelta(days=7)
FLAGS = (
    *("--window", "7d", "--session-field", "invoice", "--time-field", "time"),
    *("--segment-field", "country", "--min-support", "4%", "--min-count", 4),
    *("--snapshot-every", "5s"),
)
PACE = ("--kafka", "session_timeout_ms=3000", "--flush-interval", "500ms")
FULL = {"kill": 8, "freeze": 4, "leave_and_join": 4, "restart_broker": 1, "run_alone": 1}
SHORT = {"kill": 2, "freeze": 2, "leave_and_join": 1, "run_alone": 1}
ON_RAY = {"kill_actor": 3, "kill": 2}


def invoice_lines(file, dice):
    """In the order of their times, with a record now and then that cannot be read."""
    with gzip.open(file, "rt", encoding="utf-8", newline="") as text:
        lines = sorted(csv.DictReader(text), key=lambda line: line["InvoiceDate"])
    for line in lines:
        fields = {"invoice": "InvoiceNo", "time": "InvoiceDate", "country": "Country"}
        yield event([line["StockCode"]], **{name: line[column] for name, column in fields.items()})
        if dice.random() < 0.002:
            yield UNREADABLE


class Fleet:
    """Two replicas of each role, which take turns to suffer."""

    def __init__(self, rig, broker, dice, ray):
        self._rig, self._broker, self._dice, self._ray = rig, broker, dice, ray
        self._turns = defaultdict(int)
        self._start_all()

    def suffer(self, fault):
        """Returns the seconds from the fault until every partition is running and has moved on."""
        self._await_all()
        time.sleep(self._dice.uniform(0, 0.6))
        self._turns[fault] += 1
        role, began = ("ingest", "mine")[self._turns[fault] % 2], time.monotonic()
        getattr(self, fault)(role, self._dice.randrange(2))
        self._await_all()
        return time.monotonic() - began

    def kill(self, role, which):
        self._replicas[role][which].kill()
        self._replicas[role][which] = self._start(role)

    def freeze(self, role, which):
        """Until the other has all of its partitions."""
        frozen, other = (self._replicas[role][each] for each in (which, 1 - which))
        frozen.process.send_signal(signal.SIGSTOP)
        self._await_held(role, [other])
        frozen.process.send_signal(signal.SIGCONT)

    def leave_and_join(self, role, which):
        self._replicas[role][which].stop()
        self._replicas[role][which] = self._start(role)

    def kill_actor(self, _role, _which):
        def losses():
            return sum(each.log.count("lost the actor") for each in self._replicas["mine"])

        def strike():
            """Again if need be: a miner whose segments are quiet does not miss its actor."""
            if losses() == before:
                self._ray.kill_actor(self._dice.randrange(4))
            return losses() > before

        before = losses()
        until(strike, "a miner to miss its actor", pause=3)

    def restart_broker(self, *_):
        self._broker.stop(self._dice.choice([signal.SIGKILL, signal.SIGTERM]))
        self._broker.start()

    def run_alone(self, *_):
        """The job moves to one process, and back."""
        self.stop()
        alone = self._rig.start(*FLAGS)
        until(
            lambda: alone.is_("running") and alone.metric("tidemine_flushes_total") > 2, "flushes"
        )
        alone.stop()
        self._start_all()

    def stop(self):
        for service in (*self._replicas["ingest"], *self._replicas["mine"]):
            service.stop()
        for service in self._rig.services:
            assert "Traceback" not in service.log, service.log

    def _start(self, role):
        flags, program = [*FLAGS, "--role", role, "--partitions", SHARES], "tidemine"
        if self._ray and role == "mine":
            flags, program = (
                [*flags, "--shards", 2, "--ray", self._ray.address],
                "tests.soak.splitting",
            )
        return self._rig.start(*flags, program=[program], quick=PACE)

    def _start_all(self):
        self._replicas = {
            role: [self._start(role) for _ in range(2)] for role in ("ingest", "mine")
        }

    def _await_held(self, role, replicas):
        since, count = time.time(), SHARES if role == "mine" else PARTITIONS

        def are_shared():
            last = min(each.metric("tidemine_last_commit_timestamp_seconds") for each in replicas)
            held = sum(each.metric("tidemine_held_partitions") for each in replicas)
            return all(each.is_("running") for each in replicas) and held == count and last > since

        until(are_shared, f"the {role} replicas to commit", pause=0.2)

    def _await_all(self):
        for role, replicas in self._replicas.items():
            self._await_held(role, replicas)


def soak(rig, broker, file, faults, seed, ray=None):
    """Gives each fault's name and the seconds that it cost."""
    dice = random.Random(seed)
    rig.create(partitions=PARTITIONS)
    rig.create(f"{rig.name}.mine-state", SHARES, CLEANED)
    fleet = Fleet(rig, broker, dice, ray)
    with flowing(rig, invoice_lines(file, random.Random(seed)), random.Random(seed)):
        for fault in faults:
            yield fault, fleet.suffer(fault)
        print(f"verify: {rig.command('verify').stdout.count('exact')} segments are exact")
    rig.await_miners()
    fleet.stop()


def check(rig):
    inputs = rig.read(rig.input)
    count = check_every_message(inputs, rig.messages())
    letters = check_dead_letters(inputs, rig.read(rig.dead_letters))
    print(f"{len(inputs):,} records, of which {letters:,} became dead letters, each once")
    print(f"all {count:,} messages equal pyfim on the input up to their offsets")
    with Rig(rig.address, f"{rig.name}-alone", rig.folder / "alone") as twin:
        twin.folder.mkdir()
        twin.input = rig.input
        alone = twin.start(*FLAGS)
        twin.await_input()
        alone.stop()
        assert _results(twin) == _results(rig), "one process ends elsewhere"
    print("the last results equal those of one process")


def check_every_message(inputs, messages):
    """An invoice's lines have one time or nearly, so none is cut in two by expiry."""
    lines, latest = defaultdict(list), defaultdict(lambda: ([], []))
    for record in inputs:
        if record.value != UNREADABLE:
            line = json.loads(record.value)
            moment = datetime.fromisoformat(line["time"]).replace(tzinfo=UTC)
            lines[line["country"]].append((moment, record, line["invoice"], line["items"][0]))
            latest[record.partition][0].append(record.offset)
            latest[record.partition][1].append(moment)
    count = 0
    for message, itemsets in replay(messages, by_segment=True):
        offsets = {int(partition): offset for partition, offset in message["offsets"].items()}
        reached = {p: bisect_left(own, offsets[p]) for p, (own, _) in latest.items()}
        now = max(latest[p][1][row - 1] for p, row in reached.items() if row)
        end = datetime.fromisoformat(message["window"]["end"])
        # Only idling takes *now* past the latest event.
        assert now <= end < now + timedelta(minutes=1), message
        baskets, times = defaultdict(set), {}
        for moment, record, invoice, item in lines[message["segment"]]:
            if record.offset < offsets[record.partition] and moment > end - 2 * SPAN:
                baskets[invoice].add(item)
                times[invoice] = max(moment, times.get(invoice, moment))
        window = [baskets[invoice] for invoice, moment in times.items() if moment > end - SPAN]
        assert message["window"]["size"] == len(window), message
        assert itemsets == (truth(window, message["min_count"]) if window else {}), message
        count += 1
    return count


def _results(rig):
    lines = rig.command("tail", "--once", "--format", "json").stdout.splitlines()
    fields = ("segment", "min_count", "itemsets", "rules")
    return [[one["window"]["size"], *map(one.get, fields)] for one in map(json.loads, lines)]
