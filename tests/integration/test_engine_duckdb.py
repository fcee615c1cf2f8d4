"""The extension, inside a real DuckDB."""
import json
import os
import re
import subprocess
import uuid

import pytest
from hypothesis import given, settings, strategies

from support.client import BASKETS, ITEM_COUNTS, NAMED_BASKETS, SKUS, upload
from support.daemon import BUILD, DEADLINE, ROOT, conda_program, json_lines, need, replace_file
from support.warehouse import SAMPLES, warehouse_python

pytestmark = pytest.mark.unsanitized

EXTENSION = BUILD / "duckdb/lookupd.duckdb_extension"
LONG = "a value too long to be stored inline"
ROWS = [{"id": "a", "n": -2**63, "x": 1.5, "ok": True, "tags": ["p"], "mixed": 1, "none": None},
        {"id": "b", "n": 7, "x": 2, "ok": False, "tags": 'say "q"', "mixed": "one"},
        {"id": "c"}]


class Failed(Exception):
    pass


class Host:
    """See warehouse/duckdb_host.py."""

    def __init__(self, conversation):
        self.conversation = conversation

    def send(self, request):
        answer = json.loads(self.conversation.say(json.dumps(request)) or "null")
        assert answer, self.conversation.end()
        if "error" in answer:
            raise Failed(answer["error"])
        return answer.get("rows", answer)

    def __call__(self, sql, connection="first"):
        return self.send([connection, sql])

    def row(self, expressions, connection="first"):
        (row,) = self(f"SELECT {expressions}", connection)
        return row

    def start(self, sql):
        assert self(sql) == {"paused": True}

    def resume(self):
        return self.send(None)


@pytest.fixture
def open_host(converse):
    need(EXTENSION.exists(), "the extension is not built: make duckdb")
    python = need(warehouse_python(), "install micromamba to get conda-forge's DuckDB")
    hosts = []

    def start(**variables):
        hosts.append(Host(converse("env", *(f"{name}={value}" for name, value in variables.items()),
                                   python, SAMPLES.with_name("duckdb_host.py"), EXTENSION)))
        return hosts[-1]

    yield start
    for host in hosts:
        assert host.conversation.end() == (0, "", "")


@pytest.fixture
def daemon(start_daemon, tmp_path):
    replace_file(tmp_path / "typed.json", json_lines(ROWS))
    return start_daemon({
        "t": {**upload(tmp_path, SKUS | {"null": None, "é": [1.5], "nul": "a\0b", "long": LONG,
                                         "empty": ""}), "max_shrink": 1, "reverse": True},
        "sku": {"map": SKUS}, "typed": {"source": "typed.json", "key": "id"}})


@pytest.fixture(params=["local", "http"])
def transport(request):
    return {"LOOKUP_TRANSPORT": "http"} if request.param == "http" else {}


@pytest.fixture
def sql(open_host, daemon, transport):
    return open_host(LOOKUP_URL=daemon.url, **transport)


@pytest.fixture
def swap(daemon, tmp_path):
    def to(value):
        upload(tmp_path, {"a": value})
        daemon.wait_for_value("t", "a", value)
        return daemon.status("t")["version"]

    return to


def test_the_manual_in_the_shell(start_daemon):
    need(EXTENSION.exists(), "the extension is not built: make duckdb")
    shell = need(conda_program("duckdb", "duckdb", "duckdb-cli=1.5.1"), "install DuckDB")
    daemon = start_daemon({"eshop_sku": {"map": SKUS}})
    script = re.search(r"```sql\n(.*?)```", (ROOT / "docs/duckdb.md").read_text(), re.S)[1]
    printed = subprocess.check_output(
        [shell, "-unsigned", "-init", os.devnull, "-list", "-noheader", "-bail", "-c",
         "SET autoinstall_known_extensions = false;"
         + script.replace("./build/duckdb", str(EXTENSION.parent))],
        env={**os.environ, "LOOKUP_URL": daemon.url}, text=True, timeout=DEADLINE)
    assert printed.splitlines() == re.findall(r"-- (.*)", script)


def test_baskets(sql):
    rows = ", ".join(f"({n}, {basket})" for n, basket in enumerate(BASKETS))
    sql(f"CREATE TABLE sales (n, basket) AS VALUES {rows}")
    assert sql.row("list(lookup(basket, 'sku') ORDER BY n) FROM sales") == [NAMED_BASKETS]
    for query in ("SELECT lookup(sku, 'sku'), count(*) FROM sales, unnest(basket) u(sku)",
                  "SELECT item, count(*) FROM sales, unnest(lookup(basket, 'sku')) u(item)",
                  "SELECT value, count(*) FROM sales, unnest(basket) u(sku) "
                  "JOIN lookup_rows('sku') ON key = sku"):
        assert sql(f"{query} GROUP BY 1 ORDER BY 2 DESC, 1") == list(map(list, ITEM_COUNTS))


def test_misses_nulls_and_defaults(sql):
    for call, answer in {
        "lookup('x', 't')": None, "lookup('x', 't', 'd')": "d", "lookup('null', 't', 'd')": None,
        "lookup('é', 't')": "[1.5]", "lookup('nul', 't')": "a\0b", "lookup('empty', 't', 'd')": "",
        "lookup(NULL, 't', 'd')": None, "lookup('0003', 't', NULL)": "Root Beer",
        "lookup('0003', NULL, 'd')": None, "lookup('', 't', 'd')": "d",
        "lookup(['long', 'x', NULL, 'null'], 't', 'd')": [LONG, "d", None, None],
        "lookup([], 't')": [], "lookup([NULL], 't')": [None], "lookup(NULL::INT[], 't')": None,
        "lookup('0003'::ENUM('0003'), 't')": "Root Beer",
        "lookup(['0003']::ENUM('0003')[], 't')": ["Root Beer"],
        "list_transform(['0003'], lambda k: lookup(k, 't'))": ["Root Beer"],
        "lookup_column('b', 'typed', 'n')": "7", "lookup_column('c', 'typed', 'n', 'd')": None,
        "lookup_column(['a', 'z'], 'typed', 'ok', 'd')": ["true", "d"],
        "lookup_column('a', 'typed', NULL)": None, "lookup('b', 'typed') ->> 'mixed'": "one",
        "lookup_keys('Root Beer', 't')": ["0003"], "lookup_keys('x', 't')": [],
        "lookup_keys(NULL, 't')": None, "lookup_version(NULL)": None,
    }.items():
        assert sql.row(call) == [answer], call


def test_keys_of_every_type(open_host, start_daemon):
    token = str(uuid.UUID(int=0xf1e2d3c4b5a697887766554433221100))
    inet = "::STRUCT(ip_type UTINYINT, address HUGEINT, mask USMALLINT)"
    spellings = {
        **{f"'{key}'::{name}": str(key) for name, keys in {
            "TINYINT": [-128, 0], "SMALLINT": [-2**15], "INTEGER": [2**31 - 1], "BIGINT": [-2**63],
            "UTINYINT": [255], "USMALLINT": [2**16 - 1], "UINTEGER": [2**32 - 1],
            "UBIGINT": [2**64 - 1, 0], "HUGEINT": [-2**127, 10], "UHUGEINT": [2**128 - 1],
            "UUID": [token, uuid.UUID(int=1)], "DATE": ["1969-12-31"], "FLOAT": [0.1],
            "DOUBLE": [-2.5, 100], "DECIMAL(4,2)": ["-0.05", "1.50", 0],
            "DECIMAL(38,10)": [100, "0.0000000001"], "DECIMAL(12,0)": [-120]}.items()
           for key in keys},
        f"(1, 3221225985, 32){inet}": "192.0.2.1",
        f"(2, {(0x20010db8 << 96) + 1 - 2**127}, 128){inet}": "2001:db8::1",
        **{f"'2024-07-07 10:00:01'::{name}": "2024-07-07T10:00:01.000Z"
           for name in ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS")},
        "'1970-01-01 01:59:59.9995+02'::TIMESTAMPTZ": "1969-12-31T23:59:59.999Z",
        "'infinity'::DATE": "9999-12-31",
    }
    daemon = start_daemon({"t": {"map": {key: f"={key}" for key in spellings.values()}}})
    sql = open_host(LOOKUP_URL=daemon.url)
    for key, spelling in spellings.items():
        assert sql.row(f"lookup({key}, 't'), lookup([NULL, {key}], 't')") == [
            f"={spelling}", [None, f"={spelling}"]], key


def test_ranges_and_addresses(open_host, start_daemon, tmp_path, transport):
    replace_file(tmp_path / "prices.csv",
                 "sku,since,price,note\n7,2026-01-01,10,old\n7,2026-03-01T12:00:00Z,12,new\n")
    replace_file(tmp_path / "tiers.csv", "id,least,tier\n7,0,low\n7,2.5,high\n")
    replace_file(tmp_path / "nets.csv", "net,name\n192.0.2.0/24,four\n2001:db8::/32,six\n")
    daemon = start_daemon({
        "prices": {"source": "prices.csv", "key": "sku", "value": "price",
                   "range": {"from": "since", "type": "time"}},
        "tiers": {"source": "tiers.csv", "key": "id", "value": "tier",
                  "range": {"from": "least", "type": "number"}},
        "nets": {"source": "nets.csv", "key": "net", "value": "name", "key_type": "ip"}})
    sql = open_host(LOOKUP_URL=daemon.url, **transport)
    for call, answer in {
        "lookup_at(7, DATE '2026-03-01', 'prices')": "10",
        "lookup_at(7, TIMESTAMP '2026-03-01 11:59:59.9999', 'prices')": "10",
        "lookup_at('7', TIMESTAMPTZ '2026-03-01 07:00:00-05', 'prices', 'note')": "new",
        "lookup_at([7, 8, NULL], '2026-04-01', 'prices')": ["12", None, None],
        "lookup_at(7, '2025-12-31', 'prices')": None, "lookup_at(7, NULL, 'prices')": None,
        "lookup_at(7, 2.49, 'tiers')": "low", "lookup_at(7, 2.5::DOUBLE, 'tiers')": "high",
        "list(lookup_at(7, n, 'tiers') ORDER BY n) FROM range(-1, 4, 2) r(n)":
            [None, "low", "high"],
        "lookup(['192.0.2.9', '2001:DB8::1', 'x'], 'nets', '?')": ["four", "six", "?"],
    }.items():
        assert sql.row(call) == [answer], call


def test_vectors_agree_with_a_join(open_host, start_daemon, tmp_path):
    """Tables, columns, defaults and nulls vary by row, over several vectors and batches."""
    for name, factor in (("x", 1), ("a_table_with_a_long_name", 3)):
        replace_file(tmp_path / f"{name}.json", json_lines(
            {"id": n, "p": "é" * (n % 11) + str(n * factor), "q": f"q{n % 9}" if n % 5 else None}
            for n in range(0, 200, factor)))
    daemon = start_daemon({name: {"source": f"{name}.json", "key": "id", "value": "q",
                                  "reverse": True}
                           for name in ("x", "a_table_with_a_long_name")})
    sql = open_host(LOOKUP_URL=daemon.url)
    sql(f"""CREATE TABLE cells AS SELECT parse_filename(filename, true) AS t, id, c, v
            FROM read_json('{tmp_path}/[xa]*.json', filename = true)
            UNPIVOT INCLUDE NULLS (v FOR c IN (p, q))""")

    @settings(max_examples=6)
    @given(strategies.integers(0, 999), strategies.sampled_from([1, 2047, 4500]),
           strategies.sampled_from(["INTEGER", "VARCHAR", "HUGEINT"]))
    def check(seed, count, key_type):
        def pick(choices, salt):
            return f"{choices}[1 + (hash(n, {seed}, {salt}) % len({choices}))::INT]"

        sql(f"""CREATE OR REPLACE TABLE asked AS SELECT n,
            nullif(hash(n, {seed}) % 250, 7)::{key_type} AS k,
            {pick("['x', 'x', 'a_table_with_a_long_name', NULL]", 1)} AS t,
            {pick("['p', 'p', 'q', NULL]", 2)} AS c,
            {pick(f"['', 'd', '{LONG}', '{LONG}' || n, NULL]", 3)} AS d FROM range({count}) r(n)""")
        assert sql("""WITH judged AS (
                SELECT asked.*, CASE WHEN k IS NULL OR asked.t || asked.c IS NULL THEN NULL
                                     WHEN id IS NULL THEN d ELSE v END AS answer
                FROM asked LEFT JOIN cells
                    ON id = k::INT AND cells.t = asked.t AND cells.c = asked.c)
            FROM judged WHERE lookup_column(k, t, c, d) IS DISTINCT FROM answer
                OR lookup_column(repeat([k], n % 7), t, c, d) IS DISTINCT FROM
                    CASE WHEN t || c IS NOT NULL THEN repeat([answer], n % 7) END
                OR k IS NOT NULL AND t IS NOT NULL AND c = 'q' AND answer LIKE 'q%'
                    AND NOT list_contains(lookup_keys(answer, t), k::VARCHAR)""") == []

    check()


def test_values_larger_than_a_block(open_host, start_daemon, tmp_path):
    daemon = start_daemon({"t": upload(tmp_path, {str(n): str(n) * 300_000 for n in range(9)})})
    assert open_host(LOOKUP_URL=daemon.url).row(
        "bool_and(lookup(n, 't') = repeat(n::VARCHAR, 300000)) FROM range(9) r(n)") == [True]


def test_rows_are_typed_and_counted(sql):
    assert [row[:2] for row in sql("DESCRIBE FROM lookup_rows('typed')")] == [
        ["id", "VARCHAR"], ["n", "BIGINT"], ["x", "DOUBLE"], ["ok", "BOOLEAN"], ["tags", "JSON"],
        ["mixed", "VARCHAR"], ["none", "VARCHAR"]]
    assert sql("FROM lookup_rows('typed') ORDER BY id") == [
        ["a", -2**63, 1.5, True, '["p"]', "1", None],
        ["b", 7, 2.0, False, r'"say \"q\""', "one", None], ["c", *[None] * 6]]
    assert sql("SELECT ok, x FROM lookup_rows('typed') WHERE n > 0") == [[False, 2.0]]
    assert sql.row("count(*) FROM lookup_rows('typed')") == [3]
    (plan,) = json.loads(sql("EXPLAIN (FORMAT json) SELECT x FROM lookup_rows('typed')")[0][1])
    assert plan["extra_info"]["Projections"] == "x"
    assert plan["extra_info"]["Estimated Cardinality"] == "3"


def test_names_that_differ_only_in_case(open_host, start_daemon, tmp_path):
    replace_file(tmp_path / "t.json", json_lines([{"id": 1, "v": 2, "V": 3, "v_1": 4, "ID": 5}]))
    sql = open_host(LOOKUP_URL=start_daemon({"t": {"source": "t.json", "key": "id"}}).url)
    assert sql.row("r FROM lookup_rows('t') r") == [
        {"id": 1, "v": 2, "V_1_1": 3, "v_1": 4, "ID_1": 5}]


def test_scans_of_many_vectors_may_end_early(sql, daemon, tmp_path):
    upload(tmp_path, {str(n): n for n in range(9000)})
    daemon.wait_for_value("t", "1", 1)
    assert len(sql("FROM lookup_rows('t') LIMIT 3")) == 3
    assert sql.row("""count(*), sum(a.v) FROM lookup_rows('t') a JOIN lookup_rows('t') b USING (id)
                      WHERE lookup(a.id, 't') = b.v::VARCHAR""") == [9000, sum(range(9000))]


def test_a_query_keeps_one_version_and_other_connections_go_on(sql, swap):
    old = swap("old")
    sql("CREATE TABLE events AS SELECT 'a' AS k FROM range(130000)")
    # No thread holds any state of the first lookup when the later pipelines start.
    sql.start("""WITH first AS MATERIALIZED (SELECT pause(max(lookup('a', 't'))) AS v FROM range(2))
        SELECT DISTINCT first.v, lookup(k || first.v[:0], 't'), lookup_version('t'),
               lookup_keys(first.v, 't'), rows.v
        FROM first, events, lookup_rows('t') rows""")
    new = swap("new")
    both = "lookup('a', 't'), lookup_version('t')"
    assert sql.row(both, "second") == ["new", new]
    assert sql.resume() == [["old", "old", old, ["a"], "old"]]
    assert sql.row(both) == ["new", new]


def test_a_running_query_outlives_the_daemon(open_host, daemon):
    sql = open_host(LOOKUP_URL=daemon.url)
    sql("CREATE TABLE events AS SELECT '0003' AS k FROM range(500000)")
    sql.start("""WITH first AS MATERIALIZED (SELECT pause(max(lookup('0003', 't'))) v FROM range(2))
        SELECT count(*) FROM first, events WHERE lookup(k || v[:0], 't') = v""")
    daemon.kill()
    assert sql.resume() == [[500000]]


def test_each_run_of_a_prepared_statement_takes_the_new_version(sql, swap):
    swap("1st")
    sql("PREPARE constant AS SELECT lookup('a', 't'), (SELECT v FROM lookup_rows('t'))")
    sql("PREPARE varying AS SELECT lookup($1, 't'), lookup($1, $2)")
    for value in ("2nd", "3rd"):
        swap(value)
        assert sql("EXECUTE constant") == sql("EXECUTE constant") == [[value, value]]
    for value in ("4th", "5th"):
        swap(value)
        assert sql("EXECUTE varying('a', 't')") == [[value, value]]
    sql("BEGIN")
    for value in ("6th", "7th"):
        swap(value)
        assert sql.row("lookup('a', 't')") == [value]


def test_a_prepared_scan_refuses_columns_that_no_longer_fit(sql, swap):
    swap(1)
    sql("PREPARE scan AS SELECT v FROM lookup_rows('t')")
    swap(1.5)
    with pytest.raises(Failed, match='column "v" of t .* prepare it again'):
        sql("EXECUTE scan")
    swap(2)
    assert sql("EXECUTE scan") == [[2]]


def test_a_query_can_be_interrupted(sql):
    sql.start("""SELECT count(lookup(n, 't')) FROM range(1000000000000) r(n)
                 WHERE n <> 5000 OR pause(n::VARCHAR) = ''""")
    sql(None)
    with pytest.raises(Failed, match="(?i)interrupt"):
        sql.resume()
    assert sql.row("lookup('0003', 't')") == ["Root Beer"]


def test_errors_name_their_cause_and_the_connection_goes_on(sql, daemon):
    for call, cause in {
        "lookup('x', 'nope')": "table_not_found", "lookup_version('')": "table's name",
        "lookup('x', 't' || chr(0))": "table's name",
        "lookup_column('a', 'typed', 'nope')": "nope",
        "lookup([['a']], 't')": "a key must be", "lookup({'a': 1}, 't')": "a key must be",
        "lookup_at('a', true, 't')": "the point must be", "* FROM lookup_rows('nope')": "nope",
        "* FROM lookup_rows(NULL)": "not NULL", "lookup([1]::INT[1], 't')": "an array to",
    }.items():
        with pytest.raises(Failed, match=f"lookupd: .*{cause}"):
            sql.row(call)
        assert sql.row("lookup('0003', 't')") == ["Root Beer"]


def test_settings_can_be_mended_without_a_restart(open_host, start_daemon, tmp_path):
    token_file = replace_file(tmp_path / "token", "a-token-for-reading")
    daemon = start_daemon({"t": {"map": SKUS}}, token_file="token")
    sql = open_host(LOOKUP_URL=f"unix:{tmp_path}/absent")
    for cause, variables in (("absent", {"LOOKUP_URL": daemon.url}),
                             ("unauthorized", {"LOOKUP_TOKEN": "a-wrong-token"}),
                             ("unauthorized", {"LOOKUP_TOKEN": "",
                                               "LOOKUP_TOKEN_FILE": str(token_file)})):
        with pytest.raises(Failed, match=cause):
            sql.row("lookup('0003', 't')")
        sql(variables, "environment")
    assert sql.row("lookup('0003', 't')") == ["Root Beer"]
