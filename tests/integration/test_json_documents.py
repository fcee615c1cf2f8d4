"""JSON as APIs send it: rows inside a document, and columns inside objects."""
import json

from support.daemon import replace_file
from test_tables import ID_V, check, loads, refused, skipped

ROWS = [{"id": 1, "v": "a"}, {"id": 2, "v": "b"}]
BOTH = {"1": "a", "2": "b"}


def file(*documents, **layout):
    return {"t.json": "\n".join(json.dumps(document, **layout) for document in documents)}


def test_rows_inside_a_document(start_daemon, tmp_path):
    two = file({"v4": ROWS[:1], "v6": ROWS[1:]})
    both_ways = file({"id": "export-7", "v": "plants", "items": ROWS})
    check(start_daemon, tmp_path, {
        "among other members": loads(
            file({"token": "1", "tags": ["x"], "links": [{"rel": "next"}], "data": ROWS,
                  "more": [{"x": [{"id": 9}]}]}, indent=2),
            ID_V, BOTH, rows=2),
        "deep": loads(file({"a": {"b.c": {"d": ROWS}}}), ID_V, BOTH),
        "the first rows lack the key": loads(file({"d": [{"v": 0}, *ROWS]}), ID_V, BOTH,
                                             skipped=skipped(without_key=1)),
        "pages": loads(file({"d": ROWS[:1]}, {"d": []}, {"n": 1, "d": ROWS[1:]}), ID_V, BOTH),
        "an error among the pages": refused(file({"d": ROWS}, {"error": "busy"}), ID_V, "line 2",
                                            '"d"'),
        "two arrays": refused(two, ID_V, "`rows_at`", '"v4", "v6"'),
        "one of them": loads(two, {**ID_V, "rows_at": "v6"}, {"2": "b"}, rows=1),
        "neither": refused(two, {**ID_V, "rows_at": "v5"}, '"v5"', '"v4", "v6"'),
        "a misspelled key": refused(two, {"key": "di"}, '"di"', '"v4"', '"id"'),
        "a row or a document": refused(both_ways, ID_V, "`rows_at`", '"items"'),
        "a document": loads(both_ways, {**ID_V, "rows_at": "$.items"}, BOTH, ["export-7"]),
        "a row": loads(both_ways, {**ID_V, "rows_at": "."}, {"export-7": "plants"}, rows=1),
        "rows with children": loads(file(*({**row, "parts": [{"id": 9, "v": 9}]} for row in ROWS)),
                                    ID_V, BOTH, ["9"]),
        "only the first lacks the key": refused(file({"parts": ROWS}, {"id": 3, "parts": []}), ID_V,
                                                "`rows_at`"),
        "an array of pages": loads(file([{"d": ROWS[:1]}, {"d": ROWS[1:]}]),
                                   {**ID_V, "rows_at": "d"}, BOTH),
        "key to value": loads(file({"base": "EUR", "rates": BOTH}), {"rows_at": "rates"}, BOTH,
                              rows=2),
        "without key": refused(two, {"rows_at": "v4"}, "`key`", '"id", "v"'),
        "cut short": refused({"t.json": '{"d":[{"id":1,"v":"a"}],"n":{'}, ID_V, "cut short"),
        "a bad row": loads({"t.json": '{"d":[{"id":1,"v":"a"},{"id":x},{"id":2,"v":"b"}]}'},
                           {**ID_V, "max_bad_rows": 1}, BOTH),
    })


def test_a_document_may_be_longer_than_a_row(start_daemon, tmp_path):
    other = [{"x": n} for n in range(5000)]
    rows = [{"id": n, "v": f"v{n}"} for n in range(20000)]
    replace_file(tmp_path / "t.json",
                 json.dumps({"before": other, "data": rows, "after": {"deep": [other]}}))
    daemon = start_daemon({"t": {"source": "t.json", **ID_V}}, limits={"row": 200})
    assert (daemon.status("t")["rows"], daemon.lookup("t", "19999")) == (20000, "v19999")


def test_dotted_names(start_daemon, tmp_path):
    users = file({"user": {"id": 1, "geo": {"city": "Oslo"}}, "v": "a"},
                 {"user": {"id": 2}, "v": "b"}, {"user": 3, "v": "c"})
    check(start_daemon, tmp_path, {
        "a key": loads(users, {"key": "user.id", "value": "v"}, BOTH,
                       skipped=skipped(without_key=1)),
        "a value": loads(users, {"key": "v", "value": "User.Geo.city"}, {"a": "Oslo", "b": None}),
        "columns": loads(users, {"key": "user.id", "columns": ["user.geo"]},
                         {"1": {"user.geo": {"city": "Oslo"}}, "2": {}}),
        "the very name wins": loads(file({"a": {"b": 9}, "a.b": 1, "v": "a"},
                                         {"a": {"b": 2}, "v": "b"}),
                                    {"key": "a.b", "value": "v"}, BOTH, ["9"]),
        "in a document": loads(file({"hits": {"hits": [{"_source": row} for row in ROWS]}}),
                               {"key": "_source.id", "value": "_source.v"}, BOTH),
        "no such path": refused(users, {"key": "user.uid"}, '"user.uid"'),
    })
