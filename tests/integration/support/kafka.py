"""librdkafka's mock cluster, which speaks the real protocol, with kcat as the producer."""
import json
import shutil
import socketserver
import struct
import subprocess

import pytest

from support.daemon import BUILD, DEADLINE, need


def encoded(part):
    if isinstance(part, bytes):
        return part
    if isinstance(part, dict):
        return json.dumps(part).encode()
    return b"" if part is None else str(part).encode()


def framed(part):
    """In Confluent's wire format, under schema 7."""
    return b"\0\0\0\0\7" + encoded(part)


class LoginRefuser(socketserver.StreamRequestHandler):
    """As much of a broker as it takes to refuse a SCRAM login, which the mock cluster cannot."""

    def handle(self):
        while size := self.rfile.read(4):
            request = self.rfile.read(int.from_bytes(size, "big"))
            kind, _, number = struct.unpack(">hhi", request[:8])
            # These are ApiVersions, SaslHandshake and SaslAuthenticate. Error 58 refuses a login.
            kinds = [(17, 0, 1), (18, 0, 3), (36, 0, 0)]
            answer = struct.pack(">i", number) + {
                18: b"\0\0\4" + b"".join(struct.pack(">hhhx", *each) for each in kinds) + bytes(5),
                17: struct.pack(">hih13s", 0, 1, 13, b"SCRAM-SHA-512"),
                36: struct.pack(">hh19si", 58, 19, b"invalid credentials", 0),
            }[kind]
            self.wfile.write(struct.pack(">i", len(answer)) + answer)


class Kafka:
    def __init__(self, process):
        self.process = process
        self.broker = process.stdout.readline().strip()

    def command(self, line):
        print(line, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "ok\n"

    def new_topic(self, name, partitions=1):
        self.command(f"topic {name} {partitions}")
        return f"kafka://{self.broker}/{name}"

    def produce(self, topic, records, partition=-1, batch=10000):
        """Pairs of key and payload, each as `encoded` takes it; a payload of None deletes."""
        data = b"".join(encoded(key) + b"<key>" + encoded(payload) + b"<end>"
                        for key, payload in records)
        subprocess.run(["kcat", "-P", "-Z", "-b", self.broker, "-t", topic, "-K", "<key>", "-D",
                        "<end>", "-p", str(partition), "-X", f"batch.num.messages={batch}"],
                       input=data, check=True, timeout=DEADLINE)


@pytest.fixture
def kafka():
    need(shutil.which("kcat"), "kcat is missing: apt install kcat")
    with subprocess.Popen([BUILD / "tests/tools/kafka_cluster"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        yield Kafka(process)
