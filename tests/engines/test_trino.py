"""The Trino plugin on a real cluster: a coordinator and a worker, each with its own daemon."""
import collections
import contextlib
import shutil
import types

import pytest

from support.client import BASKETS, ITEM_COUNTS, NAMED_BASKETS, SKUS, upload
from support.daemon import free_port, need, replace_file, wait_until
from support.trino import PATIENCE, PLUGIN, Node, QueryError, find_trino

pytestmark = pytest.mark.unsanitized

JVM = ["-Xmx768m", "-XX:TieredStopAtLevel=1"]
SETTINGS = {
    # The buffers are small, so that a query whose rows are not taken stops early.
    "sink.max-buffer-size": "64kB", "exchange.max-buffer-size": "64kB",
    "internal-communication.shared-secret": "${ENV:TRINO_SECRET}",
}
UUID = "12151fd2-7586-11e9-8f9e-2a86e4085a59"
# tpch gives each node a part of every table.
EVERYWHERE = "SELECT DISTINCT lookup(orderkey % 100, 't') FROM tpch.tiny.orders"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The nodes outlive the daemons, which each test starts anew on the same ports."""
    need(shutil.which("java") and PLUGIN.is_dir(), "The plugin is missing: make trino")
    home = need(find_trino(), "Trino is missing: install micromamba, or set TRINO_HOME")
    folder = tmp_path_factory.mktemp("trino")
    coordinator = Node(home, folder / "coordinator", settings=SETTINGS)
    nodes = [coordinator, Node(home, folder / "worker", coordinator, SETTINGS)]
    ports = [free_port() for _ in nodes]
    token_file = replace_file(folder / "token", "first-token-for-tests")
    with contextlib.ExitStack() as stack:
        for node, port in zip(nodes, ports):
            stack.callback(node.stop)
            node.start(JVM, {"LOOKUP_URL": f"http://127.0.0.1:{port}", "TRINO_SECRET": "sécret",
                             "LOOKUP_TOKEN_FILE": str(token_file)})
        for node in nodes:
            node.wait()
        wait_until(lambda: coordinator.row(
            "SELECT count(*) FROM system.runtime.nodes WHERE state = 'active'") == [2], PATIENCE)
        yield types.SimpleNamespace(coordinator=coordinator, ports=ports, token_file=token_file)


@pytest.fixture
def trino(cluster):
    return cluster.coordinator


@pytest.fixture
def serve(cluster, start_daemon):
    """Starts the coordinator's daemon and the worker's, on the same tables unless given two."""
    def start(*tables, **settings):
        return [start_daemon(own, listen=f"127.0.0.1:{port}", token_file=str(cluster.token_file),
                             **settings)
                for own, port in zip(tables * 2, cluster.ports)]

    return start


def publish(folder, value):
    return upload(folder, {str(n): value for n in range(100)}) | {"poll": "1h"}


@pytest.fixture
def pair(serve, tmp_path):
    """Two daemons with a copy of t each. They see a new one only when they have to."""
    sides = [tmp_path / "first", tmp_path / "second"]
    daemons = serve(*({"t": publish(side, "v1")} for side in sides))

    def swap(number, value, reload=True):
        publish(sides[number], value)
        return reload and daemons[number].reload("t")["version"]

    return types.SimpleNamespace(daemons=daemons, swap=swap)


def test_baskets(trino, serve):
    serve({"sku": {"map": SKUS}})
    trino.rows("CREATE TABLE sales AS SELECT * FROM (VALUES "
               + ", ".join(f"({n}, ARRAY{basket})" for n, basket in enumerate(BASKETS))
               + ") AS v (sale, basket)")
    assert trino.rows("SELECT lookup(basket, 'sku') FROM sales ORDER BY sale") == [
        [basket] for basket in NAMED_BASKETS]
    assert trino.rows("SELECT lookup(sku, 'sku') AS item, count(*) AS n "
                      "FROM sales, unnest(basket) AS u (sku) GROUP BY 1 ORDER BY n DESC, item"
                      ) == [list(count) for count in ITEM_COUNTS]


KEYS = [("'é😀'", "text"), ("TINYINT '5'", "five"), ("SMALLINT '5'", "five"), ("5", "five"),
        ("-9223372036854775808", "least"), (f"UUID '{UUID.upper()}'", "uuid"),
        ("IPADDRESS '10.0.0.1'", "four"), ("IPADDRESS '2001:DB8:0::1'", "six"),
        ("'6'", None), ("'5' || chr(0)", None), ("''", None)]


def test_each_type_of_key_as_a_constant_a_column_and_an_array(trino, serve):
    serve({"k": {"map": {"é😀": "text", "5": "five", "-9223372036854775808": "least",
                         UUID: "uuid", "10.0.0.1": "four", "2001:db8::1": "six"}}})
    keys, values = zip(*KEYS)
    names = [f"k{n}" for n in range(len(keys))]
    trino.rows(f"CREATE TABLE typed ({', '.join(names)}) AS VALUES ({', '.join(keys)})")
    for source in (keys, names):
        def each(call):
            return trino.row(f"SELECT {', '.join(map(call.format, source))} FROM typed")

        assert each("lookup({}, 'k')") == list(values)
        assert each("lookup(ARRAY[{}, NULL], 'k', '?')") == [[v or "?", None] for v in values]


def test_columns_defaults_nulls_and_reverse(trino, serve, tmp_path):
    replace_file(tmp_path / "r.json", '{"id":1,"name":"a","price":1.10,"tags":["x"]}\n'
                                      '{"id":2,"name":"a","price":null}\n{"id":3,"name":""}\n')
    table = {"source": "r.json", "key": "id"}
    serve({"r": table | {"value": "name", "columns": ["name", "price", "tags"], "reverse": True},
           "whole": table})
    expected = {
        "lookup(3, 'r', '?')": "",
        "lookup(9, 'r', '?')": "?",
        "lookup(1, 'r', NULL)": "a",
        "lookup(NULL, 'r', '?')": None,
        "lookup(1, NULL)": None,
        "lookup(ARRAY[], 'r')": [],
        "lookup(CAST(NULL AS array(bigint)), 'r')": None,
        "lookup_column(1, 'r', 'price')": "1.10",
        "lookup_column(2, 'r', 'price', '?')": None,
        "lookup_column(ARRAY[1, 9], 'r', 'tags')": ['["x"]', None],
        "lookup_column(ARRAY[1, 2, 9], 'r', 'price', '0')": ["1.10", None, "0"],
        "json_extract_scalar(lookup(1, 'whole'), '$.name')": "a",
        "array_sort(lookup_keys('a', 'r'))": ["1", "2"],
        "lookup_keys(7, 'r')": [],
    }
    assert dict(zip(expected, trino.row(f"SELECT {', '.join(expected)}"))) == expected


def test_points_and_addresses(trino, serve, tmp_path):
    replace_file(tmp_path / "prices.csv", "sku,since,price,note\n1,2026-01-01,10,old\n"
                                          "1,2026-03-01,12,new\n2,2026-02-01,7,only\n")
    replace_file(tmp_path / "tiers.csv", "plan,least,tier\na,0,low\na,2.5,high\n")
    serve({"prices": {"source": "prices.csv", "key": "sku", "value": "price",
                      "columns": ["price", "note"], "range": {"from": "since", "type": "time"}},
           "tiers": {"source": "tiers.csv", "key": "plan", "value": "tier",
                     "range": {"from": "least", "type": "number"}},
           "geo": {"map": {"10.0.0.0/8": "wide", "10.1.0.0/16": "narrow"}, "key_type": "ip"}})
    expected = {
        "lookup_at(1, DATE '2026-02-28', 'prices')": "10",
        "lookup_at('1', '2026-03-01T00:00:00Z', 'prices', 'note')": "new",
        "lookup_at(1, TIMESTAMP '2026-03-01 00:30', 'prices')": "10",
        "lookup_at(1, TIMESTAMP '2026-02-28 20:00:00.123456789 America/New_York', 'prices')": "12",
        "lookup_at(1, DATE '2025-01-01', 'prices')": None,
        "lookup_at(1, NULL, 'prices')": None,
        "lookup_at(ARRAY[1, NULL, 2], DATE '2026-02-01', 'prices')": ["10", None, "7"],
        "lookup_at('a', 2, 'tiers')": "low",
        "lookup_at('a', 2.50, 'tiers')": "high",
        "lookup_at('a', 1e20, 'tiers')": "high",
        "lookup_at('a', REAL '1e-7', 'tiers')": "low",
        "lookup(ARRAY[IPADDRESS '10.1.2.3', IPADDRESS '::ffff:10.2.0.1'], 'geo')":
            ["narrow", "wide"],
    }
    answers = trino.row(f"SELECT {', '.join(expected)}", zone="Europe/Berlin")
    assert dict(zip(expected, answers)) == expected

    trino.rows("CREATE TABLE days AS SELECT 1 AS sku, NULLIF(day, DATE '2026-01-09') AS day "
               "FROM unnest(sequence(DATE '2026-01-01', DATE '2026-03-31')) AS d (day)")
    assert trino.rows("SELECT lookup_at(sku, day, 'prices'), count(*) FROM days GROUP BY 1 "
                      "ORDER BY 1") == [["10", 58], ["12", 31], [None, 1]]


@pytest.mark.parametrize("transport", [{}, {"share_tables": False}], ids=["local", "http"])
def test_reading_ahead_gives_each_row_its_own_answer(trino, serve, tmp_path, transport):
    serve({name: upload(tmp_path, {str(n): f"{name}{n}" for n in range(0, 3000, 2)}, name)
           for name in "ab"}, **transport)
    trino.rows("CREATE TABLE IF NOT EXISTS events AS SELECT orderkey AS id, n, CAST(n AS varchar) "
               "AS k, IF(orderkey % 3 = 0, 'a', 'b') AS t FROM (SELECT orderkey, "
               "NULLIF(custkey, 8) AS n FROM tpch.tiny.orders)")

    def value(table, n):
        return None if n is None else "?" if n % 2 else f"{table}{n}"

    for condition in ("true", "id % 3 = 0", "id % 97 = 0", "lookup(k, 'a') IS NOT NULL"):
        rows = trino.rows("SELECT n, t, lookup(k, 'a', '?'), lookup(n, 'b', '?'), "
                          "IF(id % 5 = 0, lookup(k, t, '?')), id % 5 = 0 "
                          f"FROM events WHERE {condition}")
        assert len(rows) > 100
        assert rows == [[n, t, value("a", n), value("b", n), value(t, n) if asked else None, asked]
                        for n, t, *_, asked in rows]
    joined = "SELECT count(*) FROM events x JOIN events y ON x.id = y.id + 1 AND "
    assert (trino.row(joined + "lookup(x.k, 'a') < lookup(y.k, 'a')")
            == trino.row(joined + "x.n % 2 = 0 AND y.n % 2 = 0 AND x.k < y.k"))


def test_a_swap_in_mid_query(trino, pair):
    before = pair.daemons[0].status("t")["version"]
    pages = trino.pages("SELECT lookup(orderkey % 100, 't'), lookup_version(IF(orderkey < 0, "
                        "'', 't')), rpad(comment, 2000, '.') FROM tpch.tiny.orders")
    rows = next(pages)
    pair.swap(1, "v2")
    after = pair.swap(0, "v2")
    assert trino.rows(EVERYWHERE) == [["v2"]]
    assert trino.row("SELECT lookup_version('t')") == [after]
    rows += next(pages)
    read_so_far = trino.stats["processedRows"]
    rows += [row for page in pages for row in page]
    assert trino.stats["nodes"] == 2 and read_so_far < len(rows)
    assert collections.Counter((value, version) for value, version, _ in rows) == {
        ("v1", before): 15000}


def test_a_worker_whose_daemon_is_ahead_goes_back(trino, pair):
    pair.swap(1, "v2")
    assert trino.rows(EVERYWHERE) == [["v1"]]
    assert trino.stats["nodes"] == 2


def test_a_worker_whose_daemon_lags_catches_up_or_fails(trino, pair):
    pair.swap(0, "v2")
    pair.swap(1, "v2", reload=False)
    assert trino.rows(EVERYWHERE) == [["v2"]]
    version = pair.swap(0, "v3")
    with pytest.raises(QueryError, match=version):
        trino.rows(EVERYWHERE)


def test_a_version_by_its_id(trino, pair):
    old = pair.daemons[0].status("t")["version"]
    for number in (0, 1):
        pair.swap(number, "v2")
    assert trino.rows(EVERYWHERE.replace("'t'", f"'t/{old}'")) == [["v1"]]
    assert trino.rows(EVERYWHERE.replace("'t'", "'t/' || lookup_version('t')")) == [["v2"]]


def test_a_failure_is_never_a_miss(trino, serve):
    table = {"t": {"map": {"1": "a"}}}
    serve(table, table | {"only": table["t"]})
    for call, message in [("lookup(orderkey, 'nö')", "nö"),
                          ("try(lookup(orderkey, 'only'))", "only"),
                          ("lookup_column(orderkey, 't', 'absent')", "absent"),
                          ("lookup(ARRAY[totalprice], 't')", "not double: cast it"),
                          ("lookup(orderkey, 't/')", "16 hex digits"),
                          ("lookup(orderkey, 't' || chr(0))", "NUL")]:
        with pytest.raises(QueryError, match=message):
            trino.rows(f"SELECT {call} FROM tpch.tiny.orders")


def test_a_daemon_that_goes_and_comes_back_with_a_new_token(trino, pair, cluster):
    assert trino.rows(EVERYWHERE) == [["v1"]]
    for daemon in pair.daemons:
        daemon.kill()
    with pytest.raises(QueryError, match=f"lookupd: .*{cluster.ports[0]}"):
        trino.rows("SELECT lookup(orderkey, 't') FROM tpch.tiny.orders LIMIT 1")
    replace_file(cluster.token_file, "second-token-for-tests")
    for daemon in pair.daemons:
        daemon.token = "second-token-for-tests"
        daemon.start()
    assert trino.rows(EVERYWHERE) == [["v1"]]
