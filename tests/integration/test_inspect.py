import gzip
import json
import os
import pathlib
import re
import subprocess

import pytest

from support.daemon import LOOKUPD, replace_file
from support.web_mock import Reply


def inspect(folder, *arguments, **options):
    return subprocess.run([LOOKUPD, "inspect", *arguments], cwd=folder, capture_output=True,
                          text=True, **{"input": "", **options})


@pytest.mark.parametrize("name, contents, options, findings, key, answer", [
    ("skus.csv", "Stock, by day;;\nname;tier;sku\nMug;1;0001\nIdol;1;0002\n", [],
     ['Format: csv, split at ";"', "Rows: 2", '"tier" text 2 no "1"',
      'Could be the key: "name", "sku"'], "0002", {"name": "Idol", "tier": "1"}),
    ("part-0", gzip.compress(b'[{"id":1,"tags":["a"]},\n{"id":2,"tags":["b"]}]'), [],
     ["Format: json Rows: 2", '"tags" nested', 'Could be the key: "id" This'], "2", ["b"]),
    ("map.json", '{"a": 1, "b": 2, "c": 2}', [], ["json, key to value", "Rows: 3"], "c", 2),
    ("t.tsv", "c\tg\tv\n1\t1\ta\n1\t2\ta\n2\t1\ta\n", [], ['"c" with "g"'], "1-2", "a"),
    ("t.csv", "user,tag\n1,a\n1,b\n2,a\n", [], ["no column is unique"], "1", ["a", "b"]),
    ("t.csv", b"1,caf\xe9\nshort\n2,b\n",
     ["--header", "id,v", "--encoding", "latin1", "--max-bad-rows", "1"],
     ["Rows: 2, and 1 malformed"], "1", "café"),
    ("t.csv", "1001,Acme\n1002,Foo", [], ["Rows: 2", "looks like data"], "1001", "Acme"),
    ("t.txt", "1|Acme|10\n2|Zed\\|Co|", [], ["Rows: 2", "`escape` is a guess"], "2",
     {"column2": "Zed|Co", "column3": ""}),
    ("t.csv", "land,2020,2021\nPeru,1,2\n", [], ["Rows: 1"], "Peru", {"2020": "1", "2021": "2"}),
    ("t.csv", "id,v\n101.0,a\n102.0,b\n", [], ["`key_type`"], "101", "a"),
    ("t.json", '{"n":2,"x":[{"a":1}],"data":[{"id":1,"v":"a"},{"id":2,"v":"b"}]}', [],
     ["Rows: 2", '"data", "x"'], "2", "b"),
    ("t.json", '{"a":[{"x":1}],"b":[{"x":2}],"c":[]}', [], ["key to value"], "b", [{"x": 2}]),
    ("t.csv", "a,b,n\n1,x,2\n1,y,3\nTotal\n",
     ["--key", "a", "--skip-footer=1", "--on_duplicate", "last", "--types", "n=number",
      "--no-quoting", "--settings", '{"value": "n"}'],
     ["Rows: 2"], "1", 3),
    ("t.csv", "id,${v}\n1,a\n", [], ['"$${v}"'], "1", "a"),
])
def test_the_printed_config_serves_the_file(start_daemon, tmp_path, name, contents, options,
                                            findings, key, answer):
    replace_file(tmp_path / "data" / name, contents)
    run = inspect(tmp_path / "data", *options, name)
    assert run.returncode == 0, run.stderr
    for finding in findings:
        assert finding in re.sub(r"\s+", " ", run.stdout)
    tables = json.loads(run.stdout[run.stdout.index('{"tables"'):])["tables"]
    assert start_daemon(tables).lookup(name.split(".")[0], key) == answer


@pytest.mark.parametrize("contents, arguments, status, message", [
    ("id,v\n1,a\n2\n", ["t.csv"], 1, "t.csv line 3"),
    ("id,v\n", ["t.csv"], 1, "no rows"),
    (gzip.compress(b"id,v\n1,a\n")[:-3], ["t.csv"], 1, "t.csv: the compressed data is cut"),
    ("", ["other.csv"], 1, "does not exist"),
    ("", ["--skip-lines", "x", "t.csv"], 2, "skip_lines"),
    ("", [], 2, "name one file"),
    ("", ["--colour", "t.csv"], 2, "--colour"),
    ("", ["--format", "xml", "t.csv"], 2, "json, csv"),
])
def test_failures_name_their_cause(tmp_path, contents, arguments, status, message):
    replace_file(tmp_path / "t.csv", contents)
    run = inspect(tmp_path, *arguments)
    assert (run.returncode, run.stdout) == (status, "")
    assert message in run.stderr


def test_a_config_that_does_not_load_says_so(tmp_path):
    replace_file(tmp_path / "t.json", '{"id":01,"v":1}\n{"id":1,"v":2}\n')
    run = inspect(tmp_path, "t.json")
    assert run.returncode == 1
    assert "does not load it yet" in run.stdout and "on_duplicate" in run.stdout


def findings_of(folder, *arguments, **options):
    return json.loads(inspect(folder, "--json", *arguments, **options).stdout)


def test_a_folder_and_standard_input(tmp_path):
    replace_file(tmp_path / "parts" / "a.csv", "id,v,w\n1,a,x\n")
    replace_file(tmp_path / "parts" / "b.csv", "id,v\n2,b\n(1 row)\n")
    found = findings_of(tmp_path, "parts")
    assert (found["files"], found["rows"], found["table"]["skipped"]["not_data"]) == (2, 2, 1)
    assert found["sample"] == [{"id": "1", "v": "a", "w": "x"}, {"id": "2", "v": "b"}]

    (tmp_path / "scratch").mkdir()
    found = findings_of(tmp_path, "-", input='{"id":1.10,"v":null}\n{"id":2}',
                        env={**os.environ, "TMPDIR": str(tmp_path / "scratch")})
    assert found["sample"][0] == {"id": "1.10", "v": None} and found["error"] is None
    assert not list((tmp_path / "scratch").iterdir())


def test_a_prefix_in_s3_and_a_url(tmp_path, bucket, start_web):
    bucket.put("skus/a.csv", "id,v\n1,a\n")
    bucket.put("skus/notes.txt", "no table")
    found = findings_of(tmp_path, "--s3", f"endpoint={bucket.endpoint}", "--match", ".*csv",
                        bucket.url("skus/"), env={**os.environ, **bucket.env})
    assert (found["error"], found["settings"]["key"], found["rows"]) == (None, "id", 1)

    web = start_web(lambda request: Reply(body=b'{"sellers":[{"id":1,"v":"a"}]}'))
    found = findings_of(tmp_path, f"{web.url}/sellers.json")
    assert (found["error"], found["settings"]["rows_at"]) == (None, "sellers")


def test_a_delta_table(tmp_path):
    found = findings_of(tmp_path, pathlib.Path(__file__).parent / "warehouse/samples/delta")
    assert (found["format"], found["rows"], found["settings"]["key"]) == ("delta", 5, "id")
    assert found["error"] is None


def test_a_wrong_key_still_shows_the_columns(tmp_path):
    replace_file(tmp_path / "t.csv", "id,v\n1,a\n")
    found = findings_of(tmp_path, "--key", "di", "--columns", "v", "t.csv")
    assert [column["name"] for column in found["columns"]] == ["id", "v"]
    assert found["settings"]["key"] == "di" and "key" in found["error"]["settings"]


def test_a_segment_table(tmp_path):
    replace_file(tmp_path / "s" / "20240707" / "p", "9f86d081\t12,40\n")
    replace_file(tmp_path / "s" / "20240707" / "_SUCCESS", "")
    run = inspect(tmp_path, "--kind", "segments", "s")
    assert run.returncode == 0 and "Rows:   1" in run.stdout


def test_a_file_cannot_drive_the_terminal(tmp_path):
    replace_file(tmp_path / "t.csv", "id,\x1b[2Jv\n1,\x1b[31m\n")
    run = inspect(tmp_path, "t.csv")
    assert run.returncode == 0 and "\x1b" not in run.stdout
