"""Building a segment table and counting an audience on one core, beside DuckDB."""
import collections
import concurrent.futures
import functools
import json
import statistics
import subprocess
import time

from kit import workload
from kit.servers import Lookupd, duckdb

DAYS = 10
# Two of the commonest segments and a middling one.
RULES = {"all": ["1", "3"], "none": ["20"]}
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

Run = collections.namedtuple("Run", "seconds count_seconds answers peak_memory", defaults=[0])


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


def time_count(connection):
    started = time.perf_counter()
    connection.request("POST", "/v1/tables/t/audience", json.dumps(RULES))
    count = json.load(connection.getresponse())["count"]
    return time.perf_counter() - started, count


def run_lookupd(bench, root):
    warm(root)
    tables = {"t": {"kind": "segments", "source": str(root), "settle": "0s"}}
    with concurrent.futures.ThreadPoolExecutor(1) as pool, Lookupd(bench, tables) as daemon:
        built = pool.submit(daemon.seconds_until, "/v1/tables/t/report")
        peak = 0
        while not concurrent.futures.wait([built], timeout=0.01).done:
            peak = max(peak, daemon.memory("RssAnon"))
        seconds = built.result()
        with daemon.wait_until_quiet().connect() as connection:
            times, counts = zip(*(time_count(connection) for _ in range(9)))
        answers = (daemon.get("/v1/tables/t")["rows"], counts[0])
        return Run(seconds, statistics.median(times), answers, peak)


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


def compare(bench, lines, ours, rounds):
    root = feed(bench, lines)
    [theirs] = bench.alternate(lambda: run_duckdb(bench, root), rounds=rounds)
    assert len({run.answers for run in ours + theirs}) == 1, (ours, theirs)

    work = f"build a segment table, {lines:,} lines"
    rates, their_rates = ([lines / run.seconds for run in runs] for runs in (ours, theirs))
    bench.report(work, "lines/s", rates, at_least=1_000_000)
    bench.report(work, "lines/s", rates, peer=("DuckDB", their_rates), at_least=2)
    counts, their_counts = ([1 / run.count_seconds for run in runs] for runs in (ours, theirs))
    bench.report(f"count an audience of three segments, {lines:,} lines", "queries/s", counts,
                 peer=("DuckDB", their_counts), at_least=20)


def measure(bench):
    few = bench.scaled(5_000_000)
    many = 10 * few
    small, large = bench.alternate(*(functools.partial(run_lookupd, bench, feed(bench, lines))
                                     for lines in (few, many)), rounds=3)
    compare(bench, few, small, rounds=3)
    compare(bench, many, large, rounds=1)
    bench.report(f"peak anonymous memory of that build, {many:,} lines", "bytes a line",
                 [run.peak_memory / many for run in large], at_most=20)
    bench.report("build ten times the lines", "seconds", [run.seconds for run in large],
                 peer=(f"{few:,} lines", [run.seconds for run in small]), at_most=12)
