"""Comments, included files, environment variables, and checking a config."""
import json
import os
import subprocess

import pytest

from support.api import refused
from support.daemon import LOOKUPD, replace_file, wait_until


@pytest.fixture
def check(tmp_path):
    def run(config, *options, **env):
        path = replace_file(tmp_path / "c.json",
                            config if isinstance(config, str) else json.dumps(config))
        return subprocess.run([LOOKUPD, "--config", path, "--check", *options], text=True,
                              capture_output=True, env={**os.environ, **env})

    return run


def test_comments_and_trailing_commas(start_daemon, tmp_path):
    config = replace_file(tmp_path / "c.json", r"""// It's "ours
        {"tables": { /* "old": {
                     }, **/
           "t": {"map": {"url": "http://h/*a*/", // not in a string
                         "q\"//": [1.10, /**/ ], "c": ",]",},
                 "description": "a \\", },//
        },}  // the end""")
    daemon = start_daemon(arguments=["--config", config])
    assert daemon.post("/v1/lookup/t", ["url", 'q"//', "c"]).text == '["http://h/*a*/",[1.10],",]"]'


@pytest.mark.parametrize("config, said", [
    ('{\n/* open', "line 2"), ('/* a\nb */ {\n"threads" 1}', "line 3"),
    ('{"listen": [,]}', "line 1"),
    ({"include": "absent"}, "absent"), ({"state_dir": "${UNSET_FOR_TESTS}"}, "UNSET_FOR_TESTS"),
    ({"state_dir": "${HOME"}, "$${"), ({"state_dir": "${A:-b}"}, "$${"),
    ({"tokens": {}}, "list"), ({"tokens": [{"name": "a"}]}, "`file`"),
    ({"tokens": [{"name": "a", "file": "c.json", "tables": []}]}, "empty"),
    ({"tokens": [{"name": "a", "file": "c.json"}, {"name": "b", "file": "c.json"}]}, "its own"),
    ({"listen": "tls:127.0.0.1:0"}, "certificate_file"), ({"tls": {}}, "certificate_file"),
    ({"bananas": 1}, "lookupd.json(5)"),
])
def test_mistakes_are_named(check, config, said):
    checked = check(config)
    assert checked.returncode == 2 and said in checked.stderr


def test_all_mistakes_are_reported_at_once(check, tmp_path):
    replace_file(tmp_path / "d/broken.json", "{\n\n")
    replace_file(tmp_path / "d/fine.json", '{"map": {}}')
    replace_file(tmp_path / "d/twice.json", '{"map": {}}')
    replace_file(tmp_path / "d/wrong.json", '{"sorce": "t.csv", "poll": 5}')
    checked = check({
        "thread": 1, "limits": {"body": "big", "keys": -1}, "s3": {"region": 5}, "include": "d",
        "token_file": "absent", "listen": "7070",
        "tables": {"a": {"source": "t.csv", "kye": "id", "headers": {"A": "${UNSET_FOR_TESTS}"}},
                   "b": {"source": "t.csv", "key": "id", "reverse": True}, "twice": {"map": {}}}})
    lines = checked.stderr.splitlines()
    said = ['"threads"', "limits: body", "limits: keys", "s3: region", "token_file", "listen",
            'table "a": unknown setting "kye"', "UNSET_FOR_TESTS", 'table "b"',
            "broken.json: line 3", '"twice" twice', 'wrong.json: table "wrong": unknown',
            '"wrong": poll']
    assert checked.returncode == 2 and len(lines) == len(said), lines
    assert [text for text, line in zip(said, lines) if text not in line] == []


def test_included_tables_follow_their_folder(start_daemon, tmp_path):
    replace_file(tmp_path / "tables.d/names.csv", "id,v\n1,a\n")
    replace_file(tmp_path / "tables.d/v1.2.json",
                 '{"$schema": "s", "source": "names.csv", "key": "id", /* c */}')
    for ignored in (".hidden.json", "t.json~", "t.json.dpkg-old", "README.md"):
        replace_file(tmp_path / "tables.d" / ignored, "not JSON")
    daemon = start_daemon({"own": {"map": {"1": "b"}}}, include="tables.d")
    assert daemon.lookup("v1.2", "1") == {"v": "a"}

    broken = replace_file(tmp_path / "tables.d/new.json", '{"mpa": {}, "pol": 1}')
    daemon.hang_up()
    wait_until(lambda: "the old config stays" in daemon.log)
    assert '"mpa"' in daemon.log and '"pol"' in daemon.log
    replace_file(broken, '{"map": {"1": 1.10}}')
    (tmp_path / "tables.d/v1.2.json").unlink()
    daemon.hang_up()
    daemon.wait_for_value("new", "1", 1.1)
    assert [status["name"] for status in daemon.statuses()] == ["new", "own"]


def test_variables_are_expanded_only_in_config_files(start_daemon, tmp_path):
    replace_file(tmp_path / "eu/${X}-$5.csv", "id,v\n1,a\n")
    daemon = start_daemon({"t": {"source": "${REGION}/$${X}-$5.csv", "key": ["${KEY}"],
                                 "poll": "${POLL}", "description": "${NESTED}"},
                           "m": {"map": {"${KEY}": "${UNSET_FOR_TESTS}"}}},
                          env={"REGION": "eu", "KEY": "id", "POLL": "1s", "NESTED": "${KEY}"})
    assert daemon.lookup("t", "1") == {"v": "a"}
    assert daemon.lookup("m", "${KEY}") == "${UNSET_FOR_TESTS}"
    defined = daemon.admin("PUT", "/v1/tables/h", {"map": {"1": 1}, "description": "${POLL}"})
    assert defined.ok()["description"] == daemon.restart().status("h")["description"] == "${POLL}"


@pytest.mark.parametrize("source, value", [
    ("/nowhere/${SECRET}/t.csv", "hunter2"),
    ("/nowhere/x${SECRET}x.csv", 'hunter2 "é'),
    ("${SECRET}", "/nowhere/hunter2/" + "long/" * 40),
    ("http://127.0.0.1:9/${SECRET}/t.csv", "hunter2%2Bmore"),
    ("${SECRET}", "http://user:password@127.0.0.1:9/hunter2/t.csv?a=b"),
    ("http://127.0.0.1:9/${SECRET}", "hunter2/t.csv?format=csv"),
    ("s3://bucket/${SECRET}/", "hunter2 + more"),
])
def test_a_variables_value_is_never_shown(start_daemon, source, value):
    daemon = start_daemon({"t": {"source": source, "key": "id", "s3": {"anonymous": True}}
                           if source.startswith("s3") else {"source": source, "key": "id"}},
                          env={"SECRET": value})
    assert daemon.status("t")["error"] and "${SECRET}" in daemon.status("t")["source"]
    daemon.assert_keeps_secret("hunter2")


def test_a_message_that_is_cut_shows_no_part_of_a_value(check):
    tables = {f"quoted{size}": {"source": "t.csv", "format": "a" * size + "${SECRET}"}
              for size in range(130, 155, 3)}
    assert "hunt" not in (said := check({"tables": tables}, SECRET="hunter2" * 4).stderr)
    assert '${SECRET}..."' in said
    tables = {f"path{size}": {"source": "/nowhere" + "/a" * size + "/${SECRET}", "key": "id"}
              for size in range(490, 510, 3)}
    assert "hunt" not in (said := check({"tables": tables}, "--load", SECRET="hunter2" * 4).stderr)
    assert "${SECRET}..." in said


def test_a_mistake_shows_no_value_and_a_lookup_confirms_none(check, start_daemon):
    checked = check({"token_file": "${SECRET}", "listen": "${SECRET}"}, SECRET="hunter2")
    assert checked.stderr.count("${SECRET}") == 2 and "hunter2" not in checked.stderr
    daemon = start_daemon({"t": {"map": {"1": 1}, "description": "${SECRET} hunter22"}},
                          env={"SECRET": "hunter2"})
    assert daemon.status("t")["description"] == "${SECRET} hunter22"
    refused(daemon.get("/v1/lookup/t/hunter2"), 404, "key_not_found", '"hunter2"')


def test_a_check_with_load_tries_every_table_and_leaves_nothing(check, tmp_path):
    replace_file(tmp_path / "t.csv", "id,v\n1,a\n2,a\n")
    replace_file(tmp_path / "people/20240707/part.tsv", "ab\t1,2\n")
    (tmp_path / "tmp").mkdir()
    good = {"t": {"source": "t.csv", "key": "id", "publish": "out"},
            "s": {"source": "people", "kind": "segments"}}
    bad = {"repeats": {"source": "t.csv", "key": "v"},
           "small": {"source": "t.csv", "key": "id", "min_rows": 3},
           "gone": {"source": "gone.csv", "key": "id", "required": False}}

    def run(tables, *options):
        return check({"state_dir": "state", "tables": tables}, *options,
                     TMPDIR=str(tmp_path / "tmp"))

    passed = run(good, "--load")
    assert (passed.returncode, passed.stderr) == (0, "")
    assert passed.stdout.startswith("t: 2 rows") and passed.stdout.endswith("ok: 2 tables\n")
    assert run({**good, **bad}).returncode == 0
    failed = run({**bad, **good}, "--load")
    assert failed.returncode == 1 and "s: 1 row," in failed.stdout
    assert [line.split(": ")[1] for line in failed.stderr.splitlines()] == [
        'table "repeats"', 'table "small"', 'table "gone"', "3 of 5 tables did not load"]
    assert not [*tmp_path.glob("state"), *tmp_path.glob("out"), *tmp_path.glob("tmp/*")]
