"""What a change of 0.1% of the rows costs: disk, memory, CPU, and the speed of batches."""
import csv
import os
import pathlib
import random
import shutil

from kit import names, workload
from kit.servers import Lookupd

VERSIONS = 31
QUIET = {"poll": "1h", "settle": "0s"}


def reload(daemon):
    status = daemon.call("POST", "/v1/tables/t/reload")
    assert not status["error"], status
    daemon.wait_until_quiet()
    return daemon.get("/v1/tables/t")


def change_in_place(path, count, draw):
    """Turns the last letter or digit of that many random lines into another."""
    with open(path, "r+b", buffering=0) as file:
        size = path.stat().st_size
        while count:
            offset = draw.randrange(100, size)
            ahead = os.pread(file.fileno(), 400, offset)
            last = ahead.find(b"\n") - 1
            if last >= 0 and ahead[last:last + 1].isalnum():
                os.pwrite(file.fileno(), b"y" if ahead[last] == ord("z") else b"z", offset + last)
                count -= 1


def measure_replacing(bench, label, original, rows):
    path = pathlib.Path(shutil.copy(original, bench.scratch()))
    draw = random.Random(1)
    with Lookupd(bench, workload.tables(path, **QUIET)).ready() as daemon:
        one = reload(daemon)["history_bytes"]
        steady, peak = [], []
        for _ in range(VERSIONS - 1):
            change_in_place(path, rows // 1000, draw)
            steady.append(daemon.memory() / 2**20)
            daemon.forget_peak()
            status = reload(daemon)
            peak.append(daemon.memory("VmHWM") / 2**20)
        assert len(daemon.get("/v1/tables/t/versions")["versions"]) == VERSIONS
    bench.report(f"disk for {VERSIONS} versions that each change 0.1%, {label}", "MiB",
                 [status["history_bytes"] / 2**20], peer=("one version", [one / 2**20]),
                 at_most=1.5)
    bench.report(f"peak memory while the file is replaced with such a change, {label}", "MiB",
                 peak, peer=("at rest", steady), at_most=1.3)


def measure_adding(bench, label, original, rows):
    """The table starts with wrong values, which the added files correct. Gives the daemon."""
    folder = bench.scratch()
    os.link(workload.warm(original), folder / "0.csv")
    with open(original, newline="") as lines:
        sample = [row for number, row in enumerate(csv.reader(lines)) if number % 33 == 1]
    random.Random(1).shuffle(sample)
    size = rows // 1000
    names.write(folder / "1.csv", ((key, "wrong") for key, _ in sample[:size * (VERSIONS - 1)]))
    daemon = Lookupd(bench, workload.tables(folder, on_duplicate="last", **QUIET)).ready()

    def time_load():
        with Lookupd(bench, workload.tables(original)) as plain:
            plain.seconds_until("/readyz")
            return plain.cpu_seconds()

    seconds, read, written = [], [], []
    for number in range(VERSIONS - 1):
        added = folder / f"{number + 2}.csv"
        names.write(added, sample[number * size:(number + 1) * size])
        before = daemon.cpu_seconds(), daemon.bytes_read()
        reload(daemon)
        seconds.append(daemon.cpu_seconds() - before[0])
        read.append((daemon.bytes_read() - before[1]) / 2**10)
        written.append(added.stat().st_size / 2**10)
    keys, values = zip(*sample[:size * (VERSIONS - 1):97])
    assert daemon.call("POST", "/v1/lookup/t", keys) == list(values)
    bench.report(f"that change as an added file, {label}", "CPU seconds", seconds,
                 peer=("a load", bench.alternate(time_load, rounds=3)[0]), at_most=0.1)
    bench.report(f"read for that change, {label}", "KiB", read, peer=("the file", written))
    return daemon


def measure(bench):
    rows = bench.scaled(workload.ROWS)
    standard = workload.file(bench, rows, "csv")
    measure_replacing(bench, "standard", standard, rows)
    with measure_adding(bench, "standard", standard, rows) as layered, \
            Lookupd(bench, workload.tables(standard)).ready() as flat:
        layers = layered.get("/v1/tables/t")["layers"]
        ours, theirs = bench.alternate(*(
            lambda daemon=daemon: workload.load(bench, daemon, "batch", rows, 1000)["rate"]
            for daemon in (layered, flat)))
    bench.report(f"batches of 1,000 on the last of those versions, with {layers} layers",
                 "keys per CPU second", ours, peer=("one layer", theirs), at_least=0.85)

    rows = bench.scaled(names.ROWS)
    measure_replacing(bench, "real names", names.large_file(bench, rows), rows)
    with measure_adding(bench, "real names", names.large_file(bench, rows), rows):
        pass
