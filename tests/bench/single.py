"""Single GETs beside nginx's map, and the system calls and allocations of one."""
import re
import sys

from kit import workload
from kit.servers import Lookupd, Nginx

READS = ("read", "readv", "recvfrom", "recvmsg")
WRITES = ("write", "writev", "sendto", "sendmsg")


def count_costs(bench):
    """Under strace, and with a counter around malloc."""
    rows = 1000
    folder = bench.scratch()
    trace, counter = folder / "trace", folder / "allocations"
    counter.write_bytes(bytes(8))
    wrapper = [bench.peer("strace", "strace"), "-D", "-f", "-yy", "-o", trace,
               "-e", f"trace={','.join(READS + WRITES)}", "-E", f"ALLOCATION_COUNT={counter}",
               "-E", f"LD_PRELOAD={bench.build}/tests/bench/preload/count_allocations.so"]
    tables = workload.tables(workload.file(bench, rows), poll="never")

    def totals():
        calls = re.findall(r"(\w+)\(\d+<TCP", trace.read_text())
        return (sum(call in READS for call in calls), sum(call in WRITES for call in calls),
                int.from_bytes(counter.read_bytes(), sys.byteorder))

    def totals_after(requests):
        for _ in range(requests):
            connection.request("GET", f"/v1/lookup/t/{workload.FIRST_KEY}")
            assert connection.getresponse().read().startswith(b'"Advertiser ')
        daemon.wait_until_quiet()
        return totals()

    with Lookupd(bench, tables, wrapper=wrapper).ready() as daemon, daemon.connect() as connection:
        before, after = totals_after(10), totals_after(1000)
    assert all(before), "nothing was counted"
    return [[(end - start) / 1000] for start, end in zip(before, after)]


def measure(bench):
    rows = bench.scaled(1_000_000)
    nginx = Nginx(bench, rows)
    daemon = Lookupd(bench, workload.tables(workload.file(bench, rows))).ready()

    def rate(server):
        return lambda: workload.load(bench, server, "get", rows, connections=64, seconds=3)["rate"]

    ours, theirs = bench.alternate(rate(daemon), rate(nginx))
    bench.report(f"single GETs, {rows:,} rows", "requests per CPU second", ours,
                 peer=("nginx map", theirs), at_least=1.3)
    reads, writes, allocations = count_costs(bench)
    bench.report("a single GET", "reads", reads, at_most=1)
    bench.report("a single GET", "writes", writes, at_most=1)
    bench.report("a single GET", "allocations", allocations, at_most=0)
