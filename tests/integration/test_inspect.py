import gzip
import json
import re
import subprocess

import pytest

from support.daemon import LOOKUPD, replace_file


def inspect(folder, *arguments):
    return subprocess.run([LOOKUPD, "inspect", *arguments], cwd=folder, capture_output=True,
                          text=True, stdin=subprocess.DEVNULL)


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
    ("", ["other.csv"], 1, "No such file"),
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


def test_a_file_cannot_drive_the_terminal(tmp_path):
    replace_file(tmp_path / "t.csv", "id,\x1b[2Jv\n1,\x1b[31m\n")
    run = inspect(tmp_path, "t.csv")
    assert run.returncode == 0 and "\x1b" not in run.stdout
