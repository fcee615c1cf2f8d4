"""Parquet files, against what pyarrow reads."""
import csv
import datetime
import random
import shutil
import struct

import openpyxl
import pytest

from support.daemon import replace_file
from support.warehouse import SAMPLES, by_key, exact_rows, served_rows


def sample(name, **settings):
    return {"source": str(SAMPLES / f"{name}.parquet"), "key": "id", **settings}


def error_of(daemon, name):
    return daemon.status(name)["error"]["message"]


def assert_as_pyarrow_reads(start_daemon, folder, count):
    expected = {path.stem: exact_rows(path.read_text()) for path in folder.glob("random-*.jsonl")}
    daemon = start_daemon({name: {"source": str(folder / f"{name}.parquet"), "key": "id",
                                  "types": lines[0], "poll": "never"}
                           for name, lines in expected.items()})
    assert len(expected) == count
    for name, lines in expected.items():
        assert by_key(served_rows(daemon, name)) == by_key(lines[1:]), name


def test_committed_random_tables(start_daemon):
    assert_as_pyarrow_reads(start_daemon, SAMPLES, 12)


def test_random_tables(start_daemon, warehouse):
    assert_as_pyarrow_reads(start_daemon, warehouse("random_files", 60), 60)


def test_a_large_dictionary_of_numbers(start_daemon, warehouse):
    folder = warehouse("large_dictionary")
    daemon = start_daemon({"t": {"source": str(folder / "t.parquet"), "key": "id"}})
    assert by_key(served_rows(daemon, "t")) == by_key(exact_rows((folder / "t.jsonl").read_text()))


def test_a_row_group_larger_than_the_budget(start_daemon, warehouse, bucket):
    path = warehouse("large_row_group") / "t.parquet"
    assert path.stat().st_size > 64 << 20
    table = {"key": "id", "value": "v", "on_duplicate": "last"}
    daemon = start_daemon({"local": {**table, "source": str(path)},
                           "s3": {**table, "source": bucket.put("t.parquet", path.read_bytes())}},
                          env=bucket.env, limits={"memory": "32MiB"})
    path.unlink()
    assert daemon.lookup("local", "1") == daemon.lookup("s3", "1") == "x" * 1000


def test_public_files(start_daemon, warehouse, shared_data, tmp_path):
    """They have no keys, so a partition folder gives all rows of a file the same one."""
    paths = sorted((shared_data / "parquet").glob("*.parquet"))
    expected = {path.stem: exact_rows(path.read_text())
                for path in warehouse("expect", *paths).iterdir()}
    for path in paths:
        replace_file(tmp_path / path.stem / "all=1" / path.name, path.read_bytes())
    daemon = start_daemon({name: {"source": name, "key": "all", "on_duplicate": "collect"}
                           for name in expected})
    assert len(expected) >= 20
    # Spark's conversion overflowed for this year, and pyarrow does not undo that.
    expected["int96_from_spark"][-1] = {"a": "+290000-12-30T23:00:00"}
    for name, rows in expected.items():
        assert exact_rows(daemon.get(f"/v1/lookup/{name}/1").text) == [rows], name


def save_as_workbook(table, path):
    """Numbers with more digits than a spreadsheet keeps stay text, as people store them."""
    cells = {"id": int, "price": float, "active": "true".__eq__,
             "since": datetime.date.fromisoformat}
    book = openpyxl.Workbook()
    with open(table, newline="") as lines:
        rows = csv.DictReader(lines)
        book.active.append(rows.fieldnames)
        for row in rows:
            book.active.append([cells.get(name, str)(cell) if cell else None
                                for name, cell in row.items()])
    book.save(path)


def test_every_writer_gives_the_answers_of_the_csv(start_daemon, warehouse):
    folder = warehouse("every_writer")
    types = {"id": "number", "stock": "number", "score": "number", "price": "number",
             "active": "boolean"}
    sources = ["pyarrow.parquet", "polars.parquet", "duckdb.parquet", "duckdb-2.parquet", "delta"]
    tables = {name: {"source": str(folder / name), "key": "id"} for name in sources}
    save_as_workbook(folder / "table.csv", folder / "table.xlsx")
    tables["xlsx"] = {"source": str(folder / "table.xlsx"), "key": "id", "types": types}
    daemon = start_daemon({"csv": {"source": str(folder / "table.csv"), "key": "id",
                                   "types": types}, **tables})
    expected = by_key(served_rows(daemon, "csv"))
    assert len(expected) == 3000
    for name in tables:
        assert by_key(served_rows(daemon, name)) == expected, name


def test_how_types_are_spelled(start_daemon):
    daemon = start_daemon({"t": sample("typed"), "interval": sample("duckdb", columns=["v"])})
    assert daemon.get("/v1/lookup/t/101").text.strip() == (
        '{"single":0.1,"tiny":1.5e-07,"nan":"NaN","price":-0.50,"big":18446744073709551615,'
        '"day":"2024-02-29","at":"1969-12-31T23:59:59.500Z","local":"2024-07-07T10:00:00",'
        '"time":"09:05:00.000001","uuid":"0000abc0-0000-0000-0000-000000000000","nothing":null,'
        '"counts":{"1":true}}')
    assert daemon.batch("t", ["101.0", 101, 101.0], column="single") == [0.1] * 3
    assert daemon.lookup("interval", "1", column="v") == "P14M3DT1.500S"


def test_binary_columns(start_daemon):
    blobs = sample("users", value="blob", columns=["blob"])
    daemon = start_daemon({"text": blobs, "lenient": {**blobs, "max_bad_rows": 1},
                           "hex": sample("users", types={"blob": "hex", "user": "hex"})})
    assert 'users.parquet line 2: column "blob"' in error_of(daemon, "text")
    assert '"hex" in `types`' in error_of(daemon, "text")
    assert daemon.batch("lenient", ["a", "b"]) == ["ok", None]
    assert daemon.batch("hex", ["a", "b"], column="blob") == ["6f6b", "ff00"]
    assert daemon.lookup("hex", "a", column="user") == {
        "id": 7, "photo": "ff", "address": {"city": "Oslo"}}


def test_dotted_names_decode_only_their_members(start_daemon):
    """The member `photo` would be malformed."""
    daemon = start_daemon({"t": sample("users", key="user.id", columns=["User.address.city"])})
    assert daemon.batch("t", [7, 8], column="user.address.city") == ["Oslo", None]


def test_a_checksum_guards_each_page_that_is_read(start_daemon, tmp_path):
    sound = (SAMPLES / "checksums.parquet").read_bytes()
    replace_file(tmp_path / "t.parquet", sound.replace(b"unkept", b"unkepT"))
    table = {"source": "t.parquet", "key": "id", "value": "v"}
    daemon = start_daemon({"all": table, "some": {**table, "columns": ["v"]}})
    assert 'column "other"' in error_of(daemon, "all")
    assert "checksum" in error_of(daemon, "all")
    assert daemon.lookup("some", "1") == "value"


@pytest.mark.parametrize("table, cause", [
    (sample("encrypted"), "is encrypted"),
    (sample("encrypted_column"), "is encrypted"),
    (sample("duckdb"), '"variant" is a variant'),
    (sample("first", key="name"), 'no row has the key column "name"'),
    (sample("first", key=None), 'set `key` to the column to look up by. Its columns: "id", "v"'),
    (sample("first", format="delta"), "_delta_log"),
])
def test_refusals(start_daemon, table, cause):
    assert cause in error_of(start_daemon({"t": table}), "t")


def test_other_formats_are_refused_by_name(start_daemon, tmp_path):
    files = {"ORC": b"ORC\x0a\x03\0\0", "Avro": b"Obj\x01\x04\x14avro.codec",
             "cut short": (SAMPLES / "first.parquet").read_bytes()[:-1]}
    daemon = start_daemon({name: {"source": str(replace_file(tmp_path / f"part-{i}", data)),
                                  "key": "id"} for i, (name, data) in enumerate(files.items())})
    for name in files:
        assert name in error_of(daemon, name)


def test_a_csv_may_start_like_parquet(start_daemon, tmp_path):
    replace_file(tmp_path / "t", "PAR1,id\na,1\n")
    assert start_daemon({"t": {"source": "t", "key": "id"}}).lookup("t", "1") == {"PAR1": "a"}


def test_damage_is_an_error_and_never_a_crash(start_daemon, tmp_path):
    rng = random.Random(0)
    tables = {}
    for i, path in enumerate(sorted(SAMPLES.glob("random-*.parquet")) * 10):
        data = bytearray(path.read_bytes())
        for _ in range(rng.randint(1, 4)):
            data[rng.randrange(4, len(data))] = rng.randrange(256)
        replace_file(tmp_path / f"{i}.parquet", bytes(data))
        tables[f"t{i}"] = {"source": f"{i}.parquet", "key": "id", "poll": "never",
                           "types": exact_rows(path.with_suffix(".jsonl").read_text())[0]}
    errors = [status["error"] for status in start_daemon(tables).statuses() if status["error"]]
    assert len(errors) > len(tables) // 4
    assert not [error for error in errors if ".parquet" not in error["message"]]


def test_a_declared_size_is_held_to_the_budget(start_daemon, tmp_path):
    sound = (SAMPLES / "random-1.parquet").read_bytes()
    assert sound[4:5] + sound[6:7] == b"\x15\x15"
    end = next(i for i in range(7, 12) if sound[i] < 0x80) + 1
    replace_file(tmp_path / "page.parquet", sound[:7] + b"\xfe\xff\xff\xff\x0f" + sound[end:])
    replace_file(tmp_path / "footer.parquet", sound[:-8] + struct.pack("<I", 2**31) + b"PAR1")
    daemon = start_daemon({name: {"source": f"{name}.parquet", "key": "id"}
                           for name in ("page", "footer")}, limits={"memory": "64MiB"})
    assert "limits.memory" in error_of(daemon, "page")
    assert "no footer" in error_of(daemon, "footer")


def test_parts_in_s3_with_any_names(start_daemon, bucket):
    bucket.put("t/20240707_0001_bucket-0", (SAMPLES / "first.parquet").read_bytes())
    bucket.put("t/part-1.snappy.parquet", (SAMPLES / "second.parquet").read_bytes())
    daemon = start_daemon({"t": {"source": bucket.url("t/"), "key": "id", "value": "v"}},
                          env=bucket.env)
    assert daemon.batch("t", [1, 4, 6, 7]) == ["first", "first", "second", None]


def test_a_segment_table(start_daemon, tmp_path):
    (tmp_path / "feed/20240707").mkdir(parents=True)
    shutil.copy(SAMPLES / "users.parquet", tmp_path / "feed/20240707")
    table = {"kind": "segments", "source": "feed"}
    daemon = start_daemon({"t": {**table, "key": "id", "value": "segments"}, "keyless": table})
    assert daemon.batch("t", ["a", "b"], column="segments") == [["12", "40"], ["40"]]
    assert "set `key`" in error_of(daemon, "keyless")
