"""liblookup gives the same answers and the same errors in process as over HTTP."""
import json
import random

import pytest

from support.daemon import json_lines, replace_file, wait_until

WORDS = ["a", "A", "Straße", "STRASSE", "5", "5.0", "005", "-7", "+5", "1e3", "", " ", "a-b",
         "null", 'q"\\\n', "\0", "日本", "x" * 70, "10.1.2.3", "10.0.0.0/8", "www.example.com",
         "example.com"]
CELLS = [*WORDS, 0, -1.5, 2**70, True, None, [], [1, "a\\"], {"a": {"b": None}}]
COLUMNS = ["id", "part", "v", "value", "V", "w", "a,b", "absent", "", "segments", "entries"]
POINTS = ["5", "1505.5", "2020-06-01", "2021-01-01T00:00:00Z", "never", "", None, [0xff]]
LAST = {"key": "id", "on_duplicate": "last"}
KINDS = {
    "value": {**LAST, "value": "v", "reverse": True},
    "whole rows": LAST,
    "ignore_case": {**LAST, "value": "v", "ignore_case": True},
    "integer": {**LAST, "value": "w", "key_type": "integer"},
    "composite": {**LAST, "key": ["id", "part"], "key_separator": "|", "value": "v"},
    "collect": {"key": "id", "on_duplicate": "collect", "value": "v", "reverse": True},
    "collected rows": {"key": "id", "on_duplicate": "collect"},
    "merge": {"key": "id", "on_duplicate": "merge", "columns": ["v", "w"]},
    "on disk": {**LAST, "value": "v", "reverse": True, "serve_from": "disk"},
    "ip": {**LAST, "key": "net", "key_type": "ip", "value": "v"},
    "domain": {**LAST, "key": "host", "key_type": "domain", "value": "v"},
    "prefix": {**LAST, "key_type": "prefix", "value": "v"},
    "range": {"range": {"from": "low", "to": "high", "type": "number"}, "on_duplicate": "last"},
    "key and range": {**LAST, "range": {"from": "low", "to": "high", "type": "number"}},
    "dated": {**LAST, "key": ["id", "part"], "key_separator": "|", "value": "v",
              "range": {"from": "since", "type": "time"}},
    "segments": {"kind": "segments", "source": "people"},
}


def draw_rows(draw, settings):
    """A few odd rows, and enough plain ones for a change to become a layer."""
    own_keys = (["5", "0555", "-7", 12] if settings.get("key_type") == "integer"
                else [*WORDS[:10], 5, 2.5, "日本"])
    odd = [{"id": draw.choice(own_keys), "part": draw.choice(["a", 5, "5.0"]),
            **{name: draw.choice(CELLS) for name in ("v", "w", "a,b") if draw.random() < 0.8}}
           for _ in range(30)]
    plain = [{"id": 1000 + i, "part": "a", "v": f"name {i % 700}", "w": i} for i in range(3000)]
    return [{**row, "net": f"10.{i // 256}.{i % 256}.0/24", "low": i % 1500, "high": i % 1500 + 9,
             "host": f"{i}.example.org" if i else "example.com", "since": f"20{20 + i % 2}-01-01"}
            for i, row in enumerate(plain + odd)]


def draw_key(draw):
    return draw.choice([*WORDS, None, [0xc3], "a|a", "5|5", "ab", str(draw.randrange(990, 4010))])


def draw_json_key(draw, depth=0):
    return draw.choice([
        json.dumps(draw.choice(WORDS)), "5.0", "005", "1001", "null", "true",
        json.dumps({"id": draw.choice([5, "a", 1002]), "part": draw.choice([5.0, "a", None])}),
        '{"id":5}' if draw.random() < 0.1 else "12", "[1" if draw.random() < 0.05 else "2.50",
        f"[{draw_json_key(draw, 1)},{draw_json_key(draw, 1)}]" if not depth else "[]"])


def draw_call(draw, moments):
    count = draw.choice([0, 1, 3, 64, 65, 150])
    keys = [draw_key(draw) for _ in range(count)] + ["k" * 101] * (draw.random() < 0.05)
    listed = draw.choice([{"keys": keys}, {"integers": [
        draw.choice([5, -7, 555, None, 1000 + draw.randrange(4000)]) for _ in range(count)]}])
    columns = draw.choices(COLUMNS[:7] if draw.random() < 0.7 else COLUMNS, k=draw.randrange(4))
    call, arguments = draw.choice([
        ("batch", {"keys": keys}), ("batch", {"keys": keys}),
        ("vector", {**listed, "columns": columns}), ("vector", listed),
        ("vector", {**listed, "at": draw.choices(POINTS, k=len(keys))}),
        ("json", {"keys": [draw_json_key(draw) for _ in range(count % 7)],
                  **draw.choice([{}, {"default": "d&=%"}, {"keep_missing": True},
                                 {"default": "", "keep_missing": True}])}),
        ("reverse", listed), ("describe", {"types": draw.random() < 0.5}), ("pin", {}),
        *[("rows", {}), ("scan", {"columns": columns})] * (draw.random() < 0.3)])
    return call, {**arguments, **draw.choice(moments),
                  **({"column": draw.choice(COLUMNS)} if draw.random() < 0.3 else {})}


@pytest.mark.parametrize("kind", KINDS)
def test_both_ways_agree(start_daemon, library, tmp_path, kind):
    draw = random.Random(kind)

    def write(day):
        replace_file(tmp_path / "t.jsonl", json_lines(draw_rows(draw, KINDS[kind])))
        replace_file(tmp_path / f"people/2024070{day}/part.tsv", f"ab\t1,2\n5\t{day}\n1001\t2,2\n")

    write(1)
    daemon = start_daemon({"t": {"source": "t.jsonl", "poll": "1h", **KINDS[kind]}},
                          limits={"key": 100, "keys": 100})
    first = wait_until(lambda: daemon.status("t")["version"], describe=lambda: daemon.status("t"))
    write(2)
    assert daemon.reload("t")["version"] != first
    served_from = daemon.get("/v1/tables/t/versions").ok()["versions"][0]["served_from"]
    good = [{}, {}, {}, {"version": first}, {"as_of": served_from}]
    bad = [{"as_of": "2001-01-01T00:00:00Z"}, {"as_of": "soon"}, {"table": "other"}]

    local, remote = library(daemon.url), library(daemon.url, over_http=True)
    successes = 0
    for _ in range(100):
        call, arguments = draw_call(draw, good * 5 + bad)
        ours, theirs = (client.call(call, **{"table": "t", **arguments})
                        for client in (local, remote))
        assert (ours.status, ours.error, ours.result) == (
            theirs.status, theirs.error, theirs.result), (call, arguments)
        if ours.status != "ok":
            continue
        successes += 1
        assert (ours.local, theirs.local, ours.version) == (True, False, theirs.version)
        if call == "scan":
            columns, most = arguments["columns"], draw.choice([64, 1000])
            assert local.read_scan(columns, most) == remote.read_scan(columns, most), arguments
    assert successes > 15
