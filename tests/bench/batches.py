"""Batches of keys beside Valkey's MGET, and with baskets and misses."""
from kit import workload
from kit.servers import Lookupd, Valkey

UNIT = "keys per CPU second"


def measure(bench):
    rows = bench.scaled(workload.ROWS)
    valkey = Valkey.shared(bench, rows)
    daemon = Lookupd(bench, workload.tables(workload.file(bench, rows))).ready()

    def rate(server, kind, keys, connections=8):
        return lambda: workload.load(bench, server, kind, rows, keys, connections)["rate"]

    flat, mget, baskets, half_missing, small, small_mget = bench.alternate(
        rate(daemon, "batch", 1000), rate(valkey, "mget", 1000),
        rate(daemon, "baskets", 1000), rate(daemon, "half-missing", 1000),
        rate(daemon, "batch", 100, 32), rate(valkey, "mget", 100, 32))
    bench.report("batches of 1,000", UNIT, flat, peer=("Valkey MGET", mget), at_least=12)
    bench.report("batches of 100", UNIT, small, peer=("Valkey MGET", small_mget), at_least=6)
    bench.report("1,000 keys in baskets of 1 to 7", UNIT, baskets, peer=("flat batches", flat),
                 at_least=0.8)
    bench.report("1,000 keys, half of them missing", UNIT, half_missing,
                 peer=("all present", flat), at_least=0.8)
