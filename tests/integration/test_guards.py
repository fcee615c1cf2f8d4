"""Well-formed data that looks like an accident is held back until someone accepts it."""
import json

import pytest

from support.client import ctl
from support.daemon import json_lines, replace_file, wait_until
from support.editions import (ON_REQUEST, apply_config, edition, pin, publish, served, snapshot,
                              versions)


@pytest.mark.parametrize("before, after, settings, cause", [
    (1000, 499, {}, "max_shrink"),
    (1000, 500, {}, None),
    (20, 9, {}, "max_shrink"),
    (19, 1, {}, None),
    (1000, 899, {"max_shrink": 0.1}, "max_shrink"),
    (1000, 700, {"max_shrink": 0.3}, None),
    (1000, 1, {"max_shrink": 1}, None),
    (3, 0, {}, "min_rows"),
    (3, 0, {"min_rows": 0}, None),
    (9, 4, {"min_rows": 5}, "min_rows"),
])
def test_size_guards(start_daemon, tmp_path, before, after, settings, cause):
    path = replace_file(tmp_path / "t.csv", edition(1, before))
    daemon = start_daemon({"t": {**ON_REQUEST, **settings}})
    replace_file(path, edition(2, after))
    status = daemon.reload("t")
    if cause:
        assert (status["state"], status["rows"]) == ("stale", before)
        assert status["error"]["code"] == "held_back" and cause in status["error"]["message"]
        assert daemon.restart().status("t")["held"] == status["held"]
        status = daemon.reload("t", force="true")
    assert (status["state"], status["rows"], status["held"]) == ("ready", after, None)
    assert daemon.restart().status("t")["state"] == "ready"


ROWS = [(str(100 + row), f"name {row}", f"tier {row % 3}") for row in range(1000)]


def sheet(rows, header="id,v,tier"):
    return header + "\n" + "".join(",".join(row) + "\n" for row in rows)


def objects(rows, **members):
    return json_lines({"id": key, "v": name, "tier": tier, **members} for key, name, tier in rows)


ACCIDENTS = {
    "keys as floats": (sheet((f"{k}.0", v, t) for k, v, t in ROWS), "lacks 1000 of"),
    "swapped": (sheet(ROWS, "v,id,tier"), "lacks 1000 of"),
    "empty": (sheet((k, "", t) for k, _, t in ROWS), "lost 1000 of the 1000 filled cells"),
    "spaces": (sheet((k, '" "', t) for k, _, t in ROWS), "lost 1000 of"),
    "null": (objects(ROWS, v=None), "lost 1000 of"),
    "#N/A": (sheet((k, "#N/A", t) for k, _, t in ROWS), "lost 1000 of"),
    "the end empty": (sheet(ROWS[:499] + [(k, "", t) for k, _, t in ROWS[499:]]), "lost 501 of"),
    "one value": (sheet((k, "n/a", t) for k, _, t in ROWS), 'the one value "n/a"'),
    "keyless": (sheet([("", v, t) for _, v, t in ROWS[:490]] + ROWS[490:]), "490 of its 1000"),
}
ORDINARY = {
    "renamed": sheet((k, v.upper(), t) for k, v, t in ROWS),
    "a fifth deleted": sheet(ROWS[200:]),
    "a third replaced": sheet([(f"x{k}", v, t) for k, v, t in ROWS[:333]] + ROWS[333:]),
    "a column added": sheet(((*row, "x") for row in ROWS), "id,v,tier,more"),
    "reordered": sheet(((t, v, k) for k, v, t in ROWS[:0:-1]), "tier,v,id"),
    "half emptied": sheet(ROWS[:500] + [(k, "", t) for k, _, t in ROWS[500:]]),
    "few values become one": sheet((k, v + ".", "gold") for k, v, _ in ROWS),
    "a few keyless": sheet([("", v, t) for _, v, t in ROWS[:90]] + ROWS[90:]),
}


@pytest.mark.parametrize("settings", [{}, {"value": None}, {"on_duplicate": "collect"}],
                         ids=["value", "rows", "collect"])
def test_accidents_are_held_back_and_ordinary_changes_pass(start_daemon, tmp_path, settings):
    names = {f"t{number}": name for number, name in enumerate([*ACCIDENTS, *ORDINARY])}
    for table in names:
        replace_file(tmp_path / table, sheet(ROWS))
    daemon = start_daemon({table: {**ON_REQUEST, "source": table, **settings} for table in names})
    for table, name in names.items():
        before = daemon.status(table)["version"]
        contents, counts = ACCIDENTS.get(name) or (ORDINARY[name], None)
        replace_file(tmp_path / table, contents)
        status = daemon.reload(table)
        if not counts:
            assert status["error"] is None and status["version"] != before, name
        else:
            assert (status["state"], status["version"]) == ("stale", before), name
            collected = "on_duplicate" in settings and name in ("#N/A", "one value")
            assert ("the one value" if collected else counts) in status["error"]["message"], name
            assert status["error"]["message"].count('", "') == 2, name


def test_only_the_columns_of_a_plain_lookup_are_guarded(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", sheet(
        [(*row, "remark" if number < 5 else "") for number, row in enumerate(ROWS)], "id,v,tier,c"))
    daemon = start_daemon({"t": ON_REQUEST, "rows": {**ON_REQUEST, "value": None}})
    replace_file(path, sheet(ROWS))
    assert daemon.reload("rows")["error"] is None
    replace_file(path, sheet((row[:2] for row in ROWS), "id,v"))
    assert daemon.reload("t")["error"] is None
    assert 'the column "tier"' in daemon.reload("rows")["error"]["message"]

    daemon.config["tables"]["rows"]["columns"] = ["v"]
    apply_config(daemon)
    assert daemon.reload("rows")["error"] is None


def test_an_error_page_does_not_replace_a_map(start_daemon, shelf):
    shelf.files["t.json"] = json.dumps({f"k{row}": f"1:{row}" for row in range(250)})
    daemon = start_daemon({"t": shelf.table("t.json", key=None, value=None, poll="1h")})
    shelf.files["t.json"] = '{"error":"rate limit exceeded","status":429}'
    assert (daemon.reload("t")["error"]["code"], served(daemon)) == ("held_back", 1)


def test_shrinking_in_steps_is_held_back_until_accepted(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", edition(1, 1000))
    daemon = start_daemon({"t": {**ON_REQUEST, "history": "0s"}})
    publish(daemon, 2, 600)
    daemon.restart()
    replace_file(path, edition(3, 400))
    message = daemon.reload("t")["error"]["message"]
    assert "400 rows where a version of the last hour had 1000" in message and '"k400"' in message
    daemon.reload("t", force="true")
    publish(daemon, 4, 250)


def test_a_held_version_can_be_asked_and_compared_but_does_not_pile_up(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", edition(1, 100))
    daemon = start_daemon({"t": ON_REQUEST})
    serving = daemon.status("t")["version"]
    replace_file(path, edition(2, 10))
    held = daemon.reload("t")["held"]
    for _ in range(2):
        assert (served(daemon), served(daemon, version=held)) == (1, 2)
        changes = daemon.get("/v1/tables/t/diff", **{"from": serving, "to": held}).text
        assert (changes.count('"removed"'), changes.count('"changed"')) == (90, 10)
        assert daemon.get("/v1/tables/t/diff", to=held).text == changes
        assert ctl("diff", "t", "--to", held, daemon=daemon).out == changes
        assert versions(daemon) == [serving]
        daemon.restart()

    replace_file(path, edition(1, 100))
    assert daemon.reload("t")["error"] is None
    wait_until(lambda: not snapshot(daemon, held).exists())


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("change", [{"max_bad_rows": 5000}, {"ignore_case": True},
                                    {"source": ".//t.csv"}])
def test_guards_and_pins_outlast_other_settings(start_daemon, tmp_path, change, restarts):
    path = replace_file(tmp_path / "t.csv", edition(1, 5000))
    daemon = start_daemon({"t": ON_REQUEST, "pinned": ON_REQUEST})
    version = pin(daemon, daemon.status("t")["version"], "pinned").ok()["version"]
    replace_file(path, edition(2, 3) + ("k,too,wide\n" * 4997 if "max_bad_rows" in change else ""))
    for table in daemon.config["tables"].values():
        table.update(change)
    daemon.write_config()
    daemon.restart() if restarts else apply_config(daemon)
    assert daemon.reload("t")["error"]["code"] == "held_back"
    assert daemon.reload("pinned", force="true")["pinned"] == version
    assert served(daemon.restart(), "pinned") == 1


def test_force_with_a_version_accepts_only_that_one(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", edition(1, 1000))
    daemon = start_daemon({"t": ON_REQUEST})
    replace_file(path, edition(2, 10))
    reviewed = daemon.reload("t")["held"]
    replace_file(path, edition(3, 10))
    assert daemon.admin("POST", "/v1/tables/t/reload", force="true", version=reviewed).status == 409
    assert served(daemon) == 1
    held = daemon.status("t")["held"]
    assert daemon.reload("t", force="true", version=held)["version"] == held

    publish(daemon, 4, 1000)
    replace_file(path, edition(5, 10))
    assert daemon.reload("t")["error"]["code"] == "held_back"


def test_a_lost_file_is_held_back_only_under_merge(start_daemon, tmp_path):
    for day in (1, 2, 3):
        replace_file(tmp_path / f"days/{day}.csv", edition(day))
    folder = {**ON_REQUEST, "source": "days/", "on_duplicate": "merge"}
    daemon = start_daemon({"t": folder, "last": {**folder, "on_duplicate": "last"},
                           "newest": {**folder, "select": "newest_file"}})
    daemon.stop()
    (tmp_path / "days/2.csv").unlink()
    replace_file(tmp_path / "days/4.csv", edition(4))
    error = daemon.start().reload("t")["error"]
    assert error["code"] == "held_back" and "2.csv" in error["message"]
    assert [served(daemon, name) for name in ("t", "last", "newest")] == [3, 4, 4]
    daemon.reload("t", force="true")
    assert served(daemon) == 4


@pytest.mark.parametrize("contents", [edition(2, 0), "id,v\nk0,a\nk0,b\n"])
def test_refused_content_is_downloaded_and_logged_once(start_daemon, shelf, contents):
    shelf.files["t.csv"] = edition(1)
    daemon = start_daemon({"t": shelf.table(poll="10ms")})
    shelf.files["t.csv"] = contents
    error = daemon.wait_for_status("t", lambda status: status["error"])["error"]
    polls = len(shelf.requests)
    wait_until(lambda: len(shelf.requests) > polls + 5)
    assert (daemon.status("t")["error"], len(shelf.downloads)) == (error, 2)
    assert daemon.log.count(error["message"][:20]) == 1

    assert (daemon.reload("t")["error"], len(shelf.downloads)) == (error, 3)
    shelf.files["t.csv"] = edition(1)
    daemon.wait_for_status("t", lambda status: status["state"] == "ready")
