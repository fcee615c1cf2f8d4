"""The units in systemd/, and the daemon's side of systemd's protocols."""
import concurrent.futures
import contextlib
import ctypes
import functools
import json
import os
import pathlib
import re
import shutil
import signal
import socket
import subprocess
import threading

import pytest

from support.daemon import DEADLINE, LOOKUPD, ROOT, free_port, need, replace_file, wait_until
from support.wire import ask, get

SERVICE = ROOT / "systemd/lookupd.service"
SKUS = {"skus": {"map": {"0001": "Root Beer"}}}
LOOKUP = get("/v1/lookup/skus/0001")
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_FOR_THREADS = 17, 0x4206, 0x4207, 0x40000000


def program(name, package):
    return need(shutil.which(name), f"apt-get install {package}")


def analyze(*arguments):
    return subprocess.run([program("systemd-analyze", "systemd"), *arguments], check=True,
                          stdout=subprocess.PIPE, text=True).stdout


def unit_values(name):
    return re.findall(rf"^{name}=(.*)", SERVICE.read_text(), re.MULTILINE)


@pytest.mark.unsanitized
def test_the_service_is_sandboxed():
    report = analyze("security", "--offline=true", SERVICE)
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", report)[1]) <= 2.0


@functools.lru_cache(maxsize=None)
def calls_in(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", analyze("syscall-filter", name), re.MULTILINE)
    return set().union(*map(calls_in, members))


def allowed_calls():
    allowed = set()
    for value in unit_values("SystemCallFilter"):
        named = set().union(*map(calls_in, value.lstrip("~").split()))
        allowed = allowed - named if value.startswith("~") else allowed | named
    return allowed


@pytest.mark.unsanitized
def test_what_the_daemon_does_fits_the_sandbox(start_daemon, library, tmp_path):
    trace = tmp_path / "trace"
    rows = {"source": "rows.csv", "key": "id", "value": "name", "settle": None}
    replace_file(tmp_path / "rows.csv", "id,name\n" + "".join(f"{n},a\n" for n in range(30000)))
    replace_file(tmp_path / "people/20240707/part", "ab\t1,2\n")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        host = f"localhost:{mute.getsockname()[1]}"
        remote = {"key": "id", "poll": "1h", "connect_timeout": "200ms", "stall_timeout": "200ms"}
        daemon = start_daemon({
            "rows": rows,
            "people": {"kind": "segments", "source": "people/", "cache_parsed": True},
            "s3": {**remote, "source": "s3://bucket/a.json",
                   "s3": {"endpoint": f"https://{host}", "anonymous": True}},
            "postgresql": {**remote, "source": f"postgresql://u@{host}/d", "query": "SELECT 1"},
            "kafka": {**remote, "source": f"kafka://{host}/topic"},
        }, wrapper=[program("strace", "strace"), "-D", "-f", "-o", trace], wait=False)
        first = daemon.wait_for_status("rows", lambda status: status["version"])["version"]
        replace_file(tmp_path / "rows.csv", (tmp_path / "rows.csv").read_text() + "x,b\n")
        daemon.wait_for_value("rows", "x", "b")
        assert len(daemon.batch("rows", ["1"] * 200000)) == 200000
        assert daemon.get("/v1/tables/rows/rows", version=first).status == 200
        daemon.admin("PUT", "/v1/tables/rows/pin", {"version": first}).ok()
        daemon.admin("PUT", "/v1/tables/defined", SKUS["skus"]).ok()
        assert daemon.admin("DELETE", "/v1/tables/defined").status < 300
        daemon.wait_for_status("people", lambda status: status["version"])
        daemon.post("/v1/tables/people/audience", {"all": ["1"]}).ok()
        client = library(daemon.url)
        assert client.get("rows", "1") == "a" and client.get("people", "ab")
        daemon.hang_up()
        wait_until(lambda: "reloaded the config" in daemon.log)
        pid = daemon.process.pid
        daemon.stop()
    wait_until(lambda: re.search(rf"^{pid} +\+\+\+ exited", trace.read_text(), re.MULTILINE))

    text = trace.read_text()
    made = set(re.findall(r"^\d+ +(\w+)\(", text, re.MULTILINE))
    assert {"accept4", "connect", "fsync", "setpriority", "inotify_add_watch",
            "memfd_create", "sendmsg"} <= made
    assert made - allowed_calls() == set()
    # getaddrinfo asks over netlink which families are in use, and does without an answer.
    families = set(re.findall(r"socket(?:pair)?\((\w+)", text)) - {"AF_NETLINK"}
    assert families <= set(unit_values("RestrictAddressFamilies")[0].split())
    assert "PROT_WRITE|PROT_EXEC" not in text


@pytest.fixture
def manager(tmp_path):
    """The socket on which systemd hears from a service."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notified:
        notified.bind(str(tmp_path / "notify"))
        notified.settimeout(DEADLINE)
        yield notified


def test_systemd_hears_of_each_state(start_daemon, manager):
    daemon = start_daemon(SKUS, env={"NOTIFY_SOCKET": manager.getsockname()})
    assert manager.recv(4096).startswith(b"READY=1\n")
    for extra, status in [({}, b"STATUS=Serving"), ({"treads": 1}, b"treads")]:
        daemon.config.update(extra)
        daemon.write_config()
        daemon.hang_up()
        assert re.fullmatch(rb"RELOADING=1\nMONOTONIC_USEC=\d+", manager.recv(4096))
        message = manager.recv(4096)
        assert message.startswith(b"READY=1\n") and status in message
    daemon.stop()
    assert manager.recv(4096).startswith(b"STOPPING=1\n")


@contextlib.contextmanager
def frozen(thread):
    ptrace = ctypes.CDLL(None).ptrace
    need(ptrace(PTRACE_SEIZE, thread, None, None) == 0, "this test needs ptrace")
    ptrace(PTRACE_INTERRUPT, thread, None, None)
    os.waitpid(thread, WAIT_FOR_THREADS)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, thread, None, None)


def test_the_watchdog_is_fed_only_while_every_loop_turns(start_daemon, manager):
    daemon = start_daemon(SKUS, threads=2,
                          env={"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": 200000})

    def is_fed(within):
        manager.settimeout(within)
        with contextlib.suppress(TimeoutError):
            while manager.recv(4096) != b"WATCHDOG=1":
                pass
            return True

    tasks = pathlib.Path(f"/proc/{daemon.process.pid}/task")
    loops = [int(name.parent.name) for name in tasks.glob("*/comm") if name.read_text() == "loop\n"]
    assert len(loops) == 2
    for loop in loops:
        assert is_fed(DEADLINE) and is_fed(DEADLINE)
        with frozen(loop):
            wait_until(lambda: not is_fed(0.4))
    assert is_fed(DEADLINE)
    manager.close()


@pytest.fixture
def launch(tmp_path):
    """Starts a daemon under a wrapper, whose own `listen` must go unused."""
    config = {"tables": SKUS, "state_dir": "state", "listen": "unix:unused"}
    replace_file(tmp_path / "config.json", json.dumps(config))
    processes = []

    def start(*wrapper, **options):
        processes.append(subprocess.Popen([*wrapper, LOOKUPD, "--config", tmp_path / "config.json"],
                                          **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def stop(process):
    process.terminate()
    assert process.wait(DEADLINE) == 0


def test_socket_activation(launch, tmp_path):
    path, port = tmp_path / "s", free_port()
    process = launch(program("systemd-socket-activate", "systemd"), "-l", f"127.0.0.1:{port}",
                     "-l", path, "-E", "AWS_EC2_METADATA_DISABLED")

    def is_ready():
        with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
            return ask(path, get("/readyz")).status == 200

    wait_until(is_ready)
    assert ask(path, LOOKUP).body == ask(port, LOOKUP).body == b'"Root Beer"'
    assert not (tmp_path / "unused").exists()
    stop(process)
    assert path.is_socket()


def pass_socket(launch, listener, **options):
    script = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null'
    return launch("sh", "-c", script, "sh", stdin=listener, **options)


@pytest.mark.threads
def test_a_restart_refuses_no_connection(launch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        process = pass_socket(launch, listener)
        wait_until(lambda: ask(port, get("/readyz")).status == 200)
        answers, done = [], threading.Event()

        def keep_asking():
            while not done.is_set():
                answers.append(ask(port, LOOKUP).body)

        with concurrent.futures.ThreadPoolExecutor() as pool:
            clients = [pool.submit(keep_asking) for _ in range(3)]
            try:
                for _ in range(5):
                    stop(process)
                    before = len(answers)
                    process = pass_socket(launch, listener)
                    wait_until(lambda: len(answers) > before + 20)
            finally:
                done.set()
        for client in clients:
            client.result()
        stop(process)
    assert set(answers) == {b'"Root Beer"'}


def seemingly_open_socket():
    """Its address is 0.0.0.0, but only the loopback device reaches it."""
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    listener.bind(("0.0.0.0", 0))
    listener.listen()
    return listener


def test_a_reload_never_leaves_an_open_socket_without_its_token(launch, tmp_path):
    config = tmp_path / "config.json"
    without_token = json.loads(config.read_text())
    replace_file(tmp_path / "token", "secret")
    replace_file(config, json.dumps({**without_token, "token_file": "token"}))
    with seemingly_open_socket() as listener, open(tmp_path / "log", "w") as log:
        port = listener.getsockname()[1]
        process = pass_socket(launch, listener, stderr=log)
        assert ask(port, LOOKUP).status == 401
        replace_file(config, json.dumps(without_token))
        process.send_signal(signal.SIGHUP)
        wait_until(lambda: f"the open socket 0.0.0.0:{port}" in (tmp_path / "log").read_text())
        assert ask(port, LOOKUP).status == 401
        stop(process)


@pytest.mark.parametrize("make_socket, hint", [
    (seemingly_open_socket, "token_file"),
    (lambda: socket.socket(type=socket.SOCK_DGRAM), "ListenStream="),
])
def test_an_unfit_inherited_socket_is_refused(launch, make_socket, hint):
    with make_socket() as unfit:
        process = pass_socket(launch, unfit, stderr=subprocess.PIPE, text=True)
        assert hint in process.communicate(timeout=DEADLINE)[1]
    assert process.returncode == 2
