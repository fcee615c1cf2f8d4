"""TLS on the listener, and in lookupctl."""
import contextlib
import json
import random
import socket
import ssl
import subprocess

import pytest

from support.api import SKUS
from support.certificates import Certificate
from support.client import ctl
from support.daemon import DEADLINE, LOOKUPD, replace_file, wait_until
from support.tls import identity
from support.wire import Wire, ask, get, post

LOOKUP = get("/v1/lookup/sku/0002")
ANSWER = b'"Red Herring"'


def secure(port, context, receive_buffer=None, **options):
    """A Wire that takes a missing close_notify for an error."""
    wire = Wire(port, receive_buffer)
    wire.file.close()
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    wire.socket = context.wrap_socket(wire.socket, server_hostname="127.0.0.1",
                                      suppress_ragged_eofs=False, **options)
    wire.file = wire.socket.makefile("rb")
    return wire


@pytest.fixture
def other(tmp_path):
    (tmp_path / "other").mkdir()
    return Certificate(tmp_path / "other")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_requests_of_any_size_get_the_plain_answers(start_tls, certificate, version):
    daemon = start_tls()
    context = certificate.client_context()
    context.maximum_version = version
    chance = random.Random(1)
    with secure(daemon.tls_port, context, receive_buffer=4096) as wire:
        for count in (1, 500, 2047, 2048, 2049, 8200, 100_000):
            keys = chance.choices([*SKUS, "none"], k=count)
            answer = wire.ask(post("/v1/lookup/sku", json.dumps(keys).encode()))
            assert json.loads(answer.body) == [SKUS.get(key) for key in keys]
        wire.send(LOOKUP * 700)
        assert [wire.answer().body for _ in range(700)] == [ANSWER] * 700
        assert wire.ask(get("/healthz", "Connection: close")).status == 200 and wire.is_closed()


def test_a_stream_to_a_slow_reader_is_whole_and_ends_properly(start_tls, certificate, tmp_path):
    replace_file(tmp_path / "t.csv", "id,v\n" + "".join(f"{n},{n:0100}\n" for n in range(60_000)))
    daemon = start_tls({"t": {"source": "t.csv", "key": "id"}})
    for version in ("1.0", "1.1"):
        with secure(daemon.tls_port, certificate.client_context(), receive_buffer=4096) as wire:
            head = wire.send(get("/v1/tables/t/rows", version=version)).head()
            whole = daemon.get("/v1/tables/t/rows").body
            assert wire.body(head) == whole


def test_records_may_arrive_in_any_pieces_and_stall_nobody(start_tls, certificate):
    daemon = start_tls(threads=1)
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = certificate.client_context().wrap_bio(incoming, outgoing, server_hostname="127.0.0.1")
    with socket.create_connection(("127.0.0.1", daemon.tls_port), DEADLINE) as slow:
        def drive(step):
            while True:
                with contextlib.suppress(ssl.SSLWantReadError):
                    return step()
                while piece := outgoing.read(37):
                    slow.sendall(piece)
                    assert daemon.lookup("sku", "0002") == "Red Herring"
                incoming.write(slow.recv(1 << 16))

        drive(client.do_handshake)
        client.write(LOOKUP)
        assert drive(client.read).endswith(ANSWER)


def test_a_handshake_that_never_ends_is_closed(start_tls):
    daemon = start_tls(limits={"head_timeout": "300ms"})
    for start in (b"", b"\x16\x03\x01\x02\x00\x01"):
        with Wire(daemon.tls_port) as wire:
            assert wire.send(start).is_closed()


def test_plain_http_is_told_so(start_tls):
    daemon = start_tls()
    answer = ask(daemon.tls_port, LOOKUP)
    assert answer.status == 400 and b"https://" in answer.body
    assert "https://" in ctl("status", "--url", f"http://127.0.0.1:{daemon.tls_port}", status=1).err


def test_lookupctl_trusts_only_its_ca_file(start_tls, certificate, other):
    get_key = ("get", "sku", "0002", "--url", start_tls().tls_url)
    assert ctl(*get_key, "--ca-file", certificate.path).out == "Red Herring\n"
    assert ctl(*get_key, env={"LOOKUP_CA_FILE": str(certificate.path)}).out == "Red Herring\n"
    assert "CA file" in ctl(*get_key, status=2).err
    assert "CA file" in ctl(*get_key, "--ca-file", other.path, status=2).err
    assert "absent" in ctl(*get_key, "--ca-file", "absent", status=2).err


def test_client_certificates(start_tls, certificate, other):
    daemon = start_tls(tls={"client_ca_file": str(other.path)})
    get_key = ("get", "sku", "0002", "--url", daemon.tls_url, "--ca-file", certificate.path)
    assert ctl(*get_key, "--cert-file", other.path, "--key-file", other.key_path).out
    assert "certificate required" in ctl(*get_key, status=2).err
    ctl(*get_key, "--cert-file", certificate.path, "--key-file", certificate.key_path, status=2)

    context = certificate.client_context()
    context.load_cert_chain(other.path, other.key_path)
    with secure(daemon.tls_port, context) as wire:
        assert wire.ask(LOOKUP).body == ANSWER
        session = wire.socket.session
    with secure(daemon.tls_port, context, session=session) as wire:
        assert wire.ask(LOOKUP).body == ANSWER and wire.socket.session_reused
    daemon.config["tls"]["client_ca_file"] = str(certificate.path)
    daemon.write_config()
    daemon.hang_up()
    wait_until(lambda: "reloaded the config" in daemon.log)
    with pytest.raises(ssl.SSLError), secure(daemon.tls_port, context, session=session) as wire:
        wire.ask(LOOKUP)


@pytest.mark.threads
def test_new_certificates_drop_no_connection(start_tls, certificate, other):
    daemon = start_tls(threads=2)

    def reload(tls, said):
        before = daemon.log.count(said)
        daemon.config["tls"] = tls
        daemon.write_config()
        daemon.hang_up()
        wait_until(lambda: daemon.log.count(said) > before, describe=lambda: daemon.log)

    with secure(daemon.tls_port, certificate.client_context()) as old:
        reload({**identity(certificate), "key_file": str(other.key_path)}, "that certificate's key")
        reload({**identity(certificate), "certificate_file": "absent"}, "No such file")
        with secure(daemon.tls_port, certificate.client_context()) as wire:
            assert wire.ask(LOOKUP).body == ANSWER
        reload(identity(other), "reloaded the config")
        with secure(daemon.tls_port, other.client_context()) as wire:
            assert wire.ask(LOOKUP).body == old.ask(LOOKUP).body == ANSWER
            expiry = ssl.cert_time_to_seconds(wire.socket.getpeercert()["notAfter"])
    assert f"lookupd_certificate_expiry_timestamp_seconds {expiry}\n" in daemon.get("/metrics").text


def test_only_client_certificates_stand_in_for_a_token(certificate, tmp_path):
    def check(listen, **tls):
        config = {"listen": listen, "tls": {**identity(certificate), **tls}}
        path = replace_file(tmp_path / "c.json", json.dumps(config))
        return subprocess.run([LOOKUPD, "-c", path, "--check"], capture_output=True).returncode

    assert check("tls:0.0.0.0:7443") == 2
    assert check("tls:0.0.0.0:7443", client_ca_file=str(certificate.path)) == 0
    assert check("0.0.0.0:7443", client_ca_file=str(certificate.path)) == 2


@pytest.mark.parametrize("listen, encrypted", [
    (None, True), ("tls:127.0.0.1:{}", True), ("127.0.0.1:{}", False)])
def test_an_inherited_socket(certificate, tmp_path, listen, encrypted):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        config = replace_file(tmp_path / "c.json", json.dumps({
            "state_dir": "state", "tls": identity(certificate),
            **({"listen": listen.format(port)} if listen else {})}))
        with subprocess.Popen(["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null',
                               "sh", LOOKUPD, "-c", config], stdin=listener) as process:
            try:
                context = certificate.client_context()
                with secure(port, context) if encrypted else Wire(port) as wire:
                    assert wire.ask(get("/healthz")).status == 200
            finally:
                process.terminate()
        assert process.returncode == 0
