"""Defining a table without overwriting another, editing one, and trying one first."""
import http.server
import json
import socket
import threading

from support.api import parsed_lines, refused
from support.daemon import ADMIN_TOKEN, replace_file, wait_until


def put(daemon, body, table="t", headers=None, **options):
    return daemon.admin("PUT", f"/v1/tables/{table}", body, headers=headers, **options)


def test_conditions_keep_anothers_work(shop):
    new = {"If-None-Match": "*"}
    assert put(shop, '{"map": {"a": 1.10}}', headers=new).status == 201
    refused(put(shop, {"map": {"a": 2}}, headers=new), 412, "precondition_failed", "exists")
    read = shop.admin("GET", "/v1/tables/t/definition")
    assert read.text == '{"map": {"a": 1.10}}'
    same = {"If-Match": read.headers["ETag"]}
    assert put(shop, {"map": {"a": 3}}, headers=same).status == 200
    refused(put(shop, {"map": {"a": 4}}, headers=same), 412, "precondition_failed")
    refused(put(shop, {"map": {"a": 4}}, "u", headers=same), 412, "precondition_failed")
    shop.wait_for_value("t", "a", 3)
    refused(shop.admin("GET", "/v1/tables/sku/definition"), 409, "conflict")
    refused(put(shop, {"map": {"a": 4}}, "sku", headers=new), 409, "conflict")


def test_an_edit_neither_shows_nor_loses_a_secret(start_daemon):
    class Signed(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path.endswith("?signature=hunter2") else 403)
            self.send_header("Content-Length", "9")
            self.end_headers()
            self.wfile.write(b"id,v\n1,a\n")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Signed) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/t.csv"
        daemon = start_daemon({}, allow_sources=url)
        put(daemon, {"source": f"{url}?signature=hunter2", "key": "id"}).ok()
        read = daemon.admin("GET", "/v1/tables/t/definition")
        assert read.json == {"source": url, "key": "id"}
        assert daemon.admin("POST", "/v1/inspect", read.json).ok()["error"]
        found = daemon.admin("POST", "/v1/inspect", read.json, table="t")
        assert found.json["sample"] == [{"id": "1", "v": "a"}] and "hunter2" not in found.text
        put(daemon, {**read.json, "value": "v"}, headers={"If-Match": read.headers["ETag"]},
            load="true").ok()
        assert daemon.lookup("t", "1") == "a"
        server.shutdown()


def test_inspect_proposes_settings_within_allow_sources(start_daemon, tmp_path):
    replace_file(tmp_path / "data/t.csv", "sku,name\n1,a\n2,a\n")
    replace_file(tmp_path / "t.csv", "sku,name\n1,a\n")
    daemon = start_daemon({}, allow_sources="data")

    def inspect(body):
        return daemon.admin("POST", "/v1/inspect", body)

    proposed = inspect({"source": "data/t.csv"}).ok()["settings"]
    assert put(daemon, proposed, load="true").ok()["key"] == ["sku"]
    assert inspect({"source": "data/u.csv"}).ok()["error"]["code"] == "source_missing"
    refused(inspect({"source": "t.csv"}), 403, "forbidden", "allow_sources")
    refused(inspect({"source": "data/t.csv", "ca_file": "t.csv"}), 403, "forbidden", "ca_file")
    for body in ("", "[]", {}, {"source": 5}, {"source": "data/t.csv", "kye": "sku"}):
        refused(inspect(body), 400, "bad_request")


def test_a_table_is_defined_only_once_it_loads(start_daemon, tmp_path):
    replace_file(tmp_path / "data/t.csv", "id,kind\n1,a\n2,a\n")
    daemon = start_daemon({}, allow_sources="data")
    table = {"source": "data/t.csv", "key": "id", "value": "kind"}
    for change, said in [({"key": "sku"}, '"sku"'),
                         ({"key": "kind", "value": "id"}, "on_duplicate"),
                         ({"min_rows": 3}, "min_rows"), ({"source": "data/u.csv"}, "u.csv")]:
        refused(put(daemon, {**table, **change}, load="true"), 422, "load_failed", said)
    assert daemon.statuses() == [] and daemon.get("/v1/health").status == 200

    assert put(daemon, table, load="true").ok()["state"] == "ready"
    refused(put(daemon, {**table, "key": "sku"}, load="true"), 422, "load_failed")
    assert daemon.lookup("t", "1") == "a" and daemon.status("t")["error"] is None
    assert list((daemon.state_dir / "trials").iterdir()) == []


def test_a_client_that_leaves_ends_the_trial(start_daemon):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        daemon = start_daemon({}, allow_sources=url)
        client = daemon.connect()
        client.request("PUT", "/v1/tables/t?load=true",
                       json.dumps({"source": url + "t.json", "stall_timeout": "1h"}),
                       {"Authorization": f"Bearer {ADMIN_TOKEN}"})
        with silent.accept()[0]:
            assert list((daemon.state_dir / "trials").iterdir())
            client.close()
            wait_until(lambda: not list((daemon.state_dir / "trials").iterdir()))
    assert daemon.statuses() == []


def test_text_goes_through_the_reader(shop):
    put(shop, {"text": 'id\tname\r\n1\t"12"" pizza"\r\n', "key": "id", "value": "name"}).ok()
    shop.wait_for_value("t", "1", '12" pizza')
    assert (shop.status("t")["rows"], shop.status("t")["source"]) == (1, "inline text")


def test_a_first_version_that_is_held_can_be_judged(start_daemon):
    daemon = start_daemon({"t": {"map": {"a": 1}, "min_rows": 2}})
    held = daemon.status("t")["held"]
    assert daemon.lookup("t", "a", version=held) == 1
    assert parsed_lines(daemon.get("/v1/tables/t/diff", to=held, totals="true")) == [
        {"key": "a", "change": "added", "before": None, "after": 1},
        {"totals": {"added": 1, "changed": 0, "removed": 0}}]
