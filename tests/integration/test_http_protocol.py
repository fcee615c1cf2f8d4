"""HTTP as it goes over the wire."""
import concurrent.futures
import email.utils
import gzip
import random
import socket
import time

import pytest
from hypothesis import given, settings, strategies

from support.daemon import wait_until
from support.wire import MIB, PIECE, Cut, Wire, chunk, chunked_head, get, post


@pytest.mark.parametrize("unix", [False, True])
def test_a_connection_is_kept_alive(echo, unix):
    wire = echo.connect(unix)
    for text in "abc":
        answer = wire.ask(get(f"/echo?{text}"))
        assert (answer.status, answer.body) == (200, text.encode())
        assert "connection" not in answer.headers
    assert abs(email.utils.parsedate_to_datetime(answer.headers["date"]).timestamp()
               - time.time()) < 120
    assert wire.ask(get("/echo", "Connection: Close")).headers["connection"] == "close"
    assert wire.is_closed()


def test_http_1_0_is_kept_alive_only_on_request(echo):
    wire = echo.connect()
    answer = wire.ask(b"GET /echo?a HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n")
    assert (answer.body, answer.headers["connection"]) == (b"a", "keep-alive")
    assert wire.ask(b"GET /echo?b HTTP/1.0\r\n\r\n").body == b"b"
    assert wire.is_closed()


@pytest.mark.parametrize("target, fields", [
    ("/a%20b+c?x=1?y", ["/a%20b+c", "x=1?y", "localhost"]),
    ("/a?", ["/a", "", "localhost"]),
    ("/a/http://b/c", ["/a/http://b/c", "(absent)", "localhost"]),
    ("http://other:1/a?b", ["/a", "b", "other:1"]),
    ("http://other", ["/", "(absent)", "other"]),
])
def test_the_target_is_split_and_not_decoded(echo, target, fields):
    answer = echo.ask(get(target, "AUTHORIZATION:   Bearer t  ", "Hostile: no"))
    assert answer.body.decode().split("\n")[:4] == [*fields, "Bearer t"]


def test_pipelined_answers_keep_their_order_across_tasks(echo):
    wire = echo.connect()
    wire.send(get("/echo?1") + get("/wait?2") + get("/bytes?100000") + post("/echo", b"4") +
              b"\r\n" + get("/stream?3") + get("/empty") + get("/echo?7"))
    assert wire.answer().body == b"1"
    echo.ask(get("/open"))
    assert [wire.answer().body for _ in range(6)] == [
        b"2", b"x" * 100000, b"4", b"x" * 3 * PIECE, b"", b"7"]


def test_a_long_pipeline_is_answered_in_full(echo):
    wire = echo.connect()
    count = 20000
    with concurrent.futures.ThreadPoolExecutor() as pool:
        sending = pool.submit(wire.send, b"".join(get(f"/echo?{n}") for n in range(count)))
        assert [int(wire.answer().body) for _ in range(count)] == list(range(count))
        sending.result()


def test_requests_may_be_cut_at_any_byte(echo):
    stream = (get("/fields?q", "Authorization: secret") + post("/fields", b"counted") +
              chunked_head("/fields?r") + b"3;note=1\r\nchu\r\n" + chunk(b"nked") +
              b"0\r\nHost: trailer\r\nAuthorization: trailer\r\n\r\n" + get("/echo?last"))
    expected = [b"/fields\nq\nlocalhost\nsecret\n(absent)\n",
                b"/fields\n(absent)\nlocalhost\n(absent)\ncounted\n",
                b"/fields\nr\nlocalhost\n(absent)\nchunked\n", b"last"]
    other = echo.connect()

    def check(cuts):
        with Wire(echo.port) as wire:
            for start, end in zip([0, *cuts], [*cuts, len(stream)]):
                wire.send(stream[start:end])
                other.ask(get("/echo"))
            assert [wire.answer().body for _ in expected] == expected

    check(range(1, len(stream)))
    settings(max_examples=60)(given(
        strategies.sets(strategies.integers(1, len(stream) - 1), max_size=4).map(sorted))(check))()


@pytest.mark.parametrize("unix", [False, True])
@pytest.mark.parametrize("size", [8192, 8193, 65536, 3 * MIB])
def test_large_bodies_come_back_whole(echo, size, unix):
    body = random.Random(size).randbytes(size)
    pieces = b"".join(chunk(body[at:at + 7001]) for at in range(0, size, 7001))
    wire = echo.connect(unix)
    for request in post("/echo", body), chunked_head("/echo") + pieces + chunk(b""):
        wire.send(request + get("/echo?next"))
        assert wire.answer().body == body
        assert wire.answer().body == b"next"


def test_a_compressed_body_is_refused_by_name(echo):
    body = gzip.compress(b"[]")

    def send(coding):
        return echo.ask(get("/echo", f"Content-Length: {len(body)}", f"Content-Encoding: {coding}",
                            verb="POST") + body)

    answer = send("gzip")
    assert (answer.status, answer.error["code"]) == (415, "unsupported_encoding")
    assert answer.headers["accept-encoding"] == "identity"
    assert '"gzip"' in answer.error["message"]
    assert [send(coding).body for coding in ("Identity", "UTF-8")] == [body] * 2
    assert echo.ask(get("/echo?a", "Content-Encoding: gzip")).body == b"a"


def test_expect_continue(echo):
    wire = echo.connect()
    assert wire.ask(post("/echo", b"abc", "Expect: 100-Continue")[:-3]).status == 100
    assert wire.ask(b"abc").body == b"abc"
    assert wire.ask(chunked_head("/echo", "Expect: 100-continue")).status == 100
    assert wire.ask(chunk(b"d") + chunk(b"")).body == b"d"
    assert wire.ask(post("/forbidden", b"abc", "Expect: 100-continue")[:-3]).status == 403
    assert wire.is_closed()


def test_a_refusal_keeps_the_connection_if_the_body_has_come(echo):
    wire = echo.connect()
    assert wire.ask(post("/forbidden", get("/echo?smuggled"))).status == 403
    assert wire.ask(get("/echo?a")).body == b"a"


def test_head_and_not_modified_have_no_body(echo):
    wire = echo.connect()
    wire.send(b"".join(get(target, verb="HEAD")
                       for target in ["/echo?abc", "/bytes?99999", "/stream?1000000000"]))
    wire.send(get("/empty") + get("/echo?end"))
    assert wire.head().headers["content-length"] == "3"
    assert wire.head().headers["content-length"] == "99999"
    assert wire.head().headers["transfer-encoding"] == "chunked"
    assert "content-length" not in wire.head().headers
    assert wire.answer().body == b"end"


def test_an_offer_to_upgrade_is_passed_over(echo):
    offer = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"]
    wire = echo.connect()
    wire.send(get("/echo?a", *offer) + post("/echo", b"b", *offer) + chunked_head("/echo", *offer) +
              chunk(b"c") + chunk(b"") + get("/echo?d"))
    assert [wire.answer().body for _ in range(4)] == [b"a", b"b", b"c", b"d"]


@pytest.mark.parametrize("unix", [False, True])
def test_a_half_closed_client_gets_all_its_answers(echo, unix):
    wire = echo.connect(unix)
    wire.send(get("/wait?a") + get(f"/bytes?{8 * MIB}") + get("/stream?5") + b"GET /unfini")
    wire.socket.shutdown(socket.SHUT_WR)
    echo.wait_for("/waiting", lambda count: count == 1)
    echo.ask(get("/open"))
    assert [len(wire.answer().body) for _ in range(3)] == [1, 8 * MIB, 5 * PIECE]
    assert wire.answer().status == 400
    assert wire.is_closed()


MALFORMED = {
    "raw UTF-8": (get("/café"), "percent-encode the key"),
    "raw UTF-8 in the query": (get("/a?key=café"), "percent-encode the key"),
    "space": (get("/Chilli One"), "percent-encode the key"),
    "fragment": (get("/a#b"), "percent-encode the key"),
    "TLS": (b"\x16\x03\x01\x02\x00\x01", "plain HTTP"),
    "HTTP/2": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "HTTP/1.1"),
    "HTTP/2.0 in name": (get("/", version="2.0"), "HTTP/1.1"),
    "HTTP/0.9": (b"GET /\r\n\r\n", "HTTP/1.1"),
    "garbage": (b"hello there\r\n", "malformed"),
    "tunnel": (get("localhost:1", verb="CONNECT"), "proxy"),
    "no host": (b"GET / HTTP/1.1\r\n\r\n", "Host"),
    "two hosts": (get("/", "Host: other"), "only once"),
    "two tokens": (get("/", "Authorization:", "Authorization: b"), "only once"),
    "bare LF": (b"GET / HTTP/1.1\nHost: localhost\n\n", "CR LF"),
    "bare CR": (get("/", "A: b\rContent-Length: 1"), "malformed"),
    "folded": (get("/", "A: b", " c"), ""),
    "folded at once": (get("/", "A:", "\tc"), ""),
    "no name": (get("/", ": b"), ""),
    "space in a name": (get("/", "Content-Length : 1") + b"a", "malformed"),
    "two lengths": (post("/", b"a", "Content-Length: 1"), "Content-Length"),
    "negative length": (get("/", "Content-Length: -1"), "Content-Length"),
    "endless length": (get("/", "Content-Length: " + "9" * 30), "Content-Length"),
    "length, then chunks": (post("/", chunk(b""), "Transfer-Encoding: chunked"), "Length"),
    "chunks, then length": (chunked_head("/", "Content-Length: 5") + chunk(b""), "Length"),
    "other coding": (get("/", "Transfer-Encoding: gzip", verb="POST"), "Transfer-Encoding"),
    "two codings": (get("/", "Transfer-Encoding: gzip, chunked"), "Transfer-Encoding"),
    "empty coding": (get("/", "Transfer-Encoding:"), "Transfer-Encoding"),
    "chunks in 1.0": (get("/", "Transfer-Encoding: chunked", version="1.0"), "HTTP/1.1"),
    "bad chunk size": (chunked_head("/") + b"xyz\r\n", "chunk"),
    "long chunk": (chunked_head("/") + b"1\r\nabc\r\n0\r\n\r\n", "chunk"),
}


def test_a_malformed_request_gets_a_400_and_is_the_last(echo):
    for name, (request, hint) in MALFORMED.items():
        wire = echo.connect()
        wire.send(get("/echo?before") + request + get("/echo?after"))
        assert wire.answer().body == b"before", name
        answer = wire.answer()
        assert answer.status == 400, name
        assert answer.error["code"] == "bad_request" and hint in answer.error["message"], name
        assert answer.headers["connection"] == "close" and wire.is_closed(), name


def test_damaged_requests_never_harm_the_server(echo):
    sound = get("/echo?a") + post("/echo", b"b") + chunked_head("/echo") + chunk(b"c") + chunk(b"")
    dice = random.Random(1)
    for _ in range(500):
        damaged = bytearray(sound)
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(damaged))
            damaged[at:at + dice.randint(0, 3)] = dice.choice(
                [b"", b"\r", b"\n", b" ", b":", b"\0", b"\xff", b"9", b"f" * 16, b"://"])
        with Wire(echo.port) as wire:
            wire.send(damaged).socket.shutdown(socket.SHUT_WR)
            while wire.file.peek(1):
                assert wire.answer().status in (200, 400, 413), damaged


@pytest.mark.parametrize("unix", [False, True])
@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_whole_stream_differs_from_a_cut_one(echo, version, unix):
    for count in 0, 50:
        assert echo.connect(unix).ask(
            get(f"/stream?{count}", version=version)).body == b"x" * count * PIECE
        with pytest.raises((Cut, ConnectionResetError)):
            echo.connect(unix).ask(get(f"/cut?{count}", version=version))


def test_a_kill_cuts_an_http_1_0_stream_visibly(echo):
    wire = echo.connect()
    head = wire.send(get("/stream?1000000000", version="1.0")).head()
    echo.kill()
    with pytest.raises(ConnectionResetError):
        wire.body(head)


@pytest.mark.parametrize("unix", [False, True])
def test_a_task_ends_when_its_client_has_gone(echo, unix):
    wires = [echo.connect(unix).send(get(target)) for target in ["/stream?1000000000", "/wait"]]
    wires[0].head()
    echo.wait_for("/waiting", lambda count: count == 1)
    for wire in wires:
        wire.close()
    echo.wait_for("/tasks", lambda count: count == 1)
    echo.ask(get("/open"))
    echo.wait_for("/tasks", lambda count: count == 0)


@pytest.mark.threads
def test_connections_are_spread_evenly(start_echo):
    echo = start_echo(loops=4)
    loops = [int(echo.connect().ask(get("/loop")).body) for _ in range(12)]
    assert sorted(loops) == sorted([0, 1, 2, 3] * 3)


@pytest.mark.threads
def test_blocked_workers_hold_up_no_other_task(start_echo):
    echo = start_echo(loops=2)
    wires = [echo.connect().send(get(f"/wait?{n}")) for n in range(40)]
    echo.wait_for("/waiting", lambda count: count == len(wires))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        sizes = pool.map(lambda n: len(echo.ask(get(f"/stream?{n}")).body), range(20))
        assert list(sizes) == [n * PIECE for n in range(20)]
    for _ in wires:
        echo.ask(get("/open"))
    assert [int(wire.answer().body) for wire in wires] == list(range(len(wires)))


@pytest.mark.threads
def test_a_drain_finishes_what_has_begun(start_echo):
    echo = start_echo(loops=2)
    idle, blocked, uploading, downloading, opener = (echo.connect() for _ in range(5))
    idle.ask(get("/echo"))
    blocked.send(get("/wait?a") + get("/echo?b"))
    uploading.send(post("/echo", b"cd")[:-1])
    opener.send(get("/open")[:-1])
    head = downloading.send(get("/stream?1000")).head()
    echo.drain()
    wait_until(lambda: not echo.path.exists())
    with pytest.raises(ConnectionRefusedError):
        echo.connect()
    assert idle.is_closed()
    assert opener.ask(b"\n").headers["connection"] == "close"
    assert [blocked.answer().body for _ in range(2)] == [b"a", b"b"]
    assert uploading.ask(b"d").body == b"cd"
    assert len(downloading.body(head)) == 1000 * PIECE
    assert all(wire.is_closed() for wire in [blocked, uploading, downloading, opener])
