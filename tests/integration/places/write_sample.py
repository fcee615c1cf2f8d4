"""Writes sample places of a new format, for test_fleets.py to follow ever after:

    FORMAT=1 /usr/bin/python3 -m pytest tests/integration/places/write_sample.py

A sample of a released format is never written again.
"""
import json
import os
import pathlib

from support.api import publish
from support.daemon import ROOT, json_lines, replace_file, wait_until
from support.editions import pin, versions
from support.fleet import export_digest
from support.segments import person, tab_lines

ROWS = [{"id": f"Sku-{row:05}", "name": f"Red herring number {row * 7919 % 1000}, smoked",
         "size": "SML"[row % 3], "price": row / 4} for row in range(600)]
KEYS = {"rows": ["sku-00000", "SKU-00001", "Sku-00599", "new", "absent"],
        "networks": ["10.1.1.1", "10.20.0.1", "8.8.8.8"],
        "prices": ["A1", "absent"],
        "segments": [person(0), person(39), "absent"]}


def test_write_sample(start_daemon, tmp_path):
    sample = pathlib.Path(__file__).with_name(f"format-{os.environ['FORMAT']}")
    source = replace_file(tmp_path / "rows.jsonl", json_lines(ROWS))
    replace_file(tmp_path / "feed/20240101/a.tsv",
                 tab_lines((person(number), [f"s{number % 7}", "all"]) for number in range(40)))
    daemon = start_daemon({
        "rows": {"source": "rows.jsonl", "key": "id", "value": "name", "ignore_case": True,
                 "reverse": True, "publish": str(sample / "rows")},
        "networks": {"source": str(ROOT / "config/tables/networks.csv"), "key": "network",
                     "key_type": "ip", "publish": str(sample / "networks")},
        "prices": {"source": str(ROOT / "config/tables/prices.csv"), "key": "sku",
                   "range": {"from": "valid_from", "to": "valid_to", "type": "time"},
                   "publish": str(sample / "prices")},
        "segments": {"source": "feed", "kind": "segments", "publish": str(sample / "segments")}})
    daemon.reload("rows")
    pinned = publish(daemon, "rows", source, json_lines([*ROWS[1:], {"id": "New", "name": "é"}]))
    publish(daemon, "rows", source, json_lines(ROWS[2:]))
    pin(daemon, pinned, "rows").ok()
    wait_until(lambda: all(status["published"] == status["version"] for status in daemon.statuses())
               and len(list(sample.glob("rows/versions/*.version"))) == 3)
    tables = {status["name"]: status for status in daemon.statuses()}
    expected = {name: {"serving": status["version"], "pinned": status["pinned"],
                       "answers": dict(zip(KEYS[name], daemon.batch(name, KEYS[name]))),
                       "exports": {version: export_digest(daemon, name, version)
                                   for version in versions(daemon, name)}}
                for name, status in tables.items()}
    daemon.stop()

    # The claims name this machine, and followers do not read them.
    for path in (*sample.glob("*/lookupd.publisher"), *sample.glob("*/.lock")):
        path.unlink()
    sample.with_suffix(".json").write_text(json.dumps(expected, indent=2) + "\n")
