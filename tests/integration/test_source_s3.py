"""S3 sources against a real MinIO."""
import concurrent.futures
import gzip
import json
import threading

import pytest

from support.daemon import SANITIZED, wait_until
from support.minio import run_minio
from support.sources import assert_kept_secret, csv, table, wait_for_error, wait_for_recovery


def test_one_object_from_the_command_line(start_daemon, bucket):
    url = bucket.put("dt=1/a+b c.json", '{"id": 555, "name": "Chilli One"}\n')
    daemon = start_daemon(arguments=["--name", "t", "--key", "id", "--value", "name", url],
                          env=bucket.env)
    assert daemon.lookup("t", "555") == "Chilli One"
    assert daemon.status("t")["source"] == url
    assert daemon.status("t")["source_modified_at"]


def test_awkward_names_under_an_awkward_prefix(start_daemon, bucket):
    names = ["a+b c.csv", "100%25.csv", "é&<ü>.csv", "what?#.csv", "x=1/y;z.csv"]
    for name in names:
        bucket.put(f"dt=1+ %/{name}", csv("a", [name]))
    bucket.put("dt=1+ %/packed.csv", gzip.compress(csv("a", ["packed"]).encode()),
               ContentEncoding="gzip")
    bucket.put("dt=1+ %/folder/", "")
    bucket.put("dt=1+ %/empty.csv", "")
    daemon = start_daemon({"t": table(bucket.url("dt=1+ %/")), "whole": table(bucket.url()[:-1])},
                          env=bucket.env)
    for name in "t", "whole":
        assert daemon.batch(name, [*names, "packed"]) == ["a"] * 6


@pytest.mark.unsanitized
def test_more_than_a_page_of_objects_apply_in_name_order(start_daemon, bucket):
    count = 1010
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: bucket.put(f"p/{i}.csv", csv(i, ["all"])), range(count)))
    daemon = start_daemon({"t": table(bucket.url("p/"), on_duplicate="collect", poll="1h")},
                          env=bucket.env)
    assert daemon.lookup("t", "all") == [str(i) for i in range(count)]


def test_newest_folder_waits_for_the_marker(start_daemon, bucket):
    bucket.put("t/20240706/part-0.csv", csv("old"))
    bucket.put("t/20240706/_SUCCESS", "")
    bucket.put("t/20240707/part-0.csv", csv("new"))
    daemon = start_daemon({"t": table(bucket.url("t/"), select="newest_folder", settle=None)},
                          env=bucket.env)
    assert daemon.lookup("t", "1") == "old"
    assert "20240707" in daemon.status("t")["waiting"]
    bucket.put("t/20240707/_SUCCESS", "")
    daemon.reload("t")
    assert daemon.lookup("t", "1") == "new"


def test_parts_replaced_under_an_old_marker_must_settle(start_daemon, bucket):
    bucket.put("t/part-0.csv", csv("old"))
    bucket.put("t/_SUCCESS", "")
    daemon = start_daemon({"t": table(bucket.url("t/"), settle=None)}, env=bucket.env)
    bucket.put("t/part-0.csv", csv("new"))
    assert daemon.reload("t")["waiting"]
    assert daemon.lookup("t", "1") == "old"
    bucket.put("t/_SUCCESS", "")
    daemon.reload("t")
    assert daemon.lookup("t", "1") == "new"


def test_the_first_load_of_a_prefix_waits_for_fresh_files(start_daemon, bucket):
    bucket.put("t/part-0.csv", csv("a"))
    daemon = start_daemon({"t": table(bucket.url("t/"), settle=None)}, env=bucket.env, wait=False)
    status = daemon.wait_for_status("t", lambda status: status["waiting"])
    assert "30s" in status["waiting"] and status["version"] is None


def test_parts_that_go_while_their_marker_stays_are_missed(start_daemon, bucket):
    for i in range(10):
        bucket.put(f"t/part-{i}.csv", csv("a", [i]))
    bucket.put("t/_SUCCESS", "")
    daemon = start_daemon({"t": table(bucket.url("t/"), settle=None)}, env=bucket.env)
    bucket.delete("t/part-3.csv")
    assert "files are missing" in daemon.reload("t")["waiting"]
    assert daemon.lookup("t", "3") == "a"
    bucket.put("t/_SUCCESS", "")
    daemon.wait_for_value("t", "3", None)


def test_mistakes_are_explained(start_daemon, bucket):
    bucket.put("parts/a.csv", csv("a"))
    anonymous = {"anonymous": True}
    cases = {
        "slash": (table(bucket.url("parts")), "source_missing", "add a trailing slash"),
        "object": (table(bucket.url("none.csv")), "source_missing", "NoSuchKey"),
        "prefix": (table(bucket.url("none/")), "source_missing", "no data files"),
        "bucket": (table("s3://no-such-bucket/a.csv"), "source_missing", "bucket does not exist"),
        "get": (table(bucket.url("parts/a.csv"), s3=anonymous), "source_forbidden", "s3:GetObject"),
        "list": (table(bucket.url("parts/"), s3=anonymous), "source_forbidden", "s3:ListBucket"),
    }
    daemon = start_daemon({name: case[0] for name, case in cases.items()}, env=bucket.env)
    for name, (_, code, advice) in cases.items():
        assert wait_for_error(daemon, name, advice)["code"] == code


def test_a_wrong_secret_is_named_and_not_shown(start_daemon, bucket):
    daemon = start_daemon({"t": table(bucket.put("a.csv", csv("a")))},
                          env={**bucket.env, "AWS_SECRET_ACCESS_KEY": "mistyped-secret"})
    wait_for_error(daemon, "t", "SignatureDoesNotMatch")
    assert_kept_secret(daemon, "mistyped-secret")


def test_a_public_bucket_needs_no_keys(start_daemon, bucket):
    bucket.client.put_bucket_policy(Bucket=bucket.name, Policy=json.dumps({
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject",
                       "Resource": f"arn:aws:s3:::{bucket.name}/*"}]}))
    url = bucket.put("a.csv", csv("a"))
    daemon = start_daemon({"t": table(url, s3={"endpoint": bucket.endpoint + "/",
                                               "anonymous": True})})
    assert daemon.lookup("t", "1") == "a"


def test_deletion_and_return(start_daemon, bucket):
    daemon = start_daemon({"t": table(bucket.put("a.csv", csv("a")))}, env=bucket.env)
    bucket.delete("a.csv")
    wait_for_error(daemon, "t", "does not exist")
    assert daemon.lookup("t", "1") == "a"
    bucket.put("a.csv", csv("b"))
    wait_for_recovery(daemon, "t", "b")
    assert_kept_secret(daemon, bucket.env["AWS_SECRET_ACCESS_KEY"], "Signature=")


def test_a_role_from_sts(start_daemon, bucket):
    role = {"role_arn": "arn:aws:iam::123456789012:role/reader", "external_id": "ours"}
    daemon = start_daemon({"t": table(bucket.put("a.csv", csv("a")), s3=role)}, env=bucket.env)
    assert daemon.lookup("t", "1") == "a"


def test_tls_is_verified(start_daemon, tmp_path, certificate):
    with run_minio(tmp_path, certificate) as minio:
        bucket = minio.create_bucket()
        url = bucket.put("a.csv", csv("a"))
        other_name = {"endpoint": minio.endpoint.replace("127.0.0.1", "localhost")}
        daemon = start_daemon({"trusting": table(url, ca_file=str(certificate.path)),
                               "wary": table(url),
                               "misnamed": table(url, ca_file=str(certificate.path),
                                                 s3=other_name)}, env=bucket.env)
        assert daemon.lookup("trusting", "1") == "a"
        for name in "wary", "misnamed":
            wait_for_error(daemon, name, "certificate")
            assert daemon.reload(name)["state"] == "failed"

        daemon = start_daemon({"t": table(url)},
                              env={**bucket.env, "AWS_CA_BUNDLE": certificate.path})
        assert daemon.lookup("t", "1") == "a"


@pytest.mark.threads
def test_a_hundred_uploads_under_load(start_daemon, bucket):
    rows = 2000 if SANITIZED else 20000
    template = csv("@" + "x" * 30, range(rows))
    keys = json.dumps([str(key) for key in range(0, rows, rows // 50)])

    def upload(number):
        return bucket.put("t.csv", template.replace("@", f"{number:03}"))

    daemon = start_daemon({"t": table(upload(0), poll="20ms")}, env=bucket.env)
    newest_seen = [0]
    finished = threading.Event()

    def client():
        connection = daemon.connect()
        while not finished.wait(0.005):
            floor = newest_seen[0]
            connection.request("POST", "/v1/lookup/t", keys)
            response = connection.getresponse()
            assert response.status == 200
            (value,) = set(json.load(response))
            assert int(value[:3]) >= floor
            newest_seen[0] = max(newest_seen[0], int(value[:3]))

    with concurrent.futures.ThreadPoolExecutor() as pool:
        clients = [pool.submit(client) for _ in range(2)]
        try:
            for number in range(1, 101):
                upload(number)
                wait_until(lambda: newest_seen[0] == number or any(c.done() for c in clients))
                if number == 2:
                    early_memory = daemon.memory()
        finally:
            finished.set()
        for ended in clients:
            ended.result()

    assert daemon.lookup("t", "0").startswith("100")
    if not SANITIZED:
        allowance = early_memory + daemon.status("t")["bytes"] + (2 << 20)
        wait_until(lambda: daemon.memory() < allowance,
                   describe=lambda: (early_memory, daemon.memory()))
