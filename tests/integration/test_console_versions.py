"""Judging, comparing and choosing versions in the console."""
import pytest

from support.api import publish
from support.daemon import ADMIN_TOKEN, replace_file
from support.editions import pin

pytestmark = pytest.mark.unsanitized


def people(ids, name="Ann", city="Rome"):
    return "id,name,city\n" + "".join(f"k{i:03},{name},{city}\n" for i in ids)


@pytest.fixture
def path(tmp_path):
    return replace_file(tmp_path / "t.csv", people(range(250)))


@pytest.fixture
def daemon(start_daemon, path):
    return start_daemon({"t": {"source": "t.csv", "key": "id", "value": "name", "poll": "1h"}})


def test_a_held_version_is_judged_before_it_is_accepted(page, daemon, path):
    page.open(daemon, "t")
    replace_file(path, people([]))
    page.press("Reload")
    page.give_token(ADMIN_TOKEN, "admin token")
    page.sees("#notices", "no rows at all", "0 added, 0 changed, 250 removed")
    page.press("Accept…")
    assert "no rows at all" in page.question().text
    page.question().dismiss()

    replace_file(path, people([0]) + "k001,Bo,Rome\nnew,Cy,Oslo\n")
    held = daemon.reload("t")["held"]
    page.sees("#notices", "has 3 rows", "1 added, 1 changed, 248 removed")
    page.press("Show the changes")
    page.choose("Kind of change", "added")
    page.sees_rows("#changes", [["added", "new", "", "name: Cycity: Oslo"]])
    page.try_keys("k001")
    page.sees_rows("#answers", [["k001", "Ann"]])
    page.choose("Version", held)
    page.sees_rows("#answers", [["k001", "Bo"]])
    assert daemon.status("t")["rows"] == 250

    page.press(f"Accept {held}")
    assert "248 removed" in page.question().text
    page.question().accept()
    page.sees("#sample", "Oslo")
    page.lacks("#detail", "Polled the source")


def test_a_first_version_that_is_held(page, start_daemon, path):
    page.open(start_daemon({"t": {"source": "t.csv", "key": "id", "min_rows": 300}}), "t")
    page.sees("#notices", "nothing to serve", "has 250 rows")
    page.press("Accept…")
    page.question().accept()
    page.give_token(ADMIN_TOKEN, "admin token")
    page.sees("#sample", "Rome")


def test_answers_follow_swaps_and_pins(page, daemon, path):
    first = daemon.status("t")["version"]
    page.open(daemon, "t")
    page.try_keys("k001")
    page.press("History of k001")
    second = publish(daemon, "t", path, people(range(240), name="Bo"))
    page.sees_rows("#answers", [["k001", "Bo"]])
    page.until(lambda: [(answer, since[:16]) for answer, since in page.rows("#history")]
               == [("Bo", second), ("Ann", first)])
    page.press(f"Pin {first}")
    page.give_token(ADMIN_TOKEN, "admin token")
    page.sees_rows("#answers", [["k001", "Ann"]])
    page.sees("#notices", "newer data is waiting", "0 added, 240 changed, 10 removed")
    page.sees("#changes", "0 added, 240 changed, 10 removed")
    page.press("Unpin")
    page.sees_rows("#answers", [["k001", "Bo"]])
    page.lacks("#notices", "Pinned")


def test_changes_are_counted_paged_and_filtered(page, daemon, path):
    first = daemon.status("t")["version"]
    publish(daemon, "t", path, people(range(250), city="Oslo"))
    page.open(daemon, "t")
    page.sees("#changes", "0 added, 250 changed, 0 removed", "1 to 100 of 250")
    keys = [row[1] for row in page.rows("#changes")]
    for shown in ["101 to 200 of 250", "201 to 250 of 250"]:
        page.press("Next")
        page.sees("#changes", shown)
        keys += [row[1] for row in page.rows("#changes")]
    assert sorted(keys) == [f"k{i:03}" for i in range(250)]

    page.fill('[aria-label="Filter keys"]', "K24", "9")
    page.sees_rows("#changes", [["changed", "k249", "city: Rome", "city: Oslo"]])
    third = publish(daemon, "t", path, people(range(250), name="1.10"))
    page.choose("To version", third)
    assert page.find('[aria-label="From version"]').get_attribute("value") == first
    page.choose("Columns to compare", "name")
    page.sees_rows("#changes", [["changed", "k249", "Ann", "1.10"]])


def test_missed_keys(page, daemon):
    daemon.batch("t", ["k001\u00a0"] * 3 + ["k001"])
    page.open(daemon, "t")
    page.press("Show missed keys")
    page.give_token(ADMIN_TOKEN, "admin token")
    page.sees("#misses", '"k001\\u{a0}"')
    page.press("Try these keys")
    page.sees("#answers", "Found 0 of 1 key")


@pytest.mark.parametrize("width", [390, 1280])
def test_no_control_is_cut_off(page, daemon, path, width):
    publish(daemon, "t", path, people(range(250), city="Oslo"))
    replace_file(path, people([1]))
    daemon.reload("t")
    page.emulate(width)
    page.open(daemon, "t")
    page.sees("#changes", "Next")
    page.sees("#versions", "Pin")
    assert page.script("""
        return [...document.querySelectorAll("#detail :is(button, select, input)")]
            .filter((control) => control.getBoundingClientRect().right >
                control.closest(".scroller, .card, .wide").getBoundingClientRect().right + 1)
            .map((control) => control.outerHTML)""") == []
    assert page.script("return document.documentElement.scrollWidth") <= width


def test_a_follower_can_lift_only_its_own_pin(page, folder_fleet):
    follower = folder_fleet.follower()
    ids = [folder_fleet.published(), folder_fleet.change(1)]
    pin(folder_fleet.publisher, ids[0]).ok()
    follower.wait_for_status("t", lambda status: status["pinned_by_publisher"])
    page.open(follower, "t")
    page.sees("#notices", "Pinned by the publisher", ids[0])
    page.lacks("#notices", "Unpin")
    pin(follower, ids[1]).ok()
    page.sees("#notices", ids[1], "Unpin")


def test_a_change_of_many_columns_shows_the_first(page, start_daemon, tmp_path):
    def wide(value):
        return "id" + "".join(f",c{n}" for n in range(300)) + "\nk" + f",{value}" * 300 + "\n"

    path = replace_file(tmp_path / "t.csv", wide("old"))
    daemon = start_daemon({"t": {"source": "t.csv", "key": "id", "poll": "1h"}})
    publish(daemon, "t", path, wide("new"))
    page.open(daemon, "t")
    page.sees("#changes", "c19:", "and 280 more columns")
    page.lacks("#changes", "c20:")
