"""Lookups, load time and size for tables of real names in seven shapes."""
from kit import names, shapes, workload
from kit.servers import Lookupd, duckdb, quoted


def time_load(bench, shape, lines):
    with Lookupd(bench, shape.tables(bench, lines)) as daemon:
        seconds = daemon.seconds_until("/readyz")
        workload.load(bench, daemon, "file", shape.questions(bench, lines), 1000, 1, seconds=0.05)
        return seconds


def time_duckdb(bench, shape, lines):
    source = quoted(shape.file(bench, lines))
    if shape.sql_types:
        source = f"read_json({source}, columns = {shape.sql_types})"
    seconds, printed = duckdb(bench, f"CREATE TABLE t AS FROM {source}; SELECT count(*) FROM t")
    assert printed == [str(lines // shape.lines_a_row * shape.lines_a_row)]
    return seconds


def measure(bench):
    lines = bench.scaled(names.ROWS)
    daemons = {}
    for shape in shapes.SHAPES:
        path = workload.warm(shape.file(bench, lines))
        shape.questions(bench, lines)
        ours, theirs = bench.alternate(lambda: time_load(bench, shape, lines),
                                       lambda: time_duckdb(bench, shape, lines), rounds=3)
        bench.report(f"start to first answer, {shape.title}", "seconds", ours,
                     peer=("DuckDB, no index", theirs), at_most=1)
        daemon = daemons[shape.name] = Lookupd(bench, shape.tables(bench, lines)).ready()
        bench.report(f"size, {shape.title}", "MiB", [daemon.get("/v1/tables/t")["bytes"] / 2**20],
                     peer=("the file", [path.stat().st_size / 2**20]),
                     at_most=1 if shape.route == "reverse" else 0.75)

    def rate(shape):
        return lambda: workload.load(bench, daemons[shape.name], "file",
                                     shape.questions(bench, lines), 1000, seconds=0.7)["rate"]

    plain, *others = bench.alternate(*map(rate, shapes.SHAPES))
    for shape, rates in zip(shapes.SHAPES[1:], others):
        bench.report(f"batches of 1,000, {shape.title}", "keys per CPU second", rates,
                     peer=(shapes.PLAIN.title, plain), at_least=0.4)
