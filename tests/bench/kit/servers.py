"""lookupd and its peers, each on loopback and pinned to the server core."""
import contextlib
import http.client
import json
import pathlib
import re
import shutil
import socket
import subprocess
import time

from kit import workload
from support.daemon import LOOKUPD, free_port, wait_until

PATIENCE = 1800
TOKEN = "admin-token-for-the-benchmark"


class Server:
    def __init__(self, bench):
        self.bench = bench
        self.folder = bench.scratch()
        self.port = free_port()
        self.process = None

    def launch(self, command, cores=None, **options):
        with open(self.folder / "log", "ab") as log:
            self.started = time.perf_counter()
            self.process = self.bench.start(command, cores, stdout=log, stderr=log, **options)

    def check_alive(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def is_listening(self):
        self.check_alive()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def cpu_seconds(self):
        """User and system time of all its threads. The clock's id is clock_getcpuclockid's."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def memory(self, field="VmRSS"):
        """A field of /proc/PID/status, in bytes."""
        status = pathlib.Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.search(rf"{field}:\s+(\d+)", status)[1])

    def forget_peak(self):
        """Sets VmHWM back to VmRSS."""
        pathlib.Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def bytes_read(self):
        """From files and sockets."""
        return int(pathlib.Path(f"/proc/{self.process.pid}/io").read_text().split()[1])

    def wait_until_quiet(self):
        """Until what follows a load, such as writing the snapshot, has ended."""
        def is_quiet():
            before = self.cpu_seconds()
            time.sleep(0.25)
            tasks = pathlib.Path(f"/proc/{self.process.pid}/task").glob("*/stat")
            with contextlib.suppress(OSError):
                on_disk = any(") D " in task.read_text() for task in tasks)
                return not on_disk and self.cpu_seconds() - before < 0.025

        wait_until(is_quiet, PATIENCE)
        return self

    def stop(self):
        """Lets it end in good order, and keeps its state."""
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)


class Lookupd(Server):
    """Starts at once, with a new state directory. As a context manager it cleans up early."""

    def __init__(self, bench, tables, cores=None, env=None, wrapper=(), **settings):
        super().__init__(bench)
        self.url = f"http://127.0.0.1:{self.port}"
        self.cores, self.env, self.wrapper = cores, env, wrapper
        (self.folder / "token").write_text(TOKEN)
        (self.folder / "config.json").write_text(json.dumps({
            "listen": f"127.0.0.1:{self.port}", "state_dir": "state", "admin_token_file": "token",
            "tables": tables, **settings}))
        self.start()

    def start(self):
        self.launch([*self.wrapper, LOOKUPD, "--config", self.folder / "config.json"], self.cores,
                    env=self.env)

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE))

    def request(self, method, path, body=None):
        """The status and the body."""
        with self.connect() as connection:
            connection.request(method, path, body and json.dumps(body),
                               {"Authorization": f"Bearer {TOKEN}"})
            response = connection.getresponse()
            return response.status, response.read()

    def call(self, method, path, body=None):
        """The JSON of an answer that must be a success."""
        status, answer = self.request(method, path, body)
        assert status == 200, answer
        return json.loads(answer)

    def get(self, path):
        return self.call("GET", path)

    def seconds_until(self, path):
        """From its start until it answers this with 200, to within about one percent."""
        next_look = 1
        while True:
            self.check_alive()
            with contextlib.suppress(ConnectionError):
                if self.request("GET", path)[0] == 200:
                    return time.perf_counter() - self.started
                if time.perf_counter() - self.started > next_look:
                    next_look += 1
                    for status in self.get("/v1/tables")["tables"]:
                        assert not status["error"], status["error"]
            waited = time.perf_counter() - self.started
            assert waited < PATIENCE, f"{path} was never answered"
            time.sleep(max(0.001, waited / 100))

    def seconds_to_first_answer(self):
        """For the standard workload."""
        return self.seconds_until(f"/v1/lookup/t/{workload.FIRST_KEY}")

    def ready(self):
        self.seconds_until("/readyz")
        return self.wait_until_quiet()


class Valkey(Server):
    """The standard workload as plain strings, with nothing written to disk."""

    SOCKET = "valkey.sock"  # in its folder

    def __init__(self, bench, rows):
        program = bench.peer("Valkey", "valkey-server", conda_package="valkey-server")
        super().__init__(bench)
        self.launch([program, "--bind", "127.0.0.1", "--port", self.port, "--dir", self.folder,
                     "--save", "", "--appendonly", "no", "--io-threads", "1",
                     "--latency-tracking", "no", "--unixsocket", self.SOCKET])
        wait_until(self.is_listening)
        client = [pathlib.Path(program).with_name("valkey-cli"), "-h", "127.0.0.1", "-p", self.port]
        commands = bench.start([bench.tool("generate"), "valkey", rows], [bench.load_core],
                               stdout=subprocess.PIPE)
        bench.output([*client, "--pipe"], [bench.load_core], stdin=commands.stdout)
        assert int(bench.output([*client, "dbsize"])) == rows
        # While its hash table is being resized it is larger and slower than at rest.
        wait_until(lambda: "overhead.db.hashtable.rehashing\n0\n"
                   in bench.output([*client, "memory", "stats"]), PATIENCE)

    @classmethod
    def shared(cls, bench, rows):
        return bench.shared(f"valkey-{rows}", lambda: cls(bench, rows))


NGINX_CONFIG = """
daemon off; master_process off; pid pid; error_log stderr;
events {{}}
http {{
    access_log off; server_tokens off; keepalive_requests 1000000000;
    default_type application/json;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    map_hash_max_size {hash_size}; map_hash_bucket_size 512;
    map $uri $answer {{ include {entries}; }}
    server {{ listen 127.0.0.1:{port}; return 200 $answer; }}
}}
"""


class Nginx(Server):
    """The standard workload as a `map` from the path to the answer: no location, no regex."""

    def __init__(self, bench, rows):
        program = bench.peer("nginx", "nginx", "-v")
        super().__init__(bench)
        (self.folder / "nginx.conf").write_text(NGINX_CONFIG.format(
            hash_size=2 * rows, entries=workload.file(bench, rows, "nginx"), port=self.port))
        self.launch([program, "-e", "stderr", "-p", self.folder, "-c", "nginx.conf"])
        wait_until(self.is_listening, PATIENCE)


def quoted(path):
    """As a string of SQL."""
    return "'" + str(path).replace("'", "''") + "'"


def duckdb(bench, statements):
    """Runs SQL on one thread, in memory. Gives the seconds from its start to the end of the last
    statement, which leaves out its shutdown, and the lines that it printed."""
    program = bench.peer("DuckDB", "duckdb", conda_package="duckdb-cli")
    script = (f"SET threads = 1; SET autoinstall_known_extensions = false; {statements}; "
              "SELECT epoch_us(now())")
    started = time.time()
    *lines, ended = bench.output([program, "-init", "/dev/null", "-csv", "-noheader", "-bail",
                                  "-c", script], cwd=bench.scratch()).splitlines()
    return int(ended) / 1e6 - started, lines


def time_standard_load(bench, source, rows, **options):
    """Seconds from start to first answer, without a snapshot. The table is then verified."""
    with Lookupd(bench, workload.tables(source), **options) as daemon:
        seconds = daemon.seconds_to_first_answer()
        workload.verify(bench, daemon, rows)
        return seconds
