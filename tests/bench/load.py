"""From start to first answer on one core: beside DuckDB, from CSV, and from a snapshot."""
from kit import workload
from kit.servers import Lookupd, duckdb, time_standard_load


def time_duckdb(bench, path, rows):
    quoted = str(path).replace("'", "''")
    seconds, printed = duckdb(bench, f"""
        CREATE TABLE t AS FROM read_json('{quoted}', format = 'newline_delimited',
                                         columns = {{id: 'VARCHAR', name: 'VARCHAR'}});
        SELECT count(*) FROM t""")
    assert printed == [str(rows)]
    return seconds


def time_restart(bench, daemon, rows):
    daemon.start()
    seconds = daemon.seconds_to_first_answer()
    workload.verify(bench, daemon, rows)
    daemon.stop()
    return seconds


def measure(bench):
    rows = bench.scaled(workload.ROWS)
    as_json = workload.warm(workload.file(bench, rows))
    as_csv = workload.warm(workload.file(bench, rows, "csv"))
    with_snapshot = Lookupd(bench, workload.tables(as_json)).ready()
    with_snapshot.stop()

    def load(path):
        return lambda: time_standard_load(bench, path, rows)

    from_json, theirs, restart = bench.alternate(
        load(as_json), lambda: time_duckdb(bench, as_json, rows),
        lambda: time_restart(bench, with_snapshot, rows))
    from_csv, json_beside_csv = bench.alternate(load(as_csv), load(as_json))
    bench.report(f"start to first answer, {rows:,} rows of JSON", "seconds", from_json,
                 peer=("DuckDB, no index", theirs), at_most=0.6)
    bench.report("start to first answer, the same rows as CSV", "seconds", from_csv,
                 peer=("as JSON", json_beside_csv), at_most=1)
    bench.report("restart from a snapshot", "seconds", restart, peer=("from JSON", from_json),
                 at_most=0.2)
