"""A table defined over HTTP that cannot be served is a problem in /v1/health until it is mended."""
import pytest

from support.daemon import quote, replace_file
from support.editions import apply_config, table_folder

NAME = "café"
ROUTE = f"/v1/tables/{quote(NAME)}"


def problems(daemon, **options):
    return daemon.get("/v1/health", **options).json.get("problems", [])


@pytest.mark.parametrize("cure", ["PUT", "DELETE"])
def test_a_damaged_definition(start_daemon, tmp_path, cure):
    narrow = replace_file(tmp_path / "narrow", "narrow-token-for-tests").read_text()
    replace_file(tmp_path / "wide", "wide-token-for-tests")
    daemon = start_daemon({}, token_file="wide",
                          tokens=[{"name": "narrow", "file": "narrow", "tables": ["other"]}])
    daemon.admin("PUT", ROUTE, {"map": {"a": "1"}}).ok()
    daemon.stop()
    folder = table_folder(daemon, quote(NAME))
    (folder / "definition").write_text("damaged")
    [problem] = problems(daemon.start())
    assert (problem["table"], problem["code"]) == (NAME, "disk")
    assert "not served" in problem["message"] and "PUT it again" in problem["message"]
    assert not problems(daemon, token=narrow)

    daemon.admin(cure, ROUTE, {"map": {"a": "1"}} if cure == "PUT" else None).ok()
    assert folder.exists() == (cure == "PUT")
    if cure == "PUT":
        daemon.reload(NAME)
    assert not problems(daemon) and not problems(daemon.restart())


def test_a_definition_that_the_config_rules_out(start_daemon, tmp_path):
    source = replace_file(tmp_path / "data/t.csv", "id,v\na,1\n")
    daemon = start_daemon({}, allow_sources=[str(source.parent)])
    daemon.admin("PUT", ROUTE, {"source": str(source), "key": "id", "settle": "0s"}).ok()
    allowed = daemon.config.pop("allow_sources")
    apply_config(daemon)
    assert [(one["table"], one["code"]) for one in problems(daemon)] == [(NAME, "forbidden")]
    daemon.config["allow_sources"] = allowed
    apply_config(daemon)
    daemon.reload(NAME)
    assert not problems(daemon)
