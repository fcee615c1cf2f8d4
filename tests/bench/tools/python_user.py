"""For clients.py: reads expressions, and prints the seconds that each takes for an element."""
import sys
import time

import pandas
import pyarrow

import lookupd

pyarrow.set_cpu_count(1)
events = pandas.read_json(sys.argv[1], lines=True)
NAMES = {"t": lookupd.Client().table, "events": events, "ids": events["id"].tolist(),
         "names": events["name"].tolist(),
         "pairs": list(zip(events["account"].tolist(), events["item"].tolist()))}

for line in sys.stdin:
    started = time.perf_counter()
    result = eval(line, NAMES)
    seconds = time.perf_counter() - started
    assert not (isinstance(result, list) and None in result)
    print(seconds / len(result), flush=True)
    del result
