"""Tokens for some tables, their rotation, and the log of who changed what."""
import json

import pytest

from support.api import refused
from support.client import ctl
from support.daemon import ADMIN_TOKEN, ROOT, replace_file, wait_until

PATHS = json.loads((ROOT / "proto/openapi.json").read_text())["paths"]
ADS, ADS_ADMIN, HR = "ads-reads", "ads-steers", "hr-reads"


@pytest.fixture
def daemon(start_daemon, tmp_path):
    for name, contents in {"ads": ADS, "ads-admin": ADS_ADMIN, "hr": HR, "all": "reads-all",
                           "data/ads/names.csv": "id,v\n1,a\n", "data/free.csv": "id,v\n1,b\n",
                           "data/hr/pay.csv": "id,v\n1,90000\n"}.items():
        replace_file(tmp_path / name, contents)
    return start_daemon(
        {"ads_names": {"source": "data/ads/names.csv", "key": "id", "description": "Ask Ads"},
         "geo": {"map": {"1": "x"}},
         "hr_pay": {"source": "data/hr/pay.csv", "key": "id"},
         "hr_broken": {"source": "hr_gone.csv", "key": "id"}},
        token_file="all", allow_sources="data",
        tokens=[{"name": "ads", "file": "ads", "tables": ["ads_*", "geo"]},
                {"name": "ads ops", "file": "ads-admin", "tables": "ads_*", "admin": True},
                {"name": "hr", "file": "hr", "tables": ["*r_*y"]}])


def names(daemon, token):
    return [table["name"] for table in daemon.get("/v1/tables", token=token).ok()["tables"]]


def test_a_token_sees_its_tables(daemon):
    assert names(daemon, ADS) == ["ads_names", "geo"]
    assert names(daemon, HR) == ["hr_pay"]
    assert len(names(daemon, "reads-all")) == 4
    assert daemon.lookup("ads_names", "1", token=ADS) == {"v": "a"}
    assert daemon.status("ads_names")["description"] == "Ask Ads"
    assert "Ask Ads" in ctl("status", "ads_names", daemon=daemon, env={"LOOKUP_TOKEN": ADS}).out
    assert daemon.get("/v1/token", token=ADS).ok() == {
        "name": "ads", "admin": False, "tables": ["ads_*", "geo"], "allow_sources": None}
    refused(daemon.get("/v1/tables", token=""), 401, "unauthorized")
    refused(daemon.post("/v1/tables/geo/reload", token=ADS), 403, "forbidden")


@pytest.mark.parametrize("token", [ADS, ADS_ADMIN])
def test_on_every_route_another_teams_table_is_like_none(daemon, token):
    daemon.admin("PUT", "/v1/tables/hr_own", {"map": {"1": "y"}}).ok()
    for path, methods in PATHS.items():
        for method in methods.keys() - {"parameters"}:
            def ask(table):
                url = path.format(table=table, key="1", file="")
                body = {"map": {"1": "z"}} if method == "put" else ["1"]
                response = daemon.request(method.upper(), url, body, token=token)
                return response.status, response.version, response.text.replace(table, "T")

            if "{table}" in path:
                assert ask("hr_pay") == ask("hr_own") == ask("hr_broken") == ask("hr_none"), path
            else:
                assert "hr_" not in ask("\0")[2], path
    assert daemon.lookup("hr_own", "1") == "y"


def test_health_and_metrics_are_the_teams_own(daemon):
    assert daemon.get("/v1/health").status == daemon.get("/readyz", token="").status == 503
    assert daemon.get("/v1/health", token=ADS).ok() == {"status": "ok"}
    assert "OK" in ctl("health", daemon=daemon, env={"LOOKUP_TOKEN": ADS}).out
    metrics = daemon.get("/metrics", token=ADS).text
    assert 'lookupd_table_rows{table="geo"} 1' in metrics and "memory" not in metrics


def test_a_team_cannot_define_its_way_to_anothers_source(daemon, tmp_path):
    def define(source):
        return daemon.request("PUT", "/v1/tables/ads_new", {"source": source, "key": "id"},
                              token=ADS_ADMIN)

    (tmp_path / "data/link.csv").symlink_to("hr/pay.csv")
    for source in ("data/hr/pay.csv", "data/hr", "data", "data/link.csv", "data/ads/../hr/pay.csv"):
        refused(define(source), 403, "forbidden", "allow_sources")
        refused(daemon.post("/v1/inspect", {"source": source}, token=ADS_ADMIN), 403, "forbidden")
    daemon.admin("PUT", "/v1/tables/hr_own", {"map": {"1": "y"}}).ok()
    refused(daemon.post("/v1/inspect", {}, table="hr_own", token=ADS_ADMIN), 404, "table_not_found")
    define("data/ads/names.csv").ok()
    define("data/free.csv").ok()

    daemon.config["tokens"][1]["allow_sources"] = ["data/hr", "elsewhere"]
    daemon.write_config()
    daemon.restart()
    define("data/hr/pay.csv").ok()
    for source in ("data/free.csv", "elsewhere/t.csv"):
        refused(define(source), 403, "forbidden", "allow_sources")


def test_changes_are_logged_with_the_tokens_name(daemon):
    version = daemon.status("ads_names")["version"]
    for method, path, body in [("PUT", "ads_names/pin", {"version": version}),
                               ("DELETE", "ads_names/pin", None),
                               ("POST", "ads_names/reload?force=true", None),
                               ("DELETE", "ads_names/versions", None),
                               ("PUT", "ads_new", {"map": {"1": "a"}})]:
        daemon.request(method, f"/v1/tables/{path}", body, token=ADS_ADMIN).ok()
    daemon.admin("DELETE", "/v1/tables/ads_new").ok()
    assert daemon.request("DELETE", "/v1/tables/ads_names", token=ADS_ADMIN).status == 409
    assert [line.split(" info ")[1] for line in daemon.log.splitlines() if ": token " in line] == [
        f'ads_names: token "ads ops" pinned version {version}',
        'ads_names: token "ads ops" unpinned the table',
        'ads_names: token "ads ops" asked for a reload by force',
        'ads_names: token "ads ops" erased the old versions',
        'ads_new: token "ads ops" defined the table',
        'ads_new: token "admin_token_file" dropped the table']
    assert ADS_ADMIN not in daemon.log and ADMIN_TOKEN not in daemon.log


@pytest.mark.parametrize("file, old", [("ads", ADS), ("all", "reads-all")])
def test_rotation_overlaps(daemon, tmp_path, file, old):
    def works(token):
        return daemon.get("/v1/lookup/geo/1", token=token).status == 200

    path = replace_file(tmp_path / file, f"# until May\r\n{old}\r\n\r\n  new  \r\n")
    daemon.hang_up()
    wait_until(lambda: works("new"))
    assert works(old) and not works("# until May")
    assert ctl("get", "geo", "1", "--token-file", path, daemon=daemon).out == "x\n"
    replace_file(path, f"#{old}\nnew\n")
    daemon.hang_up()
    wait_until(lambda: not works(old))
    assert works("new") and not works(f"#{old}")


def test_without_any_team_left_the_tables_stay_closed(start_daemon):
    daemon = start_daemon({"t": {"map": {"1": "a"}}}, tokens=[], wait=False)
    refused(daemon.get("/v1/tables"), 401, "unauthorized")
    assert daemon.admin("GET", "/v1/tables").status == 200
