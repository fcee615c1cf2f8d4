"""The extension, inside a real PostgreSQL."""
import json
import re
import shutil
import subprocess

import pytest

from support.client import BASKETS, ITEM_COUNTS, NAMED_BASKETS, SKUS, upload
from support.daemon import BUILD, DEADLINE, ROOT, need, replace_file, wait_until

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def database(postgres):
    """Debian's server finds extensions under `extension_destdir`, so nothing is installed."""
    need((BUILD / "postgresql/lookupd.so").exists(),
         "the extension is not built: apt install postgresql-server-dev-all; make postgresql")
    destination = postgres.folder / "extension"
    libraries, shared = (f"{destination}{folder}" for folder in subprocess.check_output(
        ["pg_config", "--pkglibdir", "--sharedir"], text=True).splitlines())
    shutil.copytree(BUILD / "postgresql", libraries, dirs_exist_ok=True)
    shutil.copytree(ROOT / "client/engines/postgresql", f"{shared}/extension", dirs_exist_ok=True)
    subprocess.run(["chmod", "-R", "a+rX", destination], check=True)
    name = postgres.new_database()
    postgres.sql(f"ALTER DATABASE {name} SET extension_destdir = '{destination}'")
    postgres.sql("CREATE EXTENSION lookupd", name)
    return name


@pytest.fixture
def daemon(start_daemon, tmp_path):
    return start_daemon({"t": upload(tmp_path, SKUS | {"null": None, "é": [1.5], "nul": "\0"}),
                         "sku": {"map": SKUS}})


@pytest.fixture
def sql(postgres, database, daemon):
    return lambda script: postgres.sql(f"SET lookupd.url = '{daemon.url}'; {script}", database)


def test_baskets(sql):
    rows = ", ".join(f"({n}, ARRAY{basket})" for n, basket in enumerate(BASKETS))
    sales = f"WITH sales (n, basket) AS (VALUES {rows}) "
    named = sql(sales + "SELECT to_json(lookup(basket, 'sku')) FROM sales ORDER BY n")
    assert [json.loads(line) for line in named] == NAMED_BASKETS
    for query in ("SELECT lookup(sku, 'sku'), count(*) FROM sales, unnest(basket) sku",
                  "SELECT item, count(*) FROM sales, unnest(lookup(basket, 'sku')) item",
                  "SELECT value, count(*) FROM sales, unnest(basket) sku "
                  "JOIN lookup_rows('sku') ON key = sku"):
        assert sql(f"{sales} {query} GROUP BY 1 ORDER BY 2 DESC, 1") == [
            f"{name}|{count}" for name, count in ITEM_COUNTS]


def test_misses_nulls_and_shapes(sql):
    assert sql("""\\pset null ~
        SELECT lookup('x', 't'), lookup('x', 't', 'd'), lookup('null', 't', 'd'), lookup('é', 't'),
               lookup(NULL, 't', 'd'), lookup('0003', 't', NULL), lookup('0003', NULL, 'd');
        SELECT lookup('[2:3][1:2]={{0003,x},{NULL,null}}'::text[], 't', 'd'),
               lookup('{}'::text[], 't'), lookup(NULL::text[], 't', 'd');
        SELECT value FROM lookup_rows('t', 'id') WHERE key = 'é';""") == [
        "~|d|~|[1.5]|~|Root Beer|~", '[2:3][1:2]={{"Root Beer",d},{NULL,NULL}}|{}|~', "é"]


def test_errors_are_errors_and_the_session_goes_on(sql):
    for call, cause in (("lookup('x', 'nope')", "table_not_found"), ("lookup('nul', 't')", "0x00"),
                        ("lookup_rows('t')", "0x00"), ("lookup_rows('t', 'nope')", "nope")):
        message, after = sql(f"""\\set ON_ERROR_STOP 0
            SELECT {call};
            \\echo :LAST_ERROR_MESSAGE
            SELECT lookup('0003', 't');""")
        assert cause in message and after == "Root Beer"


def test_repeated_keys_are_asked_once_within_bounded_memory(sql, daemon):
    assert sql("SELECT count(lookup('000' || n % 3, 't')) FROM generate_series(1, 9000) n") == [
        "6000"]
    assert daemon.status("t")["lookups"] == 3
    assert sql("""SET work_mem = '64kB';
        SELECT count(DISTINCT lookup(ARRAY[repeat('x', 500) || n, '0003'], 't')),
               max((SELECT sum(total_bytes) FROM pg_backend_memory_contexts
                    WHERE name LIKE 'lookupd%' AND n % 500 = 0)) < 400000
        FROM generate_series(1, 1500) n""") == ["1|t"]


def test_a_statement_or_cursor_keeps_one_version(postgres, database, daemon, tmp_path, converse):
    def swap(value):
        upload(tmp_path, {"a": value, "b": value})
        daemon.wait_for_value("t", "a", value)

    swap("old")
    session, locker = (converse(*postgres.psql_command(database)) for _ in range(2))
    locker.say("SELECT pg_advisory_lock(1);")
    assert session.say(f"""SET lookupd.url = '{daemon.url}'; BEGIN;
        CREATE FUNCTION looped() RETURNS text LANGUAGE plpgsql AS $$ DECLARE v text;
            BEGIN FOR v IN SELECT lookup('b', 't') LOOP END LOOP; RETURN v; END $$;
        DECLARE c CURSOR FOR SELECT lookup(k, 't') FROM unnest('{{a,b}}'::text[]) k;
        FETCH c;""") == "old"
    session.process.stdin.write(b"""SELECT lookup('a', 't'), pg_advisory_lock(1), looped(),
        (SELECT max(value) FROM lookup_rows('t')) \\; SELECT lookup('b', 't');\n""")
    wait_until(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted", database))
    swap("new")
    locker.end()
    session.process.stdin.write(b"FETCH c; SELECT lookup_version('t');\n")
    assert session.end() == (0, f"old||old|old\nnew\nold\n{daemon.status('t')['version']}\n", "")


def test_a_waiting_lookup_can_be_cancelled(sql, scripted_server):
    scripted_server.replies = [None]
    with pytest.raises(AssertionError, match="statement timeout"):
        sql(f"""SET lookupd.url = '{scripted_server.url}'; SET lookupd.timeout = '{2 * DEADLINE}s';
            SET statement_timeout = '200ms'; SELECT lookup('a', 't')""")


def test_only_a_superuser_sets_the_address(sql):
    for setting in ("url", "token_file", "ca_file", "cert_file", "key_file"):
        with pytest.raises(AssertionError, match="permission denied to set parameter"):
            sql(f"SELECT lookup('a', 't'); SET ROLE pg_monitor; SET lookupd.{setting} = 'x'")


def test_a_role_needs_a_grant(sql):
    """Each script runs in a transaction that is never committed."""
    def callable_by_others(script):
        return sql(f"""BEGIN; {script}; SELECT count(*) FROM pg_proc WHERE probin LIKE '%lookupd'
                       AND has_function_privilege('pg_monitor', oid, 'EXECUTE')""")

    grant = re.search(r"GRANT EXECUTE.*?TO ", (ROOT / "docs/postgresql.md").read_text(),
                      re.DOTALL)[0] + "pg_monitor"
    call = "SET ROLE pg_monitor; SELECT lookup('0003', 't')"
    with pytest.raises(AssertionError, match="permission denied for function lookup"):
        sql(call)
    assert callable_by_others("") == ["0"]
    assert callable_by_others(grant) == ["6"]
    assert sql(f"BEGIN; {grant}; {call}") == ["Root Beer"]

    first = "DROP EXTENSION lookupd; CREATE EXTENSION lookupd VERSION '1'"
    assert sql(f"BEGIN; {first}; {call}") == ["Root Beer"]
    assert callable_by_others(f"{first}; ALTER EXTENSION lookupd UPDATE") == ["0"]
    assert callable_by_others(f"{first}; {grant}; ALTER EXTENSION lookupd UPDATE") == ["6"]


def test_a_token(postgres, sql, start_daemon):
    token = replace_file(postgres.folder / "token", "read-token-for-tests")
    token.chmod(0o644)
    guarded = start_daemon({"t": {"map": SKUS}}, token_file=str(token))
    assert sql(f"""SET lookupd.url = '{guarded.url}'; SET lookupd.token_file = '{token}';
        SELECT lookup('0003', 't')""") == ["Root Beer"]


def test_tls(postgres, sql, start_tls, certificate):
    ca_file = replace_file(postgres.folder / "ca.pem", certificate.path.read_text())
    ca_file.chmod(0o644)
    connect = f"SET lookupd.url = '{start_tls().tls_url}'"
    with pytest.raises(AssertionError, match="CA file"):
        sql(f"{connect}; SELECT lookup('0002', 'sku')")
    assert sql(f"{connect}; SET lookupd.ca_file = '{ca_file}'; SELECT lookup('0002', 'sku')") == [
        "Red Herring"]
