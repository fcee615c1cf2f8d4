"""liblookup in process: batches beside ClickHouse's dictGet, single keys beside Valkey's GET."""
import statistics

from kit import workload
from kit.bench import Unavailable
from kit.servers import Lookupd, Valkey
from support.clickhouse import ClickHouse, clickhouse_library

UNIT = "keys a second"
LAYOUTS = ("complex_key_hashed", "complex_key_hashed_array")


def dictionaries(bench, rows, count):
    """For each layout, a function that gives the rate of dictGet over keys that lie in memory."""
    if not clickhouse_library():
        raise Unavailable("npm is not installed")
    clickhouse = ClickHouse(bench.scratch(), start=bench.start)
    bench.peers["ClickHouse"] = clickhouse.sql("SELECT version()")[0][0]
    clickhouse.sql("SET max_threads = 1")
    clickhouse.sql("CREATE TABLE source ENGINE = Memory AS SELECT id, name FROM "
                   f"file('{workload.file(bench, rows)}', JSONEachRow, 'id String, name String')")
    clickhouse.sql("CREATE TABLE events ENGINE = Memory AS SELECT id FROM source "
                   f"ORDER BY cityHash64(id) LIMIT {count}")

    def rate(layout):
        [[size]] = clickhouse.sql(
            f"SELECT sum(length(dictGet('{layout}', 'name', id))) FROM events")
        assert int(size) == 24 * count
        return count / clickhouse.seconds

    for layout in LAYOUTS:
        clickhouse.sql(f"CREATE DICTIONARY {layout} (id String, name String) PRIMARY KEY id "
                       f"SOURCE(CLICKHOUSE(TABLE 'source')) LAYOUT({layout}()) LIFETIME(0)")
        clickhouse.sql(f"SYSTEM RELOAD DICTIONARY {layout}")
    clickhouse.sql("TRUNCATE TABLE source")
    return [lambda layout=layout: rate(layout) for layout in LAYOUTS]


def best(samples):
    return max(samples, key=statistics.median)


def measure(bench):
    rows = bench.scaled(workload.ROWS)
    count = rows // 2
    daemon = Lookupd(bench, workload.tables(workload.file(bench, rows))).ready()

    def rate(call, address=daemon.url, keys=count, core=bench.server_core, **options):
        command = [bench.tool("library_load"), call, address, rows, max(keys, 1000)]
        return lambda: float(bench.output(command, [core], **options))

    batch, vector, *layouts = bench.alternate(rate("batch"), rate("vector"),
                                              *dictionaries(bench, rows, count))
    for work, ours in ("lookup_batch", batch), ("lookup_vector", vector):
        bench.report(f"C, {work} of 1,000", UNIT, ours, peer=("ClickHouse dictGet", best(layouts)),
                     at_least=10)

    # Its client runs on the server's core and on another, and the faster counts.
    valkey = Valkey.shared(bench, rows)
    single, *placings = bench.alternate(rate("get"), *(
        rate("valkey", Valkey.SOCKET, count // 100, core, cwd=valkey.folder)
        for core in (bench.server_core, bench.load_core)))
    bench.report("C, one key at a time", UNIT, single,
                 peer=("Valkey GET over a unix socket", best(placings)), at_least=30)
