"""What liblookup gives to engines: vectors, reverse lookups, types and scans."""
import pytest

from support.daemon import json_lines, replace_file

ROWS = [
    {"id": 1, "v": 'x"é', "n": 5, "l": [1, {"a": None}], "b": True},
    {"id": -2, "v": "", "n": None},
    {"id": "c", "v": 'x"é', "n": 1.5, "b": False},
]
MISSING, NULL = ["missing", ""], ["null", ""]


@pytest.fixture(params=["in process", "over http"])
def serve(request, start_daemon, library, tmp_path):
    def start(text, **settings):
        replace_file(tmp_path / "t.jsonl", text)
        daemon = start_daemon({"t": {"source": "t.jsonl", "key": "id", **settings}})
        client = library(daemon.url, over_http=request.param == "over http")
        assert client.call("pin", table="t").local == (request.param == "in process")
        return client

    return start


def test_a_vector_has_typed_cells(serve):
    client = serve(json_lines(ROWS), value="v")
    keys = ["1", "-2", "none", None, [0xff]]
    assert client.ok("vector", table="t", keys=keys) == [
        [["string", 'x"é'], ["string", ""], MISSING, NULL, MISSING]]
    assert client.ok("vector", table="t", integers=[1, -2, -2**63, None],
                     columns=["l", "n", "B", "id"]) == [
        [["json", '[1,{"a":null}]'], NULL, MISSING, NULL],
        [["number", "5"], NULL, MISSING, NULL],
        [["boolean", "true"], NULL, MISSING, NULL],
        [["number", "1"], ["number", "-2"], MISSING, NULL]]
    assert client.ok("vector", table="t", keys=[]) == [[]]
    refused = client.call("vector", table="t", keys=keys, columns=["v", "other"])
    assert refused.status == "bad_request" and 'no column "other"' in refused.error


def test_each_key_can_have_its_own_point(serve):
    client = serve(json_lines([{"id": 1, "since": "2026-01-01", "v": "old"},
                               {"id": 1, "since": "2026-03-01", "v": "new"}]),
                   value="v", range={"from": "since", "type": "time"})
    assert client.ok("vector", table="t", integers=[1] * 5,
                     at=["2026-02-01", "2026-03-01", "2025-01-01", "never", None]) == [
        [["string", "old"], ["string", "new"], MISSING, MISSING, NULL]]


def test_reverse_gives_the_keys_of_each_value(serve):
    client = serve(json_lines(ROWS), value="v", reverse=True)
    assert client.ok("reverse", table="t", keys=["none", 'x"é', None, ""]) == [
        [], [["string", "1"], ["string", "c"]], [], [["string", "-2"]]]


def test_a_column_has_the_narrowest_exact_type(serve):
    columns = {
        "int64": ["1 -9223372036854775808 null", "9223372036854775807"],
        "double": ["1 2.5", "0.1 0.30000000000000004", "1e300", "5.0"],
        "boolean": ["true null false"],
        "json": ["[1] {}", '[1] "a"'],
        "text": ['"1"', '1 "a"', "1 true", "null", "9223372036854775809", "0.12345678901234567891",
                 "9007199254740993 0.5", "1e999"],
    }
    cases = [(cells, kind) for kind, lists in columns.items() for cells in lists]
    client = serve("".join(
        '{"id":%d%s}\n' % (row, "".join(f',"c{i}":{cells.split()[row]}' for i, (cells, _)
                                        in enumerate(cases) if row < len(cells.split())))
        for row in range(3)))
    for _ in range(2):
        assert client.ok("describe", table="t", types=True) == [
            [3, 1, len(cases) + 1], ["id", "int64"],
            *([f"c{i}", kind] for i, (_, kind) in enumerate(cases))]
    assert client.ok("describe", table="t")[1] == ["id", None]


def test_a_scan_gives_every_row_while_other_calls_go_on(serve):
    rows = [{"id": f"k{i}", "v": "x" * (300000 if i == 7 else i % 50), "a,b": i}
            for i in range(9000)]
    client = serve(json_lines(rows), value="v")
    columns = ["a,b", "value", "id"]
    client.ok("scan", table="t", columns=columns)
    assert client.ok("vector", table="t", keys=["k1"]) == [[["string", "x"]]]
    assert client.read_scan(columns, 1000) == [
        [["number", str(row["a,b"])], ["string", row["v"]], ["string", row["id"]]] for row in rows]

    client.ok("scan", table="t")
    assert client.ok("next", most=10) == [10]
    assert client.ok("next", most=0) == [0]
    assert client.call("next", most=1).status == "bad_request"
    assert client.call("scan", table="t", columns=["other"]).status == "bad_request"
