"""The Spark module and job on a real cluster: two executor processes, each with its own daemon."""
import contextlib
import json
import os
import pathlib
import shutil
import signal
import subprocess
import types

import pytest

from support.client import (CLICK_STREAM_COUNTS, EXAMPLES, INVALID, ITEM_COUNTS, MISSING,
                            NAMED_BASKETS, SKUS, URL_HOSTS, tab_lines, upload)
from support.daemon import ROOT, conda_program, free_port, need, replace_file, wait_until
from support.python_package import python_environment

pytestmark = pytest.mark.unsanitized

MODULES = ROOT / "client/engines/spark"
JOBS = pathlib.Path(__file__).with_name("spark_jobs.py")
PATIENCE = 600
PUBLISHER_COUNTS = [("Example Daily", 6), ("Open Kitchen", 3), ("Lesezeit", 2), (MISSING, 2),
                    (INVALID, 1)]
SETTINGS = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1",
            "spark.executor.memory": "512m", "spark.sql.shuffle.partitions": "2",
            "spark.task.maxFailures": "1", "spark.log.level": "WARN"}


def publish(folder, value):
    return upload(folder, {str(n): value for n in range(12000)})


def stop(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGTERM)


@pytest.fixture
def cluster(start_daemon, tmp_path):
    """The second daemon reads its own copy of table t, and polls only when it has to."""
    need(shutil.which("java"), "Java is missing: apt install default-jre-headless")
    programs = pathlib.Path(need(conda_program("spark", "spark-submit", "pyspark"),
                                 "Spark is missing: install micromamba, or pyspark")).parent
    replace_file(tmp_path / "prices.json", '{"a":9007199254740993,"b":"x","v":1.10,"l":[1,2]}')
    tables = {"sku": {"map": SKUS}, "numbers": {"map": {"5": "five", "10000000": "many"}},
              "prices": {"source": "prices.json", "key": ["a", "b"], "value": "v"},
              "publishers": {"source": str(EXAMPLES / "publishers.csv"), "key": "host",
                             "value": "publisher"}}
    daemons = [start_daemon(tables | {"t": publish(tmp_path / side, "v1") | {"poll": poll}},
                            limits={"keys": 3000})
               for side, poll in (("first", "50ms"), ("second", "1h"))]
    port = free_port()
    master = f"spark://127.0.0.1:{port}"

    with contextlib.ExitStack() as stack:
        def start(name, command, daemon, **streams):
            env = {**python_environment(daemon.url), "PATH": f"{programs}:{os.environ['PATH']}",
                   "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": str(tmp_path / "scratch"),
                   "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",  # starts sooner
                   "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
            log = stack.enter_context(open(tmp_path / f"{name}.log", "w"))
            process = stack.enter_context(subprocess.Popen(
                command, env=env, cwd=tmp_path, stderr=log, start_new_session=True,
                **{"stdout": log, **streams}))
            stack.callback(stop, process)
            return process

        def start_service(name, kind, daemon, ready, *arguments):
            start(name, ["spark-class", f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1",
                         "--webui-port", "0", *arguments], daemon)
            log = tmp_path / f"{name}.log"
            wait_until(lambda: ready in log.read_text(), PATIENCE, log.read_text)

        def submit(job, *arguments):
            settings = [part for item in SETTINGS.items() for part in ("--conf", "=".join(item))]
            return start("driver", ["spark-submit", "--master", master, *settings, "--py-files",
                                    f"{MODULES}/lookupd_spark.py,{MODULES}/impressions.py", job,
                                    *arguments], daemons[0], stdout=subprocess.PIPE, text=True)

        def output(driver):
            text = driver.communicate(timeout=PATIENCE)[0]
            assert driver.returncode == 0, text + (tmp_path / "driver.log").read_text()[-5000:]
            return text

        start_service("master", "master.Master", daemons[0], "ALIVE", "--port", str(port))
        for number, daemon in enumerate(daemons):
            start_service(f"worker-{number}", "worker.Worker", daemon, "Successfully registered",
                          "--cores", "1", "--memory", "1g", "--work-dir", f"work-{number}", master)
        yield types.SimpleNamespace(daemons=daemons, submit=submit, output=output)


def test_one_version_despite_a_swap_and_a_lagging_daemon(cluster, tmp_path):
    first, second = cluster.daemons
    for side in ("first", "second"):
        publish(tmp_path / side, "v2")
    first.wait_for_value("t", "0", "v2")
    assert second.lookup("t", "0") == "v1"

    driver = cluster.submit(JOBS, "swaps", tmp_path)
    wait_until(lambda: (tmp_path / "during-0").exists() or driver.poll() is not None, PATIENCE)
    publish(tmp_path / "first", "v3")
    first.wait_for_value("t", "0", "v3")
    (tmp_path / "swapped").touch()

    result = json.loads(cluster.output(driver))
    expected = sorted([daemon.url, "v2", 12000] for daemon in cluster.daemons)
    assert result["before"] == result["during"] == expected
    assert f"lookupd at {second.url} on " in result["lagging"]
    assert f"cannot serve version {first.status('t')['version']} of t" in result["lagging"]


def test_baskets_types_and_hosts(cluster, tmp_path):
    shutil.copy(EXAMPLES / "baskets.jsonl", tmp_path)
    replace_file(tmp_path / "urls", json.dumps(list(URL_HOSTS)))
    result = json.loads(cluster.output(cluster.submit(JOBS, "shapes", tmp_path)))
    assert result["baskets"] == NAMED_BASKETS
    assert result["counts"] == [list(count) for count in ITEM_COUNTS]
    assert result["odd"] == [["1.10", 1.1, "1.10", "1.10", [1, 2]], [None] * 5,
                             [None, None, "?", "5-é", None]]
    assert result["numbers"] == [["five", "five", None], [None] * 3, ["many", "many", None]]
    assert result["plain"] == [["five", "five", None], [None] * 3, [None, "?", None]]
    assert result["hosts"] == {url: None if host in (INVALID, MISSING) else host
                               for url, host in URL_HOSTS.items()}


def impressions(cluster, *arguments):
    return cluster.output(cluster.submit(MODULES / "impressions.py", "--field", "body", "--min",
                                         "2", *arguments))


def test_the_public_click_stream(shared_data, cluster):
    assert impressions(cluster, "--placement", "FAKE_PLACEMENT_ID", shared_data /
                       "click-stream/click-stream.log") == tab_lines(CLICK_STREAM_COUNTS)


def test_the_sample_log_by_publisher(cluster):
    assert impressions(cluster, "--placement", "P1", "--publishers", "publishers",
                       EXAMPLES / "clicks.log") == tab_lines(PUBLISHER_COUNTS)
