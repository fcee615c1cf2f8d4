"""A program without the daemon's code reads its images, and the clients gain no library."""
import json
import re
import subprocess

import pytest

from support.daemon import BUILD, LOOKUPCTL, ROOT, replace_file, wait_until
from support.editions import snapshot
from support.segments import TABLE


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def look_up(path, *keys):
    wait_until(path.exists)
    return list(map(json.loads, run(BUILD / "tests/tools/image_lookup", path, *keys).splitlines()))


def test_a_rows_snapshot_answers_without_the_daemon(start_daemon, tmp_path):
    replace_file(tmp_path / "t.csv", "id,name,tier\nStraße,Mug,gold\nb,Herring,gold\n")
    daemon = start_daemon({"t": {"source": "t.csv", "key": "id", "ignore_case": True}})
    assert look_up(snapshot(daemon, daemon.status("t")["version"]), "STRASSE", "c", "b") == [
        {"name": "Mug", "tier": "gold"}, None, {"name": "Herring", "tier": "gold"}]


def test_a_segments_snapshot_answers_without_the_daemon(start_daemon, tmp_path):
    replace_file(tmp_path / "feed/20240707/a", "00FF\t40,12\n")
    daemon = start_daemon({"t": TABLE})
    assert look_up(snapshot(daemon, daemon.status("t")["version"]), "00ff", "ff") == [
        {"key": 0, "segments": ["12", "40"], "entries": 1, "total_segments": 2,
         "unique_segments": 2}, None]


@pytest.mark.parametrize("sample", ["format-1", "format-3"])
def test_a_stored_snapshot_answers_without_the_daemon(sample):
    states = ROOT / "tests/integration/states"
    for period in json.loads((states / f"{sample}.json").read_text()):
        rows = look_up(states / f"{sample}/tables/sku/{period['version']}.snapshot", *period["map"])
        assert rows == [{"value": value} for value in period["map"].values()]


@pytest.mark.unsanitized
def test_the_clients_link_only_the_libraries_that_they_use():
    def needed(path):
        return set(re.findall(r"NEEDED +lib(\w+)", run("objdump", "-p", path))) - {"c", "pthread"}

    assert needed(BUILD / "liblookup.so") == {"curl", "xxhash", "utf8proc", "idn2"}
    assert needed(LOOKUPCTL) == {"curl", "jansson", "xxhash", "isal", "zstd", "utf8proc",
                                 "uriparser", "lzma", "bz2", "idn2"}
