"""lookup() inside PostgreSQL: beside its own joins, and the memory that more backends take."""
import contextlib
import functools
import pathlib
import re
import statistics
import subprocess
import tempfile

from kit import workload
from kit.bench import Unavailable
from kit.servers import Lookupd
from support.postgres import Postgres, programs_folder

EVENTS = 1_000_000
BACKENDS = 8
# One process, everything in memory, and no time spent on compiling.
SETTINGS = {"shared_buffers": "2GB", "work_mem": "2GB", "max_parallel_workers_per_gather": 0,
            "jit": "off", "autovacuum": "off", "wal_level": "minimal", "max_wal_senders": 0}
LOOKUP = "SELECT sum(hashtext(lookup(id, 't'))) FROM events"
JOIN = "SELECT sum(hashtext(name)) FROM events LEFT JOIN t USING (id)"
JOIN_METHODS = {"hash": "hashjoin", "index": "nestloop", "merge": "mergejoin"}


class Session:
    def __init__(self, bench, server, database):
        self.process = bench.start(server.psql_command(database), [bench.load_core], text=True,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = int(self.run("SELECT pg_backend_pid()")[0])

    def run(self, script):
        """The lines that it prints."""
        print(f"{script};\n\\echo END", file=self.process.stdin, flush=True)
        lines = []
        while (line := self.process.stdout.readline()) != "END\n":
            assert line, f"psql ended in: {script}"
            lines.append(line.rstrip("\n"))
        return lines

    def seconds(self, query, expected):
        answer, timing = self.run(f"\\timing on\n{query};\n\\timing off\n")
        assert [answer] == expected
        return float(timing.split()[1]) / 1000


@contextlib.contextmanager
def running_server(bench, daemon):
    with tempfile.TemporaryDirectory(prefix="lookupd-postgres-") as folder:
        server = Postgres(programs_folder(), pathlib.Path(folder))
        settings = {**SETTINGS, "lookupd.url": daemon.url}
        server.start(*(f"--{name}={value}" for name, value in settings.items()), start=bench.start)
        try:
            yield server
        finally:
            server.stop()


def fill(bench, server, database, rows, events):
    """The table with a primary key, and events whose keys are drawn from it at random."""
    with open(workload.file(bench, rows, "csv")) as source:
        bench.output([*server.psql_command(database), "-1", "-c",
                      'CREATE TABLE t (id text COLLATE "C", name text)', "-c",
                      "COPY t FROM STDIN (FORMAT csv, HEADER, FREEZE)"], [bench.load_core],
                     stdin=source)
    Session(bench, server, database).run(f"""
        SET maintenance_work_mem = '2GB'; ALTER TABLE t ADD PRIMARY KEY (id);
        SELECT setseed(0);
        CREATE TABLE events AS
            SELECT id FROM t WHERE random() < {1.1 * events / rows}
            ORDER BY random() LIMIT {events};
        VACUUM (FREEZE, ANALYZE) events; ANALYZE t""")


def compare_speed(bench, session):
    def join(method):
        session.run(";".join(f"SET enable_{setting} = {name == method}"
                             for name, setting in JOIN_METHODS.items()))
        return session.seconds(JOIN, expected)

    expected = session.run(LOOKUP)
    methods = ["hash", "index"]
    for method in methods:  # fills the buffers
        join(method)
    ours, *joins = bench.alternate(lambda: session.seconds(LOOKUP, expected),
                                   *(functools.partial(join, method) for method in methods),
                                   rounds=5)
    method, theirs = min(zip(methods, joins), key=lambda pair: statistics.median(pair[1]))
    events = int(session.run("SELECT count(*) FROM events")[0])
    bench.report("lookup() in PostgreSQL", "events/s", [events / seconds for seconds in ours],
                 peer=(f"its {method} join", [events / seconds for seconds in theirs]), at_least=5)


def proportional_megabytes(pids):
    rollups = (pathlib.Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(re.search(r"\nPss:\s+(\d+)", rollup)[1]) for rollup in rollups) * 1024 / 1e6


def compare_memory(bench, server, database, daemon):
    """Each backend has looked all the events up, and still has the table open."""
    pids, sizes = [daemon.process.pid], []
    for _ in range(BACKENDS):
        session = Session(bench, server, database)
        session.run(f"BEGIN; DECLARE c CURSOR FOR {LOOKUP}; FETCH c")
        pids.append(session.pid)
        sizes.append(proportional_megabytes(pids))
    bench.report(f"the daemon and {BACKENDS} PostgreSQL backends", "MB of PSS", sizes[-1:],
                 peer=("with one", sizes[:1]), at_most=1.1)


def measure(bench):
    if not programs_folder() or not (bench.build / "postgresql/lookupd.so").exists():
        raise Unavailable("PostgreSQL or its extension is missing; run `make postgresql`")
    bench.peer("PostgreSQL", programs_folder() / "postgres")
    rows = bench.scaled(workload.ROWS)
    daemon = Lookupd(bench, workload.tables(workload.file(bench, rows))).ready()
    with running_server(bench, daemon) as server:
        database = server.database_with_extension()
        fill(bench, server, database, rows, bench.scaled(EVENTS))
        compare_speed(bench, Session(bench, server, database))
        # Afresh, so that the buffers which the joins filled do not count.
        server.stop()
        server.start(f"--lookupd.url={daemon.url}", "--max_parallel_workers_per_gather=0",
                     "--jit=off", start=bench.start)
        compare_memory(bench, server, database, daemon)
