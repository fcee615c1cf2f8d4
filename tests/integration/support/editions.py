"""Tables whose every value says which edition of the file it came from, and a server for them."""
import datetime
import struct
import zlib

import pytest

from support.daemon import quote, replace_file, wait_until
from support.web_mock import Reply

TABLE = {"source": "t.csv", "key": "id", "value": "v"}
# Polls only at start and when asked, so a test knows exactly what the daemon has seen.
ON_REQUEST = {**TABLE, "poll": "1h"}


def edition(number, rows=3):
    return "id,v\n" + "".join(f"k{row},{number}:{row}\n" for row in range(rows))


def edition_of(value):
    return int(value.partition(":")[0])


def served(daemon, table="t", **options):
    return edition_of(daemon.lookup(table, "k0", **options))


def publish(daemon, number, rows=3, table="t"):
    """Has the daemon load and save an edition of TABLE.csv, and gives the version that serves."""
    replace_file(daemon.config_path.parent / f"{table}.csv", edition(number, rows))
    status = daemon.reload(table)
    assert status["error"] is None
    return status["version"]


def timeline(daemon, table="t"):
    return daemon.get(f"/v1/tables/{quote(table)}/versions").ok()["versions"]


def versions(daemon, table="t"):
    return [stretch["version"] for stretch in timeline(daemon, table)]


def pin(daemon, version, table="t"):
    return daemon.admin("PUT", f"/v1/tables/{table}/pin", {"version": version})


def unpin(daemon, table="t"):
    return daemon.admin("DELETE", f"/v1/tables/{table}/pin")


def table_folder(daemon, table="t"):
    return daemon.state_dir / "tables" / table


def snapshot(daemon, version, table="t"):
    return table_folder(daemon, table) / f"{version}.snapshot"


def layers(daemon, version, table="t"):
    """The files that the version's snapshot lists, the base first."""
    listed = snapshot(daemon, version, table).read_bytes()[56:-16]
    return [table_folder(daemon, table) / f"{high:016x}{low:016x}.layer"
            for high, low, _, _ in struct.iter_unpack("<4Q", listed)]


def moment(text=None, milliseconds=0):
    """Now, or the RFC 3339 time `text`, moved by some milliseconds."""
    start = (datetime.datetime.fromisoformat(text.replace("Z", "+00:00")) if text
             else datetime.datetime.now(datetime.timezone.utc))
    return (start + datetime.timedelta(milliseconds=milliseconds)).isoformat()


def apply_config(daemon):
    """Writes `daemon.config`, sends SIGHUP, and waits until the daemon has taken it."""
    before = daemon.log.count("reloaded the config")
    daemon.write_config()
    daemon.hang_up()
    wait_until(lambda: daemon.log.count("reloaded the config") > before,
               describe=lambda: daemon.log)


class Shelf:
    """Serves `files` by name, with ETags. Until `resume` is set, a name in `stall_at` sends only
    that many bytes of its body, or with None not even its head."""

    def __init__(self, start_web):
        self.files = {}
        self.generation = 0  # part of every ETag
        self.headers = {}
        self.stall_at = {}
        self.requests = []
        self.downloads = []
        self.server = start_web(self.answer)
        self.resume = self.server.released

    def table(self, name="t.csv", **settings):
        return {**TABLE, "source": f"{self.server.url}/{name}", **settings}

    def answer(self, request):
        name = request.path[1:]
        self.requests.append(name)
        if self.stall_at.get(name, 0) is None:
            self.resume.wait()
        if (body := self.files.get(name)) is None:
            return Reply(404)
        headers = {"ETag": f'"{self.generation}.{zlib.crc32(body.encode())}"', **self.headers}
        if request.headers["If-None-Match"] == headers["ETag"]:
            return Reply(304, headers=headers)
        self.downloads.append(name)
        cut = None if self.resume.is_set() else self.stall_at.get(name)
        return Reply(200, body, headers, cut_at=cut, stall=cut is not None)


@pytest.fixture
def shelf(start_web):
    return Shelf(start_web)


@pytest.fixture
def saved(start_daemon, tmp_path):
    """A daemon that has edition 1 in its state directory."""
    replace_file(tmp_path / "t.csv", edition(1))
    daemon = start_daemon({"t": ON_REQUEST})
    daemon.reload("t")
    return daemon
