"""Writes the sample state directory of a new format, for test_snapshots.py to open ever after:

    FORMAT=3 /usr/bin/python3 -m pytest tests/integration/states/write_sample.py

A sample of a released format is never written again.
"""
import hashlib
import json
import os
import pathlib
import shutil

from support.editions import layers, pin, timeline

MAPS = [{"0001": "Mug O'Grog", "0002": "Red Herring"},
        {"0001": "Mug O'Grog", "0002": {"name": "Hareng rouge", "prix": 1.5}, "0003": "Root Beer"}]
# So many rows that stay the same make the second version a layer on the first.
COMMON = {f"c{row}": hashlib.sha512(bytes([row])).hexdigest() for row in range(160)}


def test_write_sample(start_daemon):
    daemon = start_daemon({})
    maps = {}
    for rows in ({**COMMON, **own} for own in MAPS):
        daemon.admin("PUT", "/v1/tables/sku", {"map": rows, "history": "36500d"}).ok()
        maps[daemon.reload("sku")["version"]] = rows
    assert [len(layers(daemon, version, "sku")) for version in maps] == [1, 2]
    pin(daemon, next(iter(maps)), "sku").ok()
    stretches = [{**stretch, "map": maps[stretch["version"]]}
                 for stretch in timeline(daemon, "sku")]
    daemon.stop()

    sample = pathlib.Path(__file__).with_name(f"format-{os.environ['FORMAT']}")
    shutil.copytree(daemon.state_dir, sample, ignore=shutil.ignore_patterns("lock"))
    sample.with_suffix(".json").write_text(json.dumps(stretches, indent=2) + "\n")
