"""Health, metrics and the example alert rules."""
import json
import os
import re
import shutil
import subprocess

from support.api import SKUS
from support.daemon import ROOT, need, replace_file, wait_until

ALERTS = ROOT / "config/alerts.yml"


def promtool(*arguments, text=None):
    program = need(shutil.which("promtool"), "install Debian's prometheus")
    done = subprocess.run([program, *arguments], input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def samples(daemon):
    lines = daemon.get("/metrics").text.splitlines()
    return {name: float(value) for name, value in
            (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))}


def test_health_follows_errors_and_age(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", "id,v\n1,a\n")
    daemon = start_daemon({"t": {"source": "t.csv", "key": "id", "max_age": "1h"}})
    assert daemon.get("/v1/health").ok() == {"status": "ok"}
    assert daemon.get("/readyz").ok() == {"status": "ready"}

    replace_file(path, "id,v\n1,a\n1,b\n")
    error = daemon.reload("t")["error"]
    health = daemon.get("/v1/health")
    assert (health.status, health.json) == (
        503, {"status": "degraded", "problems": [{"table": "t", **error}]})
    assert daemon.get("/readyz").status == 200
    assert samples(daemon)['lookupd_load_failures_total{table="t"}'] >= 1

    old = replace_file(tmp_path / "old.csv", "id,v\n1,c\n")
    os.utime(old, (1_700_000_000, 1_700_000_000))
    old.replace(path)
    daemon.reload("t")
    [problem] = daemon.get("/v1/health").json["problems"]
    assert problem["code"] == "too_old" and "2023-11-14" in problem["message"]
    assert samples(daemon)['lookupd_table_degraded{table="t"}'] == 1


def test_metrics_count_by_table(start_daemon):
    name = 'a "b" \\é'
    daemon = start_daemon({name: {"map": SKUS}, "idle": {"map": SKUS}})
    daemon.lookup(name, "0001")
    daemon.lookup(name, "x", default="")
    daemon.batch(name, [["0001", "x"], None] * 5000)

    label = '{table="a \\"b\\" \\\\é"}'
    wait_until(lambda: samples(daemon)[f"lookupd_request_duration_seconds_count{label}"] == 3)
    found = samples(daemon)
    assert found[f"lookupd_lookups_total{label}"] == 10_002
    assert found[f"lookupd_misses_total{label}"] == 5001
    assert found[f"lookupd_table_rows{label}"] == 3
    assert found[f'lookupd_request_duration_seconds_bucket{label[:-1]},le="+Inf"}}'] == 3
    assert found[f"lookupd_last_good_poll_timestamp_seconds{label}"] > 1_700_000_000
    assert found['lookupd_lookups_total{table="idle"}'] == 0
    promtool("check", "metrics", text=daemon.get("/metrics").text)


def test_rules_and_manual_name_real_metrics(shop):
    text = shop.get("/metrics").text
    served = set(re.findall(r"^lookupd_\w+", text, re.M))
    assert set(re.findall(r"lookupd_\w+", ALERTS.read_text())) <= served
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert set(re.findall(r"`(lookupd_\w+)`", manual)) == set(re.findall(r"# TYPE (\w+)", text))


def test_alerts_fire(tmp_path):
    promtool("check", "rules", ALERTS)
    series = {
        'lookupd_table_serving{table="empty"}': "0x60",
        'lookupd_table_degraded{table="empty"}': "1x60",
        'lookupd_table_serving{table="old"}': "1x60",
        'lookupd_table_degraded{table="old"}': "1x60",
        'lookupd_table_bytes{table="old"}': "60x60",
        'lookupd_table_bytes{table="small"}': "1x60",
        'lookupd_poll_running_seconds{table="frozen"}': "0+60x60",
        'lookupd_poll_running_seconds{table="small"}': "5x60",
        "lookupd_memory_used_bytes": "61x60",
        "lookupd_memory_limit_bytes": "100x60",
    }
    firing = [("LookupdTableNotServing", "empty"), ("LookupdTableDegraded", "old"),
              ("LookupdNoRoomToReload", "old"), ("LookupdPollNeverEnds", "frozen")]
    test = {"rule_files": [str(ALERTS)], "tests": [{
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{
            "expr": 'count by (alertname, table) (ALERTS{alertstate="firing"})',
            "eval_time": "45m",
            "exp_samples": [{"labels": f'{{alertname="{alert}",table="{table}"}}', "value": 1}
                            for alert, table in firing],
        }],
    }]}
    promtool("test", "rules", replace_file(tmp_path / "test.yml", json.dumps(test)))
