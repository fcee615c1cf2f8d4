"""One DuckDB for all rounds of a measurement."""
import os
import subprocess
import time

from kit.bench import Unavailable
from kit.servers import quoted


class Shell:
    """It runs on one thread, with its tables in memory. With a daemon's URL it has lookup()."""

    def __init__(self, bench, url=None):
        extension = bench.build / "duckdb/lookupd.duckdb_extension"
        if url and not extension.exists():
            raise Unavailable("the extension is not built: make duckdb")
        self.process = bench.start(
            [bench.peer("DuckDB", "duckdb", conda_package="duckdb-cli"), "-unsigned", "-init",
             os.devnull, "-csv", "-noheader", "-bail"], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, text=True, cwd=bench.scratch(),
            env={**os.environ, "LOOKUP_URL": url or ""})
        self.run("SET threads = 1; SET autoinstall_known_extensions = false")
        if url:
            self.run(f"LOAD {quoted(extension)}")

    def run(self, statements):
        """The seconds that they take, and the lines that they print."""
        started = time.perf_counter()
        print(f"{statements}; SELECT 'done';", file=self.process.stdin, flush=True)
        lines = []
        while (line := self.process.stdout.readline()) != "done\n":
            assert line, "DuckDB has ended"
            lines.append(line)
        return time.perf_counter() - started, lines
