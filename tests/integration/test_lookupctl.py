"""The verbs that read and steer a daemon."""
import contextlib
import json
import os
import pty
import re
import subprocess
import tty

import pytest

from support.client import SKUS, ctl, upload
from support.daemon import ADMIN_TOKEN, LOOKUPCTL, ROOT, replace_file

ADMIN = {"LOOKUP_TOKEN": ADMIN_TOKEN}


def test_every_verb_and_option_has_help_and_is_in_the_manual():
    manual = (ROOT / "docs/lookupctl.md").read_text()
    verbs = re.findall(r"^  (\S+)", ctl("--help").out, re.M)
    assert {"get", "enrich", "count"} < set(verbs)
    for verb in verbs:
        text = ctl(verb, "--help").out
        assert f"lookupctl {verb}" in text.split("Example:")[1]
        for word in (verb, *re.findall(r"^  (--\S+)", text, re.M)):
            assert f"`{word}" in manual


@pytest.mark.parametrize("arguments, cause", [
    ((), "name a verb"), (("fetch",), "fetch"), (("inspect", "f"), "lookupd inspect"),
    (("get", "t"), "TABLE KEY"), (("get", "t", "k", "--colour"), "--colour"),
    (("get", "t", "-5"), "put --"), (("versions", "a", "b"), "too many"),
    (("count",), "--by"), (("count", "--by"), "needs a value"),
    (("count", "--by", "a", "--min", "-1"), "--min"),
    (("export", "t", "--url", "unix:a", "--url", "unix:b"), "only once"),
    (("status", "--timeout", "soon"), "--timeout"),
    (("extract", "--path", "/a", "--where", "pid"), "PARAM=VALUE"),
    (("enrich", "t", "--key", "k", "--default", "x", "--keep-missing"), "not both"),
    (("enrich", "t", "--key", "k", "--version", "v", "--at", "ts"), "not both"),
])
def test_wrong_usage_names_its_cause(arguments, cause):
    assert cause in ctl(*arguments, status=2).err


def test_get(start_daemon, tmp_path):
    odd = {"a/../b ?%": "two\nlines", "-5": None, "n": 1.5}
    daemon = start_daemon({"t": upload(tmp_path, SKUS | odd)})
    assert ctl("--url", daemon.url, "get", "t", "0001", "0002").out == "Mug O'Grog\nRed Herring\n"
    assert ctl("get", "t", "--", *odd, daemon=daemon).out == "two\\nlines\nnull\n1.5\n"
    missed = ctl("get", "t", "x", "0003", daemon=daemon, status=1)
    assert missed.out == "\nRoot Beer\n" and '"x"' in missed.err
    assert ctl("get", "t", "x", "0003", "--json", daemon=daemon, status=1).out == (
        'null\n"Root Beer"\n')
    assert ctl("get", "t", "x", "--default", "?", daemon=daemon).out == "?\n"
    assert ctl("get", "t", "x", "--keep-missing", daemon=daemon).out == "x\n"
    assert "table_not_found" in ctl("get", "u", "x", daemon=daemon, status=2).err
    assert "nope" in ctl("get", "t", "n", "--column", "nope", daemon=daemon, status=2).err
    assert "cannot connect" in ctl("get", "t", "x", "--url", f"unix:{tmp_path}/none", status=2).err


def test_status_and_health(start_daemon, tmp_path):
    daemon = start_daemon({"t": upload(tmp_path, SKUS)})
    head, row = ctl("status", daemon=daemon).out.splitlines()
    assert row.split()[:4] == ["t", "ready", daemon.status("t")["version"], "6"]
    assert head.index("STATE") == row.index("ready")
    assert json.loads(ctl("status", "--json", daemon=daemon).out)["tables"][0]["rows"] == 6
    assert json.loads(ctl("status", "t", "--json", daemon=daemon).out)["name"] == "t"
    assert ctl("health", daemon=daemon).out.startswith("LOOKUPD OK")

    replace_file(tmp_path / "t.json", "{broken")
    message = daemon.wait_for_status("t", lambda status: status["error"])["error"]["message"]
    assert message in ctl("status", daemon=daemon).out
    assert message in ctl("health", daemon=daemon, status=1).out
    assert message in ctl("reload", "t", daemon=daemon, env=ADMIN, status=1).out

    empty = start_daemon({"t": {"source": "t.json", "key": "id"}})
    assert "CRITICAL" in ctl("health", daemon=empty, status=2).out
    assert "CRITICAL" in ctl("health", "--url", f"unix:{tmp_path}/none", status=2).out
    assert "UNKNOWN" in ctl("health", "--token-file", tmp_path / "no", daemon=daemon, status=3).out
    ctl("health", "--wrong", status=3)


def test_history_and_export(start_daemon, tmp_path):
    daemon = start_daemon({"t": upload(tmp_path, {"a": "old"})})
    old = daemon.status("t")["version"]
    assert f"no version before {old}" in ctl("diff", "t", daemon=daemon, status=1).err
    upload(tmp_path, {"a": "new"})
    new = daemon.reload("t")["version"]

    listed = ctl("versions", "t", daemon=daemon).out.splitlines()
    assert [line.split()[0] for line in listed] == ["VERSION", new, old]
    assert json.loads(ctl("diff", "t", daemon=daemon).out) == {
        "key": "a", "change": "changed", "before": "old", "after": "new"}
    for versions in ((new, old), ("--from", new, "--to", old)):
        assert json.loads(ctl("diff", "t", *versions, daemon=daemon).out)["after"] == "old"
    assert ctl("export", "t", daemon=daemon).out == '{"id":"a","v":"new"}\n'
    assert ctl("export", "t", "--format", "tsv", "--version", old, daemon=daemon).out == "a\told\n"
    assert ctl("export", "t", "--format", "xml", daemon=daemon, status=1).out == ""
    with open("/dev/full", "w") as full:
        assert subprocess.run([LOOKUPCTL, "export", "t", "--url", daemon.url], stdout=full,
                              stderr=subprocess.DEVNULL).returncode == 1


def test_a_fleet(start_daemon, tmp_path):
    table = upload(tmp_path, {"a": "old"}) | {"poll": "1h"}
    first, second = start_daemon({"t": table}), start_daemon({"t": table})
    fleet = ("--url", first.url, "--url", second.url)
    old = first.status("t")["version"]
    assert ctl("status", *fleet).out.count(old) == 2

    upload(tmp_path, {"a": "new"})
    first.reload("t")
    split = ctl("status", "--json", *fleet, status=1)
    assert not json.loads(split.out)["agree"] and f"{second.url} has {old}" in split.err
    ctl("reload", "t", *fleet, env=ADMIN)
    assert second.lookup("t", "a") == "new"

    ctl("pin", "t", old, *fleet, status=1)
    assert ctl("pin", "t", old, *fleet, env=ADMIN).out.count("ready, pinned") == 2
    assert [first.lookup("t", "a"), second.lookup("t", "a")] == ["old", "old"]
    ctl("unpin", "t", *fleet, env=ADMIN)
    assert [first.lookup("t", "a"), second.lookup("t", "a")] == ["new", "new"]

    down = ctl("pin", "t", "--url", f"unix:{tmp_path}/none", *fleet, env=ADMIN, status=1)
    assert "cannot connect" in down.err and second.status("t")["pinned"]
    larger = start_daemon({"t": table, "u": {"map": SKUS}})
    assert "no such table" in ctl("status", *fleet, "--url", larger.url, status=1).err


def test_segment_tables(start_daemon, tmp_path):
    replace_file(tmp_path / "people/20240707/part", "aa\t1,2\nbb\t2,3\naa\t2\n")
    daemon = start_daemon({"p": {"kind": "segments", "source": "people/"}})
    assert ctl("audience", "p", "--all", "2", daemon=daemon).out == "2\n"
    assert ctl("audience", "p", "--any", "1,3", "--none", "3", "--members", daemon=daemon).out == (
        "aa\n")
    assert "99" in ctl("audience", "p", "--all", "99", daemon=daemon, status=1).err
    rows = [json.loads(line) for line in ctl("export", "p", daemon=daemon).out.splitlines()]
    assert {"id": "aa", "key": daemon.lookup("p", "aa")["key"], "entries": 2, "total_segments": 3,
            "unique_segments": 2} in rows


def on_terminal(*arguments, input=b""):
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    subprocess.run([LOOKUPCTL, *arguments], input=input, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece
    return shown.decode()


def test_data_cannot_drive_a_terminal(start_daemon):
    nasty = "é\x1b[2J\x9b1m\x07\rx"
    daemon = start_daemon({"t": {"map": {"k": nasty}}})
    url = ("--url", daemon.url)
    for shown in (on_terminal("get", "t", "k", *url), on_terminal("get", "t", nasty, *url),
                  on_terminal("export", "t", "--format", "csv", *url),
                  on_terminal("enrich", "t", "--key", "k", *url, input=nasty.encode() + b"\x9b"),
                  on_terminal("count", "--by", "k", input=json.dumps({"k": nasty}).encode())):
        assert "é" in shown and "[2J" in shown
        assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", shown.replace("\r\n", "\n"))
    assert "\x1b[2J" in ctl("get", "t", "k", daemon=daemon).out
