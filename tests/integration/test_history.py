"""Asking a table as it was, pinning it, and how long old versions stay."""
import json
import time

import pytest

from support.daemon import replace_file, wait_until
from support.editions import (ON_REQUEST, apply_config, edition, layers, moment, pin, publish,
                              served, snapshot, table_folder, timeline, unpin, versions)


@pytest.fixture
def start_table(start_daemon, tmp_path):
    def start(table=None, **settings):
        replace_file(tmp_path / "t.csv", edition(0))
        return start_daemon({"t": {**ON_REQUEST, **(table or {})}}, **settings)
    return start


def status_at(daemon, time_asked):
    return daemon.get("/v1/lookup/t/k0", as_of=time_asked).status


def test_two_daemons_agree_on_ids(start_daemon, tmp_path):
    replace_file(tmp_path / "t.csv", edition(1))
    replace_file(tmp_path / "elsewhere/copy.csv", edition(1))
    one = start_daemon({"t": ON_REQUEST, "folded": {**ON_REQUEST, "ignore_case": True}})
    other = start_daemon({"u": {**ON_REQUEST, "source": "elsewhere/copy.csv", "min_rows": 2}})
    assert one.status("t")["version"] == other.status("u")["version"]
    assert one.status("t")["version"] != one.status("folded")["version"]


def test_the_timeline_answers_to_the_millisecond_across_restarts(start_table):
    daemon = start_table()
    editions = [0, 1, 2, 1]
    ids = [publish(daemon, number) for number in editions]
    assert ids[1] == ids[3]
    for restart in (lambda: None, daemon.restart, lambda: (daemon.kill(), daemon.start())):
        restart()
        stretches = timeline(daemon)[::-1]
        assert [stretch["version"] for stretch in stretches] == ids
        assert daemon.status("t")["history_from"] == stretches[0]["served_from"]
        assert [served(daemon, version=version) for version in ids] == editions
        starts = [stretch["served_from"] for stretch in stretches]
        assert [served(daemon, as_of=moment(start)) for start in starts] == editions
        assert [served(daemon, as_of=moment(start, -1)) for start in starts[1:]] == editions[:-1]
        assert status_at(daemon, moment(starts[0], -1)) == 410
        assert served(daemon, as_of=moment()) == 1
        assert status_at(daemon, moment(milliseconds=3_600_000)) == 410
        changes = daemon.get("/v1/tables/t/diff", **{"from": ids[0], "to": ids[2]}).text
        assert {json.loads(line)["change"] for line in changes.splitlines()} == {"changed"}


def test_downtime_is_covered_only_if_the_same_version_came_back(start_table, tmp_path):
    daemon = start_table()
    daemon.stop()
    while_down = moment()
    assert served(daemon.start(), as_of=while_down) == 0

    last_served = moment(milliseconds=-1)
    daemon.stop()
    while_down = moment(milliseconds=1)
    daemon.config["tables"]["t"]["source"] = "new.csv"
    daemon.write_config()
    replace_file(tmp_path / "new.csv", edition(1))
    daemon.start()
    assert served(daemon, as_of=last_served) == 0
    assert status_at(daemon, while_down) == 410


def test_a_pin_holds_through_new_data_and_restarts(start_table):
    daemon = start_table()
    first, second = publish(daemon, 0), publish(daemon, 1)
    assert pin(daemon, first).ok()["version"] == first
    while_pinned = moment(timeline(daemon)[0]["served_from"])
    assert publish(daemon, 2) == first
    daemon.kill()
    status = daemon.start().status("t")
    assert (status["pinned"], status["state"], served(daemon)) == (first, "ready", 0)
    assert "pinned" in status["waiting"]

    status = unpin(daemon).ok()
    assert (status["pinned"], status["waiting"], served(daemon)) == (None, None, 2)
    daemon.kill()
    assert versions(daemon.start()) == [status["version"], first, second, first]
    assert served(daemon, as_of=while_pinned) == 0
    assert unpin(daemon).status == 200
    assert pin(daemon, "0" * 16).status == 410


def test_a_pin_saves_again_a_snapshot_that_was_deleted(start_table):
    daemon = start_table()
    first = publish(daemon, 0)
    snapshot(daemon, first).unlink()
    pin(daemon, first).ok()
    publish(daemon, 1)
    assert served(daemon.restart()) == 0


def test_a_pin_holds_through_a_change_of_source(start_table, tmp_path):
    daemon = start_table()
    pin(daemon, daemon.status("t")["version"]).ok()
    daemon.config["tables"]["t"]["source"] = replace_file(tmp_path / "new.csv", edition(1)).name
    apply_config(daemon)
    assert daemon.reload("t")["waiting"]
    assert served(daemon.restart()) == 0
    unpin(daemon).ok()
    assert served(daemon) == 1


def test_an_unknown_version_starts_a_poll(start_table, start_daemon, tmp_path):
    lagging = start_table()
    replace_file(tmp_path / "t.csv", edition(1))
    newer = start_daemon({"t": ON_REQUEST}).status("t")["version"]
    for version, final in ((newer, 200), ("f" * 16, 410)):
        response = lagging.get("/v1/lookup/t/k0", version=version)
        assert (response.status, response.error["code"]) == (503, "table_not_ready")
        wait_until(lambda: lagging.get("/v1/lookup/t/k0", version=version).status == final)
    assert served(lagging) == 1


def test_polls_for_unknown_versions_are_rate_limited(start_daemon, shelf):
    shelf.files["t.csv"] = edition(1)
    daemon = start_daemon({"t": shelf.table(poll="1h")})
    began = time.monotonic()
    for number in range(100):
        assert daemon.get("/v1/lookup/t/k0", version=f"{number:016x}").status == 503
    assert len(shelf.requests) <= 2 + time.monotonic() - began + 0.01


def test_a_damaged_old_version_is_gone_and_has_no_stand_in(start_table):
    daemon = start_table()
    ids = [publish(daemon, number) for number in range(3)]
    when = timeline(daemon)[1]["served_from"]
    path = layers(daemon, ids[1])[-1]
    replace_file(path, b"x" + path.read_bytes()[1:])
    assert daemon.get("/v1/lookup/t/k0", version=ids[1]).status == 410
    assert status_at(daemon, when) == 410
    assert versions(daemon) == [ids[2], ids[0]]


def test_the_byte_budget_spares_current_previous_pinned_and_a_running_jobs(start_table):
    daemon = start_table(history_bytes=1)
    asked = publish(daemon, 0)
    assert served(daemon, version=asked) == 0
    dropped = publish(daemon, 1)
    when = timeline(daemon)[0]["served_from"]
    previous, pinned = publish(daemon, 2), publish(daemon, 3)
    pin(daemon, pinned).ok()
    for number in range(4, 8):
        publish(daemon, number)
    wait_until(lambda: len(list(table_folder(daemon).glob("*.snapshot"))) == 4)
    assert versions(daemon) == [pinned, previous, asked]
    assert daemon.get("/v1/lookup/t/k0", version=dropped).status == 410
    assert status_at(daemon, when) == 410
    assert versions(daemon.restart()) == [pinned, previous, asked]


def test_the_byte_budget_holds_although_every_version_was_asked_for(start_table):
    daemon = start_table()
    job = publish(daemon, 1, 500)
    daemon.admin("DELETE", "/v1/tables/t/versions").ok()
    each = daemon.status("t")["history_bytes"]
    daemon.config["history_bytes"] = each * 7 // 2
    apply_config(daemon)
    assert not daemon.status("t")["history_cut_short"]
    ids = []
    for number in range(2, 10):
        ids.append(publish(daemon, number, 500))
        assert (served(daemon, version=ids[-1]), served(daemon, version=job)) == (number, 1)
        time.sleep(0.002)  # asks are told apart by the millisecond
    wait_until(lambda: versions(daemon) == [*ids[:-4:-1], job], describe=daemon.statuses)
    assert daemon.status("t")["history_bytes"] <= daemon.config["history_bytes"] + each * 1.1
    assert daemon.restart().status("t")["history_cut_short"]
    assert daemon.log.count("go sooner than `history` says, because of history_bytes") == 1


def test_a_version_that_was_asked_for_is_spared_after_a_restart(start_table):
    daemon = start_table()
    ids = [publish(daemon, number) for number in range(4)]
    assert served(daemon, version=ids[0]) == 0
    daemon.config["history_bytes"] = 1
    daemon.write_config()
    daemon.restart()
    wait_until(lambda: ids[1] not in versions(daemon))
    assert versions(daemon) == [ids[3], ids[2], ids[0]]


def test_the_oldest_of_all_tables_go_first(start_daemon, tmp_path):
    for name in "ab":
        replace_file(tmp_path / f"{name}.csv", edition(0))
    daemon = start_daemon({name: {**ON_REQUEST, "source": f"{name}.csv"} for name in "ab"})
    ids = {name: [publish(daemon, number, table=name) for number in range(4)] for name in "ba"}
    daemon.config["history_bytes"] = daemon.status("a")["history_bytes"] * 11 // 8
    apply_config(daemon)
    wait_until(lambda: versions(daemon, "b") == ids["b"][:0:-1], describe=daemon.statuses)
    assert versions(daemon, "a") == ids["a"][::-1]


def test_versions_expire_by_age(start_table):
    daemon = start_table({"history": "200ms"})
    ids = [publish(daemon, number) for number in range(3)]
    wait_until(lambda: list(table_folder(daemon).glob("*.snapshot")) == [snapshot(daemon, ids[2])])
    assert versions(daemon) == [ids[2]]
    assert served(daemon, as_of=daemon.status("t")["history_from"]) == 2


def test_erasing_leaves_only_what_serves(start_table):
    daemon = start_table()
    ids = [publish(daemon, number) for number in (0, 1, 2, 0)]
    assert served(daemon, version=ids[1]) == 1
    daemon.admin("DELETE", "/v1/tables/t/versions").ok()
    assert list(table_folder(daemon).glob("*.snapshot")) == [snapshot(daemon, ids[0])]
    assert daemon.get("/v1/lookup/t/k0", version=ids[1]).status == 410
    daemon.kill()
    assert versions(daemon.start()) == [ids[0]]
