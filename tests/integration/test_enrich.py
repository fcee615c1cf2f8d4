"""lookupctl enrich."""
import datetime
import gzip
import json
import os
import pathlib
import pty
import re
import select
import subprocess
import time

import pytest
import zstandard
from hypothesis import given, settings, strategies

from support.client import EXAMPLES, ITEM_COUNTS, NAMED_BASKETS, SKUS, ctl, tab_lines, upload
from support.daemon import LOOKUPCTL, json_lines, replace_file, wait_until


@pytest.fixture
def daemon(start_daemon, tmp_path):
    return start_daemon({"t": upload(tmp_path, SKUS | {"7": "Seven", "true": "Yes"})})


def enrich(daemon, events, *options, **expected):
    text = events if isinstance(events, (str, bytes)) else json_lines(events)
    done = ctl("enrich", "t", *options, input=text, daemon=daemon, **expected)
    done.events = [json.loads(line) for line in done.out.split("\n")[:-1] if events is not text]
    return done


def values(daemon, events, *options):
    return [event["t"] for event in enrich(daemon, events, *options).events]


def test_baskets(daemon):
    options = ("--key", "basket", "--as", "item", EXAMPLES / "baskets.jsonl")
    named = enrich(daemon, "", *options).out
    assert [json.loads(line)["item"] for line in named.splitlines()] == NAMED_BASKETS
    exploded = enrich(daemon, "", *options, "--explode").out
    assert exploded.startswith('{"sale": 1, "basket": "0001","item":"Mug O\'Grog"}\n')
    for events in (named, exploded):
        assert ctl("count", "--by", "item", input=events).out == tab_lines(ITEM_COUNTS)


def test_other_bytes_stay(daemon):
    lines = {
        b'{ "n":1.10, "k" : 7 ,"big":12345678901234567890123 }  \r':
            b'{ "n":1.10, "k" : 7 ,"big":12345678901234567890123 ,"t":"Seven"}  \r',
        b'{"t": {"old":1} , "k":"\\u0037"}': b'{"t": "Seven" , "k":"\\u0037"}',
        b'{"x":{"k":1},"s":"\\"k\\":1","\\u006b":7}':
            b'{"x":{"k":1},"s":"\\"k\\":1","\\u006b":7,"t":"Seven"}',
        b'{"k":7,}': b'{"k":7,"t":"Seven"}',
        b"{}": b'{"t":null}',
        **{line: line for line in (b"", b"not json \xff\0", b'{"k":7', b'{"k":7} x', b"[7]")},
    }
    done = enrich(daemon, b"\xef\xbb\xbf" + b"\n".join(lines), "--key", "k")
    assert done.stdout == b"\n".join(lines.values()) + b"\n"
    assert "4 lines passed through" in done.err and "line 7" in done.err


EVENTS = [{"k": 7, "parts": [{"k": 1}]}, {"n": "a\n{"}, {"k": "true"}]
LINES = [json.dumps(event) for event in EVENTS]


@pytest.mark.parametrize("text", [
    ",\n".join(LINES), "\r".join(LINES), "".join(LINES), ", ".join(LINES) + ",\r\n",
    "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    json.dumps(EVENTS), json.dumps(EVENTS, indent="\t").replace("\n", "\r\n"),
    f"[{LINES[0]}]\n[]\n\ufeff[{LINES[1]},{LINES[2]},]",
    json.dumps({"links": [{"rel": 1}], "page": {"events": EVENTS}, "n": [[3]]}, indent=1),
    f'{{"d":[{LINES[0]}]}}\n{{"d":[]}}\n{{"d":[{LINES[1]},{LINES[2]}]}}',
])
def test_events_in_any_layout_come_out_one_a_line(daemon, text):
    assert [json.loads(line) for line in enrich(daemon, text, "--key", "k").out.splitlines()] == [
        {**event, "t": value} for event, value in zip(EVENTS, ["Seven", None, "Yes"])]


def test_long_arrays_and_documents(daemon):
    events = [{"k": 7, "n": n} for n in range(60000)]
    for text in (json.dumps(events), json.dumps({"data": events}, indent=1)):
        assert enrich(daemon, text, "--key", "k").out.count('"t":"Seven"}\n') == len(events)


def test_a_layout_that_is_unclear_or_broken(daemon):
    two = '{"a":[{"k":7}],"b":[{"k":true}]}'
    assert "--rows-at" in enrich(daemon, two, "--key", "k", status=1).err
    assert enrich(daemon, two, "--key", "k", "--rows-at", "b").out == '{"k":true,"t":"Yes"}\n'
    assert "line 2" in enrich(daemon, '[{"k":7},\n{"k":x}]', "--key", "k", status=1).err
    assert "closing bracket" in enrich(daemon, '[{"k":7},', "--key", "k", status=1).err
    broken = '{\n  "k": x,\n  "parts": [\n    {"k": 7}\n  ]\n}\n'
    assert enrich(daemon, broken + '{"k":7}', "--key", "k").out == broken + '{"k":7,"t":"Seven"}\n'


def test_it_fails_if_no_event_had_the_key(daemon):
    assert '"kk"' in enrich(daemon, [{"k": 7}, {"k": 8}], "--key", "kk", status=1).err
    assert "no JSON" in enrich(daemon, "k,n\n7,1\n", "--key", "k", status=1).err
    assert enrich(daemon, "\n", "--key", "k").out == "\n"


def test_any_event_comes_back_with_one_more_field(daemon):
    anything = strategies.recursive(
        strategies.none() | strategies.integers() | strategies.text(),
        lambda inner: strategies.lists(inner) | strategies.dictionaries(strategies.text(), inner),
        max_leaves=4)
    events = strategies.dictionaries(strategies.sampled_from(["t", "a", "é", '"']), anything)

    @settings(max_examples=15)
    @given(strategies.lists(events, max_size=8))
    def check(batch):
        batch = [{**event, "k": 7} for event in batch]
        assert enrich(daemon, batch, "--key", "k").events == [{**e, "t": "Seven"} for e in batch]

    check()


def test_misses_and_odd_keys(daemon):
    events = [{"k": key} for key in ("x", None, True, ["x", 7, None, [7]], {"a": 1}, [])]
    assert values(daemon, events, "--key", "k") == [
        None, None, "Yes", [None, "Seven", None, None], None, []]
    assert values(daemon, events[:2], "--key", "k", "--default", "a&b") == ["a&b", None]
    assert values(daemon, events[:1], "--key", "k", "--keep-missing") == ["x"]
    assert values(daemon, [{"a": {"b": 7}}, {"a.b": True}, {"a": "{}"}], "--key", "a.b") == [
        "Seven", "Yes", None]
    done = enrich(daemon, [{"k": []}, {"k": 7}, {"k": [7, 8]}], "--key", "k", "--as", "k",
                  "--explode")
    assert done.events == [{"k": "Seven"}, {"k": "Seven"}, {"k": None}]
    assert "1 event left out" in done.err


def test_text_cut_inside_an_emoji_is_still_json(daemon):
    events = [{"k": 7, "title": "a\ud83d"}, {"k": ["\ud83d", 7], "\ude00": 1}]
    lines = enrich(daemon, "\n".join(map(json.dumps, events)), "--key", "k").out.splitlines()
    assert [json.loads(line)["t"] for line in lines] == ["Seven", [None, "Seven"]]


def test_composite_keys(start_daemon, tmp_path):
    replace_file(tmp_path / "t.csv", "a,b,name,tier\n1-2,3,left,gold\n4,5,right,tin\n")
    daemon = start_daemon({"t": {"source": "t.csv", "key": ["a", "b"], "value": "name"}})
    events = [{"x": "1-2", "y": 3}, {"x": 1, "y": "2-3"}, {"x": 4}, {"x": 4, "y": [5, 6]}]
    assert values(daemon, events, "--key", "x,y") == ["left", None, None, ["right", None]]
    assert values(daemon, [{"k": "4-5"}, {"k": {"b": 5, "a": 4}}, {"k": {"a": 4}}], "--key", "k",
                  "--column", "tier") == ["tin", "tin", None]
    assert "3 fields" in enrich(daemon, events, "--key", "x,y,z", status=2).err


def test_files_in_order_packed_or_not(daemon, tmp_path):
    events = [{"n": n, "k": f"000{n % 7}", "pad": "x" * (400000 if n == 5 else n % 50)}
              for n in range(30000)]
    parts = [json_lines(events[start:start + 10000]).encode()[:-1] for start in (0, 10000, 20000)]
    packed = replace_file(tmp_path / "a.gz", gzip.compress(parts[0], 1))
    done = enrich(daemon, parts[1], "--key", "k", packed, "-",
                  replace_file(tmp_path / "c", zstandard.compress(parts[2])))
    assert [json.loads(line) for line in done.out.splitlines()] == [
        {**event, "t": SKUS.get(event["k"])} for event in events]
    assert "standard input" in enrich(daemon, packed.read_bytes()[:-20], "--key", "k", status=1).err
    assert "absent" in enrich(daemon, "", "--key", "k", tmp_path / "absent", status=1).err


@pytest.mark.parametrize("transport", ["", "http"])
def test_a_slow_pipe_gets_prompt_answers_from_one_version(daemon, tmp_path, converse, transport):
    version = daemon.status("t")["version"]
    run = converse("env", f"LOOKUP_TRANSPORT={transport}", LOOKUPCTL, "enrich", "t", "--key", "k",
                   "--stamp", "v", "--retry", "0.1", "--url", daemon.url)
    expected = {"k": 7, "t": "Seven", "v": version}
    assert json.loads(run.say('{"k":7}')) == expected
    upload(tmp_path, {"7": "Sieben"})
    daemon.wait_for_value("t", "7", "Sieben")
    assert json.loads(run.say('{"k":7}')) == expected
    assert values(daemon, [{"k": 7}], "--key", "k", "--version", version) == ["Seven"]

    # In process, the version is still mapped when the daemon has gone.
    assert json.loads(run.say('{"k":7}')) == expected
    daemon.stop()
    if not transport:
        assert json.loads(run.say('{"k":7}')) == expected and run.end()[0] == 0
        return
    assert run.say('{"k":7}') == ""
    status, _, message = run.end()
    assert status == 1 and "line 4" in message


def test_what_the_daemon_refuses_ends_the_run_at_its_line(daemon):
    done = enrich(daemon, [{"k": 7}, {"k": "x" * 9000}, {"k": 7}], "--key", "k", status=1)
    assert len(done.events) == 1 and "line 2" in done.err
    for options in (("--column", "nope"), ("--version", "0" * 16)):
        assert enrich(daemon, [{"k": 7}], "--key", "k", *options, status=1).out == ""


def swap(daemon, tmp_path, value):
    """Serves a new version, and gives the moment when that began, in milliseconds."""
    upload(tmp_path, {"7": value})
    daemon.wait_for_value("t", "7", value)
    served_from = daemon.get("/v1/tables/t/versions").ok()["versions"][0]["served_from"]
    return round(datetime.datetime.fromisoformat(served_from).timestamp() * 1000)


def test_at_gives_each_event_the_value_of_its_time(daemon, tmp_path):
    second, third, again = (swap(daemon, tmp_path, value) for value in ("b", "c", "b"))
    moment = datetime.datetime.fromtimestamp(third / 1000, datetime.timezone.utc)
    east = moment.astimezone(datetime.timezone(datetime.timedelta(hours=5, minutes=30)))
    times = [(again, "b"), (second - 1, "Seven"), (second, "b"), (third - 1, "b"), (third, "c"),
             (str(third), "c"), (third / 1000, "c"), (east.isoformat(), "c"),
             (moment.strftime("%Y-%m-%d %H:%M:%S.%f"), "c"), (again // 1000 + 2, "b")]
    done = enrich(daemon, [{"k": 7, "ts": time} for time, _ in times], "--key", "k", "--at", "ts",
                  "--stamp", "v", env={"TZ": "EST5"})
    assert [event["t"] for event in done.events] == [value for _, value in times]
    assert len({event["v"] for event in done.events}) == 3

    for bad, cause in (("2021-10-14 10:00:00", "older than the history"), ("noon", "no time"),
                       (None, "no time"), (third * 1000, "no time"), (third * 2, "version_gone")):
        events = [{"k": 7, "ts": time} for time in (third, bad, third)]
        done = enrich(daemon, events, "--key", "k", "--at", "ts", status=1)
        assert len(done.events) == 1 and "line 2" in done.err and cause in done.err


def test_at_sees_versions_that_arrive_during_the_run(daemon, tmp_path, converse):
    run = converse(LOOKUPCTL, "enrich", "t", "--key", "k", "--at", "ts", "--url", daemon.url)
    assert "Seven" in run.say(json.dumps({"k": 7, "ts": time.time()}))
    moment = swap(daemon, tmp_path, "Sieben")
    assert "Sieben" in run.say(json.dumps({"k": 7, "ts": moment}))
    assert "Seven" in run.say(json.dumps({"k": 7, "ts": moment - 1}))
    # The same version serves as at the last look, but another one did in between.
    between, _ = (swap(daemon, tmp_path, value) for value in ("Sept", "Sieben"))
    assert "Sept" in run.say(json.dumps({"k": 7, "ts": between}))


def test_progress_shows_on_a_terminal(daemon):
    ours, theirs = pty.openpty()
    with subprocess.Popen([LOOKUPCTL, "enrich", "t", "--key", "k", "--url", daemon.url], bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=theirs) as run:
        wait_until(lambda: run.stdin.write(b'{"k":7}\n') and select.select([ours], [], [], 0)[0])
        assert re.search(rb"\d+ lines, \d+ a second", os.read(ours, 4096))
    os.close(ours)
    os.close(theirs)


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_input(daemon):
    with subprocess.Popen([LOOKUPCTL, "enrich", "t", "--key", "k", "--url", daemon.url], bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as run:
        def peak_after(events):
            for start in range(0, events, 10000):
                run.stdin.write(b"".join(b'{"k":%d}\n' % n for n in range(start, start + 10000)))
            status = pathlib.Path(f"/proc/{run.pid}/status").read_text()
            return int(re.search(r"VmHWM:\s+(\d+)", status)[1])

        early = peak_after(30000)
        assert peak_after(1000000) < early + 1024


@pytest.mark.unsanitized
def test_a_line_past_the_limit(daemon):
    junk = b"x" * (65 << 20) + b"\n"
    assert enrich(daemon, junk + b'{"k":7}', "--key", "k").stdout == junk + b'{"k":7,"t":"Seven"}\n'
    assert "64 MiB" in enrich(daemon, b'{"k":"' + junk, "--key", "k", status=1).err
    done = ctl("extract", "--path", "/a", input=junk + b'"GET /a HTTP/1.1"')
    assert done.out == "{}\n" and "1 dirty line" in done.err


@pytest.mark.parametrize("limits", [{"body": "4KiB"}, {"answer": "4KiB"}, {"keys": 100}])
def test_batches_fit_the_daemons_limits(start_daemon, limits):
    daemon = start_daemon({"t": {"map": SKUS}}, limits=limits)
    events = [{"k": ["0003", "x" * 200]}] * 1500
    assert values(daemon, events, "--key", "k") == [["Root Beer", None]] * 1500
