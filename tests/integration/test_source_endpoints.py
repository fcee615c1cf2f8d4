"""Which server an S3 table asks. No test here reaches further than loopback."""
import itertools
import os
import subprocess

import botocore.session
import pytest

from support.daemon import BUILD, replace_file
from support.sources import csv, table, wait_for_error, wait_for_recovery
from support.web_mock import Reply

AWS = ["https://s3.us-east-1.amazonaws.com", "https://sts.us-east-1.amazonaws.com"]
SERVICES = """[default]
endpoint_url = http://profile
services = mine
[services other]
sts =
  endpoint_url = http://other
[services mine]
dynamodb =
  endpoint_url = http://dynamodb
s3 =
  endpoint_url = http://section
"""


@pytest.fixture
def resolve(tmp_path):
    """The endpoints of S3, STS and instance metadata; or the error."""
    def run(config="", **env):
        env["AWS_CONFIG_FILE"] = replace_file(tmp_path / "config", config)
        return subprocess.run([BUILD / "tests/tools/aws_config"], env=env, text=True,
                              stdout=subprocess.PIPE).stdout.splitlines()

    return run


CONFIGURED = [
    (SERVICES, {}, ["http://section", "http://profile"]),
    (SERVICES, {"AWS_ENDPOINT_URL": "http://any"}, ["http://any", "http://any"]),
    (SERVICES, {"AWS_ENDPOINT_URL": "http://any", "AWS_ENDPOINT_URL_S3": "http://s3"},
     ["http://s3", "http://any"]),
    (SERVICES.replace("= mine", "= other"), {}, ["http://profile", "http://other"]),
    (SERVICES, {"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "True"}, AWS),
    ("[default]\nignore_configured_endpoint_urls = true", {"AWS_ENDPOINT_URL": "http://any"}, AWS),
    ("[default]\nuse_fips_endpoint = true", {"AWS_USE_FIPS_ENDPOINT": "false"}, AWS),
    ("[default]\nuse_fips_endpoint = true\ns3 =\n  use_dualstack_endpoint = true", {},
     ["https://s3-fips.dualstack.us-east-1.amazonaws.com",
      "https://sts-fips.us-east-1.amazonaws.com"]),
]


@pytest.mark.parametrize("config, env, expected", CONFIGURED, ids=range(len(CONFIGURED)))
def test_the_order_of_configured_endpoints(resolve, config, env, expected):
    assert resolve(config, **env)[:2] == expected


def test_a_services_section_must_exist(resolve):
    assert "no such section" in resolve("[default]\nservices = gone")[0]


@pytest.mark.parametrize("region", ["us-west-2", "us-gov-west-1", "cn-north-1"])
def test_aws_is_where_botocore_finds_it(resolve, monkeypatch, region):
    class Stop(Exception):
        pass

    def stop(request, **_):
        raise Stop(request.url.rstrip("/"))

    for fips, dual_stack in itertools.product(["false", "true"], repeat=2):
        if region == "cn-north-1" and fips == "true":
            continue
        env = {"AWS_DEFAULT_REGION": region, "AWS_USE_FIPS_ENDPOINT": fips,
               "AWS_USE_DUALSTACK_ENDPOINT": dual_stack, "AWS_STS_REGIONAL_ENDPOINTS": "regional",
               "AWS_ACCESS_KEY_ID": "i", "AWS_SECRET_ACCESS_KEY": "s",
               "AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull}
        found = []
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", env)
            session = botocore.session.Session()
            session.register("before-send", stop)
            for service, call in ("s3", "list_buckets"), ("sts", "get_caller_identity"):
                with pytest.raises(Stop) as stopped:
                    getattr(session.create_client(service), call)()
                found.append(str(stopped.value))
        assert resolve(**env)[:2] == found


def test_instance_metadata_goes_by_its_mode(resolve):
    mode = "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"
    assert resolve()[2] == "http://169.254.169.254"
    assert resolve(**{mode: "ipv6"})[2] == "http://[fd00:ec2::254]"
    assert resolve("[default]\nec2_metadata_service_endpoint = http://mine",
                   **{mode: "IPv6"})[2] == "http://mine"
    assert resolve(**{mode: "IPv5"})[2] == ""


def test_a_profile_that_moves_does_not_move_a_running_table(start_daemon, start_web, s3_mock,
                                                            tmp_path):
    def point_at(url):
        return replace_file(tmp_path / "config", SERVICES.replace("http://section", url))

    other = start_web(lambda request: Reply(200, csv("other")))
    daemon = start_daemon({"t": table(s3_mock.put("a.csv", csv("a")), s3={"anonymous": True})},
                          env={"AWS_CONFIG_FILE": point_at(s3_mock.url), "AWS_ENDPOINT_URL": ""})
    point_at(other.url)
    wait_for_error(daemon, "t", "another S3 endpoint")
    assert daemon.lookup("t", "1") == "a" and not other.requests
    point_at(s3_mock.url + "/")
    wait_for_recovery(daemon, "t", "a")


def test_what_aws_cannot_serve_is_named(start_daemon, start_web):
    """The proxy notes each host that is asked for, and connects to none."""
    proxy = start_web(lambda request: Reply(504))
    daemon = start_daemon({
        "guessed": table("s3://one/a.csv", s3={"anonymous": True}),
        "regional": table("s3://two/a.csv", s3={"anonymous": True, "region": "us-west-2"}),
        "china": table("s3://three/a.csv", s3={"anonymous": True, "region": "cn-north-1"}),
        "zonal": table("s3://four--usw2-az1--x-s3/a.csv", s3={"anonymous": True}),
    }, env={"https_proxy": proxy.url, "AWS_ENDPOINT_URL": "",
            "AWS_USE_FIPS_ENDPOINT": "true"}, wait=False)
    wait_for_error(daemon, "guessed", "no region is set")
    assert "region" not in wait_for_error(daemon, "regional", "504")["message"]
    wait_for_error(daemon, "china", "no FIPS endpoints")
    wait_for_error(daemon, "zonal", "directory bucket")
    assert {request.target for request in list(proxy.requests)} == {
        "one.s3-fips.us-east-1.amazonaws.com:443", "two.s3-fips.us-west-2.amazonaws.com:443"}
