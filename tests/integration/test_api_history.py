"""A key's history, and the options that page and count a diff."""
import json
import random

import pytest

from support.api import parsed_lines, publish, refused
from support.client import ctl
from support.daemon import json_lines, replace_file


@pytest.fixture
def served(start_daemon, tmp_path):
    """served(first, second, …, **settings) gives the daemon and the version of each file."""
    def serve(first, *later, **settings):
        path = replace_file(tmp_path / "t.jsonl", first)
        daemon = start_daemon({"t": {"source": "t.jsonl", "key": "id", "max_shrink": 1,
                                     "poll": "never", **settings}})
        oldest = daemon.status("t")["version"]
        return daemon, [oldest, *(publish(daemon, "t", path, rows) for rows in later)]

    return serve


def history(daemon, key, **options):
    return [(element["version"], element["found"], element["value"])
            for element in daemon.get("/v1/history/t", key=key, **options).ok()["history"]]


def test_it_agrees_with_a_lookup_in_every_version(served):
    chance = random.Random(7)
    tables, table = [], {}
    for number in range(30):
        key = chance.choice("abc")
        table = {**table, key: chance.choice(["x", "y", None]), "n": number}
        if chance.random() < 0.3:
            del table[key]
        tables.append(table)
    daemon, versions = served(*(json_lines({"id": key, "v": value} for key, value in table.items())
                                for table in tables), value="v")
    for key in "abcnz":
        answers = [(key in table, table.get(key)) for table in tables]
        changes = [(versions[i], *answer) for i, answer in enumerate(answers)
                   if i == 0 or answer != answers[i - 1]][::-1]
        assert history(daemon, key) == changes
        for limit in (0, 1, 3):
            assert history(daemon, key, limit=limit) == changes[:limit]


def test_a_pin_is_a_change_with_its_own_moment(served):
    daemon, (old, new) = served('{"id":"a/b","v":1.10}', '{"id":"a/b","v":2}', value="v")
    daemon.admin("PUT", "/v1/tables/t/pin", {"version": old}).ok()
    answer = daemon.get("/v1/history/t/a/b")
    assert answer.version == old and '"value":1.10}' in answer.text
    assert [(element["version"], element["served_from"]) for element in answer.json["history"]] == [
        (period["version"], period["served_from"])
        for period in daemon.get("/v1/tables/t/versions").json["versions"]]
    assert history(daemon.restart(), "a/b") == [(old, True, 1.1), (new, True, 2), (old, True, 1.1)]


def test_columns_may_come_go_and_move(served):
    daemon, versions = served('{"id":1,"a":"x","b":"y"}', '{"id":1,"b":"y","a":"x"}\n{"id":2}',
                              '{"id":1,"a":"x","c":"z"}', '{"id":1,"a":"x"}')
    assert history(daemon, "1") == [(versions[3], True, {"a": "x"}),
                                    (versions[2], True, {"a": "x", "c": "z"}),
                                    (versions[0], True, {"a": "x", "b": "y"})]
    assert history(daemon, "1", column="a") == [(versions[0], True, "x")]
    assert history(daemon, "1", column="b") == [(versions[2], True, None), (versions[0], True, "y")]
    assert [value for _, _, value in history(daemon, "1", columns="a,b")] == [
        {"a": "x"}, {"a": "x", "b": "y"}]
    refused(daemon.get("/v1/history/t/1", column="d"), 400, "bad_request", '"d"')
    refused(daemon.get("/v1/history/t"), 400, "bad_request", "key")
    refused(daemon.get("/v1/history/t/" + "k" * 9000), 413, "too_large")
    refused(daemon.get("/v1/history/u/1"), 404, "table_not_found")


def test_lookupctl_history(served):
    daemon, versions = served('{"id":2,"v":0}', '{"id":1,"v":98765432109876543210}',
                              '{"id":1,"v":"two\\nlines"}', value="v")
    lines = ctl("history", "t", "1", daemon=daemon).stdout.decode().splitlines()
    assert [line.split(None, 2)[::2] for line in lines] == [
        ["VERSION", "VALUE"], [versions[2], "two\\u000alines"],
        [versions[1], "98765432109876543210"], [versions[0], "(not found)"]]
    printed = ctl("history", "t", "1", "--json", "--limit", "1", daemon=daemon).stdout
    assert json.loads(printed) == daemon.get("/v1/history/t/1", limit=1).json


def test_a_diff_is_paged_filtered_and_counted(served):
    daemon, _ = served(
        json_lines({"id": f"Key{n}", "v": n, "w": 0} for n in range(30)),
        json_lines({"id": f"Key{n}", "v": n + n % 2, "w": 1} for n in range(10, 35)), value="v")

    def diff(**options):
        return parsed_lines(daemon.get("/v1/tables/t/diff", **options))

    whole = diff()
    totals = {"totals": {"added": 5, "changed": 10, "removed": 10}}
    assert diff(totals="true") == [*whole, totals]
    assert diff(totals="true", offset=7, limit=9) == [*whole[7:16], totals]
    assert diff(totals="true", limit=0) == [totals]
    removed = [change for change in whole if change["change"] == "removed"]
    assert diff(totals="true", change="removed", offset=8) == [*removed[8:], totals]
    assert diff(totals="true", key_contains="kEY3") == [
        *(change for change in whole if "Key3" in change["key"]),
        {"totals": {"added": 5, "changed": 0, "removed": 1}}]
    assert diff(whole_rows="true", key_contains="Key10") == [
        {"key": "Key10", "change": "changed", "before": {"v": 10, "w": 0},
         "after": {"v": 10, "w": 1}}]
    refused(daemon.get("/v1/tables/t/diff", change="lost"), 400, "bad_request", "removed")
    refused(daemon.get("/v1/tables/t/diff", offset="-1"), 400, "bad_request", "offset")
