"""Versions change under clients, who never see a failure, a mixture or a step back."""
import concurrent.futures
import contextlib
import gzip
import json
import threading

import pytest

from support.daemon import replace_file, wait_until
from support.editions import (ON_REQUEST, TABLE, apply_config, edition, edition_of, pin, publish,
                              served, unpin)

ROWS = 200
KEYS = json.dumps([f"k{row}" for row in range(0, ROWS, 5)])


@contextlib.contextmanager
def clients(daemon, may_go_back=False):
    """Three connections that send batches throughout, and share what they have seen."""
    done = threading.Event()
    seen = {"newest": 0, "editions": {}}
    lock = threading.Lock()

    def ask():
        with contextlib.closing(daemon.connect()) as connection:
            while not done.wait(0.002):
                floor = seen["newest"]
                connection.request("POST", "/v1/lookup/t", KEYS)
                response = connection.getresponse()
                body = response.read()
                assert response.status == 200, body
                (number,) = {edition_of(value) for value in json.loads(body)}
                assert may_go_back or number >= floor
                with lock:
                    seen["newest"] = max(seen["newest"], number)
                    version = response.headers["Lookup-Version"]
                    assert seen["editions"].setdefault(version, number) == number

    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = [pool.submit(ask) for _ in range(3)]
        try:
            yield seen
        finally:
            done.set()
            for client in running:
                client.result()


@pytest.mark.threads
def test_a_hundred_swaps_under_clients(start_daemon, tmp_path):
    replace_file(tmp_path / "t.csv", edition(0, ROWS))
    daemon = start_daemon({"t": {**TABLE, "poll": "10ms"}}, threads=2)
    with clients(daemon) as seen:
        for number in range(1, 101):
            replace_file(tmp_path / "t.csv", edition(number, ROWS))
            wait_until(lambda: seen["newest"] == number, describe=lambda: daemon.status("t"))
    assert set(seen["editions"].values()) >= set(range(1, 101))


@pytest.mark.threads
def test_every_kind_of_change_at_once_under_clients(start_daemon, tmp_path):
    replace_file(tmp_path / "t.csv", edition(0, ROWS))
    daemon = start_daemon({"t": {**TABLE, "poll": "10ms"}}, threads=2, history_bytes=0)

    def upload(number):
        publish(daemon, number, ROWS)

    def roll_back(_):
        version = daemon.status("t")["version"]
        assert pin(daemon, version).status in (200, 410)
        assert daemon.get("/v1/lookup/t/k0", version=version).status in (200, 410, 503)
        unpin(daemon).ok()
        daemon.admin("DELETE", "/v1/tables/t/versions").ok()

    def define(number):
        daemon.admin("PUT", "/v1/tables/other", {"map": {"k0": f"{number}:0"}}).ok()
        daemon.statuses()
        daemon.admin("DELETE", "/v1/tables/other").ok()

    def reconfigure(number):
        daemon.config["tables"]["t"]["min_rows"] = number
        apply_config(daemon)

    with clients(daemon, may_go_back=True), concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda change: [change(number) for number in range(1, 16)],
                      [upload, roll_back, define, reconfigure]))
    assert served(daemon) == 15
    assert served(daemon.restart()) == 15


@pytest.mark.threads
def test_a_forced_reload_gets_its_version_while_pins_come_and_go(saved):
    first = saved.status("t")["version"]
    newest = publish(saved, 2)

    def roll_back_and_forth():
        for _ in range(30):
            pin(saved, first).ok()
            unpin(saved).ok()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        pinning = pool.submit(roll_back_and_forth)
        while not pinning.done():
            saved.reload("t", force="true", version=newest)
        pinning.result()


@pytest.mark.threads
def test_a_large_gzip_file_is_built_beside_its_inflating(start_daemon, tmp_path):
    rows = 30000
    text = "id,v\n" + "".join(f"k{row},{row:0100}\n" for row in range(rows))
    path = replace_file(tmp_path / "t.csv.gz", gzip.compress(text.encode(), 1))
    daemon = start_daemon({"t": {**ON_REQUEST, "source": path.name}})
    keys = range(0, rows, 7)
    assert daemon.batch("t", [f"k{row}" for row in keys]) == [f"{row:0100}" for row in keys]

    replace_file(path, gzip.compress((text + "lonely\n" + text[5:]).encode(), 1))
    assert f"line {rows + 2}" in daemon.reload("t")["error"]["message"]
    replace_file(path, gzip.compress(text.encode(), 1)[:-100])
    status = daemon.reload("t")
    assert path.name in status["error"]["message"]
    assert (status["state"], status["rows"]) == ("stale", rows)
