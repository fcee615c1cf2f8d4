"""What S3 does on a bad day, and what the daemon asks of it on a good one."""
import dataclasses
import email.utils
import gzip
import os
import threading
import time

import pytest

from support.daemon import free_port, replace_file, wait_until
from support.s3_mock import cutting, failing, refusal, stalling
from support.sources import csv, table, wait_for_error, wait_for_recovery
from support.web_mock import Reply

KEYS = [str(key) for key in range(1, 200)]
SOURCES = {"object": "s3://bucket/p/a.csv", "prefix": "s3://bucket/p/"}


def first(count, fault):
    """The fault, for the first few downloads only."""
    struck = []

    def strike(request, reply):
        if request.query or len(struck) >= count:
            return reply
        struck.append(request)
        return fault(request, reply)

    return strike


def silent(request, reply):
    return dataclasses.replace(reply, cut_at=0, stall=bool(reply.body))


def dripping(request, reply):
    return dataclasses.replace(reply, drip=(1, 0.1))


def empty_handed(request, reply):
    return dataclasses.replace(reply, cut_at=0)


@pytest.mark.threads
@pytest.mark.parametrize("fault, cause", [
    (failing(500, "InternalError"), "HTTP 500"),
    (failing(503, "SlowDown"), "SlowDown"),
    (failing(403, "AccessDenied"), "s3:"),
    (silent, "stall_timeout"),
    (dripping, "too slow"),
    (cutting, "cut short"),
    (empty_handed, "cut short"),
], ids=["500", "503", "403", "stall", "drip", "cut", "no body"])
def test_the_last_good_version_serves_until_the_fault_ends(start_daemon, s3_mock, fault, cause):
    s3_mock.put("p/a.csv", csv("a", KEYS))
    tables = {name: table(url, stall_timeout="500ms") for name, url in SOURCES.items()}
    daemon = start_daemon(tables, env=s3_mock.env)
    for name in SOURCES:
        wait_for_recovery(daemon, name, "a")
    s3_mock.fault = fault
    s3_mock.put("p/a.csv", csv("b", KEYS))
    for name in SOURCES:
        wait_for_error(daemon, name, cause)
        assert daemon.batch(name, KEYS) == ["a"] * len(KEYS)
    s3_mock.fault = None
    for name in SOURCES:
        wait_for_recovery(daemon, name, "b")


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("fault, statuses", [
    (failing(503, "SlowDown"), [503, 503, 200]),
    (failing(400, "RequestTimeout"), [400, 400, 200]),
    (cutting, [200, 206, 206]),
], ids=["503", "400", "cut"])
def test_a_passing_fault_costs_no_poll(start_daemon, s3_mock, source, fault, statuses):
    s3_mock.put("p/a.csv", csv("a", KEYS))
    s3_mock.fault = first(2, fault)
    daemon = start_daemon({"t": table(SOURCES[source], poll="1h")}, env=s3_mock.env)
    assert daemon.batch("t", KEYS) == ["a"] * len(KEYS)
    assert [request.status for request in s3_mock.requests if not request.query] == statuses


def test_a_slow_link_is_no_drip(start_daemon, s3_mock):
    url = s3_mock.put("a.csv", csv("a", KEYS))
    s3_mock.fault = lambda request, reply: dataclasses.replace(reply, drip=(20, 0.04))
    daemon = start_daemon({"t": table(url, poll="1h", stall_timeout="1s")}, env=s3_mock.env)
    assert daemon.batch("t", KEYS) == ["a"] * len(KEYS)
    assert len(s3_mock.requests) == 1


@pytest.mark.parametrize("source", [*SOURCES, "url"])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_off_all_but_a_reload(start_daemon, s3_mock, tmp_path, source, as_date):
    s3_mock.put("p/a.csv", csv("a"))
    clock = replace_file(tmp_path / "clock.csv", csv(0))
    url = SOURCES.get(source, s3_mock.url + "/bucket/p/a.csv")
    daemon = start_daemon({"t": table(url), "clock": table(clock)}, env=s3_mock.env)
    pause = {"Date": "Sun, 07 Jul 2024 10:00:00 GMT",
             "Retry-After": "Sun, 07 Jul 2024 11:00:00 GMT" if as_date else "3600"}
    s3_mock.fault = lambda request, reply: refusal(429, "SlowDown", **pause)
    wait_for_error(daemon, "t", "(Retry-After), so polls resume at")
    for tick in "12345":
        replace_file(clock, csv(tick))
        daemon.wait_for_value("clock", "1", tick)
    assert [request.status for request in s3_mock.requests].count(429) == 1
    s3_mock.fault = None
    assert daemon.reload("t")["state"] == "ready"


@pytest.mark.parametrize("seconds", [1, 3])
def test_polls_resume_after_the_pause_and_no_sooner(start_daemon, s3_mock, seconds):
    times = []

    def busy_at_first(request, reply):
        times.append(time.monotonic())
        return reply if times[1:] else refusal(503, "SlowDown", **{"Retry-After": seconds})

    s3_mock.fault = busy_at_first
    daemon = start_daemon({"t": table(s3_mock.put("a.csv", csv("a")))}, env=s3_mock.env, wait=False)
    wait_for_recovery(daemon, "t", "a")
    assert times[1] - times[0] > seconds - 0.01


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("keys", [["1"], KEYS], ids=["shorter", "longer"])
def test_a_store_that_inflates_objects_as_google_does(start_daemon, s3_mock, source, keys):
    def transcoding(request, reply):
        if request.query or reply.status != 200:
            return reply
        if "gzip" in request.headers.get("Accept-Encoding", ""):
            return Reply(200, reply.body, {**reply.headers, "Content-Encoding": "gzip"})
        return Reply(200, gzip.decompress(reply.body), {"ETag": "W/" + reply.headers["ETag"]})

    s3_mock.put("p/a.csv", gzip.compress(csv("a", keys).encode()))
    s3_mock.fault = transcoding
    daemon = start_daemon({"t": table(SOURCES[source], poll="1h")}, env=s3_mock.env)
    assert daemon.batch("t", keys) == ["a"] * len(keys)


@pytest.mark.unsanitized
def test_a_long_load_is_not_given_up_so_soon(start_daemon, s3_mock):
    def balking_at_the_last_listing(request, reply):
        listings = sum(bool(earlier.query) for earlier in s3_mock.requests)
        return refusal(503, "SlowDown") if request.query and 2 <= listings <= 5 else reply

    s3_mock.put("p/a.json", '{"id": 1, "v": "a"}' + (" " * 1023 + "\n") * (65 << 10))
    s3_mock.fault = balking_at_the_last_listing
    daemon = start_daemon({"t": table("s3://bucket/p/", poll="1h")}, env=s3_mock.env)
    assert daemon.lookup("t", "1") == "a"
    assert s3_mock.downloads() == ["p/a.json"]


@pytest.mark.parametrize("source", SOURCES)
def test_an_overwrite_in_mid_download_is_never_spliced(start_daemon, s3_mock, source):
    def overwriting(request, reply):
        s3_mock.put("p/a.csv", csv("b", KEYS))
        return cutting(request, reply)

    s3_mock.put("p/a.csv", csv("a", KEYS))
    s3_mock.fault = first(1, overwriting)
    daemon = start_daemon({"t": table(SOURCES[source], poll="1h")}, env=s3_mock.env)
    assert daemon.batch("t", KEYS) == ["b"] * len(KEYS)


@pytest.mark.parametrize("change, expected", [("overwrite", ["b", "b"]), ("delete", [None, "a"])])
def test_parts_of_two_generations_are_never_mixed(start_daemon, s3_mock, change, expected):
    def meddling(request, reply):
        if change == "delete":
            s3_mock.delete("p/1.csv")
        else:
            for key in "12":
                s3_mock.put(f"p/{key}.csv", csv("b", [key]))
        return reply

    for key in "12":
        s3_mock.put(f"p/{key}.csv", csv("a", [key]))
    s3_mock.fault = first(1, meddling)
    daemon = start_daemon({"t": table("s3://bucket/p/", poll="1h")}, env=s3_mock.env)
    assert daemon.batch("t", ["1", "2"]) == expected


@pytest.mark.parametrize("fault, cause", [
    (failing(403, "InvalidObjectState"), "archived"),
    (failing(404, "NoSuchKey"), "does not exist"),
    (lambda request, reply: dataclasses.replace(reply, body=reply.body * 2), "as it is listed"),
], ids=["archived", "missing", "longer"])
def test_a_listed_file_that_never_reads_is_an_error(start_daemon, s3_mock, fault, cause):
    s3_mock.put("p/1.csv", csv("a"))
    daemon = start_daemon({"t": table("s3://bucket/p/", poll="1h")}, env=s3_mock.env)
    s3_mock.fault = lambda request, reply: (
        fault(request, reply) if request.path.endswith("/2.csv") else reply)
    s3_mock.put("p/2.csv", csv("b", ["2"]))
    status = daemon.reload("t")
    assert status["state"] == "stale"
    assert "2.csv" in status["error"]["message"] and cause in status["error"]["message"]
    s3_mock.fault = None
    daemon.wait_for_value("t", "2", "b")


@pytest.mark.parametrize("page, cause", [
    ("<ListBucketResult><IsTruncated>false</IsTruncated><Conte", "broken XML"),
    ("<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>", "cut short"),
    ("<Error><Code>InternalError</Code></Error>", "no S3 listing"),
])
def test_a_bad_second_page_never_drops_files(start_daemon, s3_mock, page, cause):
    for key in "123":
        s3_mock.put(f"p/{key}.csv", csv("a", [key]))
    s3_mock.page_size = 2
    daemon = start_daemon({"t": table("s3://bucket/p/")}, env=s3_mock.env)
    s3_mock.fault = lambda request, reply: (
        Reply(200, page) if "continuation-token" in request.query else reply)
    wait_for_error(daemon, "t", cause)
    assert daemon.lookup("t", "3") == "a"


@pytest.mark.parametrize("source", SOURCES)
def test_what_is_unchanged_is_not_downloaded_even_after_a_restart(start_daemon, s3_mock, source):
    s3_mock.put("p/a.csv", csv("a"))
    daemon = start_daemon({"t": table(SOURCES[source], poll="1h")}, env=s3_mock.env)
    daemon.reload("t")
    daemon.restart().reload("t")
    assert daemon.lookup("t", "1") == "a"
    assert s3_mock.downloads() == ["p/a.csv"]


def test_a_prefix_without_a_marker_settles_and_an_object_does_not(start_daemon, s3_mock):
    s3_mock.put("p/a.csv", csv("a"))
    s3_mock.objects["p/a.csv"].modified -= 60  # so that the first load need not wait
    daemon = start_daemon({name: table(url, poll="1h") for name, url in SOURCES.items()},
                          env=s3_mock.env, brisk=False)
    s3_mock.put("p/a.csv", csv("b"))
    assert "30s" in daemon.reload("prefix")["waiting"]
    daemon.reload("object")
    assert [daemon.lookup(name, "1") for name in SOURCES] == ["b", "a"]


def test_small_files_come_side_by_side_and_apply_in_order(start_daemon, s3_mock):
    last_asked_for = threading.Event()

    def first_is_slowest(request, reply):
        if request.path.endswith("/4.csv"):
            last_asked_for.set()
        if request.path.endswith("/1.csv") and not last_asked_for.wait(20):
            return refusal(403, "AccessDenied")
        return reply

    for part in range(1, 13):
        padding = "\n" * (3 << 20) if part == 7 else ""
        s3_mock.put(f"p/{part}.csv", csv(part) + padding)
    s3_mock.fault = first_is_slowest
    daemon = start_daemon({"t": table("s3://bucket/p/", on_duplicate="collect", poll="1h")},
                          env=s3_mock.env)
    assert daemon.lookup("t", "1") == [str(part) for part in range(1, 13)]
    assert len(s3_mock.downloads()) == 12


@pytest.mark.parametrize("redirect", [
    refusal(301, "PermanentRedirect", **{"x-amz-bucket-region": "eu-west-1"}),
    refusal(307, "TemporaryRedirect", **{"x-amz-bucket-region": "eu-west-1"}),
    Reply(400, "<Error><Code>AuthorizationHeaderMalformed</Code>"
               "<Region>eu-west-1</Region></Error>"),
], ids=["301", "307", "400"])
def test_the_right_region_is_learned_once(start_daemon, s3_mock, redirect):
    s3_mock.fault = lambda request, reply: (
        reply if "/eu-west-1/s3/" in request.headers["Authorization"] else redirect)
    daemon = start_daemon({"t": table(s3_mock.put("a.csv", csv("a")), poll="1h")}, env=s3_mock.env)
    daemon.reload("t")
    assert [request.status for request in s3_mock.requests] == [redirect.status, 200, 304]


def test_a_skewed_clock_is_made_up_for(start_daemon, s3_mock):
    server_time = time.time() + 3 * 86400

    def strict(request, reply):
        if request.headers["x-amz-date"] >= time.strftime("%Y%m%d", time.gmtime(server_time - 60)):
            return reply
        return refusal(403, "RequestTimeTooSkewed",
                       Date=email.utils.formatdate(server_time, usegmt=True))

    s3_mock.fault = strict
    daemon = start_daemon({"t": table(s3_mock.put("a.csv", csv("a")), poll="1h")}, env=s3_mock.env)
    assert daemon.lookup("t", "1") == "a"


def test_requester_pays_is_signed(start_daemon, s3_mock):
    s3_mock.put("p/a.csv", csv("a"))
    start_daemon({"t": table("s3://bucket/p/", s3={"requester_pays": True})}, env=s3_mock.env)
    assert s3_mock.downloads()
    for request in list(s3_mock.requests):
        assert request.headers["x-amz-request-payer"] == "requester"
        assert ";x-amz-request-payer" in request.headers["Authorization"]


@pytest.mark.threads
def test_dead_sources_delay_neither_another_table_nor_the_stop(start_daemon, s3_mock, tmp_path):
    url = s3_mock.put("a.csv", csv("a", KEYS))
    s3_mock.fault = stalling
    tables = {f"stalled{i}": table(url, stall_timeout="1h") for i in range(20)}
    tables["refused"] = table(url, s3={"endpoint": f"http://127.0.0.1:{free_port()}"})
    tables["live"] = table(replace_file(tmp_path / "live.csv", csv("a")))
    daemon = start_daemon(tables, env=s3_mock.env, wait=False)
    wait_until(lambda: len(s3_mock.requests) == 20)
    replace_file(tmp_path / "live.csv", csv("b"))
    daemon.wait_for_value("live", "1", "b")
    wait_for_error(daemon, "refused", "Connection refused")
    daemon.stop()


def test_idle_tables_share_a_few_connections(start_daemon, s3_mock):
    url = s3_mock.put("a.csv", csv("a"))
    daemon = start_daemon({f"t{i}": table(url, poll="1h") for i in range(100)}, env=s3_mock.env,
                          threads=1)
    wait_until(lambda: len(os.listdir(f"/proc/{daemon.process.pid}/fd")) < 70)
