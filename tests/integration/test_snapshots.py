"""What a restart makes of the state directory."""
import json
import os
import re
import shutil
import signal
import stat
import subprocess

import pytest

from support.daemon import BUILD, LOOKUPD, ROOT, need, quote, replace_file, wait_until
from support.editions import (ON_REQUEST, apply_config, edition, layers, moment, pin, publish,
                              served, snapshot, table_folder, timeline, unpin, versions)

STATES = ROOT / "tests/integration/states"


def test_a_restart_serves_at_once_and_downloads_nothing(start_daemon, shelf):
    shelf.files["t.csv"] = edition(1) + ",no key\n"
    daemon = start_daemon({"t": shelf.table()})
    before, history = daemon.reload("t"), timeline(daemon)
    daemon.stop()
    shelf.stall_at["t.csv"] = None
    daemon.start(wait=False)
    assert served(daemon) == 1
    status = daemon.status("t")
    assert (status["state"], status["error"]["code"]) == ("stale", "unconfirmed")
    assert timeline(daemon) == history
    shelf.resume.set()
    after = daemon.reload("t")
    for field in ("state", "version", "rows", "bytes", "skipped", "loaded_at", "load_seconds"):
        assert after[field] == before[field]
    assert timeline(daemon) == history
    assert shelf.downloads == ["t.csv"]


def test_a_serving_version_needs_its_files_no_more_and_saves_them_again(saved, tmp_path):
    first = saved.status("t")["version"]
    second = publish(saved, 2)
    for change, version, number in ((saved.restart, second, 2),
                                    (lambda: pin(saved, first), first, 1),
                                    (lambda: unpin(saved), second, 2)):
        change()
        (tmp_path / "t.csv").unlink(missing_ok=True)
        (layer,) = layers(saved, version)
        intact = layer.read_bytes()
        layer.write_bytes(b"")
        assert served(saved) == number
        wait_until(lambda: layer.read_bytes() == intact)
    snapshot(saved, second).unlink()
    assert served(saved.restart()) == 2


def test_the_same_bytes_again_change_nothing_but_the_cursor(start_daemon, shelf):
    shelf.files["t.csv"] = edition(1)
    daemon = start_daemon({"t": shelf.table(poll="1h")})
    before = daemon.status("t")
    shelf.generation += 1
    after = daemon.reload("t")
    assert (after["version"], after["loaded_at"]) == (before["version"], before["loaded_at"])
    assert len(versions(daemon)) == 1
    daemon.kill()
    daemon.start()
    assert len(shelf.downloads) == 2


def test_a_restart_serves_without_the_source(saved, tmp_path):
    (tmp_path / "t.csv").unlink()
    assert served(saved.restart()) == 1
    status = saved.status("t")
    assert (status["state"], status["error"]["code"]) == ("stale", "source_missing")
    assert saved.get("/readyz").status == 200


def flip(position):
    def damage(contents):
        changed = bytearray(contents)
        changed[int(position * (len(contents) - 1))] ^= 1
        return bytes(changed)
    return damage


DAMAGE = {"first byte": flip(0), "middle": flip(0.5), "near the end": flip(0.95),
          "last byte": flip(1), "cut": lambda contents: contents[:-1], "empty": lambda _: b"",
          "longer": lambda contents: contents + b"\0", "zeros": lambda old: bytes(len(old))}


@pytest.mark.parametrize("pattern", ["*.snapshot", "*.layer"])
def test_a_damaged_version_is_never_served_and_is_replaced(start_daemon, tmp_path, pattern):
    names = {f"t{number}": damage for number, damage in enumerate(DAMAGE.values())}
    path = replace_file(tmp_path / "t.csv", edition(1))
    daemon = start_daemon({name: ON_REQUEST for name in names})
    daemon.stop()
    for name, damage in names.items():
        (file,) = table_folder(daemon, name).glob(pattern)
        file.write_bytes(damage(file.read_bytes()))
    path.unlink()
    daemon.start()
    assert {status["state"] for status in daemon.statuses()} == {"failed"}
    assert daemon.log.count("is damaged") == len(names)

    replace_file(path, edition(1))
    assert {daemon.reload(name)["state"] for name in names} == {"ready"}
    path.unlink()
    daemon.restart()
    assert {served(daemon, name) for name in names} == {1}


@pytest.fixture
def rolled_back(saved):
    """A stopped daemon that is pinned to the second of four editions, and their ids."""
    ids = [publish(saved, number) for number in range(1, 5)]
    pin(saved, ids[1]).ok()
    saved.stop()
    return saved, ids


@pytest.mark.parametrize("damage", [*DAMAGE, "deleted"])
def test_a_damaged_ledger_costs_neither_the_pin_nor_a_version(rolled_back, damage):
    daemon, ids = rolled_back
    ledger = table_folder(daemon) / "ledger"
    for _ in range(2):
        ledger.unlink() if damage == "deleted" else ledger.write_bytes(
            DAMAGE[damage](ledger.read_bytes()))
        status = daemon.start().reload("t")
        assert (status["state"], status["pinned"], served(daemon)) == ("ready", ids[1], 2)
        assert [served(daemon, version=version) for version in ids] == [1, 2, 3, 4]
        assert versions(daemon)[-4:] == ids[::-1]
        daemon.stop()


def test_a_ledger_that_is_cut_anywhere_costs_no_period(saved):
    for number in range(2, 5):
        publish(saved, number)
    before = versions(saved)
    saved.stop()
    files = {path: path.read_bytes() for path in table_folder(saved).glob("ledger*")}
    ledger = table_folder(saved) / "ledger"
    starts = [found.start() for found in re.finditer(b"lookupdL", files[ledger])]
    assert len(starts) > 4
    for size in (starts[1], starts[2] + 30, starts[-1], starts[-1] + 9):
        for path, contents in files.items():
            path.write_bytes(contents[:size] if path == ledger else contents)
        saved.start().reload("t")
        assert (served(saved), versions(saved)[-4:]) == (4, before)
        saved.stop()


def test_damage_to_the_ends_of_both_ledgers_keeps_the_pin(rolled_back):
    daemon, ids = rolled_back
    for ledger in table_folder(daemon).glob("ledger*"):
        ledger.write_bytes(ledger.read_bytes()[:-1])
    assert (daemon.start().status("t")["pinned"], served(daemon)) == (ids[1], 2)


def test_a_ledger_that_cannot_be_read_does_not_lose_its_pin(saved, tmp_path):
    first = saved.status("t")["version"]
    publish(saved, 2)
    pin(saved, first).ok()
    saved.stop()
    ledger = table_folder(saved) / "ledger"
    ledger.rename(tmp_path / "ledger")
    ledger.symlink_to("ledger")
    status = saved.start().reload("t")
    assert (status["state"], status["version"], status["error"]["code"]) == ("failed", None, "disk")
    assert unpin(saved).error["code"] == "disk"
    saved.stop()
    (tmp_path / "ledger").replace(ledger)
    assert served(saved.start()) == 1


def test_the_previous_ledger_knows_of_a_pin_that_swapped_nothing(saved):
    version = pin(saved, saved.status("t")["version"]).ok()["pinned"]
    saved.kill()
    (table_folder(saved) / "ledger").write_bytes(b"rubbish")
    assert saved.start().status("t")["pinned"] == version


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize("pins", [False, True])
def test_a_pin_that_may_have_existed_is_not_taken_for_none(rolled_back, deleted, pins):
    daemon, ids = rolled_back
    for ledger in table_folder(daemon).glob("ledger*"):
        ledger.unlink() if deleted else ledger.write_bytes(b"rubbish")
    for _ in range(2):
        status = daemon.restart().reload("t")
        assert status["state"] == "failed" and "may have held a pin" in status["error"]["message"]
        assert daemon.get("/v1/lookup/t/k0").status == 503
        assert [served(daemon, version=version) for version in ids] == [1, 2, 3, 4]
    status = (pin(daemon, ids[1]) if pins else unpin(daemon)).ok()
    assert (status["state"], status["rows"]) == ("ready", 3)
    assert served(daemon.restart()) == (2 if pins else 4)
    assert all(snapshot(daemon, version).exists() for version in ids)


@pytest.mark.parametrize("part", ["image", "kind", "frame"])
def test_a_snapshot_from_a_newer_release_is_neither_deleted_nor_replaced(saved, part):
    ids = [publish(saved, number) for number in (1, 2)]
    saved.stop()
    for version in ids:
        subprocess.run([BUILD / "tests/tools/future_format", snapshot(saved, version), part],
                       check=True)
    files = [path for version in ids
             for path in (snapshot(saved, version), *layers(saved, version))]
    before = [path.read_bytes() for path in files]
    saved.config["tables"]["brief"] = {"map": {"k": "v"}, "history": "0s"}
    saved.write_config()
    assert served(saved.start()) == 2
    for _ in range(2):
        response = saved.get("/v1/lookup/t/k0", version=ids[0])
        assert response.status == 410 and "newer lookupd" in response.error["message"]

    # The other table's old version goes in the same round as anything of this table would.
    brief = saved.status("brief")["version"]
    saved.config["tables"]["brief"]["map"] = {"k": "w"}
    apply_config(saved)
    wait_until(lambda: saved.status("brief")["version"] != brief
               and not snapshot(saved, brief, "brief").exists())
    saved.stop()
    assert [path.read_bytes() for path in files] == before


def test_a_snapshot_under_another_versions_name_is_not_served(saved, tmp_path):
    first, second = saved.status("t")["version"], publish(saved, 2)
    saved.stop()
    snapshot(saved, first).replace(snapshot(saved, second))
    (tmp_path / "t.csv").unlink()
    assert saved.start().status("t")["state"] == "failed"


@pytest.mark.parametrize("change", [{"value": "id"}, {"ignore_case": True}])
def test_a_snapshot_of_other_settings_is_not_served(saved, tmp_path, change):
    (tmp_path / "t.csv").unlink()
    saved.config["tables"]["t"].update(change)
    saved.write_config()
    assert saved.restart().get("/v1/lookup/t/k0").status == 503


@pytest.mark.parametrize("change", [{"source": "other.csv"}, {"key": "v"}])
def test_a_pin_rests_while_the_source_or_key_is_another(saved, tmp_path, change):
    replace_file(tmp_path / "other.csv", edition(2, 0))
    version = saved.status("t")["version"]
    pin(saved, version).ok()
    (tmp_path / "t.csv").unlink()
    original = saved.config["tables"]["t"]
    saved.config["tables"]["t"] = {**original, **change}
    saved.write_config()
    assert saved.restart().get("/v1/lookup/t/k0").status == 503

    saved.config["tables"]["t"] = {**original, "poll": "2h", "max_shrink": 0.9}
    saved.write_config()
    assert served(saved.restart()) == 1
    assert saved.status("t")["pinned"] == version


def test_a_lost_pinned_snapshot_does_not_let_the_newest_serve(saved):
    first = saved.status("t")["version"]
    publish(saved, 2)
    pin(saved, first).ok()
    saved.stop()
    snapshot(saved, first).write_bytes(b"rubbish")
    status = saved.start().status("t")
    assert status["state"] == "failed" and "unpin" in status["error"]["message"]
    assert unpin(saved).ok()["state"] == "ready"
    assert served(saved) == 2


def test_files_are_private_and_names_are_safe(start_daemon):
    names = ["..hidden", "a b%2F", "A b%2F", "é" * 64, "é" * 63 + "è"]
    daemon = start_daemon({name: {"map": {"k": name}, "poll": None, "settle": None}
                           for name in names})
    daemon.restart()
    assert [daemon.lookup(name, "k") for name in names] == names
    assert daemon.log.count("from its snapshot") == len(names)
    assert table_folder(daemon, quote("a b%2F")).is_dir()
    daemon.stop()
    for path in [daemon.state_dir, *daemon.state_dir.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


def test_leftovers_are_cleaned(saved):
    saved.kill()
    leftovers = [table_folder(saved) / "abc123.tmp", snapshot(saved, "0" * 16),
                 table_folder(saved) / f"{0:032}.layer",
                 saved.state_dir / "dropped/ledger", table_folder(saved, "gone") / "dropped"]
    for path in leftovers:
        replace_file(path, "left over")
    assert served(saved.start()) == 1
    wait_until(lambda: not any(path.exists() for path in leftovers))


def test_one_daemon_to_a_directory(saved):
    second = subprocess.run([LOOKUPD, "--config", saved.config_path], capture_output=True,
                            text=True, timeout=60)
    assert second.returncode == 1 and "another lookupd" in second.stderr


def test_a_default_directory_that_is_taken_is_done_without(start_daemon, tmp_path):
    replace_file(tmp_path / "t.csv", edition(1))
    home = {"XDG_STATE_HOME": tmp_path / "home", "STATE_DIRECTORY": None}
    start_daemon({"t": ON_REQUEST}, state_dir=None, env=home)
    second = start_daemon({"t": ON_REQUEST}, state_dir=None, env=home)
    assert "running without a state directory" in second.log
    first = second.status("t")["version"]
    publish(second, 2)
    assert second.get("/v1/health").status == 200
    assert served(second, version=first) == 1
    assert pin(second, first).error["code"] == "disk"
    assert served(second) == 2


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("newer", ["format", "tables/t/ledger"])
def test_a_newer_format_is_left_untouched(saved, tmp_path, newer):
    saved.stop()
    subprocess.run([BUILD / "tests/tools/future_format", saved.state_dir / newer], check=True)
    watched = (saved.state_dir / newer).parent
    before = contents_of(watched)
    replace_file(tmp_path / "t.csv", edition(2))
    status = saved.start().reload("t")
    assert "newer lookupd" in status["error"]["message"]
    assert served(saved) == 2
    saved.stop()
    assert contents_of(watched) == before


def test_a_ledger_that_a_run_could_not_read_says_nothing_of_that_run(saved, tmp_path):
    first_served = moment()
    saved.stop()
    ledger = table_folder(saved) / "ledger"
    ledger.rename(tmp_path / "ledger")
    ledger.symlink_to("ledger")
    replace_file(tmp_path / "t.csv", edition(2))
    assert served(saved.start()) == 2
    second_served = moment()
    saved.stop()
    (tmp_path / "ledger").replace(ledger)
    assert served(saved.start(), as_of=first_served) == 1
    assert saved.get("/v1/lookup/t/k0", as_of=second_served).status == 410


def assert_whole(daemon, sample):
    written = json.loads((STATES / f"{sample}.json").read_text())
    status = daemon.reload("sku")
    assert (status["state"], status["pinned"]) == ("ready", written[0]["version"])
    assert "loaded in" not in daemon.log
    assert timeline(daemon, "sku") == [
        {name: stretch[name] for name in ("version", "served_from", "rows")} for stretch in written]
    for stretch in written:
        for options in ({"version": stretch["version"]}, {"as_of": moment(stretch["served_from"])}):
            assert daemon.get("/v1/tables/sku/rows", format="map", **options).ok() == stretch["map"]
    wait_until(lambda: snapshot(daemon, status["pinned"], "sku").read_bytes()[:8] == b"lookupdS")


@pytest.mark.parametrize("sample", ["format-1", "format-2", "format-3"])
def test_a_directory_of_each_format_opens_whole(start_daemon, tmp_path, sample):
    shutil.copytree(STATES / sample, tmp_path / "state")
    daemon = start_daemon({}, state_dir="state")
    assert_whole(daemon, sample)
    assert_whole(daemon.restart(), sample)


@pytest.mark.unsanitized
@pytest.mark.parametrize("sample", ["format-1", "format-2"])
def test_a_migration_survives_a_kill_at_each_step(start_daemon, tmp_path, sample):
    """strace counts each thread's calls apart, so most steps are also met from another side."""
    strace = need(shutil.which("strace"), "install strace")
    daemon = start_daemon({}, state_dir="state")
    for step in range(1, 9):
        daemon.stop()
        shutil.rmtree(daemon.state_dir)
        shutil.copytree(STATES / sample, daemon.state_dir)
        tracer = subprocess.Popen([strace, "-fo", "/dev/null", "-e", "trace=fsync", "-e",
                                   f"inject=fsync:signal=KILL:when={step}", LOOKUPD,
                                   *daemon.arguments], stderr=subprocess.DEVNULL,
                                  start_new_session=True)
        wait_until(lambda: tracer.poll() is not None or any(
            path.read_bytes()[:8] == b"lookupdS" for path in daemon.state_dir.rglob("*.snapshot")))
        if tracer.poll() is None:
            os.killpg(tracer.pid, signal.SIGKILL)
        tracer.wait()
        assert_whole(daemon.start(), sample)


def test_a_segment_table_of_format_1_keeps_its_versions_and_integer_keys(start_daemon, tmp_path):
    shutil.copytree(STATES / "format-1-segments", tmp_path / "state")
    written = json.loads((STATES / "format-1-segments.json").read_text())
    # The sample was built from this folder, which need not exist.
    table = {"kind": "segments", "source": "/tmp/lookupd-sample-feed", "history": "36500d"}
    daemon = start_daemon({"people": table}, state_dir="state")
    for _ in range(2):
        for version in written:
            ids, rows = map(list, zip(*version["rows"].items()))
            assert daemon.batch("people", ids, version=version["version"]) == rows
        assert daemon.get("/v1/tables/people/segments").ok() == {"12": 2, "40": 2, "77": 1, "9": 1}
        daemon.restart()

    keys = {**{name: row["key"] for name, row in written[-1]["rows"].items()}, "00000001": 4}
    (tmp_path / "feed").mkdir()
    (tmp_path / "feed/part-0").write_text("".join(f"{name}\t5\n" for name in keys))
    daemon.config["tables"]["people"]["source"] = "feed"
    apply_config(daemon)
    daemon.reload("people")
    assert daemon.batch("people", list(keys), column="key") == list(keys.values())


def test_a_reverse_index_of_format_1_still_answers(start_daemon, tmp_path):
    shutil.copytree(STATES / "format-1-reverse", tmp_path / "state")
    daemon = start_daemon({}, state_dir="state")
    values = json.dumps(["red", "blue", "green", 5.0, "none"])
    written = {"fdff80926b5aaf0f": [["a", "b"], ["a"], ["d"], ["c"], []],
               "5c23089e052e90af": [["a", "b", "e"], ["a"], [], ["c"], []]}
    for _ in range(2):
        for version, keys in written.items():
            assert daemon.post("/v1/reverse/colours", values, version=version).ok() == keys
        daemon.restart()


def test_a_crash_under_format_1_costs_no_time_of_the_timeline(start_daemon, tmp_path):
    shutil.copytree(STATES / "format-1-crashed", tmp_path / "state")
    table = {**ON_REQUEST, "source": "http://127.0.0.1:9/t.csv", "history": "36500d"}
    before_upgrade = moment(milliseconds=-1)
    daemon = start_daemon({"t": table}, state_dir="state")
    for _ in range(2):
        assert served(daemon, as_of=before_upgrade) == 1
        daemon.restart()
