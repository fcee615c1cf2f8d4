"""lookup() in DuckDB, on one thread: beside its own hash join to the same rows, held in memory."""
from kit import workload
from kit.duckdb_shell import Shell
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


def measure(bench):
    rows, count = bench.scaled(workload.ROWS), bench.scaled(EVENTS)
    source = workload.file(bench, rows, "csv")
    tables = bench.cached(f"events-{rows}-{count}.duckdb",
                          lambda path: write_tables(bench, source, rows, count, path))
    shell = Shell(bench, Lookupd(bench, workload.tables(source)).ready().url)
    shell.run(f"""ATTACH {quoted(tables)} AS kept (READ_ONLY);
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
