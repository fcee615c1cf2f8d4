"""A publisher and followers of the table `t`, at a place in a folder or in MinIO.

    def test_change(fleet):
        follower = fleet.follower()
        fleet.agree(follower, fleet.change(1))
"""
import hashlib
import http.client
import json
import pathlib
import urllib.parse

import pytest

from support.api import parsed_lines, publish
from support.daemon import replace_file, wait_until
from support.web_mock import Reply

MANIFEST = "lookupd.manifest"
CLAIM = "lookupd.publisher"
ROWS = 2000


def edition(number, rows=ROWS):
    """Editions differ in the key `changing` alone."""
    return "id,v\n" + f"changing,edition {number}\n" + "".join(
        f"k{row},{row * 2654435761 % 2**32:x} of {row}\n" for row in range(rows))


class FolderPlace:
    env = {}

    def __init__(self, path):
        self.path = pathlib.Path(path)
        self.url = str(path)

    def names(self, folder=""):
        paths = [*self.path.glob("*"), *self.path.glob("*/*")]
        return sorted(name for path in paths if path.is_file()
                      if (name := str(path.relative_to(self.path))).startswith(folder))

    def read(self, name):
        return (self.path / name).read_bytes()

    def write(self, name, contents):
        replace_file(self.path / name, contents)

    def delete(self, name):
        (self.path / name).unlink()


class BucketPlace:
    def __init__(self, bucket):
        self.bucket = bucket
        self.env = bucket.env
        self.url = bucket.url("fleet/t")

    def names(self, folder=""):
        listing = self.bucket.client.list_objects_v2(Bucket=self.bucket.name,
                                                     Prefix=f"fleet/t/{folder}")
        return sorted(item["Key"].removeprefix("fleet/t/") for item in listing.get("Contents", []))

    def read(self, name):
        return self.bucket.client.get_object(Bucket=self.bucket.name,
                                             Key=f"fleet/t/{name}")["Body"].read()

    def write(self, name, contents):
        self.bucket.put(f"fleet/t/{name}", contents)

    def delete(self, name):
        self.bucket.delete(f"fleet/t/{name}")


class Fleet:
    def __init__(self, start_daemon, folder, place):
        self.start_daemon = start_daemon
        self.source = folder / "t.csv"
        self.place = place
        self.publisher = None

    def start_publisher(self, env=None, **settings):
        if not self.source.exists():
            replace_file(self.source, edition(0))
        table = {"source": str(self.source), "key": "id", "value": "v", "poll": "1h",
                 "publish": self.place.url, **settings}
        daemon = self.start_daemon({"t": table}, env=env or self.place.env)
        self.publisher = self.publisher or daemon
        return daemon

    def published(self, daemon=None):
        """Waits for the place to give the version that the publisher serves."""
        return (daemon or self.publisher).wait_for_status(
            "t", lambda status: status["version"] and status["published"] == status["version"]
            and not status["error"])["version"]

    def follower(self, env=None, state_dir=None, **settings):
        if not self.publisher:
            self.published(self.start_publisher())
        return self.start_daemon({"t": {"follow": self.place.url, **settings}},
                                 env=env or self.place.env,
                                 **({"state_dir": state_dir} if state_dir else {}))

    def change(self, number):
        publish(self.publisher, "t", self.source, edition(number))
        return self.published()

    @staticmethod
    def agree(follower, version):
        return follower.wait_for_status(
            "t", lambda status: status["version"] == version and not status["error"])

    def wait_for_names(self, folder, condition):
        wait_until(lambda: condition(self.place.names(folder)), describe=self.place.names)


def complains(daemon, *words):
    """Waits for an error that has these words, and gives the status."""
    return daemon.wait_for_status("t", lambda status: status["error"] and all(
        word in status["error"]["message"] for word in words))


def export_digest(daemon, table, version):
    """Of the version's rows, in any order and any spelling of their JSON."""
    rows = parsed_lines(daemon.get(f"/v1/tables/{table}/rows", version=version))
    return hashlib.sha256("".join(sorted(map(json.dumps, rows))).encode()).hexdigest()


def relay(endpoint, request):
    """What the server at `endpoint` answers to a request that a mock has received."""
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(endpoint).netloc)
    headers = {name: value for name, value in request.headers.items() if name != "Expect"}
    connection.request(request.method, request.target, request.body, headers)
    response = connection.getresponse()
    body = response.read()
    connection.close()
    request.answer_size = len(body)
    return Reply(response.status, body, {name: value for name, value in response.getheaders()
                                         if name in ("ETag", "Last-Modified")})


@pytest.fixture
def folder_fleet(start_daemon, tmp_path):
    return Fleet(start_daemon, tmp_path, FolderPlace(tmp_path / "places/t"))


@pytest.fixture
def bucket_fleet(start_daemon, tmp_path, bucket):
    return Fleet(start_daemon, tmp_path, BucketPlace(bucket))


@pytest.fixture(params=["folder", "bucket"])
def fleet(request):
    return request.getfixturevalue(f"{request.param}_fleet")
