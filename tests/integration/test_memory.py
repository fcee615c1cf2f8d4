"""Builds stay within the memory budget, and what they replace is given back."""
import base64
import gzip
import random

import pytest

from support.daemon import replace_file, wait_until
from support.editions import ON_REQUEST, apply_config, edition, served

MIB = 1 << 20


def bulky(number, mebibytes):
    """Its values do not pack to much less."""
    noise = random.Random(number)
    return "id,v\n" + "".join(f"k{row},{number}:{base64.b64encode(noise.randbytes(750)).decode()}\n"
                              for row in range(mebibytes * 1024))


def test_a_build_past_the_limit_fails_alone_until_the_limit_is_raised(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", edition(1))
    replace_file(tmp_path / "u.csv", edition(1))
    daemon = start_daemon({"t": ON_REQUEST, "u": {**ON_REQUEST, "source": "u.csv"}},
                          limits={"memory": "16MiB"})
    replace_file(path, bulky(2, 24))
    error = daemon.reload("t")["error"]
    assert error["code"] == "out_of_memory" and "limits.memory" in error["message"]
    replace_file(tmp_path / "u.csv", edition(2))
    assert (daemon.reload("u")["error"], served(daemon), served(daemon, "u")) == (None, 1, 2)

    daemon.config["limits"]["memory"] = "128MiB"
    apply_config(daemon)
    daemon.wait_for_status("t", lambda status: status["state"] == "ready")
    assert served(daemon) == 2

    daemon.config["limits"]["memory"] = "16MiB"
    daemon.write_config()
    assert (daemon.restart().reload("t")["state"], served(daemon)) == ("ready", 2)
    assert "serves from disk for now" in daemon.log


def test_builds_that_use_up_the_limit_leave_room_for_requests(start_daemon, tmp_path):
    replace_file(tmp_path / "t.csv", edition(1, rows=1) + f"long,{'x' * 1000}\n")
    replace_file(tmp_path / "u.csv", edition(1, rows=0) + f"long,{'x' * 200_000}\n")
    daemon = start_daemon({"t": ON_REQUEST}, limits={"memory": "32MiB"})
    for number in range(170):
        daemon.config["tables"][f"u{number}"] = {**ON_REQUEST, "source": "u.csv"}
    apply_config(daemon)
    wait_until(lambda: all(status["checked_at"] for status in daemon.statuses()))
    for status in daemon.statuses():
        if status["error"] and (error := daemon.reload(status["name"])["error"]):
            break
    assert error["code"] == "out_of_memory"
    assert daemon.batch("t", ["long"] * 1500) == ["x" * 1000] * 1500


@pytest.mark.unsanitized
@pytest.mark.parametrize("head, block, code", [
    (b"id,v\nk,", b"0" * MIB, "limits.row"),
    (b"id,v\n", b"k,v\n" * (MIB // 4), "limits.memory"),
], ids=["one endless row", "endless rows"])
def test_a_gzip_bomb_is_refused_under_the_cap(start_daemon, tmp_path, head, block, code):
    path = replace_file(tmp_path / "t.csv", edition(1))
    daemon = start_daemon({"t": {**ON_REQUEST, "on_duplicate": "collect"}},
                          limits={"memory": "16MiB", "row": "1MiB"})
    before = daemon.memory()
    replace_file(path, gzip.compress(head) + gzip.compress(block) * 4096)
    assert code in daemon.reload("t")["error"]["message"]
    assert daemon.memory("VmHWM") < before + 24 * MIB
    assert daemon.lookup("t", "k0") == ["1:0"]


@pytest.mark.unsanitized
def test_memory_returns_to_one_tables_size(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", bulky(0, 16))
    daemon = start_daemon({"t": ON_REQUEST})
    first = daemon.reload("t")
    steady = daemon.memory()
    for number in range(1, 5):
        replace_file(path, bulky(number, 16))
        daemon.reload("t")
    assert served(daemon, version=first["version"]) == 0
    wait_until(lambda: daemon.memory() < steady + first["bytes"] / 3, describe=daemon.memory)


@pytest.mark.unsanitized
def test_forty_tables_that_change_together_do_not_double_the_process(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", bulky(1, 2))
    daemon = start_daemon({f"t{number}": {**ON_REQUEST, "poll": "50ms"} for number in range(40)})
    tables = sum(status["bytes"] for status in daemon.statuses())
    steady = daemon.memory()
    replace_file(path, bulky(2, 2))
    for number in range(40):
        wait_until(lambda: served(daemon, f"t{number}") == 2)
    assert daemon.memory("VmHWM") < steady + tables * 0.6
