"""For pandas_merge.py: reads the names of ways to add a column, and prints each one's seconds."""
import sys
import time

import numpy
import pandas
import pyarrow

import lookupd

pyarrow.set_cpu_count(1)
names = pandas.read_csv(sys.argv[1], engine="pyarrow")
chosen = names.take(numpy.random.default_rng(1).integers(len(names), size=len(names)))
chosen = chosen.reset_index(drop=True)
events, indexed = chosen[["id"]], names.set_index("id")
table = lookupd.Client().table("t")

WAYS = {"look_up": lambda: events.assign(name=table.lookup(events["id"])),
        "merge_on_column": lambda: events.merge(names, how="left", on="id"),
        "merge_on_index": lambda: events.merge(indexed, how="left", left_on="id", right_index=True)}

print(f"pandas {pandas.__version__}", flush=True)
for line in sys.stdin:
    started = time.perf_counter()
    result = WAYS[line.strip()]()
    seconds = time.perf_counter() - started
    assert result["name"].equals(chosen["name"])
    del result
    print(seconds, flush=True)
