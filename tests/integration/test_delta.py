"""Delta tables: as Spark and delta-rs write them, and from logs made here for the rarer parts."""
import base64
import json
import shutil
import struct
import subprocess
import uuid
import zlib

import pytest

from support.daemon import json_lines, replace_file, wait_until
from support.sources import wait_for_error
from support.warehouse import SAMPLES, by_key, exact_rows, served_rows

Z85 = bytes.maketrans(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#")
TABLE = {"source": "delta", "key": "id", "value": "v"}
IDS = [1, 2, 3, 4, 5, 6]


def z85(data):
    return base64.b85encode(data, pad=True).translate(Z85).decode()


def bitmap(rows):
    return struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16,
                       *rows)


def inline_vector(*rows):
    return {"storageType": "i", "pathOrInlineDv": z85(bitmap(rows)),
            "sizeInBytes": len(bitmap(rows)), "cardinality": len(rows)}


def field(name, kind, **notes):
    return {"name": name, "type": kind, "nullable": True,
            "metadata": {f"delta.columnMapping.{note}": value for note, value in notes.items()}}


def metadata(*fields, partition=(), mode="none"):
    fields = fields or [field("id", "long"), field("v", "string")]
    return {"metaData": {"schemaString": json.dumps({"type": "struct", "fields": fields}),
                         "partitionColumns": partition,
                         "configuration": {"delta.columnMapping.mode": mode}}}


def protocol(*features, version=3):
    return {"protocol": {"minReaderVersion": version, "readerFeatures": features}}


def add(name, **members):
    return {"add": {"path": f"{name}.parquet", "partitionValues": {}, **members}}


def remove(name, **members):
    return {"remove": {"path": f"{name}.parquet", **members}}


class Delta:
    """A table that holds the samples first (ids 1 to 4), second (5 and 6) and field_ids."""

    def __init__(self, put):
        self.put = put
        self.version = 0
        for name in ("first", "second", "field_ids"):
            put(f"{name}.parquet", (SAMPLES / f"{name}.parquet").read_bytes())

    def commit(self, *actions):
        start = [protocol(), metadata()] if self.version == 0 else []
        self.put(f"_delta_log/{self.version:020}.json", json_lines([*start, *actions]))
        self.version += 1

    def stored_vector(self, *rows):
        data, name = bitmap(rows), uuid.uuid4()
        self.put(f"ab/deletion_vector_{name}.bin", b"\x01" + struct.pack(
            f">I{len(data)}sI", len(data), data, zlib.crc32(data)))
        return {**inline_vector(*rows), "storageType": "u", "offset": 1,
                "pathOrInlineDv": "ab" + z85(name.bytes)}


@pytest.fixture
def delta(tmp_path):
    return Delta(lambda name, data: replace_file(tmp_path / "delta" / name, data))


def wait_for_ids(daemon, *ids):
    wait_until(lambda: [key for key, value in zip(IDS, daemon.batch("t", IDS)) if value] == [*ids],
               describe=lambda: daemon.status("t"))


def test_public_tables(start_daemon, warehouse, shared_data, tmp_path):
    for archive in (shared_data / "delta").glob("*.tar.zst"):
        subprocess.run(["tar", "-xf", archive, "-C", tmp_path], check=True)
    folders = sorted(tmp_path.glob("*/expected"))
    expected = {path.stem: exact_rows(path.read_text())
                for path in warehouse("expect", *folders).iterdir()}
    keys = {name: "value" if "value" in rows[0] else list(rows[0])[0]
            for name, rows in expected.items()}
    daemon = start_daemon({name: {"source": f"{name}/delta", "key": key, "on_duplicate": "collect"}
                           for name, key in keys.items()})

    def ordered(rows):
        """One partition's time has no zone in the log, and was expected as California's."""
        return sorted(json.dumps(row, sort_keys=True, default=float).replace("T18:11", "T11:11")
                      for row in rows)

    assert len(expected) >= 5
    for name, rows in expected.items():
        key = keys[name]
        found = daemon.batch(name, asked := list({row[key]: 0 for row in rows}))
        assert daemon.status(name)["rows"] == len(asked)
        assert ordered({key: one, **row} for one, collected in zip(asked, found)
                       for row in collected) == ordered(rows), name


def test_a_table_that_delta_rs_changed(start_daemon, bucket):
    for path in (SAMPLES / "delta").rglob("*"):
        if path.is_file():
            bucket.put(str(path.relative_to(SAMPLES)), path.read_bytes())
    daemon = start_daemon({"s3": {"source": bucket.url("delta/"), "key": "id"}}, env=bucket.env)
    assert by_key(served_rows(daemon, "s3")) == by_key(
        exact_rows((SAMPLES / "delta.jsonl").read_text()))


def test_the_same_table_in_a_folder(start_daemon):
    table = {"source": str(SAMPLES / "delta"), "key": "id"}
    daemon = start_daemon({"t": {**table, "format": "delta"},
                           "matched": {**table, "match": ".*/_shop=a.*"}})
    assert by_key(served_rows(daemon, "t")) == by_key(
        exact_rows((SAMPLES / "delta.jsonl").read_text()))
    assert daemon.status("t")["selected"] == "Delta version 4"
    assert set(by_key(served_rows(daemon, "matched"))) == {4, 6}


@pytest.mark.parametrize("place", ["folder", "s3"])
def test_commits_are_followed(start_daemon, request, place):
    source, env = "delta", None
    if place == "s3":
        bucket = request.getfixturevalue("bucket")
        source, env = bucket.url("t/"), bucket.env
        delta = Delta(lambda name, data: bucket.put(f"t/{name}", data))
    else:
        delta = request.getfixturevalue("delta")
    delta.commit(add("first"))
    daemon = start_daemon({"t": {**TABLE, "source": source, "settle": None}}, env=env)
    wait_for_ids(daemon, 1, 2, 3, 4)
    delta.commit(add("second"))
    wait_for_ids(daemon, *IDS)
    inline = inline_vector(0)
    delta.commit(add("first", deletionVector=inline), remove("first"))
    wait_for_ids(daemon, 2, 3, 4, 5, 6)
    delta.commit(remove("first", deletionVector=inline),
                 add("first", deletionVector=delta.stored_vector(0, 2)))
    wait_for_ids(daemon, 2, 4, 5, 6)
    daemon.restart()
    delta.commit(remove("second"))
    wait_for_ids(daemon, 2, 4)


def test_an_idle_poll_is_one_listing_and_an_append_reads_one_file(start_daemon, s3_mock):
    delta = Delta(lambda name, data: s3_mock.put(f"t/{name}", data))
    delta.commit(add("first", deletionVector=delta.stored_vector(1)))
    daemon = start_daemon({"t": {**TABLE, "source": "s3://bucket/t/", "poll": "1h"}},
                          env=s3_mock.env)
    s3_mock.requests.clear()
    daemon.reload("t")
    assert [(request.query["prefix"], request.query["start-after"])
            for request in s3_mock.requests] == [("t/_delta_log/", f"t/_delta_log/{0:020}")]
    delta.commit(add("second"))
    daemon.reload("t")
    wait_for_ids(daemon, 1, 3, 4, 5, 6)
    assert [request.path.rsplit("/", 1)[1] for request in s3_mock.requests
            if request.path.endswith((".parquet", ".bin"))] == ["second.parquet"]


def test_later_files_win(start_daemon, delta):
    columns = [field("id", "long"), field("v", "string")]
    for name in ("z", "a"):
        delta.put(f"{name}.parquet", (SAMPLES / "first.parquet").read_bytes())
        delta.commit(metadata(*columns, partition=["v"]), add(name, partitionValues={"v": name}))
    assert start_daemon({"t": {**TABLE, "on_duplicate": "last"}}).lookup("t", "1") == "a"


@pytest.mark.parametrize("mode, names", [("id", "ab"), ("name", "xy")])
def test_column_mapping(start_daemon, delta, mode, names):
    """The file's own column `v` was dropped from the table, and another added later."""
    delta.commit(metadata(field("id", "long", id=1, physicalName=names[0]),
                          field("renamed", "string", id=2, physicalName=names[1]),
                          field("v", "string", id=4, physicalName="new"), mode=mode),
                 add("field_ids"))
    daemon = start_daemon({"t": {"source": "delta", "key": "id"}})
    assert daemon.lookup("t", "1") == {"renamed": "kept", "v": None}


def test_nested_members_and_widened_types(start_daemon, delta):
    for name in ("users", "typed"):
        delta.put(f"{name}.parquet", (SAMPLES / f"{name}.parquet").read_bytes())
    user = {"type": "struct", "fields": [field("number", "long", physicalName="id"),
                                         field("added", "string", physicalName="added")]}
    delta.commit(protocol("typeWidening", "columnMapping", "timestampNtz"), metadata(
        field("id", "string", physicalName="id"), field("who", user, physicalName="user"),
        field("single", "double", physicalName="single"),
        field("day", "timestamp_ntz", physicalName="day"), mode="name"), add("users"), add("typed"))
    daemon = start_daemon({"t": {"source": "delta", "key": "id"}})
    assert daemon.batch("t", ["a", "101"]) == [
        {"who": {"number": 7, "added": None}, "single": None, "day": None},
        {"who": None, "single": 0.10000000149011612, "day": "2024-02-29T00:00:00"}]


def test_partition_values_have_their_types(start_daemon, delta):
    values = [("integer", "-7", -7), ("double", "1.0E10", 1e10), ("float", "NaN", "NaN"),
              ("decimal(4,2)", "1.50", 1.5), ("boolean", "true", True), ("string", "007", "007"),
              ("string", "", None), ("date", "2024-07-07", "2024-07-07"),
              ("timestamp", "2024-07-07T10:00:00.000000Z", "2024-07-07T10:00:00Z"),
              ("timestamp_ntz", "2024-07-07 10:00:00.1234", "2024-07-07T10:00:00.123400")]
    names = [f"p{i}" for i in range(len(values))]
    delta.commit(metadata(field("id", "long"),
                          *(field(name, value[0]) for name, value in zip(names, values)),
                          partition=names),
                 add("first", partitionValues={n: value[1] for n, value in zip(names, values)}))
    daemon = start_daemon({"t": {"source": "delta", "key": "id"}})
    assert daemon.lookup("t", "1") == {name: value[2] for name, value in zip(names, values)}


def test_a_json_checkpoint_counts_and_half_a_checkpoint_does_not(start_daemon, delta, tmp_path):
    delta.put(f"_delta_log/{7:020}.checkpoint.{uuid.uuid4()}.json",
              json_lines([protocol("v2Checkpoint"), metadata(), add("first"), remove("second")]))
    delta.put(f"_delta_log/{8:020}.checkpoint.{1:010}.{2:010}.parquet", b"unread")
    delta.version = 8
    delta.commit(add(f"file://{tmp_path}/delta/second"))
    wait_for_ids(start_daemon({"t": TABLE}), *IDS)


@pytest.mark.parametrize("action, cause", [
    (protocol("deletionVectors", "catalogManaged"), 'reader feature "catalogManaged"'),
    (protocol(version=4), "reader version 4"),
    (add("absent"), '"absent.parquet", which is not in the table\'s folder'),
    (add("../outside"), "not in the table's folder"),
    (add("s3://other/second"), "shallow clone"),
    (add("second", deletionVector={**inline_vector(0), "cardinality": 2}), "deletion vector"),
    (add("first", deletionVector=inline_vector(0)), "two deletion vectors"),
    ("no object", "00000000000000000001.json line 1"),
])
def test_a_commit_that_cannot_be_read_leaves_the_last_version(start_daemon, delta, action, cause):
    delta.put("../outside.parquet", (SAMPLES / "second.parquet").read_bytes())
    delta.commit(add("first"))
    daemon = start_daemon({"t": TABLE})
    delta.commit(action)
    wait_for_error(daemon, "t", cause)
    wait_for_ids(daemon, 1, 2, 3, 4)


def test_a_table_that_is_still_being_copied_loads_once_it_is_whole(start_daemon, delta, tmp_path):
    delta.commit(add("first"))
    delta.commit(add("second"))
    first_commit = tmp_path / f"delta/_delta_log/{0:020}.json"
    first_commit.rename(tmp_path / "later")
    whole = (SAMPLES / "second.parquet").read_bytes()
    delta.put("second.parquet", whole[:100])
    daemon = start_daemon({"t": TABLE})
    wait_for_error(daemon, "t", f"lacks the commit _delta_log/{0:020}.json")
    (tmp_path / "later").rename(first_commit)
    wait_for_error(daemon, "t", "cut short")
    delta.put("second.parquet", whole)
    daemon.wait_for_value("t", "5", "second")


def test_files_are_not_read_once_their_log_has_gone(start_daemon, delta, tmp_path):
    delta.commit(add("first"))
    daemon = start_daemon({"t": TABLE})
    shutil.rmtree(tmp_path / "delta/_delta_log")
    wait_for_error(daemon, "t", "holds no commit")
    wait_for_ids(daemon, 1, 2, 3, 4)
    (tmp_path / "delta/field_ids.parquet").unlink()
    daemon.reload("t", clean="true")
    wait_for_ids(daemon, *IDS)


def test_a_table_may_be_or_become_empty(start_daemon, delta):
    delta.commit()
    daemon = start_daemon({"t": {**TABLE, "min_rows": 0}})
    assert daemon.status("t")["rows"] == 0
    delta.commit(add("second"))
    wait_for_ids(daemon, 5, 6)
    delta.commit(remove("second"))
    wait_for_ids(daemon)


def test_a_segment_table_notices_deleted_rows(start_daemon, delta):
    delta.commit(add("first"))
    daemon = start_daemon({"t": {**TABLE, "kind": "segments"}})
    assert daemon.batch("t", [1, 4], column="segments") == [["first"], ["first"]]
    delta.commit(remove("first"), add("first", deletionVector=inline_vector(3)))
    daemon.reload("t")
    assert daemon.batch("t", [1, 4], column="segments") == [["first"], None]


@pytest.mark.parametrize("sign, cause", [
    ("metadata/v1.metadata.json", "it is an Iceberg table"),
    (f"data/metadata/00001-{uuid.UUID(int=1)}.metadata.json", '"data/" is an Iceberg table'),
    (".hoodie/hoodie.properties", "it is a Hudi table"),
    ("data/.hoodie_partition_metadata", '"data/" is a Hudi table'),
    (f"data/_delta_log/{0:020}.json", '"data/" is a Delta table; point `source` at'),
])
def test_a_managed_folder_is_never_read_as_parts(start_daemon, tmp_path, s3_mock, sign, cause):
    files = {sign: b"{}", "data/part-0.parquet": (SAMPLES / "first.parquet").read_bytes()}
    for name, data in files.items():
        replace_file(tmp_path / "delta" / name, data)
        s3_mock.put(f"t/{name}", data)
    table = {**TABLE, "match": r".*\.parquet"}
    daemon = start_daemon({"folder": table, "s3": {**table, "source": "s3://bucket/t/"}},
                          env=s3_mock.env)
    for name in ("folder", "s3"):
        wait_for_error(daemon, name, cause)


@pytest.mark.parametrize("sign, part, cause", [
    ("metadata/v1.metadata.json", "data/", "is an Iceberg table"),
    ("metadata/v1.metadata.json", "data/day=1/", "is an Iceberg table"),
    (f"_delta_log/{0:020}.json", "day=1/shop=2/", "is a partition of a Delta table"),
    ("metadata/notes.txt", "data/day=1/", None),
])
def test_nor_is_a_part_of_one(start_daemon, tmp_path, bucket, sign, part, cause):
    files = {sign: b"{}", f"{part}part-0.parquet": (SAMPLES / "first.parquet").read_bytes()}
    for name, data in files.items():
        replace_file(tmp_path / "t" / name, data)
        bucket.put(f"t/{name}", data)
    daemon = start_daemon({"folder": {**TABLE, "source": f"t/{part}"},
                           "s3": {**TABLE, "source": bucket.url(f"t/{part}")}}, env=bucket.env)
    for name in ("folder", "s3"):
        if cause:
            wait_for_error(daemon, name, cause)
        else:
            assert daemon.lookup(name, "1") == "first"


def test_a_managed_folder_that_match_leaves_out_does_no_harm(start_daemon, delta, tmp_path):
    delta.commit(add("first"))
    replace_file(tmp_path / "t.csv", "id,v\n1,a\n")
    daemon = start_daemon({"t": {**TABLE, "source": str(tmp_path), "match": r"t\.csv"}})
    assert daemon.lookup("t", "1") == "a"
