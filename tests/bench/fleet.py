"""A follower's CPU to its first answer, and its download for a change of 0.1% of the rows."""
import os
import pathlib
import random
import shutil
import statistics

from kit import names, workload
from kit.bench import Unavailable
from kit.servers import PATIENCE, Lookupd
from layers import QUIET, VERSIONS, change_in_place
from support.daemon import conda_program, wait_until
from support.minio import run_minio


def wait_until_published(publisher):
    def is_published():
        status = publisher.get("/v1/tables/t")
        assert not status["error"], status
        return status["published"] == status["version"] and status["version"]

    return wait_until(is_published, PATIENCE)


def layer_files(follower):
    return {path.name: path.stat().st_size for path in follower.folder.glob("state/*/t/*.layer")}


def measure_table(bench, bucket, label, original, rows):
    path = pathlib.Path(shutil.copy(original, bench.scratch()))
    env = {**os.environ, **bucket.env}
    following = {"t": {"follow": bucket.url("t/"), "poll": "1h"}}

    def time_start(tables):
        with Lookupd(bench, tables, env=env) as daemon:
            daemon.seconds_until("/readyz")
            return daemon.cpu_seconds()

    with Lookupd(bench, workload.tables(path, publish=bucket.url("t/"), **QUIET),
                 env=env).ready() as publisher:
        wait_until_published(publisher)
        ours, load = bench.alternate(lambda: time_start(following),
                                     lambda: time_start(workload.tables(workload.warm(original))))
        bench.report(f"a follower's start to first answer, from MinIO, {label}", "CPU seconds",
                     ours, peer=("a load of the CSV file", load), at_most=0.25)

        with Lookupd(bench, following, env=env).ready() as follower:
            whole = sum(layer_files(follower).values()) / 2**10
            draw, fetched = random.Random(1), []
            for _ in range(VERSIONS - 1):
                before = layer_files(follower)
                change_in_place(path, rows // 1000, draw)
                publisher.call("POST", "/v1/tables/t/reload")
                version = wait_until_published(publisher)
                assert follower.call("POST", "/v1/tables/t/reload")["version"] == version
                fetched.append(sum(size for name, size in layer_files(follower).items()
                                   if name not in before) / 2**10)
    bench.report(f"its download for a change of 0.1%, the mean of {len(fetched)}, {label}", "KiB",
                 [statistics.mean(fetched)], peer=("the table", [whole]), at_most=0.02)


def measure(bench):
    if not conda_program("minio", "minio", "minio-server"):
        raise Unavailable("minio is not installed")
    with run_minio(bench.scratch()) as minio:  # on the load core, like this process
        rows = bench.scaled(workload.ROWS)
        measure_table(bench, minio.create_bucket(), "standard", workload.file(bench, rows, "csv"),
                      rows)
        rows = bench.scaled(names.ROWS)
        measure_table(bench, minio.create_bucket(), "real names", names.large_file(bench, rows),
                      rows)
