"""A version id names one content, and one content has one id."""
import gzip
import random

import pytest

from support.daemon import json_lines, replace_file
from support.editions import ON_REQUEST, apply_config, edition

ROWS = [{"id": f"k{row}", "v": f"name {row}", "tier": f"tier {row % 7}"} for row in range(3000)]


def sheet(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n"
                   for row in [rows[0].keys(), *(row.values() for row in rows)])


def ids_of(start_daemon, tmp_path, tables):
    for number, (contents, _) in enumerate(tables):
        replace_file(tmp_path / f"t{number}", contents)
    daemon = start_daemon({f"t{number}": {**ON_REQUEST, "source": f"t{number}", **settings}
                           for number, (_, settings) in enumerate(tables)})
    assert [status["error"] for status in daemon.statuses()] == [None] * len(tables)
    return [status["version"] for status in daemon.statuses()]


def test_the_same_answers_have_one_id(start_daemon, tmp_path):
    shuffled = random.Random(1).sample(ROWS, len(ROWS))
    assert len(set(ids_of(start_daemon, tmp_path, [
        (sheet(ROWS), {}),
        (sheet(shuffled, ";"), {"max_bad_rows": 9, "min_rows": 2, "key_separator": "/"}),
        (json_lines(shuffled), {}),
        (gzip.compress(sheet(ROWS + ROWS[:50]).encode()), {}),
        (sheet([{**row, "v": "old"} for row in ROWS] + shuffled), {"on_duplicate": "last"}),
        (sheet([{**row, "more": "x"} for row in ROWS]), {"columns": ["tier"]}),
        (sheet(ROWS) + ",no,key\nk,too,wide,row\n", {"max_bad_rows": 1}),
    ]))) == 1


def test_other_answers_have_other_ids(start_daemon, tmp_path):
    base = '{"id":"1","v":"a","w":"b"}\n{"id":"2","v":"c","w":"d"}\n'
    changes = [('"a"', '"A"'), ('"1"', '"3"'), ('"1"', "1"), ('"w"', '"x"'), ('"b"', "null"),
               ('"b"', '"null"'), (',"w":"b"', ""), ('"b"', '""'), ('"a","w":"b"', '"b","w":"a"'),
               ('"a","w":"b"', '"ab","w":""')]
    swapped = base.replace('"1"', '"_"').replace('"2"', '"1"').replace('"_"', '"2"')
    repeated = '{"id":"1","v":"a"}\n{"id":"1","v":"b"}\n'
    backwards = "".join(repeated.splitlines(True)[::-1])
    tables = [(base, {}), (swapped, {}), *((base.replace(*change), {}) for change in changes),
              *((base, settings) for settings in (
                  {"value": "w"}, {"value": None}, {"ignore_case": True}, {"key_type": "integer"},
                  {"reverse": True}, {"on_duplicate": "collect"}, {"key": ["id", "w"]},
                  {"key": ["id", "w"], "key_separator": "/"})),
              *((rows, {"on_duplicate": rule}) for rows in (repeated, backwards)
                for rule in ("last", "collect"))]
    assert len(set(ids_of(start_daemon, tmp_path, tables))) == len(tables)


def test_an_id_is_the_same_in_every_release(start_daemon, tmp_path):
    rows = '{"id":001,"v":"a","w":[1]}\n{"id":"Ab","w":null}\n'
    assert ids_of(start_daemon, tmp_path, [(rows, {"ignore_case": True})]) == ["a620363103503fe6"]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_raised_limit_reads_the_source_again(start_daemon, tmp_path, restarts):
    replace_file(tmp_path / "t.csv", edition(1) + "a-rather-long-key,found\n")
    tables = {"t": {**ON_REQUEST, "max_bad_rows": 5}}
    daemon = start_daemon(tables, limits={"key": 8})
    short = daemon.status("t")["version"]
    del daemon.config["limits"]
    daemon.write_config()
    daemon.restart() if restarts else apply_config(daemon)
    daemon.wait_for_value("t", "a-rather-long-key", "found")
    assert short != daemon.status("t")["version"] == start_daemon(tables).status("t")["version"]
