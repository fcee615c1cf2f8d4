"""The rows route: exports, and the rows of some keys."""
import csv
import io
import json

import pytest

from support.api import SKUS, parsed_lines, publish, refused
from support.client import ctl
from support.daemon import json_lines, replace_file


def rows(daemon, table, body=None, **options):
    response = daemon.request("GET" if body is None else "POST", f"/v1/tables/{table}/rows", body,
                              **options)
    assert response.status == 200, response
    assert response.version
    return response.text


def test_formats(shop):
    assert rows(shop, "people") == (
        '{"id":"001","name":"Ann","tier":1.10,"tags":["a","b"]}\n'
        '{"id":"b","name":"Bo","city, state":"Austin, TX"}\n'
        '{"id":98765432109876543210,"name":null,"tier":18446744073709551617}\n')
    assert rows(shop, "people", format="tsv", columns="name,tier,tags,city, state") == (
        '001\tAnn\t1.10\t["a","b"]\t\\N\n'
        "b\tBo\t\\N\t\\N\tAustin, TX\n"
        "98765432109876543210\t\\N\t18446744073709551617\t\\N\t\\N\n")
    assert rows(shop, "people", format="csv") == (
        'id,name,tier,tags,"city, state"\r\n'
        '001,Ann,1.10,"[""a"",""b""]",\r\n'
        'b,Bo,,,"Austin, TX"\r\n'
        "98765432109876543210,,18446744073709551617,,\r\n")
    assert json.loads(rows(shop, "sku", format="map")) == SKUS
    assert json.loads(rows(shop, "groups", format="map"))["2057-6"] == "Women"
    refused(shop.get("/v1/tables/sku/rows", format="xml"), 400, "bad_request", "jsonl")


def test_columns_and_limit(shop):
    assert rows(shop, "people", columns="tier,id", limit=2) == (
        '{"id":"001","tier":1.10}\n{"id":"b","tier":null}\n')
    assert rows(shop, "people", column="name", format="tsv", limit=1) == "001\tAnn\n"
    assert json.loads(rows(shop, "people", column="name", format="map", limit=1)) == {"001": "Ann"}
    assert json.loads(rows(shop, "people", format="map", limit=0)) == {}
    refused(shop.get("/v1/tables/people/rows", limit=-1), 400, "bad_request", "limit")
    refused(shop.get("/v1/tables/people/rows", column="x"), 400, "bad_request", "column")


def test_rows_with_any_columns_absent(start_daemon, tmp_path):
    table = [{"id": mask, **{name: name * (mask % 3) for bit, name in enumerate("abcde")
                             if mask >> bit & 1}} for mask in reversed(range(32))]
    path = replace_file(tmp_path / "t.jsonl", json_lines(table))
    daemon = start_daemon({"t": {"source": str(path), "key": "id"}})
    assert [json.loads(line) for line in rows(daemon, "t").splitlines()] == table
    for names in "abcde", "ebdac":
        lines = rows(daemon, "t", format="tsv", columns=",".join(names)).splitlines()
        assert [line.split("\t") for line in lines] == [
            [str(row["id"]), *(row.get(name, "\\N") for name in names)] for row in table]


def test_text_stays_text(start_daemon, tmp_path):
    formulas = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", '=HYPERLINK("x","y")']
    harmless = ["-5", "-1.5", "a=b", "a;=1", "a\tb\\N\nc", "", "null", " é "]
    replace_file(tmp_path / "t.jsonl", json_lines(
        [{"id": f"={i}", "=v": value} for i, value in enumerate([*formulas, *harmless, -7])]))
    daemon = start_daemon({"t": {"source": "t.jsonl", "key": "id"}})

    text = rows(daemon, "t", format="csv")
    values = [*(f"'{formula}" for formula in formulas), *harmless, "-7"]
    assert list(csv.reader(io.StringIO(text, newline=""))) == [
        ["id", "'=v"], *([f"'={i}", value] for i, value in enumerate(values))]
    assert '"a;=1"' in text
    assert "\ta\\tb\\\\N\\nc\n" in rows(daemon, "t", format="tsv")

    exact = rows(daemon, "t", format="csv_exact")
    assert list(csv.reader(io.StringIO(exact, newline=""))) == [
        ["id", "=v"], *([f"={i}", value] for i, value in enumerate([*formulas, *harmless, "-7"]))]
    assert rows(daemon, "t", "id\n=0\n", format="csv_exact", default="?") == "id,=v\r\n=0,=1+1\r\n"


def test_lookupctl_says_how_many_cells_it_changed(start_daemon):
    cells = ["-a", "'=own", '=",\r\n=', " @x", "-5", "", None, "a,=b", '"=']
    daemon = start_daemon({"t": {"map": {f"k{i}": cell for i, cell in enumerate(cells * 5000)}},
                           "tame": {"map": {"'=own": "-5"}}})
    for table, name, said in (("t", "csv", "changed 15000 cells"), ("t", "csv_exact", None),
                              ("tame", "csv", None)):
        done = ctl("export", table, "--format", name, daemon=daemon)
        assert done.stdout.decode() == rows(daemon, table, format=name)
        assert (said in done.err and "csv_exact" in done.err) if said else done.err == ""


def test_tsv_never_follows_the_order_of_the_source(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", "id,owner,tier,note\n1,Ann,gold,n\n")
    table = {"source": "t.csv", "key": "id"}
    tables = {"t": table, "valued": table | {"value": "owner"},
              "listed": table | {"columns": ["tier", "id", "owner"]},
              "both": table | {"value": "note", "columns": ["tier", "owner"]}}
    daemon = start_daemon(tables)
    for contents in (path.read_text(), "tier,note,owner,id\ngold,n,Ann,1\n"):
        for name in tables:
            publish(daemon, name, path, contents)
        for method, body in (("GET", None), ("POST", "1\n")):
            for name in "t", "valued":
                refused(daemon.request(method, f"/v1/tables/{name}/rows", body, format="tsv"),
                        400, "bad_request", "`columns`", '"owner"', '"tier"')
            assert rows(daemon, "t", body, format="tsv", columns="owner,tier") == "1\tAnn\tgold\n"
            assert rows(daemon, "valued", body, format="tsv", columns="value") == "1\tAnn\n"
            assert rows(daemon, "listed", body, format="tsv") == "1\tgold\tAnn\n"
            assert rows(daemon, "both", body, format="tsv") == "1\tn\tgold\tAnn\n"
    refused(daemon.get("/v1/tables/t/rows", column="value"), 400, "bad_request", '"value"')
    assert "`columns`" in ctl("export", "t", "--format", "tsv", daemon=daemon, status=1).err


def test_etag(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.json", '{"a": 1}')
    daemon = start_daemon({"t": {"source": "t.json"}})

    def get(headers, **options):
        return daemon.get("/v1/tables/t/rows", headers=headers, **options)

    first = get({})
    etag = first.headers["ETag"]
    for tags in (etag, f'"other", W/{etag}', "*"):
        again = get({"If-None-Match": tags})
        assert (again.status, again.headers["ETag"], again.version) == (304, etag, first.version)
    assert get({"If-None-Match": etag}, format="csv").status == 200
    ranged = get({"Range": "bytes=3-"})
    assert (ranged.status, ranged.body) == (200, first.body)
    publish(daemon, "t", path, '{"a": 2}')
    assert parsed_lines(get({"If-None-Match": etag})) == [{"key": "a", "value": 2}]


@pytest.mark.threads
def test_an_export_outlives_its_version(start_daemon, tmp_path):
    def contents(mark):
        return "".join(f"{i}\t{mark * 4000}\n" for i in range(3000))

    path = replace_file(tmp_path / "t.tsv", contents("a"))
    daemon = start_daemon({"t": {"source": "t.tsv", "header": ["id", "v"], "key": "id"}})
    readers = [daemon.connect(), daemon.connect()]
    for reader in readers:
        reader.request("GET", "/v1/tables/t/rows?format=tsv")
    streams = [reader.getresponse() for reader in readers]
    assert streams[0].headers["Transfer-Encoding"] == "chunked"

    publish(daemon, "t", path, contents("b"))
    daemon.admin("DELETE", "/v1/tables/t/versions").ok()
    readers[1].close()
    assert streams[0].read().decode() == contents("a")
    readers[0].close()


def test_keys_in_each_format(shop):
    asked = {"column": "name"}
    assert rows(shop, "people", "1\nnobody\r\n\nb\n001", format="tsv", **asked) == (
        "1\tAnn\nb\tBo\n001\tAnn\n")
    assert rows(shop, "people", '\ufeffid\r\n"b"\r\n 1 \r\n"x""\n"\r\n', format="csv", **asked) == (
        "id,name\r\nb,Bo\r\n1,Ann\r\n")
    assert rows(shop, "people", '1\n"nobody"\nnull\n{"id": "b"} \n', **asked) == (
        '{"id":1,"name":"Ann"}\n{"id":"b","name":"Bo"}\n')
    assert json.loads(rows(shop, "people", '1\n"x"\n', format="map", **asked)) == {"1": "Ann"}
    assert rows(shop, "people", "", format="tsv", **asked) == ""


def test_composite_keys(shop):
    assert rows(shop, "groups", "2057\t6\nx\ty-z\nx-y\tz\n2057-1\n", format="tsv") == (
        "2057\t6\tWomen\nx-y\tz\tWomen\n2057\t1\tMen\n")
    assert rows(shop, "groups", '{"group":6,"campaign":"2057"}') == (
        '{"campaign":"2057","group":6,"name":"Women"}\n')
    assert rows(shop, "groups", "campaign,group\n2057,6\n", format="csv", default="?") == (
        "campaign,group,name\r\n2057,6,Women\r\n")
    refused(shop.post("/v1/tables/groups/rows", "group,campaign\n6,2057\n", format="csv"), 400,
            "bad_request", 'order: "campaign", "group"')


def test_escaped_keys_and_chunked_bodies(start_daemon):
    """As ClickHouse sends them."""
    daemon = start_daemon({"t": {"map": {"a\tb\\": "x\ny"}}})
    connection = daemon.connect()
    connection.request("POST", "/v1/tables/t/rows?format=tsv", iter([b"a\\tb", b"\\\\\n"] * 9000),
                       {"Connection": "Close", "Host": "127.0.0.1"})
    assert connection.getresponse().read() == b"a\\tb\\\\\tx\\ny\n" * 9000


def test_misses_with_a_fallback(shop):
    assert rows(shop, "sku", "x\n\\N\n0002\n", format="tsv", default="?") == (
        "x\t?\n0002\tRed Herring\n")
    assert rows(shop, "sku", "key\nx\n", format="csv", keep_missing="true") == (
        "key,value\r\nx,x\r\n")
    assert json.loads(rows(shop, "sku", '"x"', format="map", default="?")) == {"x": "?"}


def test_a_bad_line_is_named(shop):
    for name, body, word in [("jsonl", '"b"\nword\n', "quotes"), ("jsonl", '1\n["b"]', "array"),
                             ("tsv", "b\nb\tc\n", "field"), ("csv", 'b\n"b\n', "quote"),
                             ("csv", 'b\n"b"c\n', "quote")]:
        refused(shop.post("/v1/tables/people/rows", body, format=name, column="name"), 400,
                "bad_request", "key 2", word)
