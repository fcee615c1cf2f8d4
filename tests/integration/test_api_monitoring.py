"""Health, metrics, the example alert rules and the dashboard."""
import contextlib
import json
import os
import re
import shutil
import subprocess
import urllib.parse
import urllib.request

import pytest

from support.api import SKUS
from support.daemon import DEADLINE, ROOT, free_port, need, replace_file, wait_until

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


def test_rules_and_manual_name_real_metrics(start_tls):
    text = start_tls().get("/metrics").text
    served = set(re.findall(r"^lookupd_\w+", text, re.M))
    assert set(re.findall(r"lookupd_\w+", ALERTS.read_text())) <= served
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert set(re.findall(r"`(lookupd_\w+)`", manual)) == set(re.findall(r"# TYPE (\w+)", text))


def test_alerts_fire(tmp_path):
    promtool("check", "rules", ALERTS)
    series = {
        'lookupd_table_serving{table="empty"}': "0x90",
        'lookupd_table_degraded{table="empty"}': "1x90",
        'lookupd_table_serving{table="old"}': "1x90",
        'lookupd_table_degraded{table="old"}': "1x90",
        'lookupd_table_bytes{table="old"}': "60x90",
        'lookupd_table_bytes{table="small"}': "1x90",
        'lookupd_poll_running_seconds{table="frozen"}': "0+60x90",
        'lookupd_poll_running_seconds{table="small"}': "5x90",
        'lookupd_history_cut_short{table="old"}': "1x90",
        'lookupd_publish_behind{table="old"}': "1x90",
        'lookupd_publish_behind{table="small"}': "0x69 1x9",
        'lookupd_certificate_expiry_timestamp_seconds{table="soon"}': "500000x90",
        'lookupd_certificate_expiry_timestamp_seconds{table="later"}': "700000x90",
        "lookupd_memory_used_bytes": "61x90",
        "lookupd_memory_limit_bytes": "100x90",
    }
    firing = [("LookupdTableNotServing", "empty"), ("LookupdTableDegraded", "old"),
              ("LookupdNoRoomToReload", "old"), ("LookupdPollNeverEnds", "frozen"),
              ("LookupdHistoryCutShort", "old"), ("LookupdPublishingBehind", "old"),
              ("LookupdCertificateExpires", "soon")]
    test = {"rule_files": [str(ALERTS)], "tests": [{
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{
            "expr": 'count by (alertname, table) (ALERTS{alertstate="firing"})',
            "eval_time": "75m",
            "exp_samples": [{"labels": f'{{alertname="{alert}",table="{table}"}}', "value": 1}
                            for alert, table in firing],
        }],
    }]}
    promtool("test", "rules", replace_file(tmp_path / "test.yml", json.dumps(test)))


@contextlib.contextmanager
def prometheus_scraping(daemon, folder):
    """Gives a function from a query to its series."""
    program, port = need(shutil.which("prometheus"), "install Debian's prometheus"), free_port()
    config = replace_file(folder / "prometheus.yml", json.dumps({"scrape_configs": [{
        "job_name": "lookupd", "scrape_interval": "500ms",
        "static_configs": [{"targets": [f"127.0.0.1:{daemon.port}"]}]}]}))

    def query(expression):
        url = f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(expression)}"
        with urllib.request.urlopen(url, timeout=DEADLINE) as answer:
            return json.load(answer)["data"]["result"]

    def has_scraped():
        with contextlib.suppress(OSError):
            return query("lookupd_build_info")

    with subprocess.Popen([program, f"--config.file={config}", f"--storage.tsdb.path={folder}/tsdb",
                           f"--web.listen-address=127.0.0.1:{port}", "--log.level=warn"]) as server:
        try:
            wait_until(has_scraped)
            yield query
        finally:
            server.kill()


@pytest.mark.unsanitized
def test_every_query_of_the_dashboard_finds_real_series(start_daemon, tmp_path):
    daemon = start_daemon({"sku": {"map": SKUS}})
    dashboard = json.loads((ROOT / "config/grafana-dashboard.json").read_text())

    def filled(expression):
        return re.sub(r"\$(job|instance|table)", ".+", expression).replace("$__rate_interval", "1m")

    with prometheus_scraping(daemon, tmp_path) as query:
        daemon.batch("sku", ["0001", "0002", "0004", "absent"])
        wait_until(lambda: query("rate(lookupd_lookups_total[1m]) > 0"))
        for variable in dashboard["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert label in query(filled(series))[0]["metric"]
        values = {}
        for panel in dashboard["panels"]:
            for target in panel["targets"]:
                [series] = query(filled(target["expr"]))
                labels = re.findall(r"{{(\w+)}}", target["legendFormat"])
                assert set(labels) <= set(series["metric"])
                values[panel["title"]] = float(series["value"][1])
    assert all(value >= 0 for value in values.values()), values
    assert (values["Not serving"], values["Rows"]) == (0, 3)
    assert values["Share of misses"] == pytest.approx(0.25)
