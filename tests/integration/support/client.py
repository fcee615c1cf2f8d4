"""What the tests of lookupctl, liblookup and the engines share."""
import contextlib
import http.server
import os
import select
import subprocess
import threading

import pytest

from support.daemon import DEADLINE, LOOKUPCTL, ROOT, json_lines, replace_file

EXAMPLES = ROOT / "client/examples"
SKUS = {"0001": "Mug O'Grog", "0002": "Red Herring", "0003": "Root Beer",
        "0004": "Staple Remover", "0005": "Breath Mints", "0006": "Fabulous Idol"}
BASKETS = [["0001", "0001", "0002", "0004"], ["0002", "0004", "0005"], ["0005", "0004", "0002"],
           ["0002"], ["0003", "0005", "0006"], ["0005", "0006"]]
NAMED_BASKETS = [[SKUS[sku] for sku in basket] for basket in BASKETS]
ITEM_COUNTS = [("Breath Mints", 4), ("Red Herring", 4), ("Staple Remover", 3),
               ("Fabulous Idol", 2), ("Mug O'Grog", 2), ("Root Beer", 1)]
MISSING, INVALID = "www.unknownLocation.com", "www.badLocation.com"
CLICK_STREAM_COUNTS = [("www.allaboutbalance.com", 3), (MISSING, 3), ("www.sharethrough.com", 2),
                       (INVALID, 1)]
URL_HOSTS = {
    "http://Example.COM/a?b=c#d": "example.com",
    "https://user:p%40ss@example.com:8443/": "example.com",
    "http://good.example@evil.example/": "evil.example",
    "http://[2001:DB8::1]:80/x": "2001:db8::1",
    "http://192.0.2.1": "192.0.2.1",
    "//example.com/x": "example.com",
    "android-app://com.example.reader": "com.example.reader",
    "http://BÜCHER.example/straße?q=ü": "bücher.example",
    "http://ΟΔΟΣ.example/": "οδοσ.example",
    "http://ex%41mple.com/": "example.com",
    "http://example.com/a[1]?b[]=2": "example.com",
    "http://example.com#/route#part": "example.com",
    "http://[::1]?b[]=2": "::1",
    **{f"http://example.com/a{illegal}b": INVALID for illegal in ' "<>\\^`{|}\t\n\0\x7f'},
    **{url: INVALID for url in (
        "example.com/page", "/page", "about:blank", "http://", "http:///x", "file:///etc",
        "http://example.com:port/", "http://[nonsense]/", "http://a%00b/", "http://a%2Fb/",
        "http://a%FFb/", "http://a\u00a0b/", "http://a@b@c/", "http://example.com/100%",
        "http://a[1]/", "http://a[@b/")},
    "": MISSING,
}


def tab_lines(counts):
    return "".join(f"{value}\t{count}\n" for value, count in counts)


def upload(folder, rows, name="t"):
    """Writes a dictionary as a table's file, and gives the table's settings."""
    path = replace_file(folder / f"{name}.json",
                        json_lines({"id": key, "v": value} for key, value in rows.items()))
    return {"source": str(path), "key": "id", "value": "v"}


def ctl(*arguments, input=b"", daemon=None, env=None, status=0):
    """Runs lookupctl, checks its exit status, and adds `out` and `err` as text."""
    env = {**os.environ, "LOOKUP_URL": daemon.url if daemon else "unix:/dev/null", **(env or {})}
    done = subprocess.run([LOOKUPCTL, *map(str, arguments)], env=env, capture_output=True,
                          input=input.encode() if isinstance(input, str) else input,
                          timeout=DEADLINE)
    done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode()
    assert done.returncode == status and "Sanitizer" not in done.err, done.err
    return done


class Conversation:
    """A filter on a slow pipe."""

    def __init__(self, process):
        self.process = process

    def say(self, line):
        """The line that it answers with, or "" if it has ended."""
        self.process.stdin.write(line.encode() + b"\n")
        assert select.select([self.process.stdout], [], [], DEADLINE)[0], "no answer"
        return self.process.stdout.readline().decode().rstrip("\n")

    def end(self):
        """Its exit status, and what remains of its output and its messages."""
        out, err = self.process.communicate(timeout=DEADLINE)
        return self.process.returncode, out.decode(), err.decode()


@pytest.fixture
def converse():
    with contextlib.ExitStack() as stack:
        def start(*command):
            process = stack.enter_context(subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=subprocess.PIPE))
            stack.callback(process.kill)
            return Conversation(process)

        yield start


@pytest.fixture
def scripted_server():
    """A server that sends `replies` in turn, the last for ever: (status, body), or None to stall.

    A third element gives the length that the reply claims to have. A request to share a table
    gets `share`, at first the 404 of an older daemon.
    """
    ended = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path.partition("?")[0].endswith("/share"):
                server.share_requests += 1
                self.send_response(server.share[0])
                self.send_header("Content-Length", len(server.share[1]))
                self.end_headers()
                self.wfile.write(server.share[1].encode())
                return
            server.peers.append(self.client_address)
            reply = server.replies[min(len(server.peers), len(server.replies)) - 1]
            self.close_connection = reply is None or len(reply) > 2
            if reply is None:
                ended.wait(DEADLINE)
                return
            self.send_response(reply[0])
            self.send_header("Lookup-Version", "v1")
            self.send_header("Content-Length", reply[2] if len(reply) > 2 else len(reply[1]))
            self.end_headers()
            self.wfile.write(reply[1].encode())

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.peers, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.share, server.share_requests = (404, ""), 0
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        ended.set()
        server.shutdown()
