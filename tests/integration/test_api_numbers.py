"""A bare number that misses as it is spelled is found by its value; quoted text is not."""
import json

import pytest

from support.api import parsed_lines, refused
from support.client import ctl
from support.daemon import replace_file
from support.segments import TABLE, audience_members, exported_keys


@pytest.fixture
def daemon(start_daemon, tmp_path):
    replace_file(tmp_path / "t.csv", "id,v\n5,five\n7,seven\n007,Bond\n0,12\n-1.5,1.50\n"
                                     "10000000,many\n98765432109876543210,long\n")
    replace_file(tmp_path / "whole.csv", "id,v\n5,five\n")
    replace_file(tmp_path / "pairs.csv", "a,b,v\n5,7,plain\n5,008,padded\n")
    replace_file(tmp_path / "wide.csv", "a,b,c,d,e,v\n1,2,3,4,5,wide\n")
    table = {"source": "t.csv", "key": "id", "value": "v"}
    return start_daemon({
        "t": table | {"reverse": True},
        "folded": table | {"ignore_case": True},
        "whole": table | {"source": "whole.csv", "key_type": "integer"},
        "pairs": {"source": "pairs.csv", "key": ["a", "b"], "value": "v"},
        "wide": {"source": "wide.csv", "key": list("abcde"), "value": "v"},
    })


def ask(daemon, table, body, **options):
    return daemon.post(f"/v1/lookup/{table}", body, **options).ok()


@pytest.mark.parametrize("table", ["t", "folded"])
def test_batches(daemon, table):
    assert ask(daemon, table, "[5.0, null, 7.0]") == ["five", None, "seven"]
    assert daemon.status(table)["misses"] == 0
    answers = {
        "005": "five", "5e0": "five", "50E-1": "five", "1.0E7": "many", "-0.0": "12",
        "-1.50": "1.50", "98765432109876543210.0": "long", '{"id": 5.0}': "five",
        "007": "Bond", "07": "seven", '[5.00,["5.0",7.0]]': ["five", [None, "seven"]],
        '"5.0"': None, '"005"': None, '"\\u0035.0"': None, '{"id": "5.0"}': None,
        "5.5": None, "6.0": None, "98765432109876543211.0": None, "5e999": None, "true": None,
    }
    for key, answer in answers.items():
        assert ask(daemon, table, f"[{key}]") == [answer], key
    assert ask(daemon, table, f"[{','.join([*answers] * 2000)}]") == [*answers.values()] * 2000
    assert ask(daemon, table, f"[{'005,' * 200}5]") == ["five"] * 201
    assert ask(daemon, table, "[6.0, 5.0]", keep_missing="true") == ["6.0", "five"]
    assert daemon.get(f"/v1/lookup/{table}/5.0").status == 404


def test_integer_and_composite_keys(daemon):
    assert ask(daemon, "whole", '[5e0, "5e0", 5.0]') == ["five", None, "five"]
    assert ask(daemon, "pairs", """[{"a": 5.0, "b": 7.0}, {"b": 07, "a": "5"}, {"a": 5.0, "b": 008},
                                    {"a": "5.0", "b": 7.0}, {"a": 5.0, "b": null}]""") == [
        "plain", "plain", "padded", None, None]
    assert ask(daemon, "wide", '[{"a": 1.0, "b": 2.0, "c": 3.0, "d": 4.0, "e": 5.0}]') == ["wide"]


def test_rows_come_under_the_keys_as_asked(daemon):
    def rows(table, body, **options):
        return daemon.post(f"/v1/tables/{table}/rows", body, **options).text

    assert rows("t", '5.0\n"7.0"\n') == '{"id":5.0,"v":"five"}\n'
    assert json.loads(rows("t", "005", format="map")) == {"005": "five"}
    assert rows("pairs", '{"a":5.0,"b":7}') == '{"a":5.0,"b":7,"v":"plain"}\n'
    assert rows("t", "5.0\n", format="tsv") == ""


def test_reverse(daemon):
    assert daemon.post("/v1/reverse/t", '[12.0, "12.0", 1.50, 13.0]').ok() == [
        ["0"], [], ["-1.5"], []]


def test_enrich(daemon):
    events = '{"k":5.0}\n{"k":"5.0"}\n{"k":[7.0,null,005]}\n'
    assert ctl("enrich", "t", "--key", "k", input=events, daemon=daemon).out == (
        '{"k":5.0,"t":"five"}\n{"k":"5.0","t":null}\n'
        '{"k":[7.0,null,005],"t":["seven",null,"five"]}\n')
    assert ctl("enrich", "pairs", "--key", "x,y", input='{"x":5.0,"y":7.0}\n',
               daemon=daemon).out == '{"x":5.0,"y":7.0,"pairs":"plain"}\n'


def write_feed(tmp_path, ids, name="part-0"):
    replace_file(tmp_path / "feed/1" / name, "".join(f'{{"id":{id_},"in":[12]}}\n' for id_ in ids))


FEED = TABLE | {"key": "id", "value": "in"}


def test_segment_tables(start_daemon, tmp_path):
    ids = ["001", '"002"', "3.0", "5", "07", "7", '"08"', "08"]
    write_feed(tmp_path, ids)
    daemon = start_daemon({"t": FEED | {"cache_parsed": True}})

    def check():
        assert ask(daemon, "t", '[1, "1", "001", 1.0, {"id": 01}, "01"]', column="id") == [
            *["001"] * 5, None]
        assert ask(daemon, "t", '[2, 002, 3, "3.0", 5.0, "5.0", 7, 07, 8]', column="id") == [
            None, "002", "3.0", "3.0", "5", None, "7", "07", "08"]
        assert daemon.lookup("t", "1", column="id") == "001"

    check()
    assert sorted(audience_members(daemon, '{"all": [12.0]}')) == [
        "001", "002", "07", "08", "3.0", "5", "7"]
    refused(daemon.post("/v1/tables/t/audience", {"all": ["12.0"]}), 400, "bad_request", "12.0")

    write_feed(tmp_path, ["9"], "part-1")
    assert daemon.reload("t")["rows"] == 8
    check()

    keys = exported_keys(daemon)
    write_feed(tmp_path, ['"001"', *ids[1:]])
    daemon.reload("t")
    assert exported_keys(daemon) == keys
    assert parsed_lines(daemon.post("/v1/tables/t/rows", '1\n3\n', column="entries")) == [
        {"id": 3, "entries": 1}]


def test_more_bare_ids_than_fit_in_memory(start_daemon, tmp_path):
    numbers = range(30000)
    write_feed(tmp_path, (f"{number}.0" for number in numbers))
    daemon = start_daemon({"t": FEED | {"build_memory": "1MiB"}})
    assert daemon.batch("t", [*numbers, -1], column="id") == [*(f"{n}.0" for n in numbers), None]
