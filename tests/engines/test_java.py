"""The Java binding alone, from its jar."""
import os
import pathlib
import re
import shutil
import socket
import subprocess

import pytest

from support.client import SKUS, upload
from support.daemon import BUILD, ROOT, need, replace_file

pytestmark = pytest.mark.unsanitized

JAR = BUILD / "java/lookupd.jar"


def start_java(program, env, *arguments):
    need(shutil.which("java") and JAR.exists(), "The binding is missing: make java")
    return subprocess.Popen(["java", "-Xcheck:jni", "-Xmx128m", "-XX:TieredStopAtLevel=1",
                             "-Dfile.encoding=UTF-8", "-cp", JAR, program, *arguments], text=True,
                            env=os.environ | env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_the_example_in_the_manual(start_daemon, tmp_path):
    manual = (ROOT / "docs/trino.md").read_text()
    source, printed = re.search(r"```java\n(.*?)```.*?Skus.java\n(.*?)```", manual, re.S).groups()
    daemon = start_daemon({"eshop_sku": {"map": SKUS}})
    java = start_java(replace_file(tmp_path / "Skus.java", source), {"LOOKUP_URL": daemon.url})
    assert (java.communicate()[0], java.returncode) == (printed, 0)


@pytest.mark.parametrize("local", [True, False])
def test_each_call(start_daemon, tmp_path, local):
    table = upload(tmp_path, {"1": "old", "é😀": "😀\0é", "n": 1.5}) | {"reverse": True}
    daemon = start_daemon({"t": table}, token_file=str(replace_file(tmp_path / "token", "t" * 20)))
    env = {"LOOKUP_URL": daemon.url, "LOOKUP_TOKEN": daemon.token,
           **({} if local else {"LOOKUP_TRANSPORT": "http"})}
    lines = []
    with socket.create_server(("127.0.0.1", 0)) as silent, start_java(
            pathlib.Path(__file__).with_name("JavaUser.java"), env,
            f"http://127.0.0.1:{silent.getsockname()[1]}") as java:
        for line in java.stdout:
            if line == "swap\n":
                upload(tmp_path, {"1": "new", "é😀": "", "n": 2})
                daemon.wait_for_value("t", "1", "new")
                java.stdin.close()
            else:
                lines.append(line.rstrip("\n"))
    assert lines == [
        "text: [STRING old, STRING 😀\0é, NUMBER 1.5, MISSING null, NULL null]",
        f"local: {str(local).lower()}",
        "integers: [NULL null, STRING old, MISSING null]",
        "none: []",
        "reverse: [STRING 1]",
        "mixed: IllegalStateException",
        "past the end: IndexOutOfBoundsException",
        "no table: NO_TABLE",
        "no version: BAD_REQUEST",
        "versions: [old, old, new]",
        "closed: IllegalStateException",
        "denied: DENIED",
        "interrupted: CANCELLED",
    ]
    assert java.returncode == 0
