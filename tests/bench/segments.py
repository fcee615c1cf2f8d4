"""Building a segment table and counting an audience on one core, beside DuckDB."""
import collections
import concurrent.futures
import functools
import json
import random
import statistics
import subprocess
import time

from kit import workload
from kit.servers import Lookupd, duckdb

DAYS = 10
# Two of the commonest segments and a middling one.
RULES = {"all": ["1", "3"], "none": ["20"]}
ANY_RULES = {"any": [str(segment) for segment in range(10, 2000, 10)]}
# DuckDB is given the faster of the two.
QUERIES = [
    """SELECT count(*) FROM (
           SELECT key FROM pairs WHERE segment IN ('1', '3', '20') GROUP BY key
           HAVING bool_or(segment = '1') AND bool_or(segment = '3')
                  AND NOT bool_or(segment = '20'))""",
    """SELECT count(*) FROM (
           SELECT key FROM pairs WHERE segment = '1'
           INTERSECT SELECT key FROM pairs WHERE segment = '3'
           EXCEPT SELECT key FROM pairs WHERE segment = '20')""",
]

Run = collections.namedtuple("Run", "seconds count_seconds answers peak_memory any_seconds",
                             defaults=[0, 0])


def feed(bench, lines):
    def write(root):
        for day in range(DAYS):
            first, end = lines * day // DAYS, lines * (day + 1) // DAYS
            (root / f"202407{day + 1:02}").mkdir(parents=True)
            with open(root / f"202407{day + 1:02}/part-0", "wb") as out:
                subprocess.run([bench.tool("segment_lines"), str(first), str(end - first),
                                str(lines)], stdout=out, check=True)

    return bench.cached(f"segments-{lines}", write)


def warm(root):
    for path in root.glob("*/*"):
        workload.warm(path)


def time_count(daemon, rules, table="t"):
    """The median of nine times, and the count."""
    body = json.dumps(rules)
    times = []
    with daemon.connect() as connection:
        for _ in range(9):
            started = time.perf_counter()
            connection.request("POST", f"/v1/tables/{table}/audience", body)
            count = json.load(connection.getresponse())["count"]
            times.append(time.perf_counter() - started)
    return statistics.median(times), count


def run_lookupd(bench, root):
    warm(root)
    tables = {"t": {"kind": "segments", "source": str(root), "settle": "0s"}}
    with concurrent.futures.ThreadPoolExecutor(1) as pool, Lookupd(bench, tables) as daemon:
        built = pool.submit(daemon.seconds_until, "/v1/tables/t/report")
        peak = 0
        while not concurrent.futures.wait([built], timeout=0.01).done:
            peak = max(peak, daemon.memory("RssAnon"))
        seconds = built.result()
        count_seconds, count = time_count(daemon.wait_until_quiet(), RULES)
        return Run(seconds, count_seconds, (daemon.get("/v1/tables/t")["rows"], count), peak,
                   time_count(daemon, ANY_RULES)[0])


def run_duckdb(bench, root):
    """It is spared some of our work: its pairs keep their repeats, and nothing is made durable."""
    warm(root)
    files = str(root / "*/*").replace("'", "''")
    now = "SELECT epoch_us(now()) / 1e6"
    started = time.time()
    _, printed = duckdb(bench, f"""
        SET preserve_insertion_order = false;
        CREATE TABLE lines AS FROM read_csv('{files}', delim = '\t', header = false, quote = '',
            auto_detect = false, columns = {{id: 'VARCHAR', segments: 'VARCHAR'}});
        CREATE TABLE ids AS SELECT id, (row_number() OVER ())::UINTEGER AS key, count(*) AS entries
            FROM lines GROUP BY id;
        CREATE TABLE pairs AS SELECT key, unnest(string_split(segments, ',')) AS segment
            FROM lines JOIN ids USING (id);
        {now}; {QUERIES[0]}; {now}; {QUERIES[1]}; {now}; SELECT count(*) FROM ids""")
    built, count, between, same_count, ended, ids = map(float, printed)
    assert count == same_count
    return Run(built - started, min(between - built, ended - between), (ids, count))


def compare(bench, lines, ours):
    """DuckDB takes most of the time, and is far enough behind that one round tells."""
    root = feed(bench, lines)
    [theirs] = bench.alternate(lambda: run_duckdb(bench, root), rounds=1)
    assert len({run.answers for run in ours + theirs}) == 1, (ours, theirs)

    work = f"build a segment table, {lines:,} lines"
    rates, their_rates = ([lines / run.seconds for run in runs] for runs in (ours, theirs))
    bench.report(work, "lines/s", rates, at_least=1_000_000)
    bench.report(work, "lines/s", rates, peer=("DuckDB", their_rates), at_least=2)
    counts, their_counts = ([1 / run.count_seconds for run in runs] for runs in (ours, theirs))
    bench.report(f"count an audience of three segments, {lines:,} lines", "queries/s", counts,
                 peer=("DuckDB", their_counts), at_least=20)


def measure_long_lists(bench):
    """Each id is in a segment of its own, and the audience names them all in a random order."""
    def source(size):
        def write(root):
            (root / "1").mkdir(parents=True)
            (root / "1/part-0").write_text("".join(f"user{n}\tsegment-{n}\n" for n in range(size)))

        return str(bench.cached(f"one-id-a-segment-{size}", write))

    def seconds(daemon, size):
        names = [f"segment-{n}" for n in random.Random(1).sample(range(size), size)]
        taken, count = time_count(daemon, {"any": names}, f"t{size}")
        assert count == size
        return taken

    few = bench.scaled(20_000)
    sizes = (10 * few, few)
    tables = {f"t{size}": {"kind": "segments", "source": source(size), "settle": "0s"}
              for size in sizes}
    with Lookupd(bench, tables).ready() as daemon:
        long, short = bench.alternate(*(functools.partial(seconds, daemon, size) for size in sizes))
    bench.report("count an audience in any of ten times the segments", "seconds", long,
                 peer=(f"{few:,} segments", short), at_most=12)


def measure(bench):
    measure_long_lists(bench)
    few = bench.scaled(5_000_000)
    many = 10 * few
    small, large = bench.alternate(*(functools.partial(run_lookupd, bench, feed(bench, lines))
                                     for lines in (few, many)), rounds=3)
    bench.report(f"peak anonymous memory of a segment build, {many:,} lines", "bytes a line",
                 [run.peak_memory / many for run in large], at_most=20)
    bench.report("build ten times the lines", "seconds", [run.seconds for run in large],
                 peer=(f"{few:,} lines", [run.seconds for run in small]), at_most=12)
    bench.report("count an audience in any of 199 segments, ten times the lines", "seconds",
                 [run.any_seconds for run in large],
                 peer=(f"{few:,} lines", [run.any_seconds for run in small]), at_most=12)
    compare(bench, few, small)
    compare(bench, many, large)
