"""Segment tables through their life: keys, history, kills, the cache, and the routes' refusals."""
import concurrent.futures
import contextlib
import gzip
import json
import os
import pathlib
import random
import shutil
import time

import pytest

from support.daemon import replace_file, wait_until
from support.s3_mock import stalling
from support.segments import TABLE, audience_members, exported_keys, person, tab_lines


@pytest.fixture
def deliver(tmp_path):
    """deliver(folder, people, segments) writes a day's file."""
    def write(folder, people, *segments, name="part-0", extra=""):
        lines = tab_lines((person(number), segments or ["1"]) for number in people)
        return replace_file(tmp_path / "feed" / folder / name, lines + extra)

    return write


def state_files(daemon, pattern):
    return sorted(daemon.state_dir.rglob(pattern))


def count(daemon, rules, **options):
    return daemon.post("/v1/tables/t/audience", rules, **options).ok()["count"]


def test_a_lookup_and_its_columns(start_daemon, tmp_path):
    replace_file(tmp_path / "feed/20240707/a", "00FF\t40,12\n")
    replace_file(tmp_path / "feed/20240706/a.gz", gzip.compress(b"00ff\t12\n"))
    daemon = start_daemon({"t": TABLE})
    assert daemon.lookup("t", "00fF") == {"key": 0, "segments": ["12", "40"], "entries": 2,
                                          "total_segments": 3, "unique_segments": 2}
    assert daemon.batch("t", [["00ff", "ff"], {"id": "00FF"}], column="key") == [[0, None], 0]
    assert daemon.lookup("t", "00FF", columns="id,entries") == {"id": "00ff", "entries": 2}
    assert daemon.get("/v1/lookup/t/ff").error["code"] == "key_not_found"
    assert daemon.get("/v1/tables/t/rows", format="tsv", columns="key,entries").text == (
        "00ff\t0\t2\n")


@pytest.mark.parametrize("settings", [{}, {"key": "hem", "value": "in"}])
def test_the_key_is_id_also_before_the_first_version(start_daemon, settings):
    status = start_daemon({"t": {**TABLE, **settings}}).status("t")
    assert (status["state"], status["key"], status["value"]) == ("failed", ["id"], None)


def test_dated_folders_may_be_named_without_quotes(start_daemon, deliver):
    for day in (5, 6, 7):
        deliver(f"2024070{day}", range(day))
    daemon = start_daemon({"t": {**TABLE, "folders": [20240705, "20240707"]}})
    assert daemon.get("/v1/tables/t/report").ok()["folders_processed_lines"] == {
        "20240707": 7, "20240705": 5}


def test_folders_in_a_hadoop_codec_count_as_compressed(start_daemon, deliver, tmp_path):
    deliver("1", range(3))
    replace_file(tmp_path / "feed/2/part-0.snappy", b"\0\0\1\xff")
    assert start_daemon({"t": {**TABLE, "skip_compressed_folders": True}}).status("t")["rows"] == 3


def test_keys_outlast_absence_refusals_and_restarts(start_daemon, deliver, tmp_path):
    deliver("1", range(2000))
    daemon = start_daemon({"t": {**TABLE, "last_folders": 1}})
    first = daemon.status("t")["version"]
    keys = exported_keys(daemon)

    def check_keys():
        for id_, key in exported_keys(daemon).items():
            assert keys.setdefault(id_, key) == key
        assert sorted(keys.values()) == list(range(len(keys)))

    deliver("2", range(1000, 3000), extra="broken\n")
    assert "2/part-0 line 2001" in daemon.reload("t")["error"]["message"]
    deliver("2", range(1000, 3000))
    assert daemon.reload("t")["error"] is None
    check_keys()
    deliver("3", range(2990, 3010))
    assert daemon.reload("t")["error"]["code"] == "held_back"
    daemon.kill()
    deliver("4", range(4000))
    assert daemon.start().reload("t")["rows"] == 4000
    check_keys()

    for folder in "234":
        shutil.rmtree(tmp_path / "feed" / folder)
    assert daemon.restart().reload("t", force="true")["version"] == first
    check_keys()


def test_the_version_covers_the_keys_and_clean_forgets_them(start_daemon, deliver):
    deliver("1", range(50))
    old = start_daemon({"t": TABLE})
    deliver("1", range(20, 80))
    new = start_daemon({"t": TABLE})
    assert old.reload("t")["version"] != new.status("t")["version"]
    assert old.reload("t", clean="true")["version"] == new.status("t")["version"]
    assert exported_keys(old) == exported_keys(new)


@pytest.mark.parametrize("harm", [lambda path: os.truncate(path, 100), os.unlink])
def test_a_harmed_registry_gives_no_new_keys(start_daemon, deliver, harm):
    deliver("1", range(50))
    daemon = start_daemon({"t": TABLE})
    keys = exported_keys(daemon)
    [registry] = state_files(daemon, "keys")
    backup = registry.read_bytes()
    harm(registry)
    deliver("2", range(40, 90))
    status = daemon.restart().reload("t")
    assert status["state"] == "stale" and "clean=true" in status["error"]["message"]
    assert exported_keys(daemon) == keys

    registry.write_bytes(backup)
    assert daemon.reload("t")["rows"] == 90
    assert exported_keys(daemon).items() > keys.items()


def test_kills_lose_no_key_and_leave_no_spill(start_daemon, deliver):
    deliver("0", range(100))
    table = {**TABLE, "build_memory": "128KiB", "poll": "10ms", "cache_parsed": True}
    daemon = start_daemon({"t": {**table, "last_folders": 2}})
    rng = random.Random(1)
    keys = {}
    for day in range(1, 9):
        deliver(str(day), range(day * 2000, day * 2000 + 6000))
        time.sleep(rng.uniform(0, 0.06))
        keys.update(exported_keys(daemon))
        daemon.kill()
        assert daemon.start().reload("t")["error"] is None
        for id_, key in exported_keys(daemon).items():
            assert keys.setdefault(id_, key) == key
    assert sorted(keys.values()) == list(range(len(keys)))
    daemon.stop()
    [work] = state_files(daemon, "work")
    assert sorted(os.listdir(work)) == ["keys", "parsed"]
    assert len(os.listdir(work / "parsed")) == 2
    assert not state_files(daemon, "*.tmp")


def test_history_diff_and_pin(start_daemon, deliver):
    deliver("1", range(3), "a")
    daemon = start_daemon({"t": TABLE})
    first = daemon.status("t")["version"]
    deliver("2", range(2, 4), "b")
    second = daemon.reload("t")["version"]
    diff = daemon.get("/v1/tables/t/diff", **{"from": first, "to": second})
    assert {line["key"]: line["change"] for line in map(json.loads, diff.body.splitlines())} == {
        person(2): "changed", person(3): "added"}

    daemon.restart()
    assert (count(daemon, {}), count(daemon, {}, version=first)) == (4, 3)
    assert daemon.get("/v1/tables/t/segments", version=first).ok() == {"a": 3}
    daemon.admin("PUT", "/v1/tables/t/pin", {"version": first}).ok()
    report = daemon.restart().get("/v1/tables/t/report")
    assert (report.version, report.ok()["total_lines"]) == (first, 3)
    assert daemon.lookup("t", person(2), column="segments") == ["a"]


@pytest.mark.parametrize("settings", [{}, {"max_lines": 45}, {"max_lines": 50}])
def test_the_cache_changes_no_version(start_daemon, deliver, settings):
    deliver("1", range(10), "old", extra="broken\n\t5\n" + tab_lines([("x", ["last"])] * 9))
    deliver("1", range(5, 25), "a", "b", name="part-1", extra="broken\n")
    table = {**TABLE, "max_bad_rows": 2, **settings}
    cached = start_daemon({"t": {**table, "cache_parsed": True}})
    plain = start_daemon({"t": table})
    for day, people in [("2", range(20, 40)), ("3", range(11))]:
        deliver(day, people, "b", day)
        statuses = [daemon.reload("t") for daemon in (cached, plain)]
        for field in ("version", "rows", "skipped", "error"):
            assert statuses[0][field] == statuses[1][field]


def test_the_cache_follows_the_files(start_daemon, deliver):
    files = [deliver(str(day), range(day * 10, day * 10 + 10)) for day in range(3)]
    daemon = start_daemon({"t": {**TABLE, "cache_parsed": True}})
    damaged, *kept = state_files(daemon, "parsed/*")
    inodes = [path.stat().st_ino for path in kept]
    damaged.write_bytes(damaged.read_bytes().replace(b"1", b"2"))
    deliver("3", range(30, 40))
    assert daemon.restart().reload("t")["error"] is None
    assert daemon.get("/v1/tables/t/segments").ok() == {"1": 40}
    assert [path.stat().st_ino for path in kept] == inodes

    files[0].unlink()
    files[1].write_text(files[1].read_text().replace("\t1", "\t2"))
    daemon.reload("t")
    assert daemon.get("/v1/tables/t/segments").ok() == {"1": 20, "2": 10}
    assert len(state_files(daemon, "parsed/*")) == 3

    keys = exported_keys(daemon)
    assert daemon.admin("DELETE", "/v1/tables/t/versions").status < 300
    assert not state_files(daemon, "parsed/*")
    deliver("4", range(40, 50))
    daemon.reload("t")
    assert exported_keys(daemon).items() > keys.items()


def test_cached_malformed_lines_still_count(start_daemon, deliver):
    deliver("1", range(5), extra="broken\n")
    daemon = start_daemon({"t": {**TABLE, "cache_parsed": True, "max_bad_rows": 1}})
    deliver("2", range(5), extra="broken\n")
    message = daemon.reload("t")["error"]["message"]
    assert "1/part-0" in message and "max_bad_rows" in message


@pytest.mark.parametrize("body, cause", [
    ({"all": ["1"], "none": ["nope"]}, '"nope"'), ({"every": ["1"]}, '"every"'),
    ({"any": "1"}, "array"), ({"all": [["1"]]}, "string or a number"), (["1"], "body"),
    ("", "body"), ('{"all": ["1"', "JSON"), ('{"all": []} {}', ""),
])
def test_a_bad_audience_is_a_400(start_daemon, deliver, body, cause):
    deliver("1", range(3))
    daemon = start_daemon({"t": TABLE})
    for members in ("true", "false"):
        response = daemon.post("/v1/tables/t/audience", body, members=members)
        assert response.status == 400 and cause in response.error["message"], response


def test_other_tables_have_no_audiences(start_daemon, deliver):
    deliver("1", range(3))
    daemon = start_daemon({"t": TABLE, "ids": {**TABLE, "ids_only": True},
                           "plain": {"map": {"a": 1}}})
    assert count(daemon, {"all": [1], "any": None}) == 3
    assert "ids_only" in daemon.post("/v1/tables/ids/audience", {"all": ["1"]}).error["message"]
    assert daemon.lookup("ids", person(0), column="segments") is None
    assert daemon.post("/v1/tables/plain/audience", {}).status == 400
    assert daemon.get("/v1/tables/plain/segments").status == 400
    assert daemon.get("/v1/tables/plain/report").status == 400


@pytest.mark.parametrize("segments, width", [(70000, 0), (17000, 970)])
def test_very_many_segments_stream(start_daemon, tmp_path, segments, width):
    """The long names are too much to be copied, and are read from the file."""
    lines = [(f"u{number % 100}", [f"segment {number}".ljust(width, ".")])
             for number in range(segments)]
    replace_file(tmp_path / "feed/1/a", tab_lines(lines))
    daemon = start_daemon({"t": {**TABLE, "build_memory": "1MiB"}})
    names = sorted(own[0] for _, own in lines)
    assert list(daemon.get("/v1/tables/t/segments").ok().items()) == [(name, 1) for name in names]
    assert count(daemon, {"any": names, "none": names[-1:]}) == 99
    for some in (names[:3], names):
        assert count(daemon, {"all": some[:1] * len(some)}) == 1
        refusal = daemon.request("POST", "/v1/tables/t/audience", {"any": [*some, "odd", *some]})
        assert refusal.status == 400 and "odd" in refusal.text
    assert daemon.lookup("t", "u7", column="segments") == sorted(own[0] for _, own in lines[7::100])


@pytest.mark.threads
def test_members_stream_from_one_version_through_swaps(start_daemon, deliver):
    deliver("0", range(20000), "a")
    daemon = start_daemon({"t": {**TABLE, "last_folders": 1, "history": "0s",
                                 "cache_parsed": True}})
    connection = daemon.connect()
    connection.request("POST", "/v1/tables/t/audience?members=true", '{"all": ["a"]}')
    slow = connection.getresponse()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        for day in range(1, 4):
            deliver(str(day), range(day, 20000), "a")
            reloaded = pool.submit(daemon.reload, "t")
            assert len(audience_members(daemon, {"all": ["a"]})) in (20001 - day, 20000 - day)
            assert reloaded.result()["rows"] == 20000 - day
    assert sorted(slow.read().decode().split()) == sorted(map(person, range(20000)))
    connection.close()


@pytest.mark.unsanitized
def test_a_build_stays_within_its_memory(start_daemon, tmp_path):
    (tmp_path / "feed/1").mkdir(parents=True)
    with open(tmp_path / "feed/1/a", "w") as file:
        for start in range(0, 1000000, 1000):
            file.write("".join(f"{n:064x}\t1,2\nff\t3\n" for n in range(start, start + 1000)))
    daemon = start_daemon({"t": {**TABLE, "build_memory": "4MiB"}}, limits={"memory": "16MiB"},
                          wait=False)
    peak = 0

    def loaded():
        nonlocal peak
        peak = max(peak, daemon.memory("RssAnon"))
        return daemon.status("t")["state"] != "loading"

    wait_until(loaded)
    assert daemon.lookup("t", "FF", column="entries") == 1000000
    assert peak < 24 << 20


def disk_waits(daemon):
    """The major page faults of the event loops, and of all the other threads."""
    loops = 0
    process = pathlib.Path(f"/proc/{daemon.process.pid}")
    for task in process.glob("task/*"):
        with contextlib.suppress(OSError):  # a thread may end
            if (task / "comm").read_text() == "loop\n":
                loops += major_faults(task)
    return loops, major_faults(process) - loops


def major_faults(task):
    return int((task / "stat").read_text().rpartition(")")[2].split()[9])


@pytest.mark.unsanitized
@pytest.mark.parametrize("path, body", [
    (f"/v1/lookup/{{}}/{person(1)}", None), ("/v1/lookup/{}", [person(1)]),
    ("/v1/tables/{}/rows", None), ("/v1/tables/{}/rows", f'"{person(1)}"'),
    ("/v1/tables/{}/segments", None), ("/v1/tables/{}/report", None),
    ("/v1/tables/{}/audience?members=true", {"all": ["1"]}),
])
def test_no_event_loop_waits_for_a_page(start_daemon, deliver, path, body):
    deliver("1", range(5000))
    daemon = start_daemon({"t": TABLE, "twin": TABLE}).restart()

    def ask(table):
        assert daemon.request("POST" if body else "GET", path.format(table), body).status == 200

    ask("twin")  # brings in the program's own pages
    for layer in state_files(daemon, "t/*.layer"):
        with open(layer, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    loops_before, others_before = disk_waits(daemon)
    ask("t")
    loops, others = disk_waits(daemon)
    assert loops == loops_before
    if others == others_before:
        pytest.skip("the pages stayed in memory, as on tmpfs")


def test_a_feed_on_s3(start_daemon, bucket):
    def upload(day, people, finished=True):
        lines = tab_lines((person(number).upper(), [day]) for number in people)
        bucket.put(f"feed/{day}/HEMSHA2/part-0.gz", gzip.compress(lines.encode()))
        bucket.put(f"feed/{day}/MAID/part-0", "other\t1\n")
        if finished:
            bucket.put(f"feed/{day}/_SUCCESS", "")

    upload("20240706", range(30))
    upload("20240707", range(20, 50), finished=False)
    table = {**TABLE, "source": bucket.url("feed/"), "child_folder": "HEMSHA2", "poll": "50ms"}
    daemon = start_daemon({"t": table}, env=bucket.env)
    assert daemon.get("/v1/tables/t/segments").ok() == {"20240706": 30}
    bucket.put("feed/20240707/_SUCCESS", "")
    daemon.wait_for_status("t", lambda status: status["rows"] == 50)
    both = audience_members(daemon, {"all": ["20240706", "20240707"]})
    assert sorted(both) == sorted(map(person, range(20, 30)))


def test_the_cache_downloads_only_new_files(start_daemon, s3_mock):
    def upload(key, people):
        s3_mock.put(key, gzip.compress(tab_lines((person(n), [key]) for n in people).encode()))

    old = ["feed/1/a.gz", "feed/1/empty.gz", "feed/2/a.gz"]
    for key, people in zip(old, [range(10), [], range(5, 15)]):
        upload(key, people)
    table = {**TABLE, "source": "s3://bucket/feed/", "cache_parsed": True}
    daemon = start_daemon({"t": table}, env=s3_mock.env)
    upload("feed/3/a.gz", range(10, 20))
    assert daemon.restart().reload("t")["rows"] == 20
    assert sorted(s3_mock.downloads()) == [*old, "feed/3/a.gz"]
    daemon.reload("t", clean="true")
    assert len(s3_mock.downloads()) == 8


def test_progress_shows_while_a_download_stalls(start_daemon, s3_mock):
    s3_mock.put("feed/2/a", tab_lines((person(number), ["1"]) for number in range(7)))
    s3_mock.put("feed/1/a", "x" * 100 + "\t1\n")
    s3_mock.fault = lambda request, reply: (
        stalling(request, reply) if request.path.endswith("1/a") else reply)
    daemon = start_daemon({"t": {**TABLE, "source": "s3://bucket/feed/"}}, env=s3_mock.env,
                          wait=False)
    daemon.wait_for_status("t", lambda status: (status["progress"] or {}).get("lines") == 7)
    assert daemon.post("/v1/tables/t/audience", {}).error["code"] == "table_not_ready"
