"""liblookup in its caller's process: what it maps, when it lets go, and what cannot mislead it."""
import array
import concurrent.futures
import errno
import json
import mmap
import os
import pathlib
import re
import signal
import socket
import struct
import subprocess
import sys

import pytest

from support.client import upload
from support.daemon import ADMIN_TOKEN, BUILD, DEADLINE, need, replace_file, wait_until

CLAIM = 1


def layers(client, pid=None):
    return [line for line in client.mappings(pid) if "lookupd-control" not in line]


def swap(daemon, folder, value):
    upload(folder, {"a": value})
    daemon.reload("t")
    daemon.wait_for_value("t", "a", value)


def status_of(client, **arguments):
    return client.call("batch", **{"table": "t", "keys": ["a"], **arguments}).status


@pytest.fixture
def daemon(start_daemon, tmp_path):
    """It has the table t, and a socket file that stays the same across restarts."""
    address = f"unix:{tmp_path}/s"
    started = start_daemon({"t": upload(tmp_path, {"a": "1"})}, listen=["127.0.0.1:0", address])
    started.address = address
    return started


def test_lookups_need_no_round_trip(daemon, library):
    client = library(daemon.url)
    version = client.pin("t")
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        assert [client.get("t", key, version=version) for key in "ab"] == ["1", None]
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_either_side_can_keep_to_http(daemon, library):
    assert not library(daemon.url, over_http=True).call("pin", table="t").local
    client = library(daemon.url)
    version = client.pin("t")
    daemon.config["share_tables"] = False
    daemon.write_config()
    daemon.hang_up()
    wait_until(lambda: "reloaded the config" in daemon.log)
    answer = client.call("batch", table="t", keys=["a"], version=version)
    assert (answer.result, answer.local) == ([[True, "1", '"1"']], False)
    wait_until(lambda: not layers(client))


def test_a_socket_file_reaches_into_another_network_namespace(daemon, library, tmp_path):
    wrapper = ["unshare", "--user", "--map-root-user", "--net"]
    need(subprocess.run([*wrapper, "true"]).returncode == 0, "user namespaces are not allowed")
    assert library(daemon.address, wrapper=wrapper).get("t", "a") == "1"
    daemon.stop()
    assert not list(tmp_path.glob("s*"))


def test_a_swap_shows_at_once_and_a_pin_stays(daemon, library, tmp_path):
    client = library(daemon.url)
    first = client.pin("t")
    for value in "234":
        swap(daemon, tmp_path, value)
        assert client.get("t", "a") == value
        assert client.get("t", "a", version=first) == "1"
    assert library(daemon.url).get("t", "a", version=first) == "1"


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_without_the_daemon_only_a_pinned_query_goes_on(daemon, library, tmp_path, end):
    client = library(daemon.address)
    version = client.pin("t")
    getattr(daemon, end)()
    assert client.get("t", "a", version=version) == "1"
    refused = client.call("pin", table="t")
    assert refused.status == "unreachable" and "is lookupd listening" in refused.error
    assert status_of(client) == "unreachable"
    assert client.get("t", "a", version=version) == "1"

    upload(tmp_path, {"a": "2"})
    daemon.start().wait_for_value("t", "a", "2")
    assert client.get("t", "a") == "2"


def test_a_dropped_table_stops_answering(daemon, library):
    daemon.admin("PUT", "/v1/tables/new", {"map": {"a": "1"}}).ok()
    client = library(daemon.url)
    version = client.pin("new")
    daemon.admin("DELETE", "/v1/tables/new").ok()
    assert status_of(client, table="new", version=version) == "no_table"
    wait_until(lambda: not layers(client))
    daemon.admin("PUT", "/v1/tables/new", {"map": {"a": "2"}}).ok()
    daemon.wait_for_value("new", "a", "2")
    assert client.get("new", "a") == "2"


def test_an_erased_version_stops_answering(daemon, library, tmp_path):
    client = library(daemon.url)
    version = client.pin("t")
    swap(daemon, tmp_path, "2")
    assert client.get("t", "a", version=version) == "1"
    daemon.admin("DELETE", "/v1/tables/t/versions").ok()
    assert status_of(client, version=version) == "version_gone"
    wait_until(lambda: not layers(client))
    assert client.get("t", "a") == "2"


@pytest.mark.parametrize("by", ["reload", "restart"])
def test_a_withdrawn_token_stops_answering(start_daemon, library, tmp_path, by):
    address = f"unix:{tmp_path}/s"
    replace_file(tmp_path / "token", "first-token-for-tests")
    daemon = start_daemon({"t": {"map": {"a": "1"}}}, token_file="token",
                          listen=["127.0.0.1:0", address])
    assert status_of(library(address)) == "denied"
    client = library(address, daemon.token)
    version = client.pin("t")
    daemon.token = replace_file(tmp_path / "token", "second-token-for-tests").read_text()
    if by == "reload":
        daemon.hang_up()
        wait_until(lambda: "reloaded the config" in daemon.log)
    else:
        daemon.restart()
        wait_until(lambda: status_of(client, version=version) != "ok")
    assert status_of(client, version=version) == status_of(client) == "denied"
    wait_until(lambda: not layers(client))


def test_a_token_gets_only_its_own_tables(start_daemon, library, tmp_path):
    token = replace_file(tmp_path / "token", "narrow-token-for-tests").read_text()
    replace_file(tmp_path / "wide", "wide-token-for-tests")
    daemon = start_daemon({name: {"map": {"a": name}} for name in "tu"}, token_file="wide",
                          tokens=[{"name": "narrow", "file": "token", "tables": ["u"]}])
    client = library(daemon.url, token)
    assert client.get("u", "a") == "u" and status_of(client) == "no_table"
    # Nor does it gain from what another client of its process has mapped.
    client.ok("open", token=ADMIN_TOKEN)
    assert client.get("t", "a") == "t"
    client.ok("open", token=token)
    assert status_of(client) == "no_table"


def test_old_versions_are_let_go_without_a_call(daemon, library, tmp_path):
    client = library(daemon.url)
    client.pin("t")
    # If the version was packed during that call, both its forms are mapped.
    assert (first := set(layers(client)))
    swap(daemon, tmp_path, "2")
    assert client.get("t", "a") == "2"
    wait_until(lambda: not first & set(layers(client)))
    assert layers(client)
    client.ok("close")
    assert not client.mappings()


@pytest.mark.unsanitized
def test_it_leaves_the_signals_and_descriptors_to_its_host(daemon, library):
    def masks(name):
        return [int(re.search(rf"{name}:\s+(\w+)", path.read_text())[1], 16)
                for path in sorted(pathlib.Path(f"/proc/{client.pid}/task").glob("*/status"),
                                   key=lambda path: path.parent.name != str(client.pid))]

    client = library(daemon.url)
    assert client.get("t", "a") == "1"
    ordinary = (1 << 31) - 1 & ~(1 << signal.SIGKILL - 1 | 1 << signal.SIGSTOP - 1)
    assert [mask & ordinary for mask in masks("SigBlk")] == [0, ordinary]
    assert not masks("SigCgt")[0] & ordinary
    assert not [path for path in pathlib.Path(f"/proc/{client.pid}/fd").iterdir()
                if "memfd" in os.readlink(path)]
    client.ok("close")
    wait_until(lambda: len(os.listdir(f"/proc/{client.pid}/task")) == 1)


UNLOADER = """
import _ctypes, ctypes, os, sys
library = ctypes.CDLL(sys.argv[1])
library.lookup_open.restype = ctypes.c_void_p
client = ctypes.c_void_p(library.lookup_open((ctypes.c_char_p * 16)(sys.argv[2].encode())))
assert library.lookup_pin(client, (ctypes.c_char_p * 16)(b"t")) == 0
threads = set(os.listdir("/proc/self/task"))
_ctypes.dlclose(library._handle)
assert len(threads) == 2 and "liblookup.so" not in open("/proc/self/maps").read()
while len(os.listdir("/proc/self/task")) > 1:
    pass
"""


@pytest.mark.unsanitized
def test_its_thread_ends_when_it_is_unloaded(daemon):
    subprocess.run([sys.executable, "-c", UNLOADER, BUILD / "liblookup.so", daemon.url], check=True,
                   timeout=DEADLINE)


def test_a_child_and_its_parent_go_on_after_a_fork(daemon, library, tmp_path):
    client = library(daemon.url)
    version = client.pin("t")
    client.ok("scan", table="t")
    [child] = client.ok("fork")
    assert not client.mappings(child)
    assert "before a fork" in client.call("next", most=1).error
    assert client.get("t", "a", version=version) == "1"
    swap(daemon, tmp_path, "2")
    assert client.get("t", "a") == "2"
    assert client.ok("exit") == [0]
    assert client.ok("next", most=5) == [1]
    assert client.get("t", "a") == "2"


def test_a_child_does_not_use_its_parents_connection(library, scripted_server):
    scripted_server.replies = [(200, "[]")]
    client = library(scripted_server.url)
    for call in ("pin", "fork", "pin", "close", "exit", "pin"):
        client.ok(call, table="t")
    parent, child, parent_again = scripted_server.peers
    assert parent == parent_again != child


@pytest.mark.threads
def test_threads_never_see_an_earlier_version_after_a_later_one(daemon, library, tmp_path):
    swap(daemon, tmp_path, 0)
    client = library(daemon.url)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        race = pool.submit(client.ok, "race", table="t", keys=["a"], threads=4, goal=25)
        for value in range(1, 26):
            swap(daemon, tmp_path, value)
        [seen] = race.result()
    assert seen["backwards"] == seen["failures"] == 0 < seen["local"]


def test_lookups_and_misses_reach_the_metrics(daemon, library):
    def counts():
        metrics = daemon.get("/metrics").text
        return [int(re.search(rf'^lookupd_{name}_total{{table="t"}} (\d+)', metrics, re.M)[1])
                for name in ("lookups", "misses")]

    client = library(daemon.url)
    client.ok("vector", table="t", keys=["a", "x", None, "x"], columns=["v", "id"])
    wait_until(lambda: counts() == [3, 2], describe=counts)
    client.ok("fork")
    client.ok("json", table="t", keys=['["y","x"]'])
    client.ok("exit")
    wait_until(lambda: counts() == [5, 4], describe=counts)
    missed = daemon.admin("GET", "/v1/tables/t/misses").ok()["misses"]
    assert [(one["key"], one["count"]) for one in missed] == [("x", 3), ("y", 1)]


def connect(offer):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect("\0" + offer["socket"])
    return connection


def claim(offer, ticket=None):
    """The message and its descriptors."""
    with connect(offer) as connection:
        connection.send(struct.pack("Q32s", CLAIM, (ticket or offer["ticket"]).encode()))
        return socket.recv_fds(connection, 4096, 16)[:2]


def test_a_ticket_works_once_and_gives_nothing_writable(daemon):
    offer = daemon.post("/v1/tables/t/share").ok()
    silent = [connect(offer) for _ in range(200)]
    assert claim(offer, "0" * 32) == (b"", [])
    _, descriptors = claim(offer)
    assert len(descriptors) == 2 and claim(offer) == (b"", [])
    for descriptor in descriptors:
        reopened = os.open(f"/proc/self/fd/{descriptor}", os.O_RDWR)
        for attempt in (lambda fd: os.pwrite(fd, b"x", 0), lambda fd: os.ftruncate(fd, 0),
                        lambda fd: mmap.mmap(fd, 1)):
            for fd in descriptor, reopened:
                with pytest.raises(OSError) as refused:
                    attempt(fd)
                assert refused.value.errno in (errno.EPERM, errno.EACCES, errno.EBADF, errno.EINVAL)
        os.close(descriptor)
        os.close(reopened)
    for connection in silent:
        connection.close()


@pytest.mark.parametrize("change", ["none", "image format", "protocol", "proof", "no socket"])
def test_what_it_cannot_read_or_trust_goes_over_http(daemon, library, scripted_server, change):
    """A stand-in passes on a real offer, as a later release or an impostor would make it."""
    real = daemon.post("/v1/tables/t/share").ok()
    message, (page, layer) = claim(real)
    image = bytearray(os.pread(layer, 1 << 20, 0))
    if change == "image format":
        image[8] = 99
    copy = os.memfd_create("copy")
    os.write(copy, image)
    offer = {**real, "socket": real["socket"] + "-stand-in",
             **{"protocol": {"protocol": 99}, "proof": {"proof": "0" * 32},
                "no socket": {"socket": real["socket"] + "-absent"}}.get(change, {})}
    scripted_server.share = (200, json.dumps(offer))
    scripted_server.replies = [(200, '["1"]')]

    def serve(listener):
        while True:
            with listener.accept()[0] as connection:
                if connection.recv(1 << 17)[0] == CLAIM:
                    connection.sendmsg([message], [(socket.SOL_SOCKET, socket.SCM_RIGHTS,
                                                    array.array("i", [page, copy]))])

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener, \
            concurrent.futures.ThreadPoolExecutor() as pool:
        listener.bind("\0" + real["socket"] + "-stand-in")
        listener.listen()
        pool.submit(serve, listener)
        try:
            client = library(scripted_server.url)
            answers = [client.call("batch", table="t", keys=["a"]) for _ in range(3)]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
    for descriptor in page, layer, copy:
        os.close(descriptor)
    assert [(one.result[0][1], one.local) for one in answers] == [("1", change == "none")] * 3
    assert change in ("none", "proof") or scripted_server.share_requests == 1


@pytest.mark.parametrize("damage", ["cut", "overwritten"])
def test_a_damaged_file_neither_crashes_nor_misleads(start_daemon, library, tmp_path, damage):
    rows = {f"k{i}": f"v{i}" for i in range(2000)}
    daemon = start_daemon({"t": {**upload(tmp_path, rows), "serve_from": "disk", "poll": "1h"}})
    # Or the stop would cancel the packing, and the next run would replace the file.
    daemon.reload("t")
    daemon.restart()
    client = library(daemon.url)
    assert client.get("t", "k1999") == "v1999"
    path = pathlib.Path(layers(client)[0].split()[5])
    with path.open("r+b") as file:
        if damage == "cut":
            file.truncate(0)
        else:
            file.write(b"\xff" * (path.stat().st_size // 2))
    for _ in range(2):
        answer = client.call("batch", table="t", keys=list(rows))
        assert answer.status != "ok" or [value[1] for value in answer.result] == [*rows.values()]


@pytest.mark.unsanitized
def test_a_large_table_is_held_once(start_daemon, library, tmp_path):
    rows = {f"k{i}": os.urandom(500).hex() for i in range(12000)}
    daemon = start_daemon({"t": upload(tmp_path, rows)})
    daemon.reload("t")
    clients = [library(daemon.url) for _ in range(2)]
    for client in clients:
        # Calls go over HTTP until the layer has been copied into shared memory.
        wait_until(lambda: client.call("pin", table="t").local)
        assert [client.get("t", key) for key in list(rows)[::500]] == list(rows.values())[::500]
    assert daemon.batch("t", list(rows)[::100]) == list(rows.values())[::100]

    def inodes(pid):
        return {line.split()[4] for line in layers(clients[0], pid) if "memfd" in line}

    wait_until(lambda: [client.get("t", "k0") for client in clients] and
               inodes(daemon.process.pid) == inodes(clients[0].pid) == inodes(clients[1].pid))
