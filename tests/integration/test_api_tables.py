"""Statuses, old versions, diffs and the admin routes, as HTTP shows them."""
import datetime

from support.api import parsed_lines, publish, refused
from support.daemon import json_lines, replace_file


def diff(daemon, **options):
    changes = parsed_lines(daemon.get("/v1/tables/t/diff", **options))
    return {change["key"]: (change["change"], change["before"], change["after"])
            for change in changes}


def test_statuses(shop):
    assert [status["name"] for status in shop.statuses()] == ["groups", "people", "sku"]
    shop.batch("groups", ["2057-6", "x", "y"])
    status = shop.status("groups")
    assert {
        "kind": "rows", "state": "ready", "rows": 3, "key": ["campaign", "group"],
        "key_separator": "-", "value": "name", "columns": ["name"], "reverse": True,
        "skipped": {"without_key": 0, "bad": 0, "duplicates": 0, "not_data": 0},
        "pinned": None, "held": None,
        "waiting": None, "error": None, "defined_over_http": False, "lookups": 3, "misses": 2,
    }.items() <= status.items()
    assert status["source"].endswith("groups.jsonl") and status["bytes"] > 0


def test_status_of_a_table_that_failed(start_daemon):
    status = start_daemon({"t": {"source": "gone.csv", "key": "id"}}).status("t")
    assert (status["state"], status["version"], status["key"]) == ("failed", None, ["id"])
    assert "gone.csv" in status["error"]["message"]


def test_old_versions(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.json", '{"a": "old"}')
    daemon = start_daemon({"t": {"source": "t.json", "reverse": True}})
    old = daemon.status("t")["version"]
    new = publish(daemon, "t", path, '{"a": "new"}')
    versions = daemon.get("/v1/tables/t/versions").ok()["versions"]
    assert [(served["version"], served["rows"]) for served in versions] == [(new, 1), (old, 1)]
    assert daemon.get("/v1/tables/t/versions?limit=1").ok()["versions"] == versions[:1]

    began = datetime.datetime.fromisoformat(versions[1]["served_from"])
    typed = began.astimezone(datetime.timezone(datetime.timedelta(hours=2))).isoformat()
    for query in (f"version={old}", f"as_of={versions[1]['served_from']}", f"as_of={typed}"):
        answers = [daemon.get(f"/v1/lookup/t/a?{query}"),
                   daemon.post(f"/v1/lookup/t?{query}", ["a"] * 10_000),
                   daemon.post(f"/v1/reverse/t?{query}", ["old"]),
                   daemon.get(f"/v1/tables/t/rows?format=map&{query}")]
        assert [answer.ok() for answer in answers] == [
            "old", ["old"] * 10_000, [["a"]], {"a": "old"}]
        assert {answer.version for answer in answers} == {old}
    assert daemon.lookup("t", "a", version=new) == "new"
    refused(daemon.get("/v1/lookup/t/a", as_of="2001-01-01T00:00:00Z"), 410, "version_gone")


def test_diff(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.jsonl", json_lines([
        {"id": "same", "a": 1, "b": 2}, {"id": "changed", "a": 1, "b": 2},
        {"id": "removed", "a": 1}, {"id": "widened", "a": 1}]))
    daemon = start_daemon({"t": {"source": "t.jsonl", "key": "id"}})
    first = daemon.status("t")["version"]
    refused(daemon.get("/v1/tables/t/diff"), 410, "version_gone", first)
    second = publish(daemon, "t", path, json_lines([
        {"b": 2, "a": 1, "id": "same"}, {"id": "changed", "a": 1, "b": 3},
        {"id": "added", "a": 5}, {"id": "widened", "a": 1, "c": None}]))

    expected = {
        "changed": ("changed", {"a": 1, "b": 2}, {"a": 1, "b": 3}),
        "widened": ("changed", {"a": 1}, {"a": 1, "c": None}),
        "added": ("added", None, {"a": 5}),
        "removed": ("removed", {"a": 1}, None),
    }
    assert diff(daemon) == diff(daemon, to=second, **{"from": first}) == expected
    assert diff(daemon, to=first, **{"from": second})["added"] == ("removed", {"a": 5}, None)
    assert diff(daemon, **{"from": second}) == {}
    assert diff(daemon, column="b")["changed"] == ("changed", 2, 3)
    for options in ({"column": "a"}, {"column": "c"}, {"columns": "a,c"}):
        assert diff(daemon, **options).keys() == {"added", "removed"}
    assert len(diff(daemon, limit=3)) == 3
    refused(daemon.get("/v1/tables/t/diff", column="d"), 400, "bad_request", '"d"')

    publish(daemon, "t", path, json_lines([{"id": "same", "a": 0}]))
    assert diff(daemon, to=second) == expected


def test_diff_follows_lookups_across_spellings(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.jsonl", '{"id":"1","v":"a"}\n{"id":002,"v":"b"}\n')
    daemon = start_daemon({"t": {"source": "t.jsonl", "key": "id", "value": "v"}})
    publish(daemon, "t", path, '{"id":001,"v":"c"}\n{"id":"2","v":"b"}\n')
    assert diff(daemon) == {"001": ("added", None, "c"), "1": ("changed", "a", "c"),
                            "002": ("removed", "b", None)}


def test_a_long_diff(start_daemon, tmp_path):
    def contents(first, factor):
        return "id,v\n" + "".join(f"{i},{i % 9 * factor}\n" for i in range(first, first + 70_000))

    path = replace_file(tmp_path / "t.csv", contents(0, 1))
    daemon = start_daemon({"t": {"source": "t.csv", "key": "id", "value": "v"}})
    publish(daemon, "t", path, contents(10, 2))
    assert diff(daemon) == {
        **{str(i): ("removed", str(i % 9), None) for i in range(10)},
        **{str(i): ("changed", str(i % 9), str(i % 9 * 2)) for i in range(10, 70_000) if i % 9},
        **{str(i): ("added", None, str(i % 9 * 2)) for i in range(70_000, 70_010)},
    }


def test_pin_and_erase(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.json", '{"a": "old"}')
    daemon = start_daemon({"t": {"source": "t.json"}})
    old = daemon.status("t")["version"]
    publish(daemon, "t", path, '{"a": "new"}')

    for body in ("", "[]", {"version": 1}, {"id": old}, {"version": old, "until": "noon"}):
        refused(daemon.admin("PUT", "/v1/tables/t/pin", body), 400, "bad_request", "version")
    assert daemon.admin("PUT", "/v1/tables/t/pin", {"version": old}).ok()["pinned"] == old
    assert daemon.lookup("t", "a") == "old"
    assert daemon.admin("DELETE", "/v1/tables/t/pin").ok()["pinned"] is None
    daemon.wait_for_value("t", "a", "new")
    daemon.admin("DELETE", "/v1/tables/t/versions").ok()
    assert len(daemon.get("/v1/tables/t/versions").ok()["versions"]) == 1


def test_accepting_a_held_version(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.json", '{"a": 1, "b": 2}')
    daemon = start_daemon({"t": {"source": "t.json", "min_rows": 2}})
    replace_file(path, '{"a": 1}')
    status = daemon.reload("t")
    assert (status["state"], status["rows"]) == ("stale", 2)
    refused(daemon.admin("POST", "/v1/tables/t/reload", version=status["held"]), 400,
            "bad_request", "force=true")
    assert daemon.reload("t", force="true", version=status["held"])["version"] == status["held"]


def test_define_and_drop(shop):
    assert shop.admin("PUT", "/v1/tables/n%C3%A9w", {"map": {"a": 1}}).status == 201
    shop.wait_for_value("néw", "a", 1)
    again = shop.admin("PUT", "/v1/tables/n%C3%A9w", {"map": {"a": 2}})
    assert (again.status, again.json["defined_over_http"]) == (200, True)
    shop.wait_for_value("néw", "a", 2)
    assert shop.admin("DELETE", "/v1/tables/n%C3%A9w").ok() == {"dropped": "néw"}
    refused(shop.get("/v1/lookup/n%C3%A9w/a"), 404, "table_not_found")

    refused(shop.admin("PUT", "/v1/tables/sku", {"map": {"a": 1}}), 409, "conflict")
    refused(shop.admin("DELETE", "/v1/tables/sku"), 409, "conflict")
    refused(shop.admin("PUT", "/v1/tables/x", {"mapp": {}}), 400, "bad_request", "mapp")
    refused(shop.admin("PUT", "/v1/tables/x"), 400, "bad_request")
    for name in ("a%00b", "a%2Fb", "%2E%2E", "a%0Ab", "%FF"):
        refused(shop.admin("PUT", f"/v1/tables/{name}", {"map": {"a": 1}}), 400, "bad_request")
