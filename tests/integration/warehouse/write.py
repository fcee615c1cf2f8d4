"""Writes Parquet files and Delta tables with the tools that people use.

It needs pyarrow, Polars, DuckDB and deltalake, so support/warehouse.py runs it in an environment
of its own. To write the committed samples again:

    "$(scripts/conda-program warehouse python python pyarrow polars deltalake python-duckdb)" \\
        tests/integration/warehouse/write.py samples tests/integration/warehouse/samples
"""
import datetime
import decimal
import json
import pathlib
import random
import sys
import uuid

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from arrow_json import rows_as_json
from random_tables import write_random_table

UTC = datetime.timezone.utc


def connect_duckdb():
    import duckdb
    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


def expect(folder, *paths):
    """For each file, or folder of parts, the rows that pyarrow reads."""
    for path in map(pathlib.Path, paths):
        parts = sorted(path.glob("*.parquet")) if path.is_dir() else [path]
        name = path.parent.name if path.is_dir() else path.stem
        # In nanoseconds, which is pyarrow's default, far years would overflow.
        tables = [pq.ParquetFile(part, coerce_int96_timestamp_unit="us").read() for part in parts]
        (folder / f"{name}.jsonl").write_text("".join(map(rows_as_json, tables)))


def random_files(folder, count, rows=None):
    """Beside each file lie its `types` setting and its rows, a line each."""
    for seed in range(int(count)):
        path = folder / f"random-{seed}.parquet"
        write_random_table(seed, path, rows)
        table = pq.read_table(path)
        binary = [field.name for field in table.schema if "binary" in str(field.type)]
        path.with_suffix(".jsonl").write_text(json.dumps({name: "hex" for name in binary}) + "\n"
                                              + rows_as_json(table, binary))


def large_dictionary(folder):
    numbers = random.Random(0).choices(range(30000), k=40000)
    pq.write_table(pa.table({"id": range(len(numbers)), "v": [n * 7 for n in numbers]}),
                   folder / "t.parquet")
    expect(folder, folder / "t.parquet")


def large_row_group(folder):
    table = pa.table({"id": pa.repeat(1, 100000), "v": pa.repeat("x" * 1000, 100000)})
    pq.write_table(table, folder / "t.parquet", use_dictionary=False, compression="none")


def every_writer(folder):
    """One table as CSV, and by each writer with its defaults."""
    import deltalake
    import polars
    rng = random.Random(0)
    ids = range(3000)
    table = pa.table({
        "id": ids,
        "name": [rng.choice(["Zoë", 'a "b", c', "two\nlines", "01067"]) + str(i) for i in ids],
        "country": [rng.choice(["DE", "NA", "US"]) for _ in ids],
        "stock": [rng.choice([None, rng.randrange(-2**62, 2**62)]) for _ in ids],
        "score": [rng.choice([None, 1.0, rng.random()]) for _ in ids],
        "price": pa.array([decimal.Decimal(rng.randrange(10**6)) / 100 for _ in ids],
                          pa.decimal128(10, 2)),
        "active": [rng.choice([None, True, False]) for _ in ids],
        "since": [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in ids],
    })
    pyarrow.csv.write_csv(table, folder / "table.csv")
    pq.write_table(table, folder / "pyarrow.parquet")
    polars.from_arrow(table).write_parquet(folder / "polars.parquet")
    duckdb = connect_duckdb()
    duckdb.register("t", table)
    duckdb.execute(f"COPY t TO '{folder}/duckdb.parquet'")
    duckdb.execute(f"COPY t TO '{folder}/duckdb-2.parquet' (PARQUET_VERSION v2)")
    deltalake.write_deltalake(folder / "delta", table, partition_by=["country"])


def delta_history(folder):
    """A table with each kind of change, a checkpoint, and the log before that deleted."""
    from deltalake import DeltaTable, write_deltalake
    path = folder / "delta"

    def append(ids, mode=None, **columns):
        write_deltalake(path, pa.table({
            "id": ids, "v": [f"v{i}" for i in ids],
            "day": [datetime.datetime(2024, 7, 7, 10, 0, 0, 500000, UTC)] * len(ids),
            "_shop": [["a b/c%", None][i % 2] for i in ids], **columns,
        }), mode="append", partition_by=["day", "_shop"], schema_mode=mode)

    append([1, 2, 3, 4])
    append([5])
    DeltaTable(path).delete("id = 2")
    DeltaTable(path).create_checkpoint()
    DeltaTable(path).update(new_values={"v": "changed"}, predicate="id = 3")
    append([6], "merge", tags=[["x", "y"]])
    for version in range(3):
        (path / f"_delta_log/{version:020}.json").unlink()
    table = DeltaTable(path).to_pyarrow_table().sort_by("id")
    (folder / "delta.jsonl").write_text(rows_as_json(table))


def samples(folder):
    """Small files for the tests that must run without these tools."""
    random_files(folder, 12, rows=9)
    delta_history(folder)
    small = {"store_schema": False, "compression": "none", "write_statistics": False}

    def write(name, columns, **options):
        pq.write_table(pa.table(columns), folder / f"{name}.parquet", **small, **options)

    write("typed", {
        "id": [101.0], "single": pa.array([0.1], pa.float32()), "tiny": [1.5e-7],
        "nan": [float("nan")], "price": [decimal.Decimal("-0.50")],
        "big": pa.array([2**64 - 1], pa.uint64()), "day": [datetime.date(2024, 2, 29)],
        "at": [datetime.datetime(1969, 12, 31, 23, 59, 59, 500000, UTC)],
        "local": [datetime.datetime(2024, 7, 7, 10)], "time": [datetime.time(9, 5, 0, 1)],
        "uuid": pa.array([uuid.UUID(int=0xabc << 100).bytes], pa.uuid()), "nothing": [None],
        "counts": pa.array([[(1, True)]], pa.map_(pa.int32(), pa.bool_()))})
    write("users", {
        "id": ["a", "b"], "blob": [b"ok", b"\xff\x00"], "segments": [[12, 40], [40]],
        "user": [{"id": 7, "photo": b"\xff", "address": {"city": "Oslo"}},
                 {"id": 8, "photo": b"", "address": None}]})
    write("checksums", {"id": ["1"], "v": ["value"], "other": ["unkept"]}, write_page_checksum=True)
    for name, ids in (("first", range(1, 5)), ("second", range(5, 7))):
        write(name, {"id": ids, "v": [name] * len(ids)}, row_group_size=2)
    pq.write_table(pa.table([[1], ["kept"], ["dropped"]], schema=pa.schema(
        pa.field(name, kind, metadata={"PARQUET:field_id": str(number)}) for name, kind, number in
        [("x", pa.int64(), 1), ("y", pa.string(), 2), ("v", pa.string(), 3)])),
        folder / "field_ids.parquet", **small)
    duckdb = connect_duckdb()
    duckdb.execute("COPY (SELECT 1 AS id, INTERVAL '14 months 3 days 1.5 seconds' AS v, "
                   f"7::VARIANT AS variant) TO '{folder}/duckdb.parquet'")
    write_encrypted(folder)


def write_encrypted(folder):
    import pyarrow.parquet.encryption as encryption

    class Keys(encryption.KmsClient):
        def wrap_key(self, key, master):
            return key.hex()

    factory = encryption.CryptoFactory(lambda _: Keys())
    for name, plain in (("encrypted", False), ("encrypted_column", True)):
        properties = factory.file_encryption_properties(
            encryption.KmsConnectionConfig(), encryption.EncryptionConfiguration(
                footer_key="f", column_keys={"k": ["v"]}, plaintext_footer=plain))
        pq.write_table(pa.table({"id": [1], "v": ["a"]}), folder / f"{name}.parquet",
                       store_schema=False, encryption_properties=properties)


if __name__ == "__main__":
    job, target, *arguments = sys.argv[1:]
    pathlib.Path(target).mkdir(parents=True, exist_ok=True)
    globals()[job](pathlib.Path(target), *arguments)
