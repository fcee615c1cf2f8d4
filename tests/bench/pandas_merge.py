"""A pandas column of random keys, looked up from Python: beside `merge` with the same table."""
import pathlib
import statistics
import subprocess

from kit import workload
from kit.bench import Unavailable
from kit.servers import Lookupd
from support.python_package import python_environment
from support.warehouse import warehouse_python

USER = pathlib.Path(__file__).with_name("tools") / "pandas_user.py"
MERGES = {"merge_on_column": "pandas merge", "merge_on_index": "pandas merge on an index"}


def measure(bench):
    if not (python := warehouse_python()):
        raise Unavailable("pandas is not installed")
    rows = bench.scaled(workload.ROWS)
    path = workload.file(bench, rows, "csv")
    daemon = Lookupd(bench, workload.tables(path))
    daemon.seconds_to_first_answer()
    daemon.wait_until_quiet()
    user = bench.start([python, USER, path], env=python_environment(daemon.url), text=True,
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    bench.peers["pandas"] = user.stdout.readline().strip()

    def timed(way):
        def run():
            print(way, file=user.stdin, flush=True)
            return float(user.stdout.readline())

        return run

    # The first call maps the table and finds its columns' types.
    first = timed("look_up")()
    ours, *theirs = bench.alternate(*map(timed, ["look_up", *MERGES]), rounds=3)
    peer = min(zip(MERGES.values(), theirs), key=lambda merge: statistics.median(merge[1]))
    for work, seconds, target in (("a pandas column", ours, 4),
                                  ("a pandas column, in a process's first call", [first], None)):
        bench.report(work, "keys/s", [rows / one for one in seconds], at_least=target,
                     peer=(peer[0], [rows / one for one in peer[1]]))
