"""Files and table settings in, answers or a refusal out. One daemon loads all the cases."""
import dataclasses
import gzip
import json

import pytest
import zstandard

from support.daemon import quote, replace_file

ID_V = {"key": "id", "value": "v"}


@dataclasses.dataclass
class Case:
    files: dict
    settings: dict
    gives: dict = dataclasses.field(default_factory=dict)
    misses: tuple = ()
    status: dict = dataclasses.field(default_factory=dict)
    refusal: tuple = ()


def loads(files, settings, gives, misses=(), **status):
    return Case(files, settings, gives, misses, status)


def refused(files, settings, *parts):
    return Case(files, settings, refusal=parts)


def skipped(without_key=0, bad=0, duplicates=0, not_data=0):
    return {"without_key": without_key, "bad": bad, "duplicates": duplicates, "not_data": not_data}


def outcome(daemon, name, case):
    """What the daemon did and what it should have done, in one shape."""
    status = daemon.status(name)
    message = status["error"] and status["error"]["message"]
    if case.refusal:
        named = status["state"] == "failed" and all(part in message for part in case.refusal)
        return case.refusal if named else message, case.refusal
    answers = {key: daemon.get(f"/v1/lookup/{quote(name)}/{quote(key)}")
               for key in [*case.gives, *case.misses]}
    found = {key: answer.json for key, answer in answers.items() if answer.status != 404}
    return ((message, found, {field: status[field] for field in case.status}),
            (None, case.gives, case.status))


def check(start_daemon, tmp_path, cases):
    tables = {}
    for number, (name, case) in enumerate(cases.items()):
        folder = tmp_path / f"case{chr(ord('a') + number % 26) * (1 + number // 26)}"
        paths = [replace_file(folder / path, contents) for path, contents in case.files.items()]
        source = paths[0] if len(paths) == 1 else folder
        tables[name] = {"source": str(source), "poll": "never", **case.settings}
    daemon = start_daemon(tables)
    outcomes = {name: outcome(daemon, name, case) for name, case in cases.items()}
    assert not {name: pair for name, pair in outcomes.items() if pair[0] != pair[1]}


def test_keys(start_daemon, tmp_path):
    campaigns = {"t.json": '{"c":"2057","g":"6","v":"Women"}\n{"c":"2057","g":"1","v":"Men"}\n'}
    check(start_daemon, tmp_path, {
        "bare leading zeros": loads(
            {"t.json": '{"id":001,"v":"a"}\n{"id":555.0,"v":"b"}\n{"id":"007","v":"c"}'}, ID_V,
            {"001": "a", "1": "a", "555.0": "b", "555": "b", "007": "c"}, ["3", "7"], rows=3),
        "an exact spelling wins": loads(
            {"t.json": '{"id":001,"v":"bare"}\n{"id":"1","v":"text"}'}, ID_V,
            {"001": "bare", "1": "text"}),
        "bare numbers of one value": refused(
            {"t.json": '{"id":001,"v":"a"}\n{"id":1,"v":"b"}'}, ID_V, "on_duplicate"),
        "repeats that differ only in their escapes": loads(
            {"t.json": r'{"id":1,"v":["\u00e9\/\u0022\u000A"]} {"id":1,"v":["é/\"\n"]}'}, ID_V,
            {"1": ['é/"\n']}, skipped=skipped(duplicates=1)),
        "an empty frame among the parts": loads(
            {"1.csv": "id,v\n1,a\n", "2.csv": '""\n'}, ID_V, {"1": "a"}, rows=1),
        "a number and its text": refused(
            {"t.json": '{"id":555,"v":"a"}\n{"id":"555","v":"b"}'}, ID_V, "555", "on_duplicate"),
        "zeros in a cell are text": loads(
            {"t.csv": "id,v\n007,a\n7,b\n"}, ID_V, {"007": "a", "7": "b"}, ["07"], rows=2),
        "beyond 64 bits": loads(
            {"t.jsonl": '{"id":9007199254740992,"v":"a"}\n{"id":9007199254740993,"v":"b"}\n'
                        '{"id":98765432109876543210,"v":18446744073709551617}\n'}, ID_V,
            {"9007199254740993": "b", "98765432109876543210": 18446744073709551617}, rows=3),
        "special in URLs": loads(
            {"t.csv": "id,v\n+1,plus\na/b,slash\n50%,percent\nZürich,umlaut\na b,space\n"}, ID_V,
            {"+1": "plus", "a/b": "slash", "50%": "percent", "Zürich": "umlaut", "a b": "space"}),
        "integers": loads(
            {"t.csv": f"id,v\n0555,a\n-7.0,b\n{'9' * 30},c\n"}, {**ID_V, "key_type": "integer"},
            {"555": "a", "+555": "a", "555.0": "a", "-007": "b", "0" + "9" * 30: "c"}, ["x"]),
        "no integer": refused(
            {"t.csv": "id,v\n1,a\nx,b\n"}, {**ID_V, "key_type": "integer"}, "line 3", "key_type"),
        "ignore_case": loads(
            {"t.csv": "id,v\nStraße,a\nΣΟΦΌΣ,b\n"}, {**ID_V, "ignore_case": True},
            {"STRASSE": "a", "σοφός": "b"}),
        "composite": loads(
            campaigns, {"key": ["c", "g"], "value": "v"}, {"2057-6": "Women", "2057-1": "Men"},
            ["2057"], rows=2),
        "key_separator": loads(
            campaigns, {"key": ["g", "c"], "key_separator": "::"}, {"6::2057": {"v": "Women"}}),
        "parts that join alike": refused(
            {"t.csv": "a,b,v\nx-y,z,1\nx,y-z,2\n"}, {"key": ["a", "b"], "on_duplicate": "last"},
            "key_separator"),
        "empty parts": loads(
            {"t.csv": "c,g,v\nUS,CA,a\nUS,,b\n,X,c\n,,d\n"}, {"key": ["c", "g"], "value": "v"},
            {"US-CA": "a", "US-": "b", "-X": "c"}, rows=3, skipped=skipped(without_key=1)),
        "an empty part among integers": loads(
            {"t.csv": "c,g,v\n01,,a\n"}, {"key": ["c", "g"], "value": "v", "key_type": "integer"},
            {"1-": "a"}),
        "rows without a key": loads(
            {"a.json": '{"id":null,"v":1}\n{"v":2}\n{"id":1,"v":3}', "b.csv": 'id,v\n,4\n"",5\n'},
            ID_V, {"1": 3}, rows=1, skipped=skipped(without_key=4)),
        "no row has the key": refused(
            {"a.json": '{"id":1,"v":1}', "b.json": '{"code":2,"v":2}'}, ID_V, "b.json", "code"),
        "no header has the key": refused(
            {"t.csv": "advertiser_id,label\n1,a\n"}, {"key": "campaign"},
            "campaign", "advertiser_id", "label"),
    })


def test_values(start_daemon, tmp_path):
    rows = {"t.json": '{"id":001,"Name":"A", "tier": 1,"tags":["x",{"y":null}],"code":007}\n'
                      '{"id":002,"Name":null,"ok":true}\n{"id":3,"Name":""}'}
    parts = {"0.csv": "id,v\n1,a\n", "1.csv": "id,label\n2,b\n"}
    check(start_daemon, tmp_path, {
        "whole rows": loads(rows, {"key": "id"}, {
            "1": {"Name": "A", "tier": 1, "tags": ["x", {"y": None}], "code": "007"},
            "002": {"Name": None, "ok": True}}),
        "null and empty": loads(
            rows, {"key": " ID", "value": "name"}, {"2": None, "3": ""}, rows=3),
        "a column that a row lacks": loads(rows, {"key": "id", "value": "tier"}, {"2": None}),
        "columns": loads(
            rows, {"key": "id", "columns": ["tier", "ok"]}, {"1": {"tier": 1}, "3": {}}),
        "a key column as value": loads(rows, {"key": "id", "value": "id"}, {"3": 3}),
        "cells are text": loads(
            {"t.csv": "id,n,b,e\n1,1.10,true,\n"}, {"key": "id"},
            {"1": {"n": "1.10", "b": "true", "e": ""}}),
        "an exact name wins": loads(
            {"t.csv": "ID,id,V,v\na,b,c,d\n"}, ID_V, {"b": "d"}, ["a"]),
        "value column renamed": refused({"t.jsonl": '{"id":1,"label":"a"}\n'}, ID_V, "label"),
        "one file lacks the value": refused(parts, ID_V, "1.csv", '"v"', '"label"'),
        "a partial update": loads(parts, {**ID_V, "on_duplicate": "merge"}, {"1": "a", "2": None}),
        "a file of deletions": loads(
            {"0.csv": "id,v,op\n1,a,I\n2,b,I\n", "1.csv": "id,op\n2,D\n"},
            {**ID_V, "on_duplicate": "last", "delete_when": {"column": "op", "values": ["D"]}},
            {"1": "a"}, ["2"]),
        "columns from different files": loads(parts, {"key": "id", "columns": ["v", "label"]},
                                              {"2": {"label": "b"}}),
        "a column that no file has": refused(parts, {"key": "id", "columns": ["v", "lable"]},
                                             '"lable"', '"label"'),
        "unique_values": refused(
            {"t.csv": "id,v\n1,a\n2,a\n"}, {**ID_V, "unique_values": True}, "unique_values"),
    })


def test_a_number_keeps_its_spelling(start_daemon, tmp_path):
    replace_file(tmp_path / "t.json", '{"id":1,"v":[1.10, 1E+400, -0]}')
    daemon = start_daemon({"t": {"source": "t.json", **ID_V}})
    assert daemon.get("/v1/lookup/t/1").text.strip() == "[1.10,1E+400,-0]"


def test_duplicates(start_daemon, tmp_path):
    twice = {"t.csv": "id,v\n1,a\n2,c\n1,b\n"}
    merge = {"key": "id", "on_duplicate": "merge"}
    cleared = {"t.json": '{"id":"B","town":"Houston, TX","flaws":["one"]}\n'
                         '{"id":"B","flaws":"NULL"}'}
    check(start_daemon, tmp_path, {
        "reject": refused(twice, ID_V, '"1"', "line 2", "line 4", "on_duplicate"),
        "identical repeats": loads(
            {"t.json": '{"id":1,"a":1,"b":2}\n{"b":2,"id":1,"a":1}'}, {"key": "id"},
            {"1": {"a": 1, "b": 2}}, rows=1),
        "first": loads(twice, {**ID_V, "on_duplicate": "first"}, {"1": "a"}),
        "last": loads(
            twice, {**ID_V, "on_duplicate": "last"}, {"1": "b"}, skipped=skipped(duplicates=1)),
        "collect": loads(
            twice, {**ID_V, "on_duplicate": "collect"}, {"1": ["a", "b"], "2": ["c"]}, rows=2),
        "merge in name order": loads(
            {"1.json": '{"id":"1","team":"support"},\n\n{"id":"2","name":"B"}\n',
             "10.json": '{"id":4,"team":"support","at":"carpet"}\n{"id":"2","at":"RWC"}\n',
             "2.json": '{"id":"4","name":"D","team":"success"}\n{"id":"2","at":"Bellevue"}\n'},
            merge, {"4": {"name": "D", "team": "support", "at": "carpet"},
                    "2": {"name": "B", "at": "RWC"}, "1": {"team": "support"}}, rows=3),
        "merging empty cells": loads(
            {"t.csv": 'id,a,b\n1,x,y\n1,,""\n'}, merge, {"1": {"a": "x", "b": ""}}),
        "NULL is text": loads(cleared, merge, {"B": {"town": "Houston, TX", "flaws": "NULL"}}),
        "null_values": loads(
            cleared, {**merge, "null_values": ["NULL"]},
            {"B": {"town": "Houston, TX", "flaws": None}}),
    })


def test_json_files(start_daemon, tmp_path):
    rows = [{"id": 1, "v": "a"}, {"id": 2, "v": "b"}]
    both = {"1": "a", "2": "b"}
    check(start_daemon, tmp_path, {
        "an array": loads({"t": json.dumps(rows, indent=2)}, ID_V, both),
        "commas and CR": loads(
            {"t.txt": "".join(json.dumps(row) + ",\r" for row in rows)}, ID_V, both),
        "key to value": loads(
            {"t.json": '{\n  "0001": "Mug O\'Grog",\n  "0002": [2]\n}\n'}, {},
            {"0001": "Mug O'Grog", "0002": [2]}, ["1"], rows=2),
        "a key twice in one object": refused({"t.json": '{"a":1,"a":2}'}, {}, "on_duplicate"),
        "rows without key": refused(
            {"t.json": '{"id":"a","v":"x"}\n{"id":"b","v":"y"}\n'}, {}, "`key`", '"id", "v"'),
        "json_pairs": loads(
            {"t.json": '{"1":"x","2":"b"}\n{"1":"a"}'},
            {"format": "json_pairs", "on_duplicate": "last"}, both),
        "bad rows": loads(
            {"t.json": '{"id":1,"v":"a"}\n{"id":3,"v\n{"id":[4],"v":0}\n{"id":2,"v":"b"}'},
            {**ID_V, "max_bad_rows": 2}, both, rows=2, skipped=skipped(bad=2)),
        "bad rows count across files": refused(
            {"a.json": '{"id":1,"v":1}\nx', "b.json": "\n\ny"}, {**ID_V, "max_bad_rows": 1},
            "b.json line 3", "max_bad_rows"),
        "format": loads({"t.csv": json.dumps(rows)}, {**ID_V, "format": "json"}, both),
    })


def test_csv_files(start_daemon, tmp_path):
    one = {"1": "a"}
    latin = {"t.csv": "id,v\n1,café\n".encode("windows-1252")}
    wide = {"t.txt": "id\tv\r\n1\t語\r\n".encode("utf-16")}
    check(start_daemon, tmp_path, {
        "byte order mark": loads({"t.tsv": "\ufeffid\tv\n1\ta\n"}, ID_V, one),
        "quotes": loads(
            {"t.csv": 'id,v\n"a,b","x, y"\n2,"p\nq"\n3,5" disk\n'}, ID_V,
            {"a,b": "x, y", "2": "p\nq", "3": '5" disk'}, rows=3),
        "CRLF with the key last": loads({"t.csv": "v,id\r\na,1\r\n\r\n"}, ID_V, one, rows=1),
        "title and semicolons": loads(
            {"t.csv": 'Advertisers, all regions\n\nID ;V\n1;"a"\n;\n'}, ID_V, one, rows=1),
        "a header for each file": loads(
            {"a.csv": "id,v\n1,a\n", "b.tsv": "V\tId\nb\t2\n", "c.csv": "", "d.csv": "id,v\n"},
            ID_V, {"1": "a", "2": "b"}, rows=2),
        "no header": loads(
            {"t.csv": "p,7\nq,8\n"}, {**ID_V, "header": ["id", "v"]}, {"p": "7", "q": "8"}),
        "delimiter": loads({"t.csv": "id^v\n1^a\n"}, {**ID_V, "delimiter": "^"}, one),
        "as Druid reads it": loads(
            {"t.tsv": 'notes\nk||n\n1||"a||x\n2\n'},
            {"format": "tsv", "delimiter": "||", "quoting": False, "ragged_rows": True,
             "skip_lines": 1, "key_position": 1, "value_position": 2}, {"1": '"a', "2": None}),
        "short row": refused({"t.csv": "id,v\n1,a\n2\n"}, ID_V, "t.csv line 3"),
        "long row": refused({"t.csv": "id,v\n1,a,b\n"}, ID_V, "t.csv line 2"),
        "without key": refused({"t.csv": "sku,name\n1,a\n"}, {}, "`key`", '"sku", "name"'),
        "not UTF-8": refused(latin, ID_V, "line 2", "encoding"),
        "encoding": loads(latin, {**ID_V, "encoding": "windows-1252"}, {"1": "café"}),
        "UTF-16": refused(wide, ID_V, "encoding", "UTF-16"),
        "UTF-16 named": loads(wide, {**ID_V, "encoding": "UTF-16"}, {"1": "語"}),
    })


def test_compression_and_folders(start_daemon, tmp_path):
    first, more = b"id,v\n1,a\n", b"2,b\n"
    both = {"1": "a", "2": "b"}
    check(start_daemon, tmp_path, {
        "gzip members": loads({"t.csv.gz": gzip.compress(first) + gzip.compress(more)}, ID_V, both),
        "zstd by its bytes": loads(
            {"t.csv": zstandard.compress(first) + zstandard.compress(more)}, ID_V, both),
        "gzip cut short": refused({"t.csv.gz": gzip.compress(first)[:-6]}, ID_V, "t.csv.gz", "cut"),
        "zstd cut short": refused({"t.zst": zstandard.compress(first)[:-1]}, ID_V, "t.zst", "cut"),
        "parts and markers": loads(
            {"part-0.csv.gz": gzip.compress(first), "part-1.csv.gz": gzip.compress(b"id,v\n2,b\n"),
             "_SUCCESS": "", ".part-0.csv.gz.crc": "crc"}, ID_V, both, rows=2),
        "unfinished newest folder": loads(
            {"20240706/p.csv": "id,v\n1,done\n", "20240706/_SUCCESS": "",
             "20240707/p.csv": "id,v\n1,half\n"},
            {**ID_V, "select": "newest_folder"}, {"1": "done"}),
        "compressed twice": refused({"t.csv": gzip.compress(gzip.compress(first))}, ID_V, "twice"),
    })


@pytest.mark.parametrize("contents, rows", [
    ("Country, by region\n\nCountry,Code\nPeru,PE\n", {"Peru": {"Code": "PE"}}),
    ("Country, by region;\nCountry;Code\nPeru;PE\n", {"Peru": {"Code": "PE"}}),
    ("Country, Code\nPeru, PE\nCountry,XX\n", {"Peru": {"Code": "PE"}, "Country": {"Code": "XX"}}),
    ("Country\nCountry, Code\nPeru, PE\n", {"Peru": {"Code": "PE"}}),
])
def test_a_title_with_a_comma_is_told_from_a_header_with_spaces(start_daemon, tmp_path, contents,
                                                                rows):
    replace_file(tmp_path / "t.csv", contents)
    daemon = start_daemon({"t": {"source": "t.csv", "key": "Country"}})
    assert daemon.get("/v1/tables/t/rows", format="map").ok() == rows
