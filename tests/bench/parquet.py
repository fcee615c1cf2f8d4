"""From start to first answer on one core, from Parquet: beside DuckDB reading the same columns."""
from kit import workload
from kit.servers import Lookupd, duckdb, quoted

ALL_COLUMNS = ["id", "name", "country", "account", "price", "since"]


def write_parquet(bench, rows, codec, path):
    """The standard workload, with a text of few values, an integer, a float and a date."""
    duckdb(bench, f"""
        COPY (SELECT id, name,
                     chr(65 + (hash(id, 1) % 20)::INT) || chr(65 + (hash(id, 2) % 10)::INT)
                         AS country,
                     (hash(id, 3) % 1000000000)::BIGINT AS account,
                     (hash(id, 4) % 100000) / 100 AS price,
                     DATE '2015-01-01' + (hash(id, 5) % 3650)::INT AS since
              FROM read_csv({quoted(workload.file(bench, rows, "csv"))}, all_varchar = true))
        TO {quoted(path)} (FORMAT parquet, COMPRESSION {codec})""")


def compare(bench, path, rows, codec, columns):
    def ours():
        with Lookupd(bench, workload.tables(path, columns=columns)) as daemon:
            seconds = daemon.seconds_to_first_answer()
            workload.verify(bench, daemon, rows)
            assert daemon.get("/v1/tables/t")["columns"] == columns[1:]
            return seconds

    def theirs():
        seconds, printed = duckdb(bench, f"""
            CREATE TABLE t AS SELECT {", ".join(columns)} FROM read_parquet({quoted(path)});
            SELECT count(*) FROM t""")
        assert printed == [str(rows)]
        return seconds

    our_times, their_times = bench.alternate(ours, theirs, rounds=5)
    bench.report(f"start to first answer, {len(columns)} columns of Parquet with {codec}",
                 "seconds", our_times, peer=("DuckDB, no index", their_times), at_most=0.7)


def measure(bench):
    rows = bench.scaled(workload.ROWS)
    for codec in ("Snappy", "zstd"):
        path = bench.cached(f"standard-{rows}.{codec.lower()}.parquet",
                            lambda path: write_parquet(bench, rows, codec, path))
        for columns in (ALL_COLUMNS[:2], ALL_COLUMNS):
            compare(bench, workload.warm(path), rows, codec, columns)
