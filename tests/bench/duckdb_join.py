"""lookup() in DuckDB, on one thread: beside its own hash join to the same rows, held in memory."""
import os
import subprocess
import time

from kit import workload
from kit.bench import Unavailable
from kit.servers import Lookupd, duckdb, quoted

EVENTS = 10_000_000
# Both use every byte of every name, and must come to the same result.
OURS = "SELECT count(name), bit_xor(hash(name)) FROM (SELECT lookup(id, 't') AS name FROM events)"
THEIRS = "SELECT count(name), bit_xor(hash(name)) FROM events JOIN t USING (id)"


def write_tables(bench, source, rows, count, path):
    duckdb(bench, f"""
        ATTACH {quoted(path)} AS kept;
        CREATE TABLE kept.t AS FROM read_csv({quoted(source)}, all_varchar = true);
        CREATE TABLE kept.events AS SELECT id FROM range({count}) r(n)
            JOIN kept.t ON t.rowid = (hash(n) % {rows})::BIGINT ORDER BY n;
        DETACH kept""")


class Shell:
    """One DuckDB for all rounds, with its tables in memory and not compressed."""

    def __init__(self, bench, url):
        self.process = bench.start(
            [bench.peer("DuckDB", "duckdb", conda_package="duckdb-cli"), "-unsigned", "-init",
             os.devnull, "-csv", "-noheader", "-bail"], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, text=True, cwd=bench.scratch(),
            env={**os.environ, "LOOKUP_URL": url})

    def run(self, statements):
        """The seconds that they take, and the lines that they print."""
        started = time.perf_counter()
        print(f"{statements}; SELECT 'done';", file=self.process.stdin, flush=True)
        lines = []
        while (line := self.process.stdout.readline()) != "done\n":
            assert line, "DuckDB has ended"
            lines.append(line)
        return time.perf_counter() - started, lines


def measure(bench):
    extension = bench.build / "duckdb/lookupd.duckdb_extension"
    if not extension.exists():
        raise Unavailable("the extension is not built: make duckdb")
    rows, count = bench.scaled(workload.ROWS), bench.scaled(EVENTS)
    source = workload.file(bench, rows, "csv")
    tables = bench.cached(f"events-{rows}-{count}.duckdb",
                          lambda path: write_tables(bench, source, rows, count, path))
    shell = Shell(bench, Lookupd(bench, workload.tables(source)).ready().url)
    shell.run(f"""SET threads = 1; SET autoinstall_known_extensions = false;
        LOAD {quoted(extension)}; ATTACH {quoted(tables)} AS kept (READ_ONLY);
        COPY FROM DATABASE kept TO memory; DETACH kept""")
    expected = shell.run(THEIRS)[1]
    assert expected[0].startswith(f"{count},")

    def rate(query):
        seconds, printed = shell.run(query)
        assert printed == expected
        return count / seconds

    rate(OURS)
    ours, theirs = bench.alternate(lambda: rate(OURS), lambda: rate(THEIRS))
    bench.report(f"lookup() in DuckDB, {count:,} events", "events/s", ours,
                 peer=("its hash join", theirs), at_least=2.5)
