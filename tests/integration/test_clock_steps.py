"""A system clock that is wrong for a while deletes nothing, and leaves the timeline right."""
import glob
import time

import pytest

from support.daemon import need, replace_file, wait_until
from support.editions import (ON_REQUEST, apply_config, edition, moment, publish, served,
                              table_folder, timeline, versions)

pytestmark = pytest.mark.unsanitized
HOUR, DAY = 3600, 86400


@pytest.fixture
def set_clock(tmp_path):
    return lambda seconds: replace_file(tmp_path / "clock", f"{seconds:+}\n")


@pytest.fixture
def daemon(start_daemon, tmp_path, set_clock):
    library = need(glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1"), "install libfaketime")[0]
    replace_file(tmp_path / "t.csv", edition(0, 100))
    return start_daemon({"t": ON_REQUEST}, env={
        "LD_PRELOAD": library, "FAKETIME_TIMESTAMP_FILE": set_clock(0), "FAKETIME_NO_CACHE": 1,
        "FAKETIME_DONT_FAKE_MONOTONIC": 1, "NO_FAKE_STAT": 1, "FAKETIME_FORCE_MONOTONIC_FIX": 0})


@pytest.mark.parametrize("step", [HOUR, 15 * DAY, -15 * DAY])
@pytest.mark.parametrize("restarts", ["never", "during", "across"])
def test_a_step_during_one_swap(daemon, set_clock, step, restarts):
    ids, moments = [daemon.status("t")["version"]], []

    def swap(number):
        # A step is measured only to a few milliseconds, so the moment keeps clear of both swaps.
        time.sleep(0.05)
        moments.append(moment())
        time.sleep(0.02)
        ids.append(publish(daemon, number, 100))

    swap(1)
    set_clock(step)
    if restarts == "during":
        daemon.restart()
    swap(2)
    assert served(daemon, as_of=moment(milliseconds=step * 1000 + 50)) == 2
    if step > HOUR:
        time.sleep(1.1)  # a round of the retention rules
    if restarts == "across":
        daemon.stop()
    set_clock(0)
    if restarts == "across":
        daemon.start()
    wait_until(lambda: served(daemon, as_of=moment()) == 2)
    swap(3)
    swap(4)
    for _ in range(2):
        assert versions(daemon) == ids[::-1]
        assert served(daemon, as_of=moment(milliseconds=2)) == 4
        assert timeline(daemon)[0]["served_from"] < moment(milliseconds=2)
        if restarts == "never":
            assert [served(daemon, as_of=then) for then in moments] == [0, 1, 2, 3]
        daemon.restart()


def test_a_step_does_not_end_the_guards_hour(daemon, set_clock, tmp_path):
    publish(daemon, 1, 60)
    set_clock(2 * HOUR)
    replace_file(tmp_path / "t.csv", edition(2, 40))
    assert daemon.restart().reload("t")["error"]["code"] == "held_back"


def test_a_step_does_not_age_the_folder_of_a_table_that_has_left(daemon, set_clock):
    daemon.config["tables"] = {"other": {"map": {"k": "v"}}}
    apply_config(daemon)
    set_clock(15 * DAY)
    daemon.restart().restart()
    assert list(table_folder(daemon).glob("*.snapshot"))
