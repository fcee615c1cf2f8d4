"""The shipped dictionaries and their manual, inside a current ClickHouse.

Its embedded build reads no dictionaries in XML, and has no timer that loads one again. The
integration tests cover both, on a server.
"""
import contextlib
import re

import pytest

from support.clickhouse import ClickHouse, clickhouse_library
from support.client import BASKETS, ITEM_COUNTS, NAMED_BASKETS, SKUS, upload
from support.daemon import ROOT, need, replace_file, wait_until

pytestmark = pytest.mark.unsanitized

SQL = (ROOT / "client/engines/clickhouse/lookupd_dictionaries.sql").read_text()
MANUAL = (ROOT / "docs/clickhouse.md").read_text()
DICTIONARIES = ("eshop_sku", "eshop_sku_cached")
TOKEN = "read-token-for-tests"


def in_manual(pattern):
    return re.search(pattern, MANUAL, re.DOTALL)[0]


def statements(script):
    return [part for part in re.sub(r"--.*", "", script).split(";") if part.strip()]


@pytest.fixture
def start_clickhouse(tmp_path):
    """Gives a function that runs a query. The dictionaries have a lifetime of one second."""
    need(clickhouse_library(), "ClickHouse is missing: apt install npm")

    def start(url, sql, config="", token=TOKEN):
        def adapted(text):
            return (re.sub(r"(MIN |MAX )\d+", r"\g<1>1", text)
                    .replace("http://127.0.0.1:7070", url).replace("TOKEN", token))

        folder = tmp_path / "clickhouse"
        folder.mkdir()
        (folder / "config.xml").write_text(f"<clickhouse>{config}</clickhouse>")
        clickhouse = stack.enter_context(ClickHouse(folder, f"--config-file={folder}/config.xml"))
        for statement in statements(adapted(sql)):
            clickhouse.sql(statement)
        return clickhouse.sql

    with contextlib.ExitStack() as stack:
        yield start


@pytest.fixture
def guarded(start_daemon, tmp_path):
    return start_daemon({"eshop_sku": upload(tmp_path, SKUS | {"a\t'\\é": "b\n\\'é", "no": None})},
                        token_file=str(replace_file(tmp_path / "token", TOKEN)))


def test_baskets_with_a_token_and_an_upload(start_clickhouse, guarded, tmp_path):
    query = start_clickhouse(guarded.url, SQL)
    sales = f"(SELECT arrayJoin({BASKETS}) AS basket)"
    for name in DICTIONARIES:
        assert query(f"SELECT arrayMap(sku -> dictGet('{name}', 'name', sku), basket) "
                     f"FROM {sales}") == [[basket] for basket in NAMED_BASKETS]
        assert query(f"SELECT dictGet('{name}', 'name', sku) AS item, count() AS n "
                     f"FROM {sales} ARRAY JOIN basket AS sku GROUP BY item "
                     "ORDER BY n DESC, item") == [list(count) for count in ITEM_COUNTS]
        keys = r"arrayJoin(['a\t\'\\é', 'absent', '', 'no'])"
        assert query(f"SELECT dictGetOrDefault('{name}', 'name', {keys}, '?')") == [
            ["b\n\\'é"], ["?"], ["?"], [""]]

    upload(tmp_path, SKUS | {"0001": "Grog XL", "absent": "Here"})
    guarded.wait_for_value("eshop_sku", "absent", "Here")
    query("SYSTEM RELOAD DICTIONARY eshop_sku")
    for name in DICTIONARIES:
        wait_until(lambda: query(f"SELECT dictGet('{name}', 'name', arrayJoin(['0001', 'absent']))")
                   == [["Grog XL"], ["Here"]])


def test_the_token_is_checked_hidden_and_replaced(start_clickhouse, guarded):
    query = start_clickhouse(guarded.url, SQL, token="another-token-for-tests")
    for name in DICTIONARIES:
        with pytest.raises(AssertionError, match="401"):
            query(f"SELECT dictGet('{name}', 'name', '0003')")
        assert "another-token" not in str(query(f"SHOW CREATE DICTIONARY {name}"))
    for statement in statements(in_manual("ALTER NAMED.*?DICTIONARIES;").replace("TOKEN", TOKEN)):
        query(statement)
    for name in DICTIONARIES:
        assert query(f"SELECT dictGet('{name}', 'name', '0003')") == [["Root Beer"]]


def test_the_manual(start_clickhouse, start_daemon, tmp_path):
    replace_file(tmp_path / "a.csv", "tier,id,owner\ngold,7,Ann\n")
    daemon = start_daemon({"eshop_sku": {"map": SKUS},
                           "accounts": {"source": "a.csv", "key": "id"}})
    first, own, _ = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    query = start_clickhouse(daemon.url, SQL + own)
    assert [rows for statement in statements(first) if (rows := query(statement))] == [
        [[SKUS["0001"]]], [[[SKUS["0002"], "unknown"]]],
        [[SKUS["0001"], 2], [SKUS["0002"], 2], [SKUS["0003"], 1]]]
    assert query("SELECT dictGet('accounts', 'owner', 7), dictGet('accounts', 'tier', 7)") == [
        ["Ann", "gold"]]


def test_tls(start_clickhouse, start_tls, certificate):
    config = re.sub(r"/etc/.*pem", str(certificate.path), in_manual("<openSSL>.*</openSSL>"))
    query = start_clickhouse(start_tls({"eshop_sku": {"map": SKUS}}).tls_url, SQL, config=config)
    for name in DICTIONARIES:
        assert query(f"SELECT dictGet('{name}', 'name', '0003')") == [["Root Beer"]]
