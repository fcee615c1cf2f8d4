"""Exports beside DuckDB's COPY, and how diffs, fetches and statuses grow with their input."""
import json
import os
import random
import time

from kit import shapes
from kit.duckdb_shell import Shell
from kit.servers import Lookupd, quoted

ROWS = 1_000_000
BY_NAME = {shape.name: shape for shape in shapes.SHAPES}
QUIET = {"poll": "1h", "settle": "0s", "max_shrink": 1}


def ask(daemon, path, body=None, **headers):
    """The seconds until the last byte of the answer, and its size."""
    room, size = bytearray(1 << 20), 0
    with daemon.connect() as connection:
        started = time.perf_counter()
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        while taken := response.readinto(room):
            size += taken
        assert response.status == 200
        return time.perf_counter() - started, size


def compare(bench, work, ours, peer, theirs, **target):
    """Each of the two is a daemon with a path, and perhaps a body."""
    samples = bench.alternate(lambda: 1000 * ask(*ours)[0], lambda: 1000 * ask(*theirs)[0])
    bench.report(work, "ms", samples[0], peer=(peer, samples[1]), **target)


def reload(daemon, table):
    assert not daemon.call("POST", f"/v1/tables/{table}/reload")["error"]
    daemon.wait_until_quiet()


def totals(daemon, table):
    return json.loads(daemon.request("GET", f"/v1/tables/{table}/diff?totals=true&limit=0")[1])


def measure_exports(bench, daemon, shell, title, rows, forms):
    for form, extension in forms:
        ours, theirs = bench.alternate(
            lambda: rows / ask(daemon, f"/v1/tables/t/rows?format={form}")[0],
            lambda: rows / shell.run(f"COPY t TO 'rows.{extension}'")[0])
        bench.report(f"export as {form}, {title}", "rows/s", ours, peer=("DuckDB's COPY", theirs),
                     at_least=1 if form == "csv" else None)


def measure_table(bench, shape, rows, shell):
    path, folder = shape.file(bench, rows), bench.scratch()
    os.link(path, folder / "1.csv")
    shell.run(f"CREATE OR REPLACE TABLE t AS FROM {quoted(path)}")
    assert shell.run("SELECT count(*) FROM t")[1] == [f"{rows}\n"]
    table = {"source": str(folder), "on_duplicate": "last", **shape.settings, **QUIET}
    with Lookupd(bench, {"t": table}).ready() as daemon:
        measure_exports(bench, daemon, shell, shape.title, rows,
                        [("csv", "csv"), ("jsonl", "json")])
        header, *lines = path.read_text().splitlines(keepends=True)
        keys = [line.partition(",")[0] for line in random.Random(1).sample(lines, rows // 10)]
        compare(bench, f"the rows of {len(keys):,} keys as CSV, {shape.title}",
                (daemon, "/v1/tables/t/rows?format=csv", "\n".join(keys)), "a batch",
                (daemon, "/v1/lookup/t", json.dumps(keys)), at_most=3)
        if shape is shapes.PLAIN:
            return
        for coding in ("zstd", "gzip"):
            answers, = bench.alternate(
                lambda: ask(daemon, "/v1/tables/t/rows", **{"Accept-Encoding": coding}), rounds=3)
            bench.report(f"export as jsonl in {coding}, {shape.title}", "rows/s",
                         [rows / seconds for seconds, _ in answers])
        changed = [line.replace(": ", " in ", 1) for line in lines[::1000]]
        (folder / "2.csv").write_text(header + "".join(changed))
        reload(daemon, "t")
        assert totals(daemon, "t")["totals"]["changed"] == len(changed)
        measure_exports(bench, daemon, shell, "the same in two layers", rows, [("csv", "csv")])
        compare(bench, "a diff of that change of 0.1%", (daemon, "/v1/tables/t/diff"),
                "an export", (daemon, "/v1/tables/t/rows"), at_most=0.1)


def measure_reordering(bench):
    folder, draw = bench.scratch(), random.Random(1)
    grid = [[f"c{column}" for column in range(1000)]] + [
        [f"{draw.getrandbits(20):x}" for _ in range(1000)] for _ in range(bench.scaled(1000, 20))]

    def write(width, step):
        (folder / f"{width}.csv").write_text("".join(
            f"k{number},{','.join(row[:width][::step])}\n" for number, row in enumerate(grid)))
        return {"source": str(folder / f"{width}.csv"), "key": "k0", **QUIET}

    with Lookupd(bench, {f"t{width}": write(width, 1) for width in (100, 1000)}).ready() as daemon:
        for width in (100, 1000):
            write(width, -1)
            reload(daemon, f"t{width}")
            assert not any(totals(daemon, f"t{width}")["totals"].values())
        compare(bench, "a diff with 1,000 columns in another order",
                (daemon, "/v1/tables/t1000/diff"), "100 columns", (daemon, "/v1/tables/t100/diff"),
                at_most=12)


def measure_statuses(bench):
    count = bench.scaled(1000, least=20)
    many, few = (Lookupd(bench, {f"t{table}": {"map": {"key": f"value {table}"}}
                                 for table in range(tables)}).ready()
                 for tables in (count, count // 10))
    for path in ("/v1/tables", "/metrics"):
        compare(bench, f"{path} with {count:,} tables", (many, path), f"{count // 10} tables",
                (few, path), at_most=12)


def measure(bench):
    shell = Shell(bench)
    for name in ("plain", "columns"):
        measure_table(bench, BY_NAME[name], bench.scaled(ROWS), shell)
    measure_reordering(bench)
    measure_statuses(bench)
