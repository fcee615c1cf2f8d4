"""URLs whose rows come in pages, linked by `Link: rel="next"`."""
import hashlib
import json

import pytest

from support.sources import assert_kept_secret, csv, table, wait_for_error
from support.web_mock import Reply


class Api:
    """Two rows a page. Like many a framework, its 304 goes by the body alone and has no links."""

    def __init__(self, start_web, keys, link='</t.csv?page={}>; rel="next"', write=csv):
        self.keys = list(keys)
        self.link = link
        self.write = write
        self.fault = lambda page: None
        self.server = start_web(self.answer)
        self.url = self.server.url + "/t.csv"

    def answer(self, request):
        page = int(request.query.get("page", 1))
        if reply := self.fault(page):
            return reply
        body = self.write("a", self.keys[2 * page - 2:2 * page])
        headers = {"ETag": f'"{hashlib.md5(body.encode()).hexdigest()}"'}
        if request.headers["If-None-Match"] == headers["ETag"]:
            return Reply(304, headers=headers)
        if 2 * page < len(self.keys):
            headers["Link"] = self.link.format(page + 1)
        return Reply(200, body, headers)


def keys_of(daemon):
    return "".join(key for key, value in zip("123456789", daemon.batch("t", list("123456789")))
                   if value)


@pytest.mark.parametrize("link", [
    '</t.csv?page={}>; rel="next"',
    "<?page={}>;REL=Next",
    '<t.csv?page=1>; rel="first"; title="a, <b>; rel=next", <t.csv?x=a,b;c&page={}>; rel="up next"',
    '</other>; anchor="/x"; rel="next"\r\nLink: </t.csv?page={}>; rel="next"',
])
def test_all_pages_are_read(start_daemon, start_web, link):
    daemon = start_daemon({"t": table(Api(start_web, "12345", link).url, poll="1h")})
    assert keys_of(daemon) == "12345"
    assert daemon.batch("t", ["id"]) == [None]


def test_each_page_is_a_document_and_gets_the_credentials(start_daemon, start_web):
    api = Api(start_web, "12345", '</t?page={}&cursor=link-secret>; rel="next"',
              lambda value, keys: json.dumps([{"id": key, "v": value} for key in keys]))
    daemon = start_daemon({"t": table(api.server.url + "/t", poll="1h", headers={"X-Key": "k"})})
    assert keys_of(daemon) == "12345"
    assert {request.headers["X-Key"] for request in api.server.requests} == {"k"}
    assert_kept_secret(daemon, "link-secret")


def test_a_change_behind_an_unchanged_page_is_seen(start_daemon, start_web):
    api = Api(start_web, "1234")
    daemon = start_daemon({"t": table(api.url, poll="1h")})
    asked = len(api.server.requests)
    daemon.reload("t")
    assert len(api.server.requests) == asked + 2
    for keys in "1235", "12356", "123", "12":
        api.keys = list(keys)
        daemon.reload("t")
        assert keys_of(daemon) == keys


def test_a_304_that_links_to_a_second_page_is_no_answer(start_daemon, start_web):
    api = Api(start_web, "12")
    daemon = start_daemon({"t": table(api.url, poll="1h")})
    api.keys.append("3")
    api.server.answer = lambda request: (
        Reply(304, headers={"Link": api.link.format(2)}) if request.headers["If-None-Match"]
        else api.answer(request))
    daemon.reload("t")
    assert keys_of(daemon) == "123"


@pytest.mark.parametrize("visit", [1, 2])
def test_no_row_is_lost_when_the_pages_shift(start_daemon, start_web, visit):
    visits = []

    def deleting_the_first_row(page):
        visits.append(page)
        if page == 2 and visits.count(2) == visit:
            del api.keys[0]

    api = Api(start_web, "123456")
    api.fault = deleting_the_first_row
    assert keys_of(start_daemon({"t": table(api.url, poll="1h")})) == "23456"


def test_a_rate_limit_between_pages_is_sat_out(start_daemon, start_web):
    api = Api(start_web, "12345")
    refusals = [Reply(429, headers={"Retry-After": "3"})]
    api.fault = lambda page: refusals.pop() if page == 3 and refusals else None
    assert keys_of(start_daemon({"t": table(api.url, poll="1h")})) == "12345"


def test_without_all_its_pages_a_table_keeps_its_version(start_daemon, start_web):
    other = start_web(lambda request: Reply(200, csv("a", "9")))
    api = Api(start_web, "12345")
    daemon = start_daemon({"t": table(api.url, poll="1h")})
    api.keys[0] = "6"
    for fault, cause in [
        (lambda: Reply(404), "page 2 of"),
        (lambda: Reply(200, csv("a", "34"), {"Link": api.link.format(1)}), "loop"),
        (lambda: Reply(200, csv("a", "34"), {"Link": f"<{other.url}>; rel=next"}), "another"),
        (lambda: Reply(200, csv(len(api.server.requests), "34")), "two readings"),
    ]:
        api.fault = lambda page: fault() if page == 2 else None
        status = daemon.reload("t")
        assert status["state"] == "stale" and cause in status["error"]["message"]
        assert keys_of(daemon) == "12345"
    assert not other.requests


@pytest.mark.unsanitized
def test_pages_without_end_are_refused(start_daemon, start_web):
    api = Api(start_web, range(10**5))
    wait_for_error(start_daemon({"t": table(api.url, poll="1h")}, wait=False), "t", "10000 pages")


def test_allow_sources_holds_across_pages(start_daemon, start_web):
    api = Api(start_web, "123", '</private.csv?page={}>; rel="next"')
    daemon = start_daemon({}, allow_sources=[api.url])
    assert daemon.admin("PUT", "/v1/tables/t", table(api.url)).status < 300
    assert wait_for_error(daemon, "t", "allow_sources")["code"] == "forbidden"
    assert {request.path for request in api.server.requests} == {"/t.csv"}
