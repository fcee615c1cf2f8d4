"""One daemon publishes a table, and others follow it."""
import json
import pathlib
import random
import shutil
import subprocess

import pytest

from support.api import refused
from support.daemon import BUILD, LOOKUPD, replace_file, wait_until
from support.editions import apply_config, pin, unpin, versions
from support.fleet import CLAIM, MANIFEST, FolderPlace, complains, edition, export_digest
from support.segments import Model, audience_members, person, tab_lines

SAMPLES = pathlib.Path(__file__).with_name("places")


def export(daemon, **options):
    response = daemon.get("/v1/tables/t/rows", **options)
    assert response.status == 200, response
    return sorted(response.body.splitlines())


def test_a_follower_serves_what_its_publisher_does(fleet):
    fleet.start_publisher(ignore_case=True, reverse=True)
    first = fleet.published()
    follower = fleet.follower()
    status = fleet.agree(follower, first)
    theirs = fleet.publisher.status("t")
    for field in ("kind", "rows", "key", "value", "columns", "source_modified_at"):
        assert status[field] == theirs[field]
    for number in range(1, 12):
        fleet.agree(follower, fleet.change(number))
        assert follower.lookup("t", "CHANGING") == f"edition {number}"
    assert export(follower) == export(fleet.publisher)
    assert follower.post("/v1/reverse/t", ["edition 11"]).ok() == [["changing"]]
    assert follower.status("t")["published"] is None


def test_a_segment_table_is_followed(fleet, tmp_path):
    lines = [(person(number), [f"s{number % 7}", "all"]) for number in range(500)]
    replace_file(tmp_path / "feed/20240101/a.tsv", tab_lines(lines))
    fleet.start_publisher(source="feed", kind="segments", key=None, value=None)
    version = fleet.published()
    follower = fleet.follower()
    assert fleet.agree(follower, version)["kind"] == "segments"
    rules = {"all": ["all"], "any": ["s1", "s2"], "none": []}
    for daemon in (follower, follower.restart()):
        assert export(daemon) == export(fleet.publisher)
        assert set(audience_members(daemon, rules)) == Model(lines).audience(rules)
    assert follower.get("/v1/tables/t/report").body == \
        fleet.publisher.get("/v1/tables/t/report").body


def test_pins_reach_followers_and_a_local_pin_wins(folder_fleet):
    fleet = folder_fleet
    follower = fleet.follower()
    ids = [fleet.published(), fleet.change(1), fleet.change(2)]
    pin(fleet.publisher, ids[0]).ok()
    follower.wait_for_status("t", lambda status: status["pinned"] == status["version"] == ids[0])

    late = fleet.follower()
    assert fleet.agree(late, ids[0])["pinned"] == ids[0]
    assert pin(late, ids[1]).ok()["version"] == ids[1]
    unpin(fleet.publisher).ok()
    follower.wait_for_status("t", lambda status: (status["version"], status["pinned"]) ==
                             (ids[2], None))
    assert late.reload("t")["version"] == ids[1]
    assert unpin(late).ok()["version"] == ids[2]


def test_any_kept_version_is_fetched_when_it_is_asked_for(fleet):
    fleet.start_publisher()
    ids = [fleet.published(), *map(fleet.change, range(1, 5))]
    follower = fleet.follower(poll="1h")
    for number, version in enumerate(ids):
        wait_until(lambda: follower.get("/v1/lookup/t/changing", version=version).status != 503)
        assert follower.lookup("t", "changing", version=version) == f"edition {number}"
    assert follower.status("t")["version"] == ids[-1]
    for unknown in ("0123456789abcdef", "../" + MANIFEST):
        response = wait_until(lambda: (got := follower.get(
            "/v1/lookup/t/k1", version=unknown)).status != 503 and got)
        refused(response, 410, "version_gone")


@pytest.mark.parametrize("serve_from", ["memory", "disk"])
def test_a_follower_restarts_without_its_place(folder_fleet, serve_from):
    fleet = folder_fleet
    follower = fleet.follower(serve_from=serve_from)
    version = fleet.change(1)
    fleet.agree(follower, version)
    rows = export(follower)
    fleet.publisher.stop()
    follower.stop()
    fleet.place.path.rename(away := fleet.place.path.with_name("away"))
    status = complains(follower.start(), "nothing is published")
    assert (status["version"], status["state"]) == (version, "stale")
    assert export(follower) == rows
    away.rename(fleet.place.path)
    fleet.agree(follower, version)


def test_a_follower_needs_no_state_directory_unless_it_serves_from_disk(folder_fleet):
    fleet = folder_fleet
    follower = fleet.follower(state_dir="t.csv/state", poll="1h")
    complains(fleet.follower(state_dir="t.csv/state", serve_from="disk"), "state directory")
    [base] = fleet.place.names("layers/")
    fleet.change(1)
    version = fleet.change(2)
    fleet.publisher.stop()
    fleet.place.delete(base)
    assert follower.reload("t")["version"] == version
    assert follower.lookup("t", "changing") == "edition 2"
    complains(fleet.start_daemon({"t": {"map": {"k": "v"}, "publish": "other"}},
                                 state_dir="t.csv/state"), "state")


def flip(contents):
    middle = len(contents) // 2
    return contents[:middle] + bytes([contents[middle] ^ 1]) + contents[middle + 1:]


def test_the_last_good_version_outlasts_any_harm_to_the_place(fleet, tmp_path):
    place = fleet.place
    follower = fleet.follower()
    first = fleet.published()
    older = place.read(MANIFEST)
    good = fleet.change(1)
    fleet.agree(follower, good)
    follower.stop()
    known = place.names("layers/")
    newest = fleet.change(2)
    fleet.publisher.stop()
    [layer] = set(place.names("layers/")) - set(known)
    subprocess.run([BUILD / "tests/tools/future_format",
                    future := replace_file(tmp_path / "future", place.read(MANIFEST))], check=True)
    harms = [(layer, flip(place.read(layer)), "damaged"), (layer, b"short", "damaged"),
             (layer, place.read(layer) + b"long", "damaged"), (layer, None, "does not exist"),
             (MANIFEST, flip(older), "damaged"), (MANIFEST, None, "nothing is published"),
             (MANIFEST, b"", "damaged"), (MANIFEST, future.read_bytes(), "newer release"),
             (MANIFEST, older, "older one")]
    for name, contents, words in harms:
        whole = place.read(name)
        place.delete(name) if contents is None else place.write(name, contents)
        status = complains(follower.start(), name, words)
        assert (status["version"], status["state"]) == (good, "stale")
        assert follower.lookup("t", "changing") == "edition 1"
        assert follower.get("/v1/health").status == 503
        follower.stop()
        place.write(name, whole)

    fleet.agree(follower.start(), newest)
    place.write(MANIFEST, older)
    complains(follower, "older one")
    assert follower.reload("t", force="true")["version"] == first
    fleet.publisher.start()
    fleet.agree(follower, newest)


def test_a_layer_that_is_mended_is_taken_without_a_new_manifest(folder_fleet):
    fleet = folder_fleet
    version = fleet.published(fleet.start_publisher())
    fleet.publisher.stop()
    [layer] = fleet.place.names("layers/")
    whole = fleet.place.read(layer)
    fleet.place.write(layer, flip(whole))
    follower = fleet.follower()
    assert complains(follower, "damaged")["state"] == "failed"
    fleet.place.write(layer, whole)
    fleet.agree(follower, version)


def test_the_publisher_refills_an_emptied_place(fleet):
    fleet.start_publisher()
    ids = [fleet.published(), fleet.change(1)]
    names = fleet.place.names()
    for name in names:
        fleet.place.delete(name)
    fleet.publisher.reload("t")
    fleet.wait_for_names("", lambda found: found == names)
    follower = fleet.follower()
    fleet.agree(follower, ids[1])
    assert follower.lookup("t", "changing", version=ids[0]) == "edition 0"


def test_a_second_publisher_is_refused_until_it_takes_over(fleet):
    follower = fleet.follower()
    first = fleet.published()
    before = {name: fleet.place.read(name) for name in fleet.place.names()}
    replace_file(fleet.source, edition(1))
    second = fleet.start_publisher()
    status = complains(second, "already has a publisher", str(fleet.publisher.state_dir), CLAIM)
    assert (status["error"]["code"], status["state"]) == ("conflict", "ready")
    assert status["published"] is None and second.get("/v1/health").status == 503
    assert {name: fleet.place.read(name) for name in fleet.place.names()} == before
    assert follower.reload("t")["version"] == first

    fleet.publisher.stop()
    fleet.place.delete(CLAIM)
    second.reload("t")
    fleet.agree(follower, fleet.published(second))
    assert follower.lookup("t", "changing") == "edition 1"
    complains(fleet.publisher.start(), "already has a publisher", str(second.state_dir))


def test_of_tables_that_start_together_one_gets_the_place(fleet):
    daemon = fleet.start_daemon({f"t{number}": {"map": {"k": number}, "publish": fleet.place.url}
                                 for number in range(6)}, env=fleet.place.env)
    wait_until(lambda: all(status["published"] or "already has" in str(status["error"])
                           for status in daemon.statuses()), describe=daemon.statuses)
    assert sum(bool(status["published"]) for status in daemon.statuses()) == 1
    assert len(fleet.place.names("layers/")) == 1


def test_a_copy_of_the_publishers_state_is_a_second_publisher(folder_fleet, tmp_path):
    fleet = folder_fleet
    fleet.published(fleet.start_publisher())
    shutil.copytree(fleet.publisher.state_dir, tmp_path / "copy",
                    ignore=shutil.ignore_patterns("*.tmp"))
    replace_file(fleet.source, edition(1))
    fleet.published(fleet.start_daemon(fleet.publisher.config["tables"], state_dir="copy"))
    complains(fleet.publisher, "copy of this state directory")


def test_only_needless_files_of_ours_are_removed_and_after_their_grace(fleet):
    place = fleet.place
    foreign = ["notes.txt", "layers/notes.layer", f"layers/{'0' * 32}.layer.bak", "versions/a"]
    for name in foreign:
        place.write(name, b"not lookupd's")
    fleet.start_publisher(history="0s", max_shrink=1)
    fleet.published()
    [old] = set(place.names("layers/")) - set(foreign)
    replace_file(fleet.source, "id,v\nall,new\n")
    version = fleet.publisher.reload("t")["version"]
    fleet.wait_for_names("versions/", lambda names: set(names) - set(foreign) ==
                         {f"versions/{version}.version"})
    assert old in place.names()

    fleet.publisher.config["tables"]["t"]["publish_grace"] = "50ms"
    apply_config(fleet.publisher)
    fleet.wait_for_names("", lambda names: old not in names)
    assert set(foreign) < set(place.names())
    assert fleet.follower().lookup("t", "all") == "new"


def test_erasing_reaches_the_place_and_the_followers(fleet):
    running, stopped = fleet.follower(), fleet.follower()
    first = fleet.published()
    version = fleet.change(1)
    for follower in (running, stopped):
        fleet.agree(follower, version)
    stopped.stop()
    old = {name.split("/")[1] for name in fleet.place.names("layers/")}
    fleet.publisher.admin("DELETE", "/v1/tables/t/versions").ok()
    fleet.wait_for_names("", lambda names: not any(
        name.split("/")[-1] in old or first in name for name in names))
    version = fleet.change(2)
    for follower in (running, stopped.start()):
        fleet.agree(follower, version)
        wait_until(lambda: not old & {path.name for path in follower.state_dir.glob("tables/t/*")})
        wait_until(lambda: follower.get("/v1/lookup/t/changing", version=first).status == 410)

    fleet.agree(running, fleet.change(3))
    fleet.publisher.restart()
    fleet.agree(running, fleet.change(4))
    assert running.log.count("have been erased") == 1


@pytest.mark.threads
@pytest.mark.parametrize("seed", [1, 2])
def test_followers_catch_up_through_any_history(folder_fleet, seed):
    fleet = folder_fleet
    draw = random.Random(seed)
    rows = {f"k{row}": "first" for row in range(400)}
    replace_file(fleet.source, "id,v\n" + "".join(f"{key},first\n" for key in rows))
    publisher = fleet.start_publisher(poll="20ms", publish_grace="0s", max_shrink=1)
    fleet.published()
    followers = [fleet.follower(poll="10ms"), fleet.follower(poll="10ms", serve_from="disk")]

    def change():
        for _ in range(draw.choice([1, 5, 100])):
            rows[f"k{draw.randrange(500)}"] = draw.choice([None, f"v{draw.random()}"])
        replace_file(fleet.source, "id,v\n" + "".join(
            f"{key},{value}\n" for key, value in rows.items() if value))

    def crash():
        daemon = draw.choice([publisher, *followers])
        daemon.kill()
        daemon.start()

    steps = [change] * 6 + [crash, crash, lambda: publisher.reload("t"),
                            lambda: publisher.admin("DELETE", "/v1/tables/t/versions").ok(),
                            lambda: pin(publisher, draw.choice(versions(publisher))),
                            lambda: unpin(publisher).ok()]
    for _ in range(6):
        for _ in range(6):
            draw.choice(steps)()
        publisher.reload("t")
        version = fleet.published()
        for follower in followers:
            fleet.agree(follower, version)
            assert export(follower) == export(publisher)


@pytest.mark.threads
def test_a_new_config_moves_or_ends_publishing_and_following(folder_fleet, tmp_path):
    fleet = folder_fleet
    follower = fleet.follower()
    publisher = fleet.publisher
    publisher.config["tables"]["t"]["publish"] = follower.config["tables"]["t"]["follow"] = "other"
    apply_config(publisher)
    apply_config(follower)
    version = fleet.change(1)
    fleet.agree(follower, version)
    assert f"versions/{version}.version" not in fleet.place.names()
    other = FolderPlace(tmp_path / "other")
    wait_until(lambda: len(other.names("versions/")) == 2)

    del publisher.config["tables"]["t"]["publish"]
    apply_config(publisher)
    assert publisher.status("t")["published"] is None
    follower.config["tables"] = publisher.config["tables"]
    replace_file(fleet.source, edition(2))
    apply_config(follower)
    fleet.agree(follower, publisher.reload("t")["version"])
    assert len(other.names("versions/")) == 2


def test_files_are_as_readable_as_the_umask_allows(folder_fleet):
    fleet = folder_fleet
    fleet.published(fleet.start_daemon({"t": {"map": {"k": "v"}, "publish": fleet.place.url}},
                                       wrapper=["sh", "-c", 'umask 027; exec "$@"', "sh"]))
    for path in (fleet.place.path, *fleet.place.path.rglob("*")):
        assert path.stat().st_mode & 0o777 == (0o750 if path.is_dir() else 0o640), path


def test_a_place_that_cannot_be_written_is_reported_and_tried_again(folder_fleet):
    fleet = folder_fleet
    obstacle = replace_file(fleet.place.path, "a file")
    status = complains(fleet.start_publisher(), "publishing", "Not a directory")
    assert (status["state"], status["published"]) == ("ready", None)
    assert fleet.publisher.get("/readyz").status == 200
    obstacle.unlink()
    fleet.published()


def test_a_follower_may_have_guards_of_its_own(folder_fleet):
    fleet = folder_fleet
    fleet.published(fleet.start_publisher(max_shrink=1))
    trusting, wary = fleet.follower(), fleet.follower(max_shrink=0.5)
    replace_file(fleet.source, edition(1, rows=30))
    version = fleet.publisher.reload("t")["version"]
    fleet.agree(trusting, version)
    assert complains(wary, "held back")["version"] != version
    assert wary.reload("t", force="true")["version"] == version


def test_a_follower_defined_over_http_is_confined(folder_fleet, tmp_path):
    fleet = folder_fleet
    version = fleet.published(fleet.start_publisher())
    allowed = FolderPlace(tmp_path / "allowed")
    daemon = fleet.start_daemon({}, allow_sources=[allowed.url])
    refused(daemon.admin("PUT", "/v1/tables/t", {"follow": fleet.place.url}), 403, "forbidden")
    assert daemon.admin("PUT", "/v1/tables/t", {"map": {}, "publish": allowed.url}).status == 403
    allowed.write(MANIFEST, fleet.place.read(MANIFEST))
    (allowed.path / "layers").symlink_to(fleet.place.path / "layers")
    daemon.admin("PUT", "/v1/tables/t", {"follow": allowed.url}).ok()
    complains(daemon, "allow_sources")
    (allowed.path / "layers").unlink()
    shutil.copytree(fleet.place.path / "layers", allowed.path / "layers")
    assert daemon.reload("t")["version"] == version


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("format-*/")), ids=lambda path: path.name)
def test_what_any_release_has_published_can_be_followed(start_daemon, sample):
    """The samples come from places/write_sample.py."""
    expected = json.loads(sample.with_suffix(".json").read_text())
    daemon = start_daemon({name: {"follow": str(sample / name)} for name in expected})
    for name, table in expected.items():
        status = daemon.status(name)
        assert (status["version"], status["pinned"]) == (table["serving"], table["pinned"])
        for version, digest in table["exports"].items():
            wait_until(lambda: daemon.get(f"/v1/lookup/{name}/k", version=version).status != 503)
            assert export_digest(daemon, name, version) == digest
        assert daemon.batch(name, list(table["answers"])) == list(table["answers"].values())


DELETES = {"source": "t.csv", "key": "id", "on_duplicate": "last",
           "delete_when": {"column": "op", "values": ["D"]}}


@pytest.mark.parametrize("table, words", [
    *(({"follow": "place", name: value}, f"takes no `{name}`") for name, value in [
        ("source", "t.csv"), ("map", {}), ("kind", "rows"), ("key", "id"), ("max_bad_rows", 1),
        ("match", "*"), ("publish", "other"), ("delete_when", DELETES["delete_when"]),
        ("range", {"from": "since", "type": "time"})]),
    ({"follow": "https://example.com/t/"}, "a folder or s3://"),
    ({"map": {}, "publish": "s3://"}, "publish: "),
    ({"source": "data", "publish": "data/built"}, "lies in the table's source"),
    ({"map": {}, "publish": "state/tables/t"}, "lies in `state_dir`"),
    ({**DELETES, "delete_when": {"column": "op"}}, "both members"),
    ({**DELETES, "on_duplicate": "first"}, "`on_duplicate`"),
    ({**DELETES, "key": "op"}, "is not kept"),
    ({**DELETES, "value": "OP"}, "is not kept"),
    ({**DELETES, "columns": ["v", "op"]}, "is not kept"),
])
def test_settings_that_cannot_work_are_refused(tmp_path, table, words):
    config = replace_file(tmp_path / "c.json",
                          json.dumps({"state_dir": "state", "tables": {"t": table}}))
    result = subprocess.run([LOOKUPD, "--config", config, "--check"], capture_output=True,
                            text=True)
    assert result.returncode == 2 and words in result.stderr
