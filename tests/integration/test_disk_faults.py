"""A disk that is full, nearly full or read-only is reported, and serving goes on."""
import contextlib
import pathlib
import resource
import subprocess

import pytest

from support.daemon import replace_file, wait_until
from support.editions import (ON_REQUEST, apply_config, edition, moment, pin, publish, served,
                              table_folder, versions)

MIB = 1 << 20


def with_mount(command):
    """A wrapper that runs the daemon with a mount that only it sees."""
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", "/mnt"],
                      capture_output=True).returncode:
        pytest.skip("this user may not make mount namespaces")
    return ["unshare", "-rm", "sh", "-c", f'{command} && exec "$@"', "sh"]


def test_a_named_directory_that_cannot_be_made_is_reported(start_daemon, tmp_path):
    replace_file(tmp_path / "t.csv", edition(1))
    daemon = start_daemon({"t": ON_REQUEST}, state_dir="t.csv/state")
    assert daemon.wait_for_status("t", lambda status: status["version"])["error"]["code"] == "disk"
    assert served(daemon) == 1
    assert daemon.get("/v1/health").status == 503
    assert daemon.admin("PUT", "/v1/tables/new", {"map": {"k": "v"}}).error["code"] == "disk"
    assert daemon.get("/v1/tables/new").status == 404


def test_a_full_disk_is_reported_and_outlived(saved, tmp_path):
    def limit_files_to(size):
        hard = resource.prlimit(saved.process.pid, resource.RLIMIT_FSIZE)[1]
        resource.prlimit(saved.process.pid, resource.RLIMIT_FSIZE, (size or hard, hard))

    limit_files_to(32768)
    ids = []
    for number in (2, 3):
        replace_file(tmp_path / "t.csv", edition(number, 5000))
        status = saved.reload("t")
        assert (status["error"]["code"], served(saved)) == ("disk", number)
        ids.append(status["version"])
    assert saved.get("/v1/health").status == 503
    assert served(saved, version=ids[0]) == 2
    assert pin(saved, ids[0]).error["code"] == "disk"
    assert (saved.status("t")["pinned"], served(saved)) == (None, 3)

    limit_files_to(None)
    wait_until(lambda: saved.get("/v1/health").status == 200)
    (tmp_path / "t.csv").unlink()
    saved.kill()
    assert (served(saved.start()), served(saved, version=ids[0])) == (3, 2)


def test_a_pin_that_cannot_be_written_changes_nothing(saved):
    first = saved.status("t")["version"]
    publish(saved, 2)
    (table_folder(saved) / "ledger.tmp").mkdir()
    assert pin(saved, first).error["code"] == "disk"
    assert (saved.status("t")["pinned"], served(saved)) == (None, 2)


def test_a_removal_that_cannot_be_written_is_not_taken_for_service(saved):
    blocker = table_folder(saved) / "ledger.tmp"
    blocker.mkdir()
    ledger = blocker.with_name("ledger").rename(blocker.with_name("out of reach"))
    table = saved.config["tables"].pop("t")
    saved.config["tables"]["other"] = {"map": {"k": "v"}}
    apply_config(saved)
    removed = moment()
    saved.stop()
    blocker.rmdir()
    ledger.rename(blocker.with_name("ledger"))
    saved.config["tables"]["t"] = table
    saved.write_config()
    replace_file(saved.config_path.parent / "t.csv", edition(2))
    assert saved.start().get("/v1/lookup/t/k0", as_of=removed).status == 410


def test_old_versions_give_way_on_a_nearly_full_disk(start_daemon, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    replace_file(tmp_path / "t.csv", edition(0, 8000))
    daemon = start_daemon({"t": ON_REQUEST}, state_dir="disk/state",
                          wrapper=with_mount(f"mount -t tmpfs -o size={MIB} none '{disk}'"))
    ids = [publish(daemon, number, 8000) for number in range(8)]
    kept = versions(daemon)
    assert 2 < len(kept) < 8 and kept == ids[::-1][:len(kept)]

    filler = pathlib.Path(f"/proc/{daemon.process.pid}/root{disk}/filler")

    def fill_up():
        with contextlib.suppress(OSError), open(filler, "ab", buffering=0) as other_program:
            other_program.write(bytes(MIB))
        return versions(daemon) == kept[:2]

    wait_until(fill_up)
    replace_file(tmp_path / "t.csv", edition(8, 20000))
    assert "No space left" in daemon.reload("t")["error"]["message"]
    assert served(daemon) == 8
    filler.unlink()
    wait_until(lambda: daemon.get("/v1/health").status == 200)


def test_a_read_only_directory_still_stands_in_for_the_source(saved, tmp_path):
    saved.stop()
    saved.wrapper = with_mount(f"mount --bind -o ro '{saved.state_dir}' '{saved.state_dir}'")
    (tmp_path / "t.csv").unlink()
    assert (served(saved.start()), saved.status("t")["state"]) == (1, "stale")
    replace_file(tmp_path / "t.csv", edition(2))
    assert "Read-only" in saved.reload("t")["error"]["message"]
    assert served(saved) == 2


@pytest.mark.parametrize("fault", ["read-only", "no bytes"])
def test_a_run_that_could_write_nothing_is_not_taken_for_downtime(start_daemon, shelf, fault):
    shelf.files["t.csv"] = edition(1)
    daemon = start_daemon({"t": shelf.table(poll="1h")})
    daemon.reload("t")
    first_served = moment()
    daemon.stop()

    shelf.files["t.csv"] = edition(2)
    if fault == "read-only":
        daemon.wrapper = with_mount(f"mount --bind -o ro '{daemon.state_dir}' '{daemon.state_dir}'")
        daemon.start()
    else:
        shelf.stall_at["t.csv"] = None
        daemon.start(wait=False)
        (table_folder(daemon) / "outdated").symlink_to("nowhere")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, 0))
        shelf.resume.set()
    daemon.wait_for_value("t", "k0", "2:0")
    second_served = moment()
    daemon.stop()
    (table_folder(daemon) / "outdated").unlink(missing_ok=True)

    daemon.wrapper = ()
    shelf.resume.clear()
    shelf.stall_at["t.csv"] = None
    assert daemon.start(wait=False).status("t")["state"] == "stale"
    assert daemon.get("/v1/health").status == 503
    for _ in range(2):
        assert daemon.get("/v1/lookup/t/k0", as_of=second_served).status == 410
        assert served(daemon, as_of=first_served) == 1
        shelf.resume.set()
        daemon.wait_for_value("t", "k0", "2:0")
