"""A loopback HTTP server whose answers a test writes, faults included."""
import contextlib
import dataclasses
import http.server
import threading
import urllib.parse

import pytest


@dataclasses.dataclass
class Reply:
    status: int = 200
    body: object = b""
    headers: dict = dataclasses.field(default_factory=dict)
    cut_at: int = None  # send only so many bytes of the body, then close
    stall: bool = False  # but first stay silent until the server is released
    framed: bool = True  # false: no Content-Length, so the close ends the body
    drip: tuple = None  # send the body so many bytes at a time, with so many seconds between


class Request:
    def __init__(self, handler):
        self.method = handler.command
        self.target = handler.path
        self.headers = handler.headers
        self.body = handler.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.target.partition("?")
        self.path = urllib.parse.unquote(path)
        self.query = dict(urllib.parse.parse_qsl(query))
        self.status = None


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self):
        request = Request(self)
        self.server.requests.append(request)
        reply = self.server.answer(request)
        request.status = reply.status
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response_only(reply.status)
        for name, value in {"Date": self.date_time_string(), **reply.headers}.items():
            self.send_header(name, value)
        if reply.framed:
            self.send_header("Content-Length", len(body))
        self.end_headers()
        body = b"" if request.method == "HEAD" else body[:reply.cut_at]
        step, pause = reply.drip or (len(body) or 1, 0)
        for start in range(0, len(body), step):
            self.wfile.write(body[start:start + step])
            self.server.released.wait(pause)
        if reply.stall:
            self.server.released.wait()
        self.close_connection = reply.cut_at is not None or not reply.framed

    do_CONNECT = do_HEAD = do_POST = do_PUT = do_GET

    def log_message(self, *arguments):
        pass


class WebMock(http.server.ThreadingHTTPServer):
    """`answer(request)` gives a Reply, and may be replaced at any time."""
    request_queue_size = 256

    def __init__(self, answer, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            self.socket = certificate.server_context().wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False)
        self.answer = answer
        self.requests = []
        self.released = threading.Event()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def start_web():
    servers = []

    def start(answer, certificate=None):
        servers.append(WebMock(answer, certificate))
        return servers[-1]

    yield start
    for server in servers:
        server.close()
