"""Addresses and dated rows, beside equal keys and ClickHouse's ip_trie and range_hashed."""
import datetime
import ipaddress
import json
import random
import shutil
import subprocess

from kit.bench import Unavailable
from kit.servers import Lookupd
from support.clickhouse import ClickHouse, clickhouse_library

UNIT = "keys a second"
DAYS = [str(datetime.date(2020, 1, 1) + datetime.timedelta(day)) for day in range(1000)]
DATED = {"from": "first", "to": "last", "type": "time"}


def written(bench, name, make_lines):
    def write(path):
        with open(path, "w") as out:
            out.writelines(make_lines())

    return bench.cached(name, write)


def fetch_ranges(path):
    """Installing the package would also install Tor, and start it."""
    if not shutil.which("apt-get") or subprocess.run(
            ["apt-get", "-qq", "download", "tor-geoipdb"], cwd=path.parent).returncode:
        raise Unavailable("apt-get cannot download tor-geoipdb")
    subprocess.run(["dpkg-deb", "-x", *path.parent.glob("*.deb"), path.parent], check=True)
    (path.parent / "usr/share/tor/geoip").rename(path)


def read_networks(ranges, share):
    """Debian's ranges of IPv4 addresses as prefixes, each with its country."""
    rows = [line.split(",") for line in ranges.read_text().splitlines() if line[0] != "#"]
    rows = rows[:max(round(len(rows) * share), 1000)]
    return [(network, country) for first, last, country in rows
            for network in ipaddress.summarize_address_range(ipaddress.IPv4Address(int(first)),
                                                             ipaddress.IPv4Address(int(last)))]


def address_files(bench, count):
    """The prefixes; an address from each, which is the table of equal keys; and questions."""
    ranges = bench.cached("geoip", fetch_ranges)
    size = f"{ranges.stat().st_size}-{bench.scale}"
    draw = random.Random(1)
    networks = written(bench, f"networks-{size}.csv", lambda: ["key,value\n", *(
        f"{network},{country}\n" for network, country in read_networks(ranges, bench.scale))])

    def one_address_each():
        yield "key,value\n"
        for line in networks.read_text().splitlines()[1:]:
            network = ipaddress.ip_network(line.split(",")[0])
            yield f"{network[draw.randrange(network.num_addresses)]},{line.split(',')[1]}\n"

    addresses = written(bench, f"addresses-{size}.csv", one_address_each)
    return networks, addresses, written(bench, f"addresses-{size}.tsv", lambda: (
        line.replace(",", "\t\t") + "\n"
        for line in draw.choices(addresses.read_text().splitlines()[1:], k=count)))


def dated_files(bench, keys, count):
    """Each key has ten periods of a hundred days."""
    def price(key, period):
        return f"{(key * 7919 + period * 104729) % 100_000 / 100:.2f}"

    def rows():
        yield "sku,first,last,value\n"
        for key in range(keys):
            for period in range(10):
                first, last = DAYS[100 * period], DAYS[100 * period + 99]
                yield f"SKU{key:07},{first},{last},{price(key, period)}\n"

    def questions():
        draw = random.Random(2)
        for _ in range(count):
            key, day = draw.randrange(keys), draw.randrange(len(DAYS))
            yield f"SKU{key:07}\t{DAYS[day]}\t{price(key, day // 100)}\n"

    return written(bench, f"dated-{keys}.csv", rows), written(bench, f"dated-{keys}.tsv", questions)


def in_batches(daemon, table, questions):
    """A function that gives the keys for each second of the daemon's CPU time."""
    lines = [line.split("\t") for line in questions.read_text().splitlines()]
    batches = [[json.dumps([line[field] for line in lines[first:first + 1000]],
                           separators=",:").encode() for field in (0, 2)]
               for first in range(0, len(lines), 1000)]

    def rate():
        with daemon.connect() as connection:
            before = daemon.cpu_seconds()
            for keys, answers in batches:
                connection.request("POST", f"/v1/lookup/{table}", keys)
                assert connection.getresponse().read().strip() == answers
            return len(lines) / (daemon.cpu_seconds() - before)

    return rate


def in_process(bench, daemon, table, questions):
    return lambda: float(bench.output([bench.tool("questions"), daemon.url, table, questions]))


def in_clickhouse(bench, rows, columns, dictionary, questions, call):
    """A function that gives dictGet's rate over questions in memory; the dictionary's size."""
    if not clickhouse_library():
        raise Unavailable("npm is not installed")
    clickhouse = ClickHouse(bench.scratch(), start=bench.start)
    bench.peers["ClickHouse"] = clickhouse.sql("SELECT version()")[0][0]
    clickhouse.sql("SET max_threads = 1")
    clickhouse.sql(f"CREATE VIEW source AS SELECT * FROM file('{rows}', CSVWithNames, '{columns}')")
    clickhouse.sql(f"CREATE DICTIONARY d ({columns}) {dictionary} "
                   "SOURCE(CLICKHOUSE(TABLE 'source')) LIFETIME(0)")
    clickhouse.sql("SYSTEM RELOAD DICTIONARY d")
    clickhouse.sql("CREATE TABLE events ENGINE = Memory AS SELECT * FROM "
                   f"file('{questions}', TSV, 'key String, at String, answer String')")

    def rate():
        [[right, count]] = clickhouse.sql(
            f"SELECT countIf(dictGet('d', 'value', {call}) = answer), count() FROM events")
        assert right == count
        return int(count) / clickhouse.seconds

    return rate, int(clickhouse.sql("SELECT bytes_allocated FROM system.dictionaries")[0][0])


def measure_addresses(bench, count):
    networks, addresses, questions = address_files(bench, count)
    plain = {"key": "key", "value": "value"}
    tables = {"ip": {"source": str(networks), **plain, "key_type": "ip"},
              "equal": {"source": str(addresses), **plain}}
    with Lookupd(bench, tables).ready() as daemon:
        ours, equal = bench.alternate(*(in_batches(daemon, name, questions) for name in tables))
        bench.report("batches of 1,000 IPv4 addresses", "keys per CPU second", ours,
                     peer=("equal keys", equal), at_least=0.8)
        trie, size = in_clickhouse(bench, networks, "key String, value String",
                                   "PRIMARY KEY key LAYOUT(IP_TRIE)", questions, "toIPv4(key)")
        ours, theirs = bench.alternate(in_process(bench, daemon, "ip", questions), trie)
        bench.report("IPv4 addresses in process", UNIT, ours, peer=("ClickHouse ip_trie", theirs),
                     at_least=2)
        status = daemon.get("/v1/tables/ip")
        bench.report("a table of networks", "bytes a prefix", [status["bytes"] / status["rows"]],
                     peer=("ClickHouse ip_trie", [size / status["rows"]]), at_most=0.5)


def measure_dated_rows(bench, count):
    rows, questions = dated_files(bench, bench.scaled(1_000_000), count)
    table = {"source": str(rows), "key": "sku", "range": DATED, "value": "value"}
    with Lookupd(bench, {"t": table}).ready() as daemon:
        hashed, _ = in_clickhouse(
            bench, rows, "sku String, first Date, last Date, value String",
            "PRIMARY KEY sku LAYOUT(COMPLEX_KEY_RANGE_HASHED()) RANGE(MIN first MAX last)",
            questions, "tuple(key), toDate(at)")
        ours, theirs = bench.alternate(in_process(bench, daemon, "t", questions), hashed)
        bench.report("dated rows in process", UNIT, ours, peer=("ClickHouse range_hashed", theirs),
                     at_least=3)


def measure_overlaps(bench):
    def load(rows):
        def nested():
            yield "key,first,last,value\n"
            for row in random.Random(3).sample(range(rows), rows):
                yield f"one,{row},{2 * rows - row},row {row}\n"

        table = {"source": str(written(bench, f"nested-{rows}.csv", nested)), "key": "key",
                 "range": {**DATED, "type": "number"}, "value": "value"}

        def seconds():
            with Lookupd(bench, {"t": table}) as daemon:
                taken = daemon.seconds_until("/v1/lookup/t/one?at=0")
                assert daemon.get(f"/v1/lookup/t/one?at={2 * rows - 7}") == "row 7"
                return taken

        return seconds

    rows = bench.scaled(200_000)
    large, small = bench.alternate(load(10 * rows), load(rows), rounds=3)
    bench.report("load ranges of one key that all overlap", "s", large,
                 peer=("a tenth of the rows", small), at_most=13)


def measure(bench):
    measure_overlaps(bench)
    measure_dated_rows(bench, bench.scaled(2_000_000))
    measure_addresses(bench, bench.scaled(2_000_000))
