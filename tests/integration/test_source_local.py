"""Local files and folders, as a running daemon sees them."""
import datetime
import os
import shutil
import subprocess
import time

import pytest

from support.daemon import replace_file, wait_until
from support.sources import csv, table, wait_for_error, wait_for_recovery


def test_a_file_is_followed_however_it_is_changed(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", csv("a"))
    daemon = start_daemon({"t": table(path)})

    before = path.stat()
    path.write_text(csv("b"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    daemon.wait_for_value("t", "1", "b")

    for value in "cd":
        (tmp_path / "link").symlink_to(replace_file(tmp_path / value, csv(value)))
        (tmp_path / "link").replace(path)
        daemon.wait_for_value("t", "1", value)

    path.unlink()
    assert wait_for_error(daemon, "t", "does not exist")["code"] == "source_missing"
    assert daemon.lookup("t", "1") == "d"
    replace_file(path, csv("e"))
    wait_for_recovery(daemon, "t", "e")


def test_a_change_waits_until_it_has_settled(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", csv("a"))
    daemon = start_daemon({"patient": table(path, settle="1h"),
                           "usual": table(path, settle=None, poll="1h")})
    replace_file(path, csv("b"))
    assert "settle" in daemon.reload("patient")["waiting"]
    assert daemon.lookup("patient", "1") == "a"
    assert not daemon.reload("usual")["waiting"]
    assert daemon.lookup("usual", "1") == "b"


def as_user(number):
    """The one capability lets it into the test's folders. It gives no right to a lease."""
    if os.geteuid() != 0:
        pytest.skip("only root can run programs as other users")
    return ["setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups",
            "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]


@pytest.fixture(params=["one user", "two users"])
def users(request):
    """What to put before the daemon's command, and before the writer's."""
    return (as_user(61001), as_user(61002)) if request.param == "two users" else ([], [])


class Export(subprocess.Popen):
    """`export > path`, which pauses after each `send` and ends with the `with` block."""

    def __init__(self, user, path):
        super().__init__([*user, "tee", path], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         bufsize=0)
        self.path = path
        self.size = 0

    def send(self, text):
        self.size += self.stdin.write(text.encode())
        wait_until(lambda: self.path.exists() and self.path.stat().st_size == self.size)

    def finish(self):
        self.communicate()


def wait_for_open_writer(daemon, name):
    return daemon.wait_for_status(name, lambda status: "open" in (status["waiting"] or ""))


@pytest.mark.threads
def test_a_file_waits_while_its_writer_has_it_open(start_daemon, tmp_path, users):
    path = replace_file(tmp_path / "t/a.csv", csv("old"))
    os.utime(path, (1, 1))
    tables = {"file": table(path, settle=None), "folder": table(path.parent, settle=None)}
    daemon = start_daemon({**tables, "never_closed": table(path, settle="100ms")}, wrapper=users[0])
    for name in tables:
        daemon.wait_for_value(name, "1", "old")
    daemon.restart()

    with Export(users[1], path) as export:
        export.send("id,v\n1,Advert")
        daemon.wait_for_value("never_closed", "1", "Advert")
        time.sleep(1.2)  # past the usual `settle`
        for name in tables:
            assert 'a writer still has "a.csv" open' in daemon.reload(name)["waiting"]
            assert daemon.lookup(name, "1") == "old"
        export.send("iser\n")
        export.finish()
    for name in tables:
        daemon.wait_for_value(name, "1", "Advertiser")
        assert not daemon.status(name)["waiting"]


@pytest.mark.parametrize("first", ["writer", "daemon"])
def test_the_first_load_waits_for_the_writer_too(start_daemon, tmp_path, users, first):
    path = tmp_path / "t/a.csv"
    path.parent.mkdir()

    def start():
        return start_daemon({"file": table(path, settle=None, poll="1h"),
                             "folder": table(path.parent, settle=None)},
                            wrapper=users[0], wait=False)

    if first == "daemon":
        daemon = start()
        wait_for_error(daemon, "file", "does not exist")
    with Export(users[1], path) as export:
        export.send("id,v\n1,Ad")
        if first == "writer":
            daemon = start()
            daemon.wait_for_status("file", lambda status: status["waiting"])
        export.send("vert")
        for name in ("file", "folder"):
            assert wait_for_open_writer(daemon, name)["version"] is None
        export.send("iser\n")
        export.finish()
    for name in ("file", "folder"):
        daemon.wait_for_value(name, "1", "Advertiser")


def test_a_fresh_file_of_an_unseen_writer_loads_in_the_end(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", csv("a"))
    daemon = start_daemon({"t": table(path, settle=None)}, wrapper=as_user(61001), wait=False)
    daemon.wait_for_value("t", "1", "a")
    loaded_at = datetime.datetime.fromisoformat(daemon.status("t")["loaded_at"])
    assert loaded_at.timestamp() - path.stat().st_mtime > 4


def test_parts_that_go_while_their_marker_stays_are_missed(start_daemon, tmp_path):
    parts = [replace_file(tmp_path / f"t/part-{i}.csv", csv("a", [i])) for i in range(10)]
    replace_file(tmp_path / "t/_SUCCESS", "")
    daemon = start_daemon({"t": table(tmp_path / "t")})
    parts[3].unlink()
    parts[7].unlink()
    for allowance in range(3):
        assert 'files are missing since "_SUCCESS"' in daemon.reload("t")["waiting"]
        assert daemon.batch("t", ["3", "7"]) == ["a", "a"]
        daemon.config["tables"]["t"]["max_bad_rows"] = allowance
        daemon.write_config()
        daemon.restart()
    (tmp_path / "t/_SUCCESS").touch()
    daemon.wait_for_value("t", "3", None)


def test_a_job_that_overwrites_its_folder_is_awaited_across_a_restart(start_daemon, tmp_path):
    out = tmp_path / "out"
    replace_file(out / "part-0.csv", csv("a"))
    (out / "_SUCCESS").touch()
    daemon = start_daemon({"t": table(out)})
    daemon.stop()

    shutil.rmtree(out)
    replace_file(out / "part-0.csv", csv("b"))
    daemon.start()
    assert "_SUCCESS" in daemon.reload("t")["waiting"]
    assert daemon.lookup("t", "1") == "a"

    replace_file(out / "part-1.csv", csv("b", ["2"]))
    replace_file(out / "part-2.csv", "")
    (out / "_SUCCESS").touch()
    daemon.wait_for_value("t", "2", "b")


def test_an_emptied_folder_is_an_error_and_no_empty_table(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t/a.csv", csv("a"))
    daemon = start_daemon({"t": table(path.parent, min_rows=0)})
    path.unlink()
    assert wait_for_error(daemon, "t", "no data files")["code"] == "source_missing"
    assert daemon.lookup("t", "1") == "a"
