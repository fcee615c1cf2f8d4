"""The extension, inside a real PostgreSQL."""
import json
import re
import subprocess

import pytest

from support.client import BASKETS, ITEM_COUNTS, NAMED_BASKETS, SKUS, upload
from support.daemon import BUILD, DEADLINE, ROOT, need, replace_file, wait_until

pytestmark = pytest.mark.unsanitized

MANUAL = (ROOT / "docs/postgresql.md").read_text()
BOTH_WAYS = pytest.mark.parametrize("share_tables", [True, False], ids=["in process", "HTTP"])
PARALLEL = "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;"
IN_WORKERS = f"{PARALLEL} SET parallel_leader_participation = off;"
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@pytest.fixture(scope="module")
def database(postgres):
    need((BUILD / "postgresql/lookupd.so").exists(),
         "the extension is not built: apt install postgresql-server-dev-all; make postgresql")
    name = postgres.database_with_extension()
    postgres.sql("""
        CREATE TABLE events WITH (parallel_workers = 2) AS
            SELECT n, 't' AS name FROM generate_series(1, 20000) n;
        CREATE FUNCTION wrapped(k text) RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE
            AS $$ BEGIN RETURN lookup(k, 't'); END $$;
        CREATE FUNCTION pause() RETURNS text LANGUAGE plpgsql PARALLEL SAFE
            AS $$ BEGIN PERFORM FROM gate; RETURN ''; END $$;
        CREATE TABLE gate ()""", name)
    return name


@pytest.fixture
def share_tables():
    return True


@pytest.fixture
def daemon(start_daemon, tmp_path, share_tables):
    replace_file(tmp_path / "things.csv", f"id,name,tier\n5,five,gold\n-{2 ** 63},least,\n"
                 f"{UUID},uuid,gold\n10.0.200.255,four,x\n2001:db8::1,six,x\n7,five,é\n")
    return start_daemon({
        "t": upload(tmp_path, SKUS | {"null": None, "é": [1.5], "nul": "\0"}),
        "sku": {"map": SKUS}, "sizes": {"map": {"a": 5}, "reverse": True},
        "things": {"source": "things.csv", "key": "id", "value": "name", "reverse": True},
    }, share_tables=share_tables)


@pytest.fixture
def swap(daemon, tmp_path):
    def serve(value):
        upload(tmp_path, {"a": value, "b": value})
        daemon.wait_for_value("t", "a", value)

    serve("old")
    return serve


@pytest.fixture
def across_a_swap(postgres, database, daemon, swap, converse):
    """Runs a script. While that waits in pause(), the values of t go from `old` to `new`."""
    def run(script, waiting=1):
        session, locker = (converse(*postgres.psql_command(database)) for _ in range(2))
        locker.say("BEGIN; LOCK gate; SELECT 1;")
        session.process.stdin.write(f"SET lookupd.url = '{daemon.url}'; {script};\n".encode())
        wait_until(lambda: session.process.poll() is not None
                   or len(postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted")) >= waiting)
        swap("new")
        locker.end()
        status, printed, errors = session.end()
        assert (status, errors) == (0, "")
        return printed.splitlines()

    return run


@pytest.fixture
def sql(postgres, database, daemon):
    return lambda script: postgres.sql(f"SET lookupd.url = '{daemon.url}'; {script}", database)


@BOTH_WAYS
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


@BOTH_WAYS
def test_misses_nulls_and_shapes(sql):
    assert sql("""\\pset null ~
        SELECT lookup('x', 't'), lookup('x', 't', 'd'), lookup('null', 't', 'd'), lookup('é', 't'),
               lookup(NULL, 't', 'd'), lookup('0003', 't', NULL), lookup('0003', NULL, 'd');
        SELECT lookup('[2:3][1:2]={{0003,x},{NULL,null}}'::text[], 't', 'd'),
               lookup('{}'::text[], 't'), lookup(NULL::text[], 't', 'd');
        SELECT value FROM lookup_rows('t', 'id') WHERE key = 'é';""") == [
        "~|d|~|[1.5]|~|Root Beer|~", '[2:3][1:2]={{"Root Beer",d},{NULL,NULL}}|{}|~', "é"]


@BOTH_WAYS
def test_errors_are_errors_and_the_session_goes_on(sql):
    for call, cause in (("lookup('x', 'nope')", "table_not_found"), ("lookup('nul', 't')", "0x00"),
                        ("lookup_rows('t')", "0x00"), ("lookup_rows('t', 'nope')", "nope"),
                        ("lookup_column('x', 't', 'nope')", "nope"),
                        ("lookup_keys('x', 't')", "reverse"),
                        ("* FROM lookup_rows('nope')", "table_not_found")):
        message, after = sql(f"""\\set ON_ERROR_STOP 0
            SELECT {call};
            \\echo :LAST_ERROR_MESSAGE
            SELECT lookup('0003', 't');""")
        assert cause in message and after == "Root Beer"


@BOTH_WAYS
def test_every_type_of_key(sql):
    keys = {"5::int2": "five", "5": "five", "5::int8": "five", "'5'::varchar": "five",
            f"'-{2 ** 63}'::int8": "least", f"'{UUID.upper()}'::uuid": "uuid", "6": "d",
            "'10.0.200.255'::inet": "four", "'10.0.200.255/8'::inet": "four",
            "'10.0.200.255'::cidr": "four", "'2001:0DB8:0::1'::inet": "six"}
    assert sql("".join(f"""SELECT lookup({key}, 'things', 'd'),
        lookup(ARRAY[{key}, NULL, {key}], 'things', 'd'),
        lookup_column({key}, 'things', 'name', 'd'),
        lookup_column(ARRAY[{key}], 'things', 'name', 'd');""" for key in keys)) == [
        f"{name}|{{{name},NULL,{name}}}|{name}|{{{name}}}" for name in keys.values()]


@BOTH_WAYS
def test_columns_and_reverse_lookups(sql):
    assert sql("""\\pset null ~
        SELECT lookup(7, 'things'), lookup_column(7, 'things', 'tier'), lookup(NULL::int, 't', 'd'),
               lookup_column('6', 'things', 'tier'), lookup_column('7', 'things', NULL, 'd');
        SELECT ARRAY(SELECT unnest(lookup_keys('five', 'things')) ORDER BY 1),
               lookup_keys('none', 'things'), lookup_keys(NULL, 'things'), lookup_keys(5, 'sizes');
        """) == ["five|é|~|~|~", "{5,7}|{}|~|{a}"]


@BOTH_WAYS
def test_points_and_addresses(postgres, database, start_daemon, tmp_path, share_tables):
    def table(name, text, **settings):
        path = replace_file(tmp_path / f"{name}.csv", text)
        return {"source": str(path), "value": "v", **settings}

    daemon = start_daemon({
        "prices": table("prices", "id,since,v,note\n1,2026-01-01,old,a\n1,2026-03-02,new,b\n",
                        key="id", range={"from": "since", "type": "time"}),
        "rates": table("rates", "id,least,v\n1,0,light\n1,2.5,heavy\n",
                       key="id", range={"from": "least", "type": "number"}),
        "networks": table("networks", "id,v\n10.0.0.0/8,ten\n2001:db8::/32,six\n",
                          key="id", key_type="ip"),
    }, share_tables=share_tables)
    calls = {
        "lookup_at('1', '2026-03-01', 'prices')": "old",
        "lookup_at(1, date '2026-03-02', 'prices')": "new",
        "lookup_at(1, date '2025-12-31', 'prices')": "",
        "lookup_at(1, timestamp '2026-03-02 00:00', 'prices', 'note')": "b",
        "lookup_at(1, timestamptz '2026-03-02 08:59:59.999999', 'prices')": "old",
        "lookup_at(1, timestamptz '2026-03-02 09:00', 'prices')": "new",
        "lookup_at(1, NULL::date, 'prices')": "",
        "lookup_at(ARRAY[2, NULL, 1], '2026-03-02'::varchar, 'prices')": "{NULL,NULL,new}",
        "lookup_at(1, 2, 'rates')": "light",
        "lookup_at('1', 2.50, 'rates')": "heavy",
        "lookup_at('1', 1e20::float8, 'rates')": "heavy",
        "lookup('{10.1.2.3,11.0.0.0,2001:db8::5,::ffff:10.0.0.1}'::inet[], 'networks')":
            "{ten,NULL,six,ten}",
    }
    [row] = postgres.sql(f"""SET lookupd.url = '{daemon.url}'; SET DateStyle = 'SQL, DMY';
        SET TimeZone = 'Asia/Tokyo'; SELECT {", ".join(calls)}""", database)
    assert dict(zip(calls, row.split("|"))) == calls


@BOTH_WAYS
def test_a_long_array(sql):
    assert sql("""SELECT array_positions(lookup(array_agg(n % 20000), 'things'), 'five')
                  FROM generate_series(1, 40006) n""") == ["{5,7,20005,20007,40005}"]


def test_another_encoding(postgres, database, daemon):
    postgres.sql("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    assert postgres.sql(f"""SET client_encoding = UTF8; SET lookupd.url = '{daemon.url}';
        SET extension_destdir = '{postgres.folder}/extension'; CREATE EXTENSION lookupd;
        SELECT lookup('é', 't'), lookup_column(7, 'things', 'tier'),
               octet_length(lookup_column(7, 'things', 'tier'))""", "latin") == ["[1.5]|é|1"]


@BOTH_WAYS
def test_the_planner_knows_the_row_count(sql):
    plans = sql("""EXPLAIN SELECT * FROM lookup_rows('sku');
                   EXPLAIN SELECT * FROM lookup_rows("column" => 'id', "table" => lower('T'));
                   EXPLAIN SELECT * FROM lookup_rows('nope')""")
    assert re.findall(r"rows=(\d+)", "".join(plans)) == ["6", "9", "1000"]


@BOTH_WAYS
def test_errors_leak_nothing(sql):
    round_and_usage = """DO $$ DECLARE call text; BEGIN FOR n IN 1..100 LOOP
            FOREACH call IN ARRAY ARRAY['lookup(''nul'', ''t'')', 'lookup(1, ''nope'')',
                                        'lookup_rows(''t'')', 'lookup_keys(1, ''t'')'] LOOP
                BEGIN EXECUTE 'SELECT ' || call; EXCEPTION WHEN OTHERS THEN NULL; END;
            END LOOP; END LOOP; END $$;
        SELECT sum(total_bytes), (SELECT count(*) FROM pg_ls_dir('/proc/self/fd') fd
                                  WHERE NOT (pg_stat_file('/proc/self/fd/' || fd, true)).isdir)
        FROM pg_backend_memory_contexts;"""
    *_, before, after = ([*map(int, line.split("|"))] for line in sql(round_and_usage * 3))
    assert after[0] <= before[0] and after[1] <= before[1] + 1


@pytest.mark.parametrize("share_tables", [False])
def test_repeated_keys_are_asked_once_within_bounded_memory(sql, daemon):
    assert sql("SELECT count(lookup('000' || n % 3, 't')) FROM generate_series(1, 9000) n") == [
        "6000"]
    assert daemon.status("t")["lookups"] == 3
    assert sql("""SET work_mem = '64kB';
        SELECT count(DISTINCT lookup(ARRAY[repeat('x', 500) || n, '0003'], 't')),
               max((SELECT sum(total_bytes) FROM pg_backend_memory_contexts
                    WHERE name LIKE 'lookupd%' AND n % 500 = 0)) < 400000
        FROM generate_series(1, 1500) n""") == ["1|t"]


def test_a_statement_or_cursor_keeps_one_version(postgres, database, daemon, swap, converse):
    session, locker = (converse(*postgres.psql_command(database)) for _ in range(2))
    locker.say("SELECT pg_advisory_lock(1);")
    assert session.say(f"""SET lookupd.url = '{daemon.url}'; BEGIN;
        CREATE FUNCTION looped() RETURNS text LANGUAGE plpgsql AS $$ DECLARE v text;
            BEGIN FOR v IN SELECT lookup('b', 't') LOOP END LOOP; RETURN v; END $$;
        DECLARE c CURSOR FOR SELECT lookup(k, 't'), looped() FROM unnest('{{a,b}}'::text[]) k;
        FETCH c;""") == "old|old"
    session.process.stdin.write(b"""SELECT lookup('a', 't'), pg_advisory_lock(1), looped(),
        (SELECT max(value) FROM lookup_rows('t')) \\; SELECT lookup('b', 't');\n""")
    wait_until(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted", database))
    swap("new")
    locker.end()
    session.process.stdin.write(b"FETCH c; SELECT lookup_version('t');\n")
    assert session.end() == (
        0, f"old||old|old\nnew\nold|old\n{daemon.status('t')['version']}\n", "")


def test_lookups_run_in_workers(sql):
    plan = "\n".join(sql(f"""{IN_WORKERS} EXPLAIN (ANALYZE, COSTS OFF)
        SELECT count(*) FROM events WHERE lookup(n, 'things') = 'five'"""))
    assert re.search(r"Workers Launched: 2.*Parallel Seq Scan.*Filter: .*lookup", plan, re.DOTALL)


@BOTH_WAYS
def test_workers_use_the_version_of_their_leader(across_a_swap):
    """They first look a key up after the swap. The next statement is in the same message."""
    count = "SELECT count(*) FROM events WHERE lookup('a', name || pause())"
    assert across_a_swap(f"""{IN_WORKERS}
        {count} = (SELECT lookup('b', 't')) \\; {count} = 'new'""", waiting=2) == ["20000", "20000"]


def test_workers_agree_before_their_leader_has_loaded_the_module(across_a_swap):
    """One worker looks up before the swap. The other, and then the leader, only after it."""
    assert across_a_swap(f"""{IN_WORKERS}
        DO $$ BEGIN
            CREATE TEMP TABLE seen AS SELECT count(*)::text FROM events WHERE 'old' =
                CASE WHEN n = 1 THEN wrapped(chr(96 + n)) || pause()
                     ELSE pause() || wrapped(chr(97 + n % 2)) END;
            INSERT INTO seen VALUES (wrapped('a'));
        END $$;
        TABLE seen; SELECT wrapped('a')""", waiting=2) == ["20000", "old", "new"]


def test_workers_of_a_later_query_in_a_block_keep_its_version(across_a_swap):
    assert across_a_swap(f"""{IN_WORKERS}
        DO $$ BEGIN
            PERFORM lookup('a', 't');
            CREATE TEMP TABLE seen AS SELECT count(*) FROM events
                WHERE lookup(chr(97 + n % 2), name || pause()) = 'old';
        END $$;
        TABLE seen""", waiting=2) == ["20000"]


def test_a_cursor_outlasts_the_daemon_and_a_new_statement_fails(postgres, database, daemon,
                                                                converse):
    session = converse(*postgres.psql_command(database))
    assert session.say(f"""\\set ON_ERROR_STOP 0
        SET lookupd.url = '{daemon.url}'; SET lookupd.retry = 0; BEGIN;
        DECLARE c CURSOR FOR SELECT lookup('000' || n, 'sku') FROM generate_series(2, 3) n;
        FETCH c;""") == "Red Herring"
    daemon.kill()
    assert session.say("FETCH c; COMMIT;") == "Root Beer"
    assert session.say("SELECT lookup('0002', 'sku');\n\\echo :SQLSTATE") == "38000"


def test_a_waiting_lookup_can_be_cancelled(sql, scripted_server):
    scripted_server.replies = [None]
    with pytest.raises(AssertionError, match="statement timeout"):
        sql(f"""SET lookupd.url = '{scripted_server.url}'; SET lookupd.timeout = '{2 * DEADLINE}s';
            SET statement_timeout = '200ms'; SELECT lookup('a', 't')""")


@BOTH_WAYS
def test_a_session_goes_on_after_a_cancelled_scan(postgres, database, start_daemon, tmp_path,
                                                  share_tables):
    daemon = start_daemon({"t": upload(tmp_path, {str(n): "v" for n in range(20000)})},
                          share_tables=share_tables)
    assert postgres.sql(f"""SET lookupd.url = '{daemon.url}'; SELECT lookup(1, 't');
        \\set ON_ERROR_STOP 0
        SET statement_timeout = '100ms';
        SELECT count(*) FROM events, lookup_rows(name || left('', n));
        \\echo :SQLSTATE
        RESET statement_timeout; SELECT lookup(2, 't'), count(*) FROM lookup_rows('t')""",
                        database) == ["v", "57014", "v|20000"]


def test_the_lookups_of_workers_are_counted(sql, daemon):
    assert sql(f"{IN_WORKERS} SELECT count(lookup(n, 'things')) FROM events") == ["2"]
    daemon.wait_for_status("things", lambda status: status["lookups"] == 20000)


def test_the_manual(postgres, start_daemon):
    daemon = start_daemon({"eshop_sku": {"map": SKUS}})
    first = re.search(r"```sql\n(.*?)```", MANUAL, re.DOTALL)[1]
    assert postgres.sql(f"DROP EXTENSION lookupd; SET lookupd.url = '{daemon.url}'; {first}",
                        postgres.database_with_extension()) == [
        "Mug O'Grog", '{"Red Herring",unknown}', "Mug O'Grog|2", "Red Herring|2", "Root Beer|1"]


def test_only_a_superuser_sets_the_address(sql):
    for setting in ("url", "token_file", "ca_file", "cert_file", "key_file"):
        with pytest.raises(AssertionError, match="permission denied to set parameter"):
            sql(f"SELECT lookup('a', 't'); SET ROLE pg_monitor; SET lookupd.{setting} = 'x'")


def test_a_role_needs_a_grant(sql):
    """The grant is never committed."""
    grant = re.search(r"CREATE ROLE.*?TO analysts;", MANUAL, re.DOTALL)[0]
    grant = "BEGIN;" + grant.replace("analysts", "pg_monitor")
    callable_or_not = """SELECT DISTINCT has_function_privilege('pg_monitor', oid, 'EXECUTE')
                         FROM pg_proc WHERE probin LIKE '%lookupd'"""
    call = "SET ROLE pg_monitor; SELECT lookup('0003', 't'), count(*) FROM lookup_rows('sku')"
    with pytest.raises(AssertionError, match="permission denied for function lookup"):
        sql(call)
    assert sql(callable_or_not) == ["f"]
    assert sql(f"{grant} {callable_or_not}; {call}") == ["t", "Root Beer|6"]


def test_an_upgrade_keeps_views_queries_and_grants(postgres, daemon):
    database = postgres.database_with_extension()

    def sql(script):
        return postgres.sql(f"SET lookupd.url = '{daemon.url}'; {script}", database)

    calls = """SELECT lookup('0002', 't') a, lookup('x', 't', 'd') b, lookup(NULL, 't') c,
        lookup(ARRAY['0003'], 't') d, lookup('{x}'::varchar[], 't', 'd') e,
        lookup('0003'::char(4), 't') f, lookup('0003'::name, 't') g, lookup('x'::"char", 't') h,
        lookup(key => '0003', "table" => 't') i, lookup(keys => '{0003}', "table" => 't') j,
        lookup_version('t') > '' k, count(*) FROM lookup_rows('sku')"""
    uses = f"""{calls}; TABLE everything; PREPARE p AS SELECT lookup($1, $2);
               EXECUTE p('0002', 't'); SET ROLE pg_monitor; TABLE everything"""
    functions = """SELECT pg_get_functiondef(oid) FROM pg_proc WHERE probin LIKE '%lookupd'
                   ORDER BY 1"""
    fresh = sql(functions)
    before = sql(f"""DROP EXTENSION lookupd; CREATE EXTENSION lookupd VERSION '1';
        CREATE VIEW everything AS {calls}; GRANT SELECT ON everything TO pg_monitor; {uses}""")
    assert before[0].startswith('Red Herring|d||{"Root Beer"}|{d}|Root Beer')

    grant = re.search(r"SELECT format.*?gexec", MANUAL, re.DOTALL)[0]
    sql(f"ALTER EXTENSION lookupd UPDATE; {grant.replace('lookup_users', 'pg_monitor')}")
    assert sql(uses) == before and sql(functions) == fresh
    assert sql("SET ROLE pg_monitor; SELECT lookup(5, 'things')") == ["five"]
    dump = subprocess.check_output([postgres.programs / "pg_dump", postgres.url(database)],
                                   text=True)
    assert re.search(r'GRANT ALL ON FUNCTION public.lookup\(key text, "table" text\)', dump)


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
