"""Streams and large answers are compressed for clients that accept it."""
import gzip
import json
import socket
import zlib

import pytest
import zstandard

from support.client import ctl
from support.daemon import DEADLINE, replace_file

ROWS = "/v1/tables/t/rows"
NAMES = {str(key): f"name {key * 7919 % 100003:x} of a table that is streamed"
         for key in range(30_000)}


def unpacked(response):
    assert response.status == 200, response
    coding = response.headers["Content-Encoding"]
    if coding != "zstd":
        return gzip.decompress(response.body) if coding == "gzip" else response.body
    unpacker = zstandard.ZstdDecompressor().decompressobj()
    body = unpacker.decompress(response.body)
    assert unpacker.eof and not unpacker.unused_data
    return body


@pytest.fixture
def table(tmp_path):
    replace_file(tmp_path / "t.csv", "id,v\n" + "".join(f"{k},{v}\n" for k, v in NAMES.items()))
    return {"source": "t.csv", "key": "id", "value": "v"}


@pytest.fixture
def daemon(start_daemon, table):
    return start_daemon({"t": table})


@pytest.mark.threads
@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_streams_and_large_answers(daemon, coding):
    for method, path, body in [("GET", ROWS, None), ("GET", ROWS + "?format=csv&limit=100", None),
                               ("POST", "/v1/lookup/t", list(NAMES)),
                               ("POST", "/v1/lookup", {"t": list(NAMES)})]:
        plain = daemon.request(method, path, body)
        packed = daemon.request(method, path, body, {"Accept-Encoding": coding})
        assert (plain.headers["Content-Encoding"], packed.headers["Content-Encoding"]) == (
            None, coding)
        assert plain.headers.get_all("Vary") == packed.headers.get_all("Vary") == [
            "Accept-Encoding"]
        assert unpacked(packed) == plain.body and len(packed.body) < len(plain.body) / 2


def test_weights(daemon):
    for accepted, coding in {
            "gzip, deflate, br": "gzip", "gzip, zstd": "zstd", "GZip ; Q=0.001": "gzip",
            "zstd;q=0.5, gzip;q=0.51": "gzip", "zstd;q=1.0,gzip;q=0.999": "zstd", "*": "gzip",
            "*, gzip;q=0": None, "gzip;q=0.000": None, "gzip;q=0.5, identity": None, "br": None,
            "gzip;q=0.5, identity;q=0": "gzip", "*;q=0": None, "gzip;q=high": None, "": None,
            ",,;gzip,zstd;": "zstd"}.items():
        response = daemon.request("GET", ROWS, None, {"Accept-Encoding": accepted}, limit=100)
        assert response.headers["Content-Encoding"] == coding, accepted
        assert len(unpacked(response).splitlines()) == 100


def test_one_connection_mixes_codings(daemon):
    connection = daemon.connect()
    for method, path, status, coding in [
            ("GET", ROWS, 200, "gzip"), ("GET", "/v1/lookup/t/1", 200, None),
            ("HEAD", ROWS, 200, "gzip"), ("GET", ROWS + "?column=none", 400, None),
            ("GET", ROWS + "?limit=1", 200, None), ("GET", ROWS + "?limit=99", 200, "gzip")]:
        connection.request(method, path, headers={"Accept-Encoding": "gzip"})
        response = connection.getresponse()
        assert (response.status, response.headers["Content-Encoding"]) == (status, coding)
        body = response.read()
        assert method == "HEAD" or (gzip.decompress(body) if coding else body)[:1] in b'{"'
    connection.close()


def test_a_compressed_export_has_a_weak_tag(daemon):
    tag = daemon.get(ROWS).headers["ETag"]
    assert daemon.request("GET", ROWS, None, {"Accept-Encoding": "gzip"}).headers["ETag"] == (
        f"W/{tag}")
    again = daemon.request("GET", ROWS, None,
                           {"Accept-Encoding": "gzip", "If-None-Match": f"W/{tag}"})
    assert (again.status, again.headers["ETag"], again.headers["Vary"]) == (
        304, f"W/{tag}", "Accept-Encoding")


def test_each_piece_can_be_read_as_it_comes(daemon):
    with socket.create_connection(("127.0.0.1", daemon.port), DEADLINE) as client:
        client.sendall(f"GET {ROWS} HTTP/1.1\r\nHost: localhost\r\n"
                       "Accept-Encoding: gzip\r\n\r\n".encode())
        with client.makefile("rb") as stream:
            while stream.readline() != b"\r\n":
                pass
            piece = zlib.decompressobj(31).decompress(stream.read(int(stream.readline(), 16)))
    assert piece.endswith(b"}\n") and 0 < piece.count(b"\n") < len(NAMES)


def test_without_room_for_it_the_answer_is_plain(start_daemon, table):
    daemon = start_daemon({"t": table}, limits={"buffered": "512KiB"})
    response = daemon.request("GET", ROWS, None, {"Accept-Encoding": "zstd"}, format="map")
    assert response.ok() == NAMES


def test_lookupctl_unpacks_what_it_asks_another_host_for(start_daemon, table):
    """libcurl takes this name for the loopback address, and liblookup for another host."""
    daemon = start_daemon({"t": table}, public=True)
    done = ctl("export", "t", "--format", "map", "--url", f"http://other.localhost:{daemon.port}")
    assert json.loads(done.out) == NAMES
