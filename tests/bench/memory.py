"""Resident memory for each row beside Valkey, and for real names beside their CSV file."""
import csv
import itertools

from kit import names, workload
from kit.servers import Lookupd, Valkey


def load_names(bench, path):
    """The daemon's resident bytes, and those of the table alone."""
    with open(path, newline="") as lines:
        sample = dict(itertools.islice(csv.reader(lines), 1, None, 997))
    with Lookupd(bench, workload.tables(path)).ready() as daemon:
        sizes = daemon.memory(), daemon.get("/v1/tables/t")["bytes"]
        assert daemon.call("POST", "/v1/lookup/t", list(sample)) == list(sample.values())
        return sizes


def measure(bench):
    rows = bench.scaled(workload.ROWS)

    def resident():
        with Lookupd(bench, workload.tables(workload.file(bench, rows))).ready() as daemon:
            workload.verify(bench, daemon, rows)
            return daemon.memory() / rows

    bench.report("resident memory", "bytes a row", bench.alternate(resident, rounds=3)[0],
                 peer=("Valkey", [Valkey.shared(bench, rows).memory() / rows]),
                 at_most=30, absolute=True)

    rows = bench.scaled(names.ROWS)
    path = names.large_file(bench, rows)
    with Lookupd(bench, {}).ready() as daemon:
        empty = daemon.memory()
    bench.report(f"resident memory beyond an empty daemon's, {rows:,} real names", "bytes a row",
                 bench.alternate(lambda: (load_names(bench, path)[0] - empty) / rows, rounds=3)[0],
                 peer=("the CSV file", [path.stat().st_size / rows]), at_most=0.75)
    for table in (names.characters, names.vendors):
        path = names.file(bench, table)
        bench.report(f"size of a table of {len(table()):,} {table.__name__}", "KiB",
                     [load_names(bench, path)[1] / 2**10],
                     peer=("the CSV file", [path.stat().st_size / 2**10]), at_most=0.75)
