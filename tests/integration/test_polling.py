"""When tables poll, and that none waits for another."""
import pathlib
import select
import socket

import pytest

from support.daemon import ADMIN_TOKEN, replace_file, wait_until
from support.editions import ON_REQUEST, TABLE, edition, publish, served


def test_poll_never_keeps_trying_until_it_has_loaded(start_daemon, shelf):
    daemon = start_daemon({"t": shelf.table(poll="never"), "clock": shelf.table("clock")})
    assert daemon.status("t")["state"] == "failed"
    assert daemon.get("/readyz").status == 503
    shelf.files["t.csv"] = edition(1)
    daemon.wait_for_value("t", "k0", "1:0")
    shelf.files["t.csv"] = edition(2)
    ticks = shelf.requests.count("clock")
    wait_until(lambda: shelf.requests.count("clock") > ticks + 12)
    assert served(daemon) == 1
    daemon.reload("t")
    assert served(daemon) == 2


def test_the_same_bytes_uploaded_again_are_fresh_data(start_daemon, shelf):
    shelf.files["t.csv"] = edition(1)
    shelf.headers["Last-Modified"] = "Mon, 01 Jul 2024 10:00:00 GMT"
    daemon = start_daemon({"t": shelf.table(poll="1h")})
    shelf.headers["Last-Modified"] = "Tue, 02 Jul 2024 10:00:00 GMT"
    assert daemon.reload("t")["source_modified_at"].startswith("2024-07-02T10:00:00")
    assert len(shelf.downloads) == 1


def test_a_failed_poll_is_retried_long_before_the_next(start_daemon, tmp_path):
    daemon = start_daemon({"t": ON_REQUEST})
    replace_file(tmp_path / "t.csv", edition(1))
    daemon.wait_for_value("t", "k0", "1:0")


@pytest.mark.threads
def test_dead_and_stalled_sources_hold_up_no_other_table(start_daemon, shelf, tmp_path):
    large = edition(1, 40000)
    stuck = {}
    for number in range(26):
        name = f"{number}.csv"
        shelf.files[name] = large if number < 6 else edition(1)
        shelf.stall_at[name] = len(large) - 1000 if number < 6 else None
        stuck[f"stuck{number}"] = shelf.table(name, required=False, stall_timeout="10m")
    replace_file(tmp_path / "t.csv", edition(1))
    daemon = start_daemon({**stuck, "t": ON_REQUEST}, wait=False)
    for number in range(6):
        progress = daemon.wait_for_status(f"stuck{number}", lambda status: (
            status["progress"] and status["progress"]["lines"] > 30000))["progress"]
        assert (progress["files"], progress["bytes"]) == (1, len(large))

    publish(daemon, 2, 40000)
    assert daemon.get("/readyz").status == 200
    assert sum(status["state"] == "loading" for status in daemon.statuses()) == len(stuck)
    shelf.resume.set()
    wait_until(lambda: {status["state"] for status in daemon.statuses()} == {"ready"})


def test_hundreds_of_dead_sources_do_not_use_up_the_pool(start_daemon, tmp_path):
    with socket.create_server(("127.0.0.1", 0), backlog=1000) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/t.csv"
        dead = {**TABLE, "source": url, "connect_timeout": "10m", "stall_timeout": "10m"}
        replace_file(tmp_path / "t.csv", edition(1))
        daemon = start_daemon({**{f"dead{number}": dead for number in range(300)}, "t": TABLE},
                              wait=False)
        publish(daemon, 2)
        assert served(daemon) == 2
        assert sum(status["state"] == "loading" for status in daemon.statuses()) == 300
        daemon.stop()


@pytest.mark.unsanitized
def test_many_tables_that_change_at_once_share_a_bounded_pool(start_daemon, tmp_path):
    count = 1000
    replace_file(tmp_path / "t.csv", edition(1, 100))
    daemon = start_daemon({f"t{number}": {**TABLE, "poll": "1s"} for number in range(count)},
                          threads=1, wait=False)
    tasks = pathlib.Path(f"/proc/{daemon.process.pid}/task")
    threads = []

    def has_saved(each):
        threads.append(sum(1 for _ in tasks.iterdir()))
        return len(list(daemon.state_dir.glob("tables/*/*.snapshot"))) == each * count

    wait_until(lambda: has_saved(1))
    replace_file(tmp_path / "t.csv", edition(2, 100))
    wait_until(lambda: has_saved(2))
    assert {served(daemon, f"t{number}") for number in range(count)} == {2}
    # The pools have 80 threads. On a starved machine some polls may be taken for stalled.
    assert max(threads) < 200


@pytest.mark.unsanitized
def test_idle_tables_cost_no_thread_descriptor_or_write(start_daemon, tmp_path):
    replace_file(tmp_path / "t.csv", edition(1))
    table = {**TABLE, "poll": "200ms", "settle": None}
    daemon = start_daemon({f"t{number}": table for number in range(200)}, threads=1)
    wait_until(lambda: len(list(daemon.state_dir.rglob("*.snapshot"))) == 200)
    process = pathlib.Path(f"/proc/{daemon.process.pid}")
    wait_until(lambda: sum(1 for _ in (process / "task").iterdir()) < 16)
    assert sum(1 for _ in (process / "fd").iterdir()) < 64

    def stamps():
        return {path: path.stat().st_mtime_ns for path in daemon.state_dir.rglob("*")}

    before = stamps()
    for _ in range(2):
        checked = daemon.status("t0")["checked_at"]
        daemon.wait_for_status("t0", lambda status: status["checked_at"] != checked)
    assert stamps() == before


def test_reloads_of_a_stalled_source_leave_room_for_other_requests(start_daemon, shelf):
    shelf.files["t.csv"] = edition(1)
    daemon = start_daemon({"t": shelf.table(poll="1h")})
    shelf.stall_at["t.csv"] = None
    connections = [daemon.connect() for _ in range(300)]
    for connection in connections:
        connection.request("POST", "/v1/tables/t/reload",
                           headers={"Authorization": f"Bearer {ADMIN_TOKEN}"})
    sockets = [connection.sock for connection in connections]
    wait_until(lambda: len(select.select(sockets, [], [], 0)[0]) == 300 - 128)
    assert daemon.get("/v1/health").status == 200
    shelf.resume.set()
    statuses = sorted(connection.getresponse().status for connection in connections)
    assert statuses == [200] * 128 + [503] * (300 - 128)
    for connection in connections:
        connection.close()
