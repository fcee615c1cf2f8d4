"""http(s) sources, and allow_sources across redirects."""
import base64
import email.utils
import functools
import gzip
import http.server
import os
import threading
import time
import zlib

import pytest

from support.daemon import replace_file
from support.sources import assert_kept_secret, csv, table, wait_for_error, wait_for_recovery
from support.web_mock import Reply

LONG_AGO = "Sun, 07 Jul 2024 10:00:00 GMT"


def serving(body, **headers):
    """Answers conditions as a server would that knows only these validators."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}

    def answer(request):
        for condition, name in ("If-None-Match", "ETag"), ("If-Modified-Since", "Last-Modified"):
            if name in headers and request.headers[condition] == headers[name]:
                return Reply(304, headers=headers)
        return Reply(200, body, headers)

    return answer


def redirecting(location):
    return lambda request: Reply(302, headers={"Location": location})


@pytest.mark.parametrize("validator", [{"ETag": '"1"'}, {"ETag": 'W/"1"'},
                                       {"Last_Modified": LONG_AGO}])
def test_polls_are_conditional(start_daemon, start_web, validator):
    server = start_web(serving(csv("a"), **validator))
    daemon = start_daemon({"t": table(server.url + "/t.csv", poll="1h")})
    daemon.reload("t")
    assert [request.status for request in server.requests] == [200, 304]
    server.answer = serving(csv("b"), ETag='"2"')
    daemon.reload("t")
    assert daemon.lookup("t", "1") == "b"


def test_without_validators_the_same_bytes_are_the_same_version(start_daemon, start_web):
    server = start_web(serving(csv("a")))
    daemon = start_daemon({"t": table(server.url, poll="1h")})
    daemon.reload("t")
    assert len(daemon.get("/v1/tables/t/versions").ok()["versions"]) == 1
    server.answer = serving(csv("b"))
    daemon.reload("t")
    assert daemon.lookup("t", "1") == "b"


@pytest.mark.parametrize("like_nginx", [False, True])
def test_a_second_change_within_one_second_is_seen(start_daemon, start_web, like_nginx):
    now = int(time.time())
    date = email.utils.formatdate(now, usegmt=True)
    headers = {"Date": date, "Last_Modified": date}
    if like_nginx:
        headers["ETag"] = f'"{now:x}-9"'
    server = start_web(serving(csv("a"), **headers))
    daemon = start_daemon({"t": table(server.url + "/t.csv", poll="1h")})
    server.answer = serving(csv("b"), **headers)
    daemon.reload("t")
    assert daemon.lookup("t", "1") == "b"


def test_validators_do_not_carry_over_to_a_new_redirect_target(start_daemon, start_web):
    targets = [start_web(serving(csv(value), Last_Modified=LONG_AGO)) for value in "ab"]
    latest = start_web(redirecting(targets[0].url))
    daemon = start_daemon({"t": table(latest.url, poll="1h")})
    latest.answer = redirecting(targets[1].url)
    daemon.reload("t")
    assert daemon.lookup("t", "1") == "b"


@pytest.mark.parametrize("reply, cause", [
    (Reply(200, csv("b", "12"), cut_at=9), "cut short"),
    (Reply(200, f"9\r\n{csv('b')}\r\n", {"Transfer-Encoding": "chunked"}, framed=False),
     "cut short"),
    (Reply(206, csv("b"), {"Content-Range": "bytes 0-8/13"}), "HTTP 206"),
    (Reply(200, csv("b"), {"Content-Range": "0-0/2"}), "only a part"),
    (Reply(200, csv("b"), {"Content-Encoding": "br"}), 'Content-Encoding "br"'),
    (Reply(200, zlib.compress(csv("b").encode())[:-2], {"Content-Encoding": "deflate"}),
     "cut short"),
    (Reply(204), "HTTP 204"),
    (Reply(404), "does not exist"),
    (Reply(401), "header_files"),
], ids=["length", "chunks", "206", "capped", "br", "deflate", "204", "404", "401"])
def test_only_a_whole_body_is_served(start_daemon, start_web, reply, cause):
    server = start_web(serving(csv("a", "12")))
    daemon = start_daemon({"t": table(server.url + "/t.csv")})
    server.answer = lambda request: reply
    wait_for_error(daemon, "t", cause)
    assert daemon.batch("t", ["1", "2"]) == ["a", "a"]
    server.answer = serving(csv("c", "12"))
    wait_for_recovery(daemon, "t", "c")


@pytest.mark.parametrize("coding, encode", [
    ("deflate", zlib.compress),
    ("Deflate", lambda body: zlib.compress(body)[2:-4]),
    ("deflate", lambda body: zlib.compress(gzip.compress(body))),
    ("gzip", gzip.compress),
    ("UTF-8", bytes),
    ("", bytes),
], ids=["zlib", "bare", "of a gzip file", "gzip", "mislabelled", "empty"])
def test_an_encoded_answer_is_decoded(start_daemon, start_web, coding, encode):
    server = start_web(serving(encode(csv("a", range(50000)).encode()), Content_Encoding=coding))
    assert start_daemon({"t": table(server.url, poll="1h")}).lookup("t", "49999") == "a"


@pytest.mark.parametrize("first, second, statuses", [
    ("id=1", "id=2", [200, 200]),
    ("token=1", "token=2", [200, 200]),
    ("id=1&sig=a&se=1", "id=2&sig=b&se=2", [200, 200]),
    ("id=1&sig=a&se=1", "id=1&sig=b&se=2", [200, 304]),
    ("X-Amz-Date=1&X-Amz-Signature=a", "X-Amz-Date=2&X-Amz-Signature=b", [200, 304]),
])
def test_an_etag_belongs_to_one_url_but_for_its_signature(start_daemon, start_web, first, second,
                                                          statuses):
    target = start_web(serving(csv("a"), ETag='"1"'))
    latest = start_web(redirecting(f"{target.url}/get?{first}"))
    daemon = start_daemon({"t": table(latest.url, poll="1h")})
    target.answer = serving(csv("b"), ETag='"1"')
    latest.answer = redirecting(f"{target.url}/get?{second}")
    daemon.reload("t")
    assert [request.status for request in target.requests] == statuses
    assert daemon.lookup("t", "1") == ("a" if 304 in statuses else "b")


def test_a_file_replaced_by_an_older_one_is_seen(start_daemon, tmp_path):
    """Python's file server goes by dates alone, and leaves the date out of a 304."""
    answered = []

    class Files(http.server.SimpleHTTPRequestHandler):
        def log_request(self, code):
            answered.append(f"{self.command} {code:d}")

    def put(value, date):
        os.utime(replace_file(tmp_path / "t.csv", csv(value)), (date, date))

    put("a", 2e8)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0),
                                         functools.partial(Files, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        daemon = start_daemon({"t": table(f"http://127.0.0.1:{server.server_port}/t.csv",
                                          poll="1h")})
        daemon.reload("t")
        assert answered == ["GET 200", "GET 304", "HEAD 200"]
        for value in "b", "as old but longer":
            put(value, 1e8)
            daemon.reload("t")
            assert daemon.lookup("t", "1") == value
        server.shutdown()


@pytest.mark.parametrize("dated", [False, True])
def test_an_older_file_is_seen_without_head(start_daemon, start_web, dated):
    server = start_web(serving(csv("a"), Last_Modified=LONG_AGO))
    daemon = start_daemon({"t": table(server.url, poll="1h")})
    older = {"Last-Modified": "Sat, 06 Jul 2024 10:00:00 GMT"}
    server.answer = lambda request: (
        Reply(405) if request.method == "HEAD" else
        Reply(304, headers=older if dated else {}) if request.headers["If-Modified-Since"] else
        Reply(200, csv("b"), older))
    daemon.reload("t")
    assert daemon.lookup("t", "1") == "b"


def test_a_cache_on_the_way_must_ask_the_server(start_daemon, start_web):
    server = start_web(serving(csv("a")))
    start_daemon({"a": table(server.url + "/a", poll="1h"),
                  "b": table(server.url + "/b", poll="1h", headers={"cache-control": "max-age=9"})})
    assert {request.path: request.headers.get_all("Cache-Control")
            for request in server.requests} == {"/a": ["max-age=0"], "/b": ["max-age=9"]}


@pytest.mark.parametrize("etag", ['"{seconds:x}-9"', '"9-{micros:x}"'], ids=["nginx", "Apache"])
def test_a_file_that_a_web_server_is_still_given_waits(start_daemon, start_web, etag):
    def written(value, seconds, age):
        return serving(csv(value), ETag=etag.format(seconds=seconds, micros=seconds * 10**6 + 7),
                       Last_Modified=email.utils.formatdate(seconds, usegmt=True),
                       Date=email.utils.formatdate(seconds + age, usegmt=True))

    server = start_web(written("a", 10**9, age=60))
    daemon = start_daemon({"t": table(server.url, poll="50ms")}, brisk=False)
    server.answer = lambda request: written("cu", 10**9 + len(server.requests), age=2)(request)
    daemon.wait_for_status("t", lambda status: status["waiting"])
    assert daemon.lookup("t", "1") == "a"
    server.answer = written("cut no more", 2 * 10**9, age=5)
    wait_for_recovery(daemon, "t", "cut no more")


def test_a_body_without_a_length_is_confirmed(start_daemon, start_web):
    cuts = [9]
    server = start_web(lambda request: Reply(200, csv("a", "12"), framed=False,
                                             cut_at=cuts.pop() if cuts else None))
    daemon = start_daemon({"t": table(server.url + "/t.csv", poll="1h")})
    assert daemon.batch("t", ["1", "2"]) == ["a", "a"]


def test_credentials_stay_with_their_host_and_out_of_sight(start_daemon, start_web, tmp_path):
    other = start_web(serving(csv("a"), ETag='"1"'))
    signed = "/a%2Bb.csv?signature=other%2Fsecret+x"
    home = start_web(lambda request: redirecting(
        other.url + signed if request.path == "/moved" else "/moved")(request))
    token = replace_file(tmp_path / "token", "file-secret\n")
    url = home.url.replace("://", "://user:url-secret@") + "/t.csv?key=query-secret"
    daemon = start_daemon({"t": table(url, poll="1h", headers={"X-Team": "header-secret"},
                                      header_files={"X-Key": str(token)})})
    assert daemon.lookup("t", "1") == "a"
    basic = base64.b64encode(b"user:url-secret").decode()
    names = "X-Key", "X-Team", "Authorization"
    assert [[request.headers[name] for name in names] for request in home.requests] == [
        ["file-secret", "header-secret", f"Basic {basic}"]] * 2
    assert [other.requests[0].headers[name] for name in names] == [None] * 3
    assert other.requests[0].target == signed

    replace_file(token, "rotated-secret")
    home.answer = lambda request: Reply(403, f"{request.target} {request.headers}")
    assert "403" in daemon.reload("t")["error"]["message"]
    assert home.requests[-1].headers["X-Key"] == "rotated-secret"
    assert_kept_secret(daemon, "-secret", "%2Fsecret", basic)


def test_the_urls_password_follows_a_full_redirect_on_its_own_host(start_daemon, start_web):
    server = start_web(lambda request: (
        redirecting(server.url + "/new.csv") if request.path == "/t.csv" else serving(csv("a"))
    )(request))
    start_daemon({"t": table(server.url.replace("://", "://me:p%40ss@") + "/t.csv", poll="1h")})
    basic = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert [request.headers["Authorization"] for request in server.requests] == [basic] * 2


def test_redirects_are_bounded_and_stay_on_the_web(start_daemon, start_web, certificate, tmp_path):
    plain = start_web(serving(csv("a")))
    path = replace_file(tmp_path / "t.csv", csv("a"))
    trusted = {"ca_file": str(certificate.path)}
    daemon = start_daemon({
        "circle": table(start_web(redirecting("/again")).url),
        "file": table(start_web(redirecting(path.as_uri())).url),
        "downgrade": table(start_web(redirecting(plain.url), certificate).url, **trusted),
        "upgrade": table(start_web(redirecting(start_web(plain.answer, certificate).url)).url,
                         **trusted),
    })
    wait_for_error(daemon, "circle", "more than 5 redirects")
    wait_for_error(daemon, "file", "leaves http(s)")
    wait_for_error(daemon, "downgrade", "leaves https")
    assert daemon.lookup("upgrade", "1") == "a"
    assert not plain.requests


def test_only_the_definition_keeps_a_secret_that_came_over_http(start_daemon, start_web):
    server = start_web(serving(csv("a"), ETag='"1"'))
    url = server.url.replace("://", "://user:url-secret@") + "/t.csv?key=query-secret"
    daemon = start_daemon({}, allow_sources=[server.url])
    assert "-secret" not in daemon.admin("PUT", "/v1/tables/t", table(url)).text
    daemon.wait_for_value("t", "1", "a")
    server.answer = lambda request: Reply(403)
    assert "403" in daemon.reload("t")["error"]["message"]
    daemon.restart().wait_for_value("t", "1", "a")
    definition = daemon.state_dir / "tables/t/definition"
    assert definition.stat().st_mode & 0o777 == 0o600
    definition.unlink()
    assert_kept_secret(daemon, "-secret")


def test_allow_sources_holds_across_redirects(start_daemon, start_web):
    other = start_web(serving(csv("private")))
    locations = {"/public/inside": "t.csv", "/public/up": "../private.csv",
                 "/public/encoded": "%2e%2e/private.csv", "/public/away": other.url + "/public/"}
    answers = {path: redirecting(location) for path, location in locations.items()}
    server = start_web(lambda request: answers.get(request.path, serving(csv("a")))(request))
    daemon = start_daemon({}, allow_sources=[server.url + "/public/"])
    assert daemon.admin("PUT", "/v1/tables/t", table(server.url + "/private.csv")).status == 403
    for path in locations:
        assert daemon.admin("PUT", f"/v1/tables/{path[8:]}", table(server.url + path)).status < 300
    daemon.wait_for_value("inside", "1", "a")
    for name in "up", "encoded", "away":
        assert wait_for_error(daemon, name, "allow_sources")["code"] == "forbidden"
    assert not other.requests
    assert not [request for request in server.requests if "private" in request.path]
