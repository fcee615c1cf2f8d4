"""Python, DuckDB and lookupctl on tables of several shapes, each beside its plainest use."""
import json
import pathlib
import random
import subprocess
import time

from kit import shapes
from kit.bench import Unavailable
from kit.duckdb_shell import Shell
from kit.servers import Lookupd, quoted
from support.daemon import LOOKUPCTL
from support.python_package import python_environment
from support.warehouse import warehouse_python

ROWS = 1_000_000
USER = pathlib.Path(__file__).with_name("tools") / "python_user.py"

# In each of these, the first is what the others are compared with.
LISTS = {"a name by an id": "t('reverse').lookup(ids)",
         "whole rows": "t('columns').lookup(ids)",
         "composite keys": "t('composite').lookup(pairs)",
         "nested values": "t('nested').lookup(ids)",
         "reverse lookups": "t('reverse').reverse(names)"}
FRAMES = {"a name by an id": "t('reverse').lookup(events['id'])",
          "five columns": "t('columns').lookup(events['id'])",
          "composite keys": "t('composite').lookup(events[['account', 'item']])",
          "all rows of six columns": "t('columns').to_pandas()"}
SQL = {"a name by an id": "lookup(id, 'reverse')",
       "whole rows": "lookup(id, 'columns')",
       "a later column": "lookup_column(id, 'columns', 'since')",
       "composite keys": "lookup(account || '-' || item, 'composite')",
       "reverse lookups": "lookup_keys(name, 'reverse')[1]"}
ENRICH = {"a name by an id": "reverse --key id", "whole rows": "columns --key id",
          "composite keys": "composite --key account,item"}


def events_file(bench, rows):
    def write(path):
        drawn = random.Random(1).choices(shapes.PLAIN.rows(bench, rows), k=rows // 5)
        path.write_text("".join(
            json.dumps({"id": row["id"], "name": row["name"], **shapes.two_parts(row)}) + "\n"
            for row in drawn))

    return bench.cached(f"shape-events-{rows}.jsonl", write)


def compare(bench, client, unit, ways, rate):
    """The first round maps the tables, and is not counted."""
    contenders = [lambda way=way: rate(way) for way in ways.values()]
    bench.alternate(*contenders, rounds=1)
    plain, *others = zip(ways, bench.alternate(*contenders))
    for title, rates in others:
        bench.report(f"{client}, {title}", unit, rates, peer=plain)


def measure_python(bench, daemon, events):
    if not (python := warehouse_python()):
        raise Unavailable("pandas is not installed")
    user = bench.start([python, USER, events], env=python_environment(daemon.url), text=True,
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def rate(expression):
        print(expression, file=user.stdin, flush=True)
        return 1 / float(user.stdout.readline())

    compare(bench, "a Python list", "keys/s", LISTS, rate)
    compare(bench, "pandas", "rows/s", FRAMES, rate)


def measure_duckdb(bench, shell, events, count, rows):
    def rate(call):
        seconds, printed = shell.run(f"SELECT count({call}) FROM events")
        assert printed == [f"{count}\n"]
        return count / seconds

    shell.run(f"CREATE TABLE events AS FROM {quoted(events)}")
    compare(bench, "DuckDB", "events/s", SQL, rate)
    path = next(shape for shape in shapes.SHAPES if shape.name == "columns").file(bench, rows)
    ours, theirs = bench.alternate(*(
        lambda source=source: rows / shell.run(f"SELECT max(COLUMNS(*)) FROM {source}")[0]
        for source in ("lookup_rows('columns')", f"read_csv({quoted(path)}, all_varchar = true)")))
    bench.report("lookup_rows in DuckDB, six columns", "rows/s", ours, peer=("the file", theirs))


def measure_lookupctl(bench, daemon, shell, events, count):
    def rate(*arguments):
        started = time.perf_counter()
        assert bench.start([LOOKUPCTL, *arguments, events], stdout=subprocess.DEVNULL).wait() == 0
        return count / (time.perf_counter() - started)

    compare(bench, "enrich", "events/s", ENRICH,
            lambda options: rate("enrich", "--url", daemon.url, *options.split()))
    ours, theirs = bench.alternate(lambda: rate("count", "--by", "name"), lambda: count / shell.run(
        f"COPY (SELECT name, count(*) FROM {quoted(events)} GROUP BY 1 ORDER BY 2 DESC, 1) "
        "TO 'counts.csv'")[0])
    bench.report("count, with few events for each value", "events/s", ours, peer=("DuckDB", theirs))


def measure(bench):
    rows = bench.scaled(ROWS)
    events = events_file(bench, rows)
    daemon = Lookupd(bench, {
        shape.name: shape.tables(bench, rows)["t"] for shape in shapes.SHAPES
        if shape.name in ("reverse", "columns", "composite", "nested")}).ready()
    shell = Shell(bench, daemon.url)
    measure_duckdb(bench, shell, events, rows // 5, rows)
    measure_lookupctl(bench, daemon, shell, events, rows // 5)
    measure_python(bench, daemon, events)
