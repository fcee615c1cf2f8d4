"""kill -9 at any moment loses nothing that was promised, and passes nothing old off as current."""
import http.client
import random
import re
import threading

import pytest

from support.daemon import replace_file
from support.editions import (ON_REQUEST, edition, edition_of, layers, pin, served, table_folder,
                              unpin)

ROWS = 3000
KEYS = [f"k{row}" for row in range(0, ROWS, 97)]
UNKNOWN = object()


def upload_of(number):
    """Mostly it changes only KEYS, and so becomes a layer. Now and then it needs a new base."""
    return "id,v\n" + "".join(f"k{row},{number // 8 * 8 if row % 97 else number}:{row}\n"
                              for row in range(ROWS))


class Operator:
    """Changes things until the daemon dies, and remembers what it was told."""

    def __init__(self, daemon, path, seed):
        self.daemon, self.path, self.random = daemon, path, random.Random(seed)
        self.uploaded = 0
        self.newest_seen = 0
        self.pinned = None
        self.defined = None
        self.editions = {daemon.status("t")["version"]: 0}

    def look(self):
        response = self.daemon.post("/v1/lookup/t", KEYS)
        (number,) = {edition_of(value) for value in response.ok()}
        assert self.editions.setdefault(response.version, number) == number
        return number

    def upload(self):
        self.uploaded += 1
        replace_file(self.path, upload_of(self.uploaded))
        # Looks without waiting for the snapshot, so that a kill can fall between the two.
        while self.pinned is None and self.newest_seen < self.uploaded:
            self.newest_seen = max(self.newest_seen, self.look())

    def toggle_pin(self):
        was_pinned, self.pinned = self.pinned, UNKNOWN
        version = None if was_pinned else self.random.choice(list(self.editions)[-3:])
        response = pin(self.daemon, version) if version else unpin(self.daemon)
        self.pinned = None if response.status == 410 else response.ok()["pinned"]

    def erase(self):
        self.daemon.admin("DELETE", "/v1/tables/t/versions").ok()

    def toggle_definition(self):
        was_defined, self.defined = self.defined, UNKNOWN
        if was_defined:
            self.daemon.admin("DELETE", "/v1/tables/extra").ok()
        else:
            self.daemon.admin("PUT", "/v1/tables/extra", {"map": {"k": "v"}}).ok()
        self.defined = not was_defined

    def work_until_killed(self):
        killer = threading.Timer(self.random.uniform(0, 0.08), self.daemon.process.kill)
        killer.start()
        with pytest.raises((OSError, http.client.HTTPException)):
            while True:
                self.random.choice([self.upload] * 6 + [self.toggle_pin, self.toggle_definition] * 2
                                   + [self.erase])()
        killer.join()
        self.daemon.kill()

    def check_without_source(self):
        self.path.unlink(missing_ok=True)
        self.daemon.start(wait=False)
        first = self.daemon.post("/v1/lookup/t", KEYS)
        if first.status == 200 and edition_of(first.json[0]) < self.newest_seen:
            status = self.daemon.status("t")
            assert status["pinned"] or status["state"] == "stale"
        status = self.daemon.wait_for_status("t", lambda status: status["checked_at"])
        assert self.pinned in (UNKNOWN, status["pinned"])
        self.pinned = status["pinned"]
        assert status["version"] == (self.pinned or status["version"])
        if self.look() < self.newest_seen and not self.pinned:
            assert not re.search(r" t: serving version \w+ from its snapshot", self.daemon.log)

        assert not re.search(r"\.(layer|snapshot)( is damaged|: No such)", self.daemon.log)

        exists = self.daemon.get("/v1/tables/extra").status == 200
        assert self.defined in (UNKNOWN, None, exists)
        self.defined = exists
        if not self.pinned:
            self.newest_seen = self.look()


@pytest.mark.unsanitized
@pytest.mark.parametrize("seed", range(4))
def test_fifty_kills_at_random_moments(start_daemon, tmp_path, seed):
    path = replace_file(tmp_path / "t.csv", edition(0, ROWS))
    daemon = start_daemon({"t": {**ON_REQUEST, "poll": "2ms"}}, threads=1)
    daemon.reload("t")
    operator = Operator(daemon, path, seed)
    for _ in range(50):
        operator.work_until_killed()
        daemon.log_path.write_text("")
        operator.check_without_source()
    daemon.stop()
    assert not list(daemon.state_dir.rglob("*.tmp"))
    assert set(table_folder(daemon).glob("*.layer")) == {
        layer for path in table_folder(daemon).glob("*.snapshot")
        for layer in layers(daemon, path.stem)}


def test_a_snapshot_older_than_what_was_served_waits_for_a_failed_poll(start_daemon, shelf):
    shelf.files["t.csv"] = edition(1)
    daemon = start_daemon({"t": shelf.table(poll="1h")})
    daemon.reload("t")
    shelf.files["t.csv"] = edition(2)
    newest = daemon.reload("t")["version"]
    daemon.kill()
    (daemon.state_dir / "tables/t" / f"{newest}.snapshot").unlink()

    del shelf.files["t.csv"]
    shelf.stall_at["t.csv"] = None
    daemon.start(wait=False)
    assert daemon.get("/v1/lookup/t/k0").error["code"] == "table_not_ready"
    shelf.resume.set()
    daemon.wait_for_status("t", lambda status: status["state"] == "stale")
    assert served(daemon) == 1

    shelf.resume.clear()
    assert daemon.restart(wait=False).get("/v1/lookup/t/k0").status == 503
    shelf.files["t.csv"] = edition(2)
    shelf.resume.set()
    assert daemon.wait_for_status("t", lambda status: status["version"])["version"] == newest


def test_a_version_that_the_ledger_missed_is_not_forgotten(start_daemon, shelf):
    shelf.files["t.csv"] = edition(1)
    daemon = start_daemon({"t": shelf.table(poll="1h")})
    daemon.reload("t")
    obstacle = daemon.state_dir / "tables/t/ledger.tmp"
    obstacle.mkdir()
    ledger = obstacle.with_name("ledger")
    # One that has grown is not appended to, and cannot be replaced past the obstacle.
    intact = ledger.read_bytes()
    ledger.write_bytes(intact + b"\0")
    shelf.files["t.csv"] = edition(2)
    assert daemon.reload("t")["error"]["code"] == "disk"
    assert served(daemon) == 2
    daemon.kill()
    obstacle.rmdir()
    ledger.write_bytes(intact)

    shelf.stall_at["t.csv"] = None
    assert daemon.start(wait=False).get("/v1/lookup/t/k0").status == 503
    shelf.resume.set()
    daemon.wait_for_status("t", lambda status: status["state"] == "ready")
    assert served(daemon) == 2
    daemon.reload("t")
    shelf.resume.clear()
    assert served(daemon.restart(wait=False)) == 2
