"""Versions share their layers, on disk and in memory, and outlive what happens to the files."""
import base64
import concurrent.futures
import contextlib
import pathlib
import random
import re
import socket
import threading

import pytest

from support.daemon import replace_file, wait_until
from support.editions import (ON_REQUEST, apply_config, layers, pin, publish, table_folder,
                              versions)


class Source:
    """A file of values that do not pack to much less, and what each version of it held."""

    def __init__(self, folder, rows, width=30, seed=0):
        self.path, self.width, self.random = folder / "t.csv", width, random.Random(seed)
        self.rows = {f"k{row}": self.value() for row in range(rows)}
        self.keys = self.random.sample(list(self.rows), 50)
        self.held = {}
        self.write()

    def value(self):
        return base64.b64encode(self.random.randbytes(self.width)).decode()

    def write(self):
        replace_file(self.path, "id,v\n" + "".join(f"{k},{v}\n" for k, v in self.rows.items()))

    def change(self, daemon, count):
        for key in [self.keys[0], *self.random.sample(list(self.rows), count)]:
            self.rows[key] = self.value()
        self.write()
        status = daemon.reload("t")
        assert status["error"] is None
        self.held[status["version"]] = self.answers()
        return status

    def answers(self):
        return [self.rows[key] for key in self.keys]


def bytes_on_disk(daemon):
    with contextlib.suppress(FileNotFoundError):
        return sum(path.stat().st_size for path in table_folder(daemon).iterdir()
                   if path.suffix in (".layer", ".snapshot"))


@pytest.mark.parametrize("serve_from", ["memory", "disk"])
def test_small_changes_share_a_base_across_restarts(start_daemon, tmp_path, serve_from):
    source = Source(tmp_path, 10000)
    daemon = start_daemon({"t": {**ON_REQUEST, "serve_from": serve_from}})
    one = daemon.reload("t")["history_bytes"]
    counts = set()
    for number in range(20):
        counts.add(source.change(daemon, 10)["layers"])
        if number % 10 == 9:
            daemon.kill()
            daemon.start()
    assert counts <= {2, 3, 4}
    assert one < daemon.status("t")["history_bytes"] == bytes_on_disk(daemon) < one * 1.5
    for version, answers in source.held.items():
        assert daemon.batch("t", source.keys, version=version) == answers

    daemon.config["tables"]["t"]["history"] = "0s"
    apply_config(daemon)
    last = versions(daemon)[0]
    wait_until(lambda: set(table_folder(daemon).glob("*.layer")) == set(layers(daemon, last)))
    assert daemon.status("t")["history_bytes"] == bytes_on_disk(daemon)


@pytest.mark.threads
def test_layers_that_outgrow_their_base_become_a_new_one(start_daemon, tmp_path):
    source = Source(tmp_path, 20000)
    daemon = start_daemon({"t": ON_REQUEST})
    first = daemon.reload("t")["version"]
    for _ in range(8):
        status = source.change(daemon, 500)
    wait_until(lambda: layers(daemon, status["version"])[0] != layers(daemon, first)[0])
    assert len(versions(daemon)) == 9
    for version, answers in source.held.items():
        assert daemon.batch("t", source.keys, version=version) == answers


def test_erasing_leaves_no_file_that_held_an_old_value(start_daemon, tmp_path):
    source = Source(tmp_path, 2000)
    daemon = start_daemon({"t": {**ON_REQUEST, "min_rows": 2000}})
    pinned = source.change(daemon, 1)["version"]
    pin(daemon, pinned).ok()
    source.change(daemon, 1)
    newest = re.search(r"\w{16}", daemon.status("t")["waiting"])[0]
    source.held.update({pinned: daemon.batch("t", source.keys), newest: source.answers()})
    del source.rows[next(key for key in source.rows if key not in source.keys)]
    source.write()
    held = daemon.reload("t")["held"]
    source.held[held] = source.answers()
    assert all(len(layers(daemon, version)) > 1 for version in source.held)

    before = set(table_folder(daemon).glob("*.layer"))
    daemon.admin("DELETE", "/v1/tables/t/versions").ok()
    assert not before & set(table_folder(daemon).glob("*.layer"))
    for version, answers in source.held.items():
        assert len(layers(daemon, version)) == 1
        assert daemon.batch("t", source.keys, version=version) == answers


def mapped_bytes(daemon):
    """The bytes that the daemon has mapped from layer files."""
    maps = pathlib.Path(f"/proc/{daemon.process.pid}/maps").read_text()
    return sum(int(end, 16) - int(start, 16)
               for start, end in re.findall(r"^(\w+)-(\w+) .*\.layer$", maps, re.MULTILINE))


@pytest.mark.threads
def test_serve_from_changes_without_a_rebuild(start_daemon, tmp_path):
    source = Source(tmp_path, 10000)
    daemon = start_daemon({"t": ON_REQUEST})
    size = source.change(daemon, 10)["bytes"]
    source.path.unlink()
    for serve_from in ("disk", "memory", "disk"):
        daemon.config["tables"]["t"]["serve_from"] = serve_from
        apply_config(daemon)
        wait_until(lambda: daemon.batch("t", source.keys) == source.answers()
                   and (mapped_bytes(daemon) >= size) == (serve_from == "disk"))


def cut(path, noise):
    with open(path, "r+b") as file:
        file.truncate(noise.choice([0, noise.randrange(path.stat().st_size // 2)]))


def overwrite(path, noise):
    with open(path, "r+b") as file:
        file.write(noise.randbytes(path.stat().st_size))


@pytest.mark.parametrize("damage", [cut, overwrite])
def test_damage_under_readers_gives_no_wrong_answer_and_heals(start_daemon, tmp_path, damage):
    source = Source(tmp_path, 10000)
    daemon = start_daemon({"t": {**ON_REQUEST, "serve_from": "disk"}})
    done = threading.Event()
    seen = set()
    # A cut may come in the middle of a request. A write between a block's check and its use would
    # go unnoticed, so writes come between requests.
    turn = threading.Lock() if damage is overwrite else contextlib.nullcontext()

    def ask():
        while not done.wait(0.002):
            with turn:
                response = daemon.post("/v1/lookup/t", source.keys)
            if response.status == 200:
                seen.add((response.version, tuple(response.json)))
            else:
                assert response.error["code"] in ("disk", "table_not_ready")

    source.change(daemon, 5)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        asking = [pool.submit(ask) for _ in range(2)]
        try:
            for round in range(1, 3):
                version = source.change(daemon, 5)["version"]
                with turn:
                    damage(layers(daemon, version)[0], source.random)
                wait_until(lambda: daemon.log.count("the versions that need it are gone") == round
                           and daemon.status("t")["state"] == "ready", describe=lambda: daemon.log)
                assert set(versions(daemon)) == {version}
        finally:
            done.set()
        for client in asking:
            client.result()
    assert all(list(answers) == source.held[version] for version, answers in seen)
    source.path.unlink()
    assert daemon.restart().batch("t", source.keys) == source.answers()


def test_another_intact_layer_copied_over_a_mapped_one_is_damage(start_daemon, tmp_path):
    source = Source(tmp_path, 10000)
    daemon = start_daemon({"t": {**ON_REQUEST, "serve_from": "disk"}})
    earlier, earlier_answers = daemon.reload("t")["version"], source.answers()
    (first,) = layers(daemon, earlier)
    (second,) = layers(daemon, source.change(daemon, 9000)["version"])
    source.path.unlink()
    with open(second, "r+b") as file:
        file.write(first.read_bytes())
    response = daemon.post("/v1/lookup/t", source.keys)
    # The daemon may have met the damage by itself, and fallen back to the earlier version.
    if response.status == 200:
        assert (response.version, response.json) == (earlier, earlier_answers)
    else:
        assert response.error["code"] in ("disk", "table_not_ready")
    assert daemon.status("t")["error"]


@pytest.mark.parametrize("serve_from", ["memory", "disk"])
@pytest.mark.parametrize("damage", [cut, overwrite, lambda path, _: path.unlink()])
def test_nothing_is_saved_on_top_of_a_lost_layer(start_daemon, tmp_path, serve_from, damage):
    source = Source(tmp_path, 10000)
    daemon = start_daemon({"t": {**ON_REQUEST, "serve_from": serve_from}})
    damage(layers(daemon, daemon.reload("t")["version"])[0], source.random)
    source.rows[source.keys[0]] = "changed"
    source.write()
    wait_until(lambda: daemon.reload("t")["state"] == "ready", describe=lambda: daemon.log)
    daemon.kill()
    source.path.unlink()
    assert daemon.start().get("/v1/tables/t/rows", format="map").ok() == source.rows


def test_stalled_exports_hold_no_old_version_in_memory(start_daemon, tmp_path):
    source = Source(tmp_path, 1500, width=3000)
    daemon = start_daemon({"t": ON_REQUEST}, limits={"memory": "32MiB"})
    with contextlib.ExitStack() as stack:
        exports = []
        for seed in range(1, 8):
            connection = stack.enter_context(contextlib.closing(daemon.connect()))
            connection.connect()
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
            connection.request("GET", "/v1/tables/t/rows?format=csv_exact")
            exports.append((connection.getresponse(), source.path.read_text()))
            source = Source(tmp_path, 1500, width=3000, seed=seed)
            assert daemon.reload("t")["error"] is None
        for response, expected in exports[:2]:
            assert sorted(response.read().decode().replace('"', "").split()) == sorted(
                expected.split())


@pytest.mark.unsanitized
def test_a_swap_writes_no_more_as_the_history_grows(saved):
    def written():
        return int(re.search(r"wchar: (\d+)",
                             pathlib.Path(f"/proc/{saved.process.pid}/io").read_text())[1])

    before = written()
    for number in range(2, 102):
        publish(saved, number)
    assert (written() - before) / 100 < 8000
    history = versions(saved)
    saved.kill()
    assert versions(saved.start()) == history


@pytest.mark.unsanitized
def test_old_versions_give_up_a_base_that_was_saved_unpacked(start_daemon, tmp_path):
    """On disk, a base of this size is saved before it is packed, while changes go on arriving."""
    replace_file(tmp_path / "f/0.csv",
                 "id,v\n" + "".join(f"k{row},{row:01000}\n" for row in range(70000)))
    daemon = start_daemon({"t": {**ON_REQUEST, "source": "f/", "on_duplicate": "last",
                                 "serve_from": "disk"}})
    for number in (1, 2):
        replace_file(tmp_path / f"f/{number}.csv", f"id,v\nk0,{number}\n")
        daemon.reload("t")
    daemon.restart()
    wait_until(lambda: daemon.status("t")["history_bytes"] < 60_000_000, describe=daemon.statuses)
    assert [int(daemon.lookup("t", "k0", version=id)) for id in versions(daemon)] == [2, 1, 0]
