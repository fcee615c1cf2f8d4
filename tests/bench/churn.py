"""The cost of 5,000 small tables that all change at once, beside 500."""
import os
import pathlib
import time

from kit.bench import Bench
from kit.servers import PATIENCE, Lookupd
from support.daemon import replace_file

ROWS = 100


def write_tables(folder: pathlib.Path, count: int, edition: int) -> None:
    for table in range(count):
        lines = (f"key-{row},{edition}:{table}:{row}\n" for row in range(ROWS))
        replace_file(folder / f"{table}.csv", "id,name\n" + "".join(lines))


def change_all(bench: Bench, count: int) -> tuple[float, int]:
    """The CPU seconds until every table has been reloaded and saved, and the most threads seen."""
    folder = bench.scratch()
    for edition in (1, 2):
        write_tables(folder / str(edition), count, edition)
    (folder / "now").symlink_to("1")
    (folder / "next").symlink_to("2")
    tables = {f"t{table}": {"source": f"{folder}/now/{table}.csv", "key": "id", "value": "name",
                            "settle": "0s"} for table in range(count)}
    with Lookupd(bench, tables) as daemon:
        def wait_for_snapshots(each: int) -> int:
            """Looks only at the disk, since requests would add to the daemon's CPU time."""
            threads, deadline = 0, time.monotonic() + PATIENCE
            for name in tables:
                while len(list(daemon.folder.glob(f"state/tables/{name}/*.snapshot"))) < each:
                    daemon.check_alive()
                    assert time.monotonic() < deadline, f"{name} was never saved"
                    threads = max(threads, len(os.listdir(f"/proc/{daemon.process.pid}/task")))
                    time.sleep(0.01)
            return threads

        wait_for_snapshots(1)
        time.sleep(bench.seconds(2))
        before = daemon.cpu_seconds()
        (folder / "next").replace(folder / "now")
        threads = wait_for_snapshots(2)
        seconds = daemon.cpu_seconds() - before
        for table in range(count):
            assert daemon.get(f"/v1/lookup/t{table}/key-7") == f"2:{table}:7"
        return seconds, threads


def measure(bench: Bench) -> None:
    few = bench.scaled(500, least=20)
    base, rounds = bench.alternate(lambda: change_all(bench, few)[0],
                                   lambda: change_all(bench, 10 * few), rounds=3)
    seconds, threads = zip(*rounds)
    work = f"{10 * few:,} tables of {ROWS} rows change at once"
    bench.report(work, "CPU seconds", list(seconds), peer=(f"{few:,} tables", base), at_most=13)
    bench.report(work, "most threads", list(threads), at_most=100)
