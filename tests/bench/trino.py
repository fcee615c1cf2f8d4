"""lookup() in Trino beside Trino's own join to a memory table."""
import os
import statistics
import subprocess
import time

from kit import workload
from kit.bench import Unavailable
from kit.servers import Lookupd
from support.daemon import ROOT
from support.trino import Node, find_trino

EVENTS = 10_000_000
JVM = ["-Xms6g", "-Xmx6g", "-XX:+UseG1GC", "-XX:G1HeapRegionSize=32M",
       "-XX:ReservedCodeCacheSize=512M", "-XX:+UseTransparentHugePages"]
SETTINGS = {"task.concurrency": 1, "query.max-memory-per-node": "4GB"}
# The key and the value of row n, as in tools/workload.h.
NUMBER = "CAST((n * 2654435761 + 12345) % 1000000007 AS varchar)"
KEY = f"'ad-' || lpad({NUMBER}, greatest(length({NUMBER}), 9), '0')"
PRODUCT = "CAST(n + 1 AS decimal(18)) * DECIMAL '11400714819323198485'"
VALUE = (f"'Advertiser ' || lpad(to_base(CAST(floor({PRODUCT} % DECIMAL '18446744073709551616' "
         "* 0.000244140625) AS bigint), 16), 13, '0')")
ANSWER = "SELECT count(name), max(name) FROM"


def numbers(count):
    return ("(SELECT sequential_number AS n FROM "
            f"TABLE(sequence(start => 0, stop => {count - 1})))")


def start_trino(bench, daemon):
    home = find_trino()
    if not home:
        raise Unavailable("Trino is not installed")
    subprocess.run(["make", "-s", "trino", f"BUILD={bench.build}"], cwd=ROOT, check=True,
                   env=os.environ | {"MAKEFLAGS": ""})
    trino = Node(home, bench.scratch() / "trino", settings=SETTINGS)
    trino.start(JVM, {"LOOKUP_URL": daemon.url},
                lambda command, **options: bench.start(command, bench.cores, **options))
    trino.wait()
    bench.peers["Trino"] = f"Trino {trino.row('SELECT version()')[0]}"
    return trino


def measure(bench):
    rows, events = bench.scaled(workload.ROWS), bench.scaled(EVENTS)
    daemon = Lookupd(bench, workload.tables(workload.file(bench, rows))).ready()
    trino = start_trino(bench, daemon)
    trino.rows(f"CREATE TABLE t AS SELECT {KEY} AS id, {VALUE} AS name FROM {numbers(rows)}")
    trino.rows(f"CREATE TABLE events AS SELECT {KEY} AS id "
               f"FROM (SELECT random(BIGINT '{rows}') AS n FROM {numbers(events)})")
    answers = set()

    def seconds(source, **session):
        def run():
            started = time.perf_counter()
            answers.add(tuple(trino.row(f"{ANSWER} {source}", **session)))
            return time.perf_counter() - started
        return run

    contenders = [seconds("(SELECT lookup(id, 't') AS name FROM events)")] + [
        seconds("events LEFT JOIN t USING (id)", join_distribution_type=kind)
        for kind in ("BROADCAST", "PARTITIONED")]
    # The JIT compiler does its work while it still has a core of its own.
    bench.alternate(*contenders, rounds=2)
    subprocess.run(["taskset", "-apc", str(bench.server_core), str(trino.process.pid)],
                   stdout=subprocess.DEVNULL, check=True)
    ours, *joins = bench.alternate(*contenders)
    assert [count for count, _ in answers] == [events], answers

    def rates(times):
        return [events / taken for taken in times]

    bench.report("lookup() in Trino", "events per second", rates(ours), at_least=2,
                 peer=("its faster join", rates(min(joins, key=statistics.median))))
