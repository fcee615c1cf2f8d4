"""Archives, compressed files and the folders that files lie in."""
import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile

import pytest
import zstandard

from support.daemon import replace_file
from test_tables import ID_V, check, loads, refused
from test_workbooks import not_data, workbook

FIRST, SECOND = b"id,v\n1,a\n", b"id,v\n2,b\n"
BOTH = {"1": "a", "2": "b"}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", method) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return saved.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(saved := io.BytesIO()), mode="w") as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return saved.getvalue()


def zstd_with_window(contents, window_log):
    parameters = zstandard.ZstdCompressionParameters.from_level(1, window_log=window_log)
    packer = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return packer.compress(contents) + packer.flush()


def xz_with_window(contents, window_log):
    return lzma.compress(contents, filters=[
        {"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 1 << window_log}])


@pytest.mark.parametrize("pack", [zipped, tarred, lambda files: lzma.compress(tarred(files))],
                         ids=["zip", "tar", "tar.xz"])
def test_members_are_a_folders_files(start_daemon, tmp_path, pack):
    parts = [(f"part-{number}.csv", b"id,v\n1,%d\n" % number) for number in range(40)]
    random.Random(1).shuffle(parts)
    feed = {"t": pack({"stops.txt": FIRST, "trips.txt": b"trip,stop\n7,1\n"})}
    check(start_daemon, tmp_path, {
        "formats": loads(
            {"t": pack({"./é/a.csv.gz": gzip.compress(FIRST), "b.json": b'{"id":2,"v":"b"}',
                        "c.xlsx": workbook([["id", "v"], [3, "c"]])["t.xlsx"], "d.csv": b"",
                        "README.md": b"# Hello", "__MACOSX/._a": b"\0\5", "_SUCCESS": b""})},
            ID_V, {**BOTH, "3": "c"}, skipped=not_data(1)),
        "last in name order": loads({"t": pack(dict(parts))}, {**ID_V, "on_duplicate": "last"},
                                    {"1": "39"}),
        "first in name order": loads({"t": pack(dict(parts))}, {**ID_V, "on_duplicate": "first"},
                                     {"1": "0"}),
        "beside a file": loads({"a": pack({"a.csv": FIRST}), "b.csv": SECOND},
                               {**ID_V, "match": "a|b.csv"}, BOTH),
        "partitions": loads({"t": pack({"v=x/a.csv": b"id\n1\n"})}, ID_V, {"1": "x"}),
        "match": loads(feed, {**ID_V, "match": r"stops\.txt"}, {"1": "a"}),
        "without match": refused(feed, ID_V, "t/trips.txt line 1", "`match`"),
        "a wrong match": refused(feed, {**ID_V, "match": "stops"}, "`match`", '"stops.txt"'),
        "no data": refused({"t": pack({"README": b"hello"})}, ID_V, "no data files"),
        "nested": refused({"t": pack({"a.zip": zipped({"a.csv": FIRST})})}, ID_V,
                          "t/a.zip", "inside"),
        "a member cut short": refused({"t": pack({"a.gz": gzip.compress(FIRST)[:-3]})}, ID_V,
                                      "t/a.gz", "cut short"),
        "Delta": refused({"t": pack({"t/_delta_log/0.json": b"{}", "t/a.csv": FIRST})}, ID_V,
                         "Delta"),
        "segments": loads({"t": pack({"b": b"u2\t7\n", "a": b"u1\t7,8\n"})}, {"kind": "segments"},
                          {}, rows=2),
    })


def test_workbooks_and_archives_in_s3(start_daemon, bucket):
    book = workbook([["id", "v"], [1, "a"], [2, "b"]])["t.xlsx"]
    members = {"a.csv": FIRST, "b.csv": SECOND}
    files = {"t.xlsx": book, "t.zip": zipped(members), "t.tar.xz": lzma.compress(tarred(members)),
             "t.csv.bz2": bz2.compress(FIRST + b"2,b\n"), "book.zip": zipped({"t.xlsx": book})}
    daemon = start_daemon({name.replace(".", "_"): {"source": bucket.put(name, contents), **ID_V}
                           for name, contents in files.items()}, env=bucket.env)
    for name in files:
        assert daemon.batch(name.replace(".", "_"), ["1", "2"]) == ["a", "b"]


def test_codecs_and_damage(start_daemon, tmp_path):
    files = {"a.csv": FIRST, "b.csv": SECOND}
    stored = zipped(files, zipfile.ZIP_STORED)
    check(start_daemon, tmp_path, {
        "bzip2": loads({"t.csv.bz2": bz2.compress(FIRST) + bz2.compress(b"2,b\n")}, ID_V, BOTH),
        "xz": loads({"t.csv.xz": lzma.compress(FIRST) + lzma.compress(b"2,b\n")}, ID_V, BOTH),
        "twice": refused({"t.csv": lzma.compress(bz2.compress(FIRST))}, ID_V, "twice"),
        **{f"zip method {method}": loads({"t.zip": zipped(files, method)}, ID_V, BOTH)
           for method in (zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)},
        "zip cut short": refused({"t.zip": stored[:-10]}, ID_V, "t.zip", "cut short"),
        "a wrong checksum": refused({"t.zip": stored.replace(b"2,b", b"2,c")}, ID_V, "damaged"),
        "encrypted": refused({"t.zip": stored.replace(b"PK\3\4\x14\0\0", b"PK\3\4\x14\0\1")}, ID_V,
                             "encrypted"),
        "empty": refused({"t.zip": zipped({})}, ID_V, "empty zip"),
        "ods": refused({"t.ods": zipped({"mimetype": "", "content.xml": ""})}, ID_V, "(ods)"),
        **{f"tar cut at {size}": refused({"t.tar": tarred(files)[:size]}, ID_V, "cut short")
           for size in (515, 2048, 1700)},
    })


@pytest.mark.parametrize("pack", [zstd_with_window, xz_with_window])
def test_a_window_counts_against_the_memory_limit(start_daemon, tmp_path, pack):
    long = FIRST + b"\n" * (40 << 20)
    files = {"wide": pack(long, 26), "narrow": pack(long, 20), "short": pack(FIRST, 26)}
    tables = {name: {"source": str(replace_file(tmp_path / name, contents)), **ID_V}
              for name, contents in files.items()}
    for name, table in tables.items():
        daemon = start_daemon({"t": table}, limits={"memory": "32MiB"})
        if name == "wide":
            message = daemon.status("t")["error"]["message"]
            assert "window" in message and "limits.memory" in message
        else:
            assert daemon.lookup("t", "1") == "a"


def test_an_archive_may_be_larger_than_the_memory(start_daemon, tmp_path):
    rows = b"id,v,note\n" + (b"1,a," + b"x" * 4000 + b"\n") * 10_000
    source = replace_file(tmp_path / "t.tgz", gzip.compress(tarred({"a.csv": rows}), 1))
    table = {"source": str(source), **ID_V, "columns": ["v"], "on_duplicate": "last"}
    daemon = start_daemon({"t": table}, limits={"memory": "32MiB"})
    assert daemon.lookup("t", "1") == "a"


def test_a_spool_does_not_fill_the_disk(start_daemon, tmp_path):
    packed = zstandard.compress(tarred({"a.csv": FIRST})) + zstandard.compress(bytes(1 << 24)) * 64
    check(start_daemon, tmp_path, {"t": refused({"t.tar.zst": packed}, ID_V, "100 times its size")})


def test_partition_folders(start_daemon, tmp_path):
    files = {"country=DE/city=K%C3%B6ln/a.csv": FIRST, "country=FR/city=a%2Fb+%/b.csv": SECOND,
             "country=__HIVE_DEFAULT_PARTITION__/city=/c.json": '{"id":3,"v":"c"}'}
    check(start_daemon, tmp_path, {
        "not named": loads(files, {"key": "id"}, {"1": {"v": "a"}}),
        "columns": loads(files, {"key": "id", "columns": ["Country", "city"]},
                         {"1": {"country": "DE", "city": "Köln"},
                          "2": {"country": "FR", "city": "a/b+%"},
                          "3": {"country": None, "city": ""}}),
        "value": loads(files, {"key": "id", "value": "country"}, {"1": "DE", "3": None}),
        "part of the key": loads(files, {"key": ["country", "id"], "value": "v"}, {"FR-2": "b"},
                                 rows=2),
        "the key": loads(files, {"key": "country", "value": "v"}, {"DE": "a", "FR": "b"}, rows=2),
        "types": loads({"n=1/a.csv": FIRST, "n=2/a.csv": SECOND},
                       {"key": "id", "value": "n", "types": {"n": "number"}}, {"2": 2}),
        "the file's own column": loads({"v=x/a.csv": FIRST, "v=y/a.csv": b"id\n2\n"}, ID_V,
                                       {"1": "a", "2": "y"}),
    })


def test_the_status_names_what_was_selected(start_daemon, tmp_path):
    files = {"2026/12/30/a.csv": SECOND, "2026/12/31/a.csv": FIRST, "2026/12/31/a.csv.md5": "x"}
    check(start_daemon, tmp_path, {
        "folder": loads(files, {**ID_V, "select": "newest_folder"}, {"1": "a"}, ["2"],
                        selected="2026/12/31", skipped=not_data(1)),
        "file": loads(files, {**ID_V, "select": "newest_file"}, {"1": "a"}, ["2"],
                      selected="2026/12/31/a.csv"),
        "all": loads(files, ID_V, BOTH, selected=None),
    })
