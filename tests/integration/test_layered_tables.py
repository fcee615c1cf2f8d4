"""Versions that are stored as layers: what they cost, and that they answer like a fresh build."""
import collections
import json
import random

import pytest

from support.api import parsed_lines
from support.daemon import json_lines, replace_file, wait_until

DELETE_WHEN = {"column": "op", "values": ["D"]}


def names(keys, word="name"):
    return "id,v\n" + "".join(f"{key},{word} {key * 7919 % 100003:x}\n" for key in keys)


def at_rest(daemon, table="t"):
    """The status once the version is saved."""
    status = daemon.reload(table)
    assert status["error"] is None, status
    return status


def export(daemon, table, **options):
    response = daemon.get(f"/v1/tables/{table}/rows", **options)
    assert response.status == 200, response
    return sorted(response.text.splitlines())


@pytest.mark.parametrize("serve_from", ["memory", "disk"])
def test_a_replaced_file_stores_only_what_differs(start_daemon, tmp_path, serve_from):
    rows = dict(line.split(",") for line in names(range(50_000)).splitlines())

    def upload():
        replace_file(tmp_path / "t.csv", "".join(f"{key},{rows[key]}\n" for key in rows))

    upload()
    daemon = start_daemon({"t": {"source": "t.csv", "key": "id", "value": "v", "poll": "1h",
                                 "serve_from": serve_from}})
    first = at_rest(daemon)
    versions = {}
    for number in range(30):
        rows.update({str(key): f"renamed {number}" for key in range(number, 50_000, 1000)})
        del rows[str(999 - number)]
        upload()
        versions[number] = at_rest(daemon)["version"]
    assert daemon.status("t")["history_bytes"] < 1.5 * first["history_bytes"]
    daemon.restart()
    for number in (0, 13, 29):
        assert daemon.batch("t", [number, number + 1, 999 - number, 998 - number],
                            version=versions[number]) == [
            f"renamed {number}", f"name {(number + 1) * 7919 % 100003:x}", None,
            f"name {(998 - number) * 7919 % 100003:x}"]


def test_a_diff_of_layers_is_in_the_order_of_the_rows(start_daemon, tmp_path):
    replace_file(tmp_path / "t/1.csv", names(range(5000)))
    daemon = start_daemon({"t": {"source": "t", "key": "id", "value": "v", "poll": "1h",
                                 "on_duplicate": "last", "delete_when": DELETE_WHEN}})
    first = at_rest(daemon)["version"]
    replace_file(tmp_path / "t/2.csv", "id,v,op\nnew,a,\n900,b,\n70,,D\n5,c,\n3,,D\nbrief,d,\n")
    at_rest(daemon)
    replace_file(tmp_path / "t/3.csv", "id,v,op\nbrief,,D\n5,name 9aab,\n8,e,\n")
    at_rest(daemon)
    changes = parsed_lines(daemon.get("/v1/tables/t/diff", **{"from": first}))
    assert [(line["key"], line["change"]) for line in changes] == [
        ("8", "changed"), ("900", "changed"), ("new", "added"), ("3", "removed"), ("70", "removed")]


@pytest.mark.parametrize("rule", ["last", "merge", "reject"])
def test_an_added_file_is_the_only_download(start_daemon, s3_mock, rule):
    s3_mock.put("t/1.csv", names(range(1000)))
    s3_mock.put("t/2.csv", names(range(1000, 2000)))
    daemon = start_daemon({"t": {"source": "s3://bucket/t/", "key": "id", "value": "v",
                                 "on_duplicate": rule, "poll": "1h"}}, env=s3_mock.env)
    for number in (3, 10):
        s3_mock.requests.clear()
        s3_mock.put(f"t/{number}.csv", f"id,v\n-{number},added\n")
        assert at_rest(daemon)["rows"] == 2000 + (1 if number == 3 else 2)
        assert s3_mock.downloads() == [f"t/{number}.csv"]
        daemon.restart()
    assert daemon.batch("t", [-3, -10, 1]) == ["added", "added", "name 1eef"]


def test_a_file_that_sorts_earlier_or_changes_is_read_with_the_rest(start_daemon, tmp_path):
    replace_file(tmp_path / "t/1.csv", names(range(2000)))
    replace_file(tmp_path / "t/3.csv", "id,v\n1,third\n")
    daemon = start_daemon({"t": {"source": "t", "key": "id", "value": "v", "poll": "1h",
                                 "on_duplicate": "last"}})
    replace_file(tmp_path / "t/2.csv", "id,v\n1,second\n2,second\n")
    at_rest(daemon)
    assert daemon.batch("t", [1, 2]) == ["third", "second"]
    replace_file(tmp_path / "t/3.csv", "id,v\n3,third\n")
    replace_file(tmp_path / "t/4.csv", "id,v\n4,fourth\n")
    at_rest(daemon)
    assert daemon.batch("t", [1, 3, 4]) == ["second", "third", "fourth"]


def test_an_added_file_is_refused_as_a_whole_read_would_be(start_daemon, tmp_path):
    replace_file(tmp_path / "t/1.csv", names(range(2000)) + "too,many,cells\n")
    daemon = start_daemon({"t": {"source": "t", "key": "id", "poll": "1h", "max_bad_rows": 1}})
    replace_file(tmp_path / "t/2.csv", "id,v\n7,other\n")
    assert '2.csv line 2: the key "7" is also at 1.csv line 9' in (
        daemon.reload("t")["error"]["message"])
    replace_file(tmp_path / "t/2.csv", "id,v\n-1,new\nagain,too,many\n")
    assert "2.csv line 3" in daemon.reload("t")["error"]["message"]
    replace_file(tmp_path / "t/2.csv", "id,v\n-1,new\n,keyless\n")
    skipped = at_rest(daemon)["skipped"]
    assert (skipped["bad"], skipped["without_key"]) == (1, 1)


@pytest.mark.parametrize("rule", ["last", "merge"])
@pytest.mark.parametrize("more", [{}, {"columns": ["v"], "require_value": True}])
def test_delete_when(start_daemon, tmp_path, rule, more):
    replace_file(tmp_path / "t/1.csv", "id,v\n1,a\n2,b\n3,c\n4,d\n")
    table = {"source": "t", "key": "id", "value": "v", "on_duplicate": rule, "poll": "1h",
             "delete_when": DELETE_WHEN, **more}
    daemon = start_daemon({"t": table})
    replace_file(tmp_path / "t/2.csv", "id,v,Op\n1,,D\n2,B,U\n3,,D\n3,C,I\n9,,D\n")
    replace_file(tmp_path / "t/3.csv", "op,id\nD,4\n")
    status = at_rest(daemon)
    assert (status["rows"], status["columns"]) == (2, ["v"])
    assert daemon.batch("t", [1, 2, 3, 4, 9]) == [None, "B", "C", None, None]
    assert start_daemon({"t": table}).status("t")["version"] == status["version"]


def test_a_guard_holds_back_a_layer_of_deletions(start_daemon, tmp_path):
    replace_file(tmp_path / "t/1.csv", names(range(2000)))
    daemon = start_daemon({"t": {"source": "t", "key": "id", "value": "v", "poll": "1h",
                                 "on_duplicate": "last", "delete_when": DELETE_WHEN}})
    replace_file(tmp_path / "t/2.csv", "id,op\n" + "".join(f"{key},D\n" for key in range(1500)))
    status = daemon.reload("t")
    assert "lacks 1500 of the last version's 2000 keys" in status["error"]["message"]
    assert daemon.batch("t", [1, 1999], version=status["held"])[0] is None
    replace_file(tmp_path / "t/3.csv", names(range(1400), "again"))
    assert at_rest(daemon)["rows"] == 1900


def test_kafka_records_become_a_layer(start_daemon, kafka):
    table = {"source": kafka.new_topic("ads"), "poll": "1h"}
    kafka.produce("ads", [(key, f"name {key * 7919:x}") for key in range(20_000)])
    daemon = start_daemon({"t": table})
    before = at_rest(daemon)
    kafka.produce("ads", [(1, "renamed"), (2, None), ("new", "added")])
    after = at_rest(daemon)
    assert after["layers"] == 2 and after["history_bytes"] < 1.1 * before["history_bytes"]
    assert daemon.batch("t", [1, 2, "new", 3]) == ["renamed", None, "added", "name 5ccd"]
    assert start_daemon({"t": table}).status("t")["version"] == after["version"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("settings", [{"reverse": True}, {"on_duplicate": "merge"}])
def test_a_table_on_disk_is_many_times_the_memory_limit(start_daemon, tmp_path, settings):
    draw = random.Random(1)
    values = [draw.randbytes(100).hex() for _ in range(400_000)]
    repeated = range(0, len(values), 4) if "on_duplicate" in settings else ()

    def upload():
        replace_file(tmp_path / "t.csv", "id,v\n" + "".join(
            f"{key},{values[key]}\n" for keys in (range(len(values)), repeated) for key in keys))

    upload()
    daemon = start_daemon({"t": {"source": "t.csv", "key": "id", "value": "v", "poll": "1h",
                                 "serve_from": "disk", **settings}}, limits={"memory": "12MiB"})
    for _ in range(2):
        assert at_rest(daemon)["bytes"] > 3 * (12 << 20)
        assert daemon.batch("t", list(range(0, len(values), 997))) == values[::997]
        assert daemon.memory("RssAnon") < 24 << 20
        values[997] = "changed"
        upload()


Trial = collections.namedtuple("Trial", "name settings draw files")


def random_settings(draw):
    rule = draw.choice(["last", "merge", "first", "collect"])
    settings = {"key": draw.choice(["id", ["id", "part"]]), "on_duplicate": rule,
                "ignore_case": draw.random() < 0.5, "null_values": ["NULL"], "max_shrink": 1,
                "values_as_text": draw.random() < 0.3, "poll": "1h",
                "serve_from": draw.choice(["memory", "memory", "disk"])}
    if settings["key"] == "id" and draw.random() < 0.4:
        settings["key_type"] = "integer"
    if draw.random() < 0.6:
        settings.update(value="v", reverse=draw.random() < 0.6, require_value=draw.random() < 0.3)
    if rule in ("last", "merge"):
        settings["delete_when"] = DELETE_WHEN
    return settings


def random_row(draw):
    row = {"id": str(draw.randrange(1500)), "part": draw.choice("xxxX"),
           "v": draw.choice([f"value {draw.randrange(30)}", draw.randbytes(12).hex(), "NULL", 7,
                             ["value 1", 2]])}
    for column, value in (("op", "D"), ("w", draw.random()), (f"c{draw.randrange(40)}", True)):
        if draw.random() < 0.1:
            row[column] = value
    return row


def change_source(trial, folder):
    files, draw = trial.files, trial.draw
    if not files or draw.random() < 0.6:
        number = len(files)
        files.append([random_row(draw) for _ in range(draw.randrange(1, 30) if files else 1500)])
    else:
        number = draw.randrange(len(files))
        rows = files[number]
        for _ in range(draw.randrange(1, 10)):
            at = draw.randrange(len(rows))
            rows[at:at + draw.randrange(3)] = [random_row(draw)]
    replace_file(folder / trial.name / f"{number}.json", json_lines(files[number]))


def answers(daemon, trial, **options):
    keys = [f"{key}{'-x' * (trial.settings['key'] != 'id')}" for key in range(0, 1500, 7)]
    values = [f"value {number}" for number in range(0, 30, 4)] + [7, 2]
    return (export(daemon, trial.name, **options), daemon.batch(trial.name, keys, **options),
            trial.settings.get("reverse")
            and daemon.post(f"/v1/reverse/{trial.name}", values, **options).ok())


def check_diff(daemon, trial, earlier, later):
    """It must hold what differs between two exports."""
    def rows(version):
        return daemon.get(f"/v1/tables/{trial.name}/rows", format="map", version=version).ok()

    def folded(key):
        return key.lower() if trial.settings["ignore_case"] else key

    before, after = ({folded(key): value for key, value in rows(version).items()}
                     for version in (earlier, later))
    changes = parsed_lines(
        daemon.get(f"/v1/tables/{trial.name}/diff", **{"from": earlier, "to": later}))
    assert {folded(line["key"]): (line["before"], line["after"]) for line in changes} == {
        key: (before.get(key), after.get(key)) for key in {*before, *after}
        if before.get(key, ()) != after.get(key, ())}, trial.settings
    assert len({line["key"] for line in changes}) == len(changes)


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(2))
def test_random_histories_answer_like_a_fresh_build(start_daemon, tmp_path, seed):
    draw = random.Random(seed)
    trials = [Trial(f"t{number}", random_settings(draw), random.Random(draw.random()), [])
              for number in range(8)]
    tables = {trial.name: {"source": trial.name, **trial.settings} for trial in trials}
    for trial in trials:
        change_source(trial, tmp_path)
    daemon = start_daemon(tables)
    fresh = start_daemon({name: {**table, "serve_from": None} for name, table in tables.items()})
    kept = []
    layered = 0
    for _ in range(14):
        for trial in trials:
            change_source(trial, tmp_path)
        event = draw.choice(["reload", "reload", "restart", "kill", "erase"])
        if event == "erase":
            kept.clear()
            for name in tables:
                assert daemon.admin("DELETE", f"/v1/tables/{name}/versions").status < 300
        elif event == "restart":
            daemon.restart()
        elif event == "kill":
            daemon.restart(wait=False)
            wait_until(lambda: any(status["checked_at"] for status in daemon.statuses()))
            daemon.kill()
            daemon.start()
        for trial in trials:
            status = at_rest(daemon, trial.name)
            expected = fresh.reload(trial.name, clean="true")
            assert [status[field] for field in ("version", "rows", "columns")] == [
                expected[field] for field in ("version", "rows", "columns")], trial.settings
            kept.append((trial, status["version"], answers(fresh, trial)))
            assert answers(daemon, trial) == kept[-1][2], json.dumps(trial.settings)
            layered += status["layers"] > 1
    for trial, version, expected in kept:
        assert answers(daemon, trial, version=version) == expected
    for trial in trials:
        ids = [version for owner, version, _ in kept if owner is trial]
        for _ in range(4):
            check_diff(daemon, trial, draw.choice(ids), draw.choice(ids))
    assert layered > 30
