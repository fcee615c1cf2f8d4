"""lookupctl extract and count."""
import collections
import json
import os
import random
import re
import subprocess

from support.client import (CLICK_STREAM_COUNTS, EXAMPLES, INVALID, MISSING, SKUS, URL_HOSTS, ctl,
                            tab_lines)
from support.daemon import BUILD, ROOT, json_lines, quote

HOSTS = ("--path", "/impression", "--host", "ploc", "--missing", MISSING, "--invalid", INVALID)
FLOOR = ("--min", 2, "--keep", MISSING, "--keep", INVALID)


def logged(target):
    return f'192.0.2.1 - - [07/Jul/2024:10:00:00 +0000] "GET {target} HTTP/1.1" 200 5 "-" "UA"\n'


def extract(lines, *options):
    return [json.loads(line) for line in ctl("extract", *options, input=lines).stdout.splitlines()]


def test_the_public_click_stream(shared_data):
    events = ctl("extract", "--field", "body", "--where", "pid=FAKE_PLACEMENT_ID", *HOSTS,
                 shared_data / "click-stream/click-stream.log").out
    assert ctl("count", "--by", "host", *FLOOR, input=events).out == tab_lines(CLICK_STREAM_COUNTS)


def test_the_walk_through_in_the_manual(start_daemon, tmp_path):
    daemon = start_daemon({"eshop_sku": {"map": SKUS},
                           "publishers": {"source": str(EXAMPLES / "publishers.csv"),
                                          "key": "host", "value": "publisher"}})
    (tmp_path / "client").symlink_to(ROOT / "client")
    env = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", "LOOKUP_URL": daemon.url}
    section = (ROOT / "docs/lookupctl.md").read_text().split("## Enriching events")[1]
    steps = re.findall(r"^\$ (.*)\n([^$`]*)", section, re.M)
    assert len(steps) == 4
    for command, shown in steps:
        assert subprocess.check_output(["bash", "-o", "pipefail", "-c", command], cwd=tmp_path,
                                       env=env, text=True) == shown


def test_hosts():
    lines = "".join(logged(f"/impression?ploc={quote(url)}") for url in URL_HOSTS)
    assert dict(zip(URL_HOSTS, (event["host"] for event in extract(lines, *HOSTS)))) == URL_HOSTS
    escaped = logged(r"/impression?ploc=//b\xC3\xBCcher.example") + logged("/impression?ploc=//a b")
    assert extract(escaped, *HOSTS[:4]) == [{"host": "bücher.example"}, {"host": None}]


def test_path_and_parameters_match_exactly():
    targets = ["/i?pid=A+1&n=1", "/i?n=2&p%69d=A%201&pid=B", "http://h:80/i?pid=A+1&n=%FF%22%",
               "/i?pid=A+1", "/i2?pid=A+1", "/x/i?pid=A+1", "/I?pid=A+1", "/i?pid=A+10",
               "/i?xpid=A+1", "/i?u=%26pid%3DA+1", "/i?pid=B&pid=A+1", "/i"]
    lines = "".join(map(logged, targets)) + logged("/").replace("UA", "GET /i?pid=A+1 HTTP/1.1")
    assert extract(lines, "--path", "/i", "--where", "pid=A 1", "--param", "n") == [
        {"n": "1"}, {"n": "2"}, {"n": '\ufffd"%'}, {"n": None}]


def test_dirty_lines_never_end_the_run():
    chance = random.Random(1)
    good = json.dumps({"body": logged("/impression?ploc=http://u@a.example:1/%C3%BC")}).encode()
    damaged = []
    for _ in range(3000):
        line = bytearray(good[:chance.randrange(60, 2 * len(good))])
        line[chance.randrange(len(line))] = chance.choice(b'\0\xff\xc3"\\%&=?[]@: ')
        damaged.append(bytes(line))
    lines = b"\n".join([*damaged, b'{"body":5}', good.replace(b"UA", b"\xe9")])
    for field in (("--field", "body"), ()):
        done = ctl("extract", *field, *HOSTS, "--param", "ploc", input=lines)
        events = [json.loads(line.decode()) for line in done.stdout.splitlines()]
        assert events[-1]["host"] == "a.example" and "dirty lines" in done.err


def test_half_a_surrogate_pair_loses_no_event():
    line = json.dumps({"body": logged("/i?n=\ud83d\ud83d\ude00").replace("UA", "\ude00")})
    assert extract(line, "--field", "body", "--path", "/i", "--param", "n") == [{"n": "\ufffd😀"}]
    line = json.dumps({"v": ["a\ud83d", {"o": "\ud83d"}]})
    assert ctl("count", "--by", "v", input=line).out == 'a\ufffd\t1\n{"o":"\ufffd"}\t1\n'


def test_count():
    events = [{"v": value} for value in ("b", ["a", "b", None], 1, "1", "x\ty\\", None, {"o": 1})]
    done = ctl("count", "--by", "v", input=json_lines(events) + '{}\nnonsense\n\n{"v":"\\u0061"}')
    assert done.out == '1\t2\na\t2\nb\t2\nx\\ty\\\\\t1\n{"o":1}\t1\n'
    assert "1 line skipped" in done.err and "3 values not counted" in done.err
    assert ctl("count", "--by", "v", "--min", 2, "--keep", "a", "--keep", "unseen",
               input=json_lines(events)).out == "1\t2\nb\t2\na\t1\n"
    assert ctl("count", "--by", "v").out == ""


def test_count_agrees_with_python():
    chance = random.Random(2)
    values = [f"é{int(chance.paretovariate(0.3))}" for _ in range(20000)]
    expected = sorted(collections.Counter(values).items(), key=lambda item: (-item[1], item[0]))
    assert ctl("count", "--by", "v", input=json_lines({"v": v} for v in values)).out == (
        tab_lines(expected))
