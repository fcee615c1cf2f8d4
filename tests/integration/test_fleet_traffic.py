"""What publishers and followers ask of S3, seen and disturbed by a relay in front of MinIO."""
import random

import pytest

from support.daemon import replace_file, wait_until
from support.fleet import MANIFEST, complains, edition, relay
from support.s3_mock import refusal
from support.web_mock import Handler, Reply


@pytest.fixture
def watched(bucket, start_web, monkeypatch):
    """Its `fault(request)` gives a reply in place of MinIO's, or None."""
    monkeypatch.setattr(Handler, "do_DELETE", Handler.do_GET, raising=False)
    server = start_web(lambda request: server.fault(request) or relay(bucket.endpoint, request))
    server.fault = lambda request: None
    server.env = {**bucket.env, "AWS_ENDPOINT_URL": server.url}
    return server


def downloads(watched):
    return [request for request in list(watched.requests) if request.status == 200]


def test_an_idle_poll_is_one_conditional_request_and_a_change_is_small(bucket_fleet, watched):
    fleet = bucket_fleet
    replace_file(fleet.source, edition(0, rows=50_000))
    follower = fleet.follower(env=watched.env, poll="1h")
    whole = sum(request.answer_size for request in downloads(watched))
    for daemon in (follower, follower.restart()):
        watched.requests.clear()
        daemon.reload("t")
        assert [(request.method, request.path.split("/")[-1], request.status)
                for request in watched.requests] == [("GET", MANIFEST, 304)]
    for number in range(1, 6):
        watched.requests.clear()
        replace_file(fleet.source, edition(number, rows=50_000))
        fleet.publisher.reload("t")
        version = fleet.published()
        assert follower.reload("t")["version"] == version
        manifest, layer = downloads(watched)
        assert manifest.answer_size < 400 and layer.answer_size < whole / 50


def test_a_change_is_published_in_order_and_with_nothing_twice(bucket_fleet, watched):
    fleet = bucket_fleet
    fleet.published(fleet.start_publisher(env=watched.env))
    fleet.publisher.restart()
    fleet.published()
    watched.requests.clear()
    fleet.change(1)
    writes = [request for request in watched.requests if request.method != "GET"]
    assert [request.path.rsplit(".")[-1] for request in writes] == ["layer", "version", "manifest"]
    assert writes[-1].headers["If-Match"]
    watched.requests.clear()
    fleet.change(2)
    assert not [request for request in watched.requests
                if request.method == "GET" and request.path.endswith((".layer", ".version"))]


def test_a_download_that_fails_loses_no_layer_before_it(bucket_fleet, watched):
    fleet = bucket_fleet
    fleet.published(fleet.start_publisher())
    [base] = fleet.place.names("layers/")
    version = fleet.change(1)
    watched.fault = lambda request: (request.path.endswith(".layer") and base not in request.path
                                     and refusal(403, "AccessDenied"))
    follower = fleet.follower(env=watched.env)
    complains(follower, "s3:GetObject")
    follower.reload("t")
    watched.fault = lambda request: None
    fleet.agree(follower, version)
    assert sum(base in request.path for request in watched.requests) == 1


@pytest.mark.parametrize("fault", ["part", "completion"])
def test_a_large_layer_goes_in_parts_and_a_failed_upload_is_aborted(bucket_fleet, bucket, watched,
                                                                    fault):
    fleet = bucket_fleet
    draw = random.Random(1)
    rows = {f"k{row}": draw.randbytes(500).hex() for row in range(20_000)}
    replace_file(fleet.source, "id,v\n" + "".join(f"{key},{rows[key]}\n" for key in rows))
    watched.fault = {
        "part": lambda request: request.query.get("partNumber") == "2"
        and refusal(403, "AccessDenied"),
        "completion": lambda request: request.method == "POST" and "uploadId" in request.query
        and Reply(200, "\n<Error><Code>InternalError</Code></Error>"),
    }[fault]
    complains(fleet.start_publisher(env=watched.env), "cannot write", ".layer")
    assert MANIFEST not in fleet.place.names()
    watched.fault = lambda request: None
    version = fleet.published()
    assert not bucket.client.list_multipart_uploads(Bucket=bucket.name).get("Uploads")
    assert any(request.method == "DELETE" and request.status == 204 for request in watched.requests)
    follower = fleet.follower()
    fleet.agree(follower, version)
    assert follower.batch("t", ["k0", "k19999"]) == [rows["k0"], rows["k19999"]]


def test_a_store_without_conditional_writes_still_has_one_publisher(bucket_fleet, watched):
    fleet = bucket_fleet
    watched.fault = lambda request: (
        request.method == "PUT" and any(name.startswith("If-") for name in request.headers)
        and refusal(501, "NotImplemented"))
    fleet.published(fleet.start_publisher(env=watched.env))
    fleet.agree(fleet.follower(), fleet.change(1))
    complains(fleet.start_publisher(env=watched.env), "already has a publisher")


def test_a_stalled_place_delays_neither_loads_nor_the_stop(bucket_fleet, watched):
    fleet = bucket_fleet
    watched.fault = lambda request: (request.path.endswith(".layer")
                                     and Reply(200, b"..", cut_at=1, stall=True))
    daemon = fleet.start_publisher(env=watched.env, stall_timeout="1h")
    wait_until(lambda: any(request.path.endswith(".layer") for request in watched.requests))
    for number in (1, 2, 3):
        replace_file(fleet.source, edition(number))
        daemon.reload("t")
        assert daemon.lookup("t", "changing") == f"edition {number}"
    daemon.stop()
    watched.fault = lambda request: None
    fleet.agree(fleet.follower(), fleet.published(daemon.start()))


def test_an_erasure_that_the_place_refuses_is_finished_after_a_restart(bucket_fleet, watched):
    fleet = bucket_fleet
    fleet.published(fleet.start_publisher(env=watched.env))
    fleet.change(1)
    old = set(fleet.place.names("layers/"))
    watched.fault = lambda request: request.method == "DELETE" and refusal(403, "AccessDenied")
    fleet.publisher.admin("DELETE", "/v1/tables/t/versions").ok()
    complains(fleet.publisher, "s3:DeleteObject")
    fleet.publisher.kill()
    watched.fault = lambda request: None
    fleet.publisher.start()
    fleet.wait_for_names("layers/", lambda names: names and not old & set(names))
