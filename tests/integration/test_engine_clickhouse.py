"""The dictionary definitions, inside a real ClickHouse."""
import contextlib
import json
import os
import platform
import re
import shutil
import subprocess
import urllib.error
import urllib.request

import pytest

from support.api import publish
from support.client import BASKETS, ITEM_COUNTS, NAMED_BASKETS, SKUS, upload
from support.daemon import DEADLINE, ROOT, free_port, need, replace_file, wait_until

pytestmark = pytest.mark.unsanitized

CONFIG = """<yandex>
    <logger><level>warning</level><console>1</console></logger>
    <listen_host>127.0.0.1</listen_host><http_port>{port}</http_port>
    <path>{folder}/</path><mark_cache_size>1000000</mark_cache_size>
    <dictionaries_config>*_dictionary.xml</dictionaries_config>
    <profiles><default/></profiles><quotas><default/></quotas>
    <users><default>
        <password/><networks><ip>127.0.0.1</ip></networks>
        <profile>default</profile><quota>default</quota>
    </default></users>{extra}
</yandex>"""
DICTIONARIES = ("eshop_sku", "eshop_sku_cached")
SHIPPED = (ROOT / "client/engines/clickhouse/lookupd_dictionary.xml").read_text()


@contextlib.contextmanager
def server_with(definitions, daemon, tmp_path, extra=""):
    """Gives a function that runs a query. The dictionaries have a lifetime of one second."""
    program = shutil.which("clickhouse-server", path=os.environ["PATH"] + ":/usr/sbin")
    if not program and platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        pytest.skip("clickhouse-server is not on PATH, and only Debian 12 is sure to offer it")
    need(program, "ClickHouse is missing: apt install clickhouse-server")
    folder, port = tmp_path / "clickhouse", free_port()
    folder.mkdir()
    (folder / "config.xml").write_text(CONFIG.format(port=port, folder=folder, extra=extra))
    (folder / "lookupd_dictionary.xml").write_text(
        re.sub(r"<(min|max)>\d+", r"<\1>1", definitions)
        .replace("http://127.0.0.1:7070", daemon.url))

    def query(text):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/", timeout=DEADLINE,
                                        data=f"{text} FORMAT JSONCompact".encode()) as answer:
                return json.load(answer)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode()) from None
        except OSError:
            return None

    with open(folder / "log", "w") as log, subprocess.Popen(
            [program, f"--config-file={folder}/config.xml"], cwd=folder, stdout=log, stderr=log,
            env={**os.environ, "CLICKHOUSE_WATCHDOG_ENABLE": "0"}) as server:
        try:
            wait_until(lambda: query("SELECT 1"), describe=(folder / "log").read_text)
            yield query
        finally:
            server.kill()


@pytest.fixture
def clickhouse(start_daemon, tmp_path):
    daemon = start_daemon({"eshop_sku": upload(tmp_path, SKUS | {"a\t'\\é": "b\n\\'é"})})
    with server_with(SHIPPED, daemon, tmp_path) as query:
        yield query


def test_attributes_keep_their_columns_when_the_source_reorders_them(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.csv", "sku,owner,tier\n1,Ann,gold\n")
    daemon = start_daemon({"eshop_sku": {"source": "t.csv", "key": "sku", "value": "owner"}})
    tier = "<attribute><name>tier</name><type>String</type><null_value></null_value></attribute>"
    definitions = SHIPPED.replace("</structure>", f"{tier}</structure>").replace(
        "columns=value<", "columns=value,tier<")
    query = "SELECT " + ", ".join(f"dictGetString('{dictionary}', '{attribute}', tuple('1'))"
                                  for dictionary in DICTIONARIES for attribute in ("name", "tier"))
    with server_with(definitions, daemon, tmp_path) as clickhouse:
        assert clickhouse(query) == [["Ann", "gold"] * 2]
        publish(daemon, "eshop_sku", path, "tier,note,owner,sku\nsilver,new,Bo,1\n")
        wait_until(lambda: clickhouse(query) == [["Bo", "silver"] * 2])


def test_dictionaries_answer_and_follow_an_upload(clickhouse, tmp_path):
    def name(dictionary, key):
        return f"dictGetString('{dictionary}', 'name', tuple({key}))"

    sales = f"(SELECT arrayJoin({BASKETS}) AS basket)"
    for dictionary in DICTIONARIES:
        assert clickhouse(f"SELECT arrayMap(sku -> {name(dictionary, 'sku')}, basket) "
                          f"FROM {sales}") == [[basket] for basket in NAMED_BASKETS]
        assert clickhouse(f"SELECT {name(dictionary, 'sku')} AS item, toUInt32(count()) AS n "
                          f"FROM {sales} ARRAY JOIN basket AS sku GROUP BY item "
                          "ORDER BY n DESC, item") == [list(count) for count in ITEM_COUNTS]
        keys = r"arrayJoin(['a\t\'\\é', 'absent', ''])"
        assert clickhouse(f"SELECT {name(dictionary, keys)}") == [["b\n\\'é"], [""], [""]]

    upload(tmp_path, SKUS | {"0001": "Grog XL", "absent": "Here"})
    keys = "arrayJoin(['0001', 'absent'])"
    for dictionary in DICTIONARIES:
        query = f"SELECT {name(dictionary, keys)}"
        wait_until(lambda: clickhouse(query) == [["Grog XL"], ["Here"]])


def test_tls_as_the_manual_has_it(start_tls, certificate, tmp_path):
    daemon = start_tls({"eshop_sku": {"map": SKUS}})
    config = re.search(r"<openSSL>.*</openSSL>", (ROOT / "docs/clickhouse.md").read_text(),
                       re.DOTALL)[0]
    with server_with(SHIPPED.replace("http://127.0.0.1:7070", daemon.tls_url), daemon, tmp_path,
                     re.sub(r"/etc/.*pem", str(certificate.path), config)) as query:
        for name in DICTIONARIES:
            found = query(f"SELECT dictGetString('{name}', 'name', tuple('0003'))")
            assert found == [["Root Beer"]]
