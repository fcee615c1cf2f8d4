"""One request to five tables beside one to a single table."""
import json
import time

from kit import workload
from kit.servers import Lookupd

TABLES = [f"t{number}" for number in range(5)]


def measure(bench):
    path = workload.file(bench, bench.scaled(1_000_000))
    with open(path) as lines:
        rows = [json.loads(line) for _, line in zip(range(1000), lines)]
    daemon = Lookupd(bench, dict.fromkeys(TABLES, workload.tables(path)["t"])).ready()

    def cost(tables, each):
        keys = [row["id"] for row in rows[:each]]
        target, body = (("/v1/lookup", dict.fromkeys(tables, keys)) if len(tables) > 1
                        else (f"/v1/lookup/{tables[0]}", keys))
        answer = daemon.request("POST", target, body)[1]
        assert answer.count(json.dumps([row["name"] for row in rows[:each]],
                                       separators=(",", ":")).encode()) == len(tables)
        encoded = json.dumps(body).encode()

        def run():
            requests, before = 0, daemon.cpu_seconds()
            deadline = time.monotonic() + bench.seconds(0.7)
            with daemon.connect() as connection:
                while time.monotonic() < deadline:
                    connection.request("POST", target, encoded)
                    assert connection.getresponse().read() == answer
                    requests += 1
            return (daemon.cpu_seconds() - before) / requests * 1e6

        return run

    for work, five, one in (("a key for each", 1, 1), ("1,000 keys in all", 200, 1000)):
        ours, theirs = bench.alternate(cost(TABLES, five), cost(TABLES[:1], one))
        bench.report(f"five tables in one request, {work}", "µs of CPU", ours,
                     peer=("one table", theirs), at_most=1.5)
