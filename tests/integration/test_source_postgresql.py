import socket
import subprocess
import urllib.parse

import pytest

from support.daemon import replace_file, wait_until

PASSWORD = "hunter2 ?#@/%"


class Database:
    def __init__(self, postgres):
        self.server = postgres
        self.name = postgres.new_database()
        self.sql("CREATE TABLE ads (id int, name text); INSERT INTO ads VALUES (1, 'a'), (2, 'b')")

    def sql(self, script):
        return self.server.sql(script, self.name)

    def table(self, query="SELECT * FROM ads", **settings):
        return {"source": self.server.url(self.name), "query": query, "key": "id",
                "value": "name", "poll": "200ms", **settings}

    def queries_running(self, part):
        return int(self.sql("SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND "
                            f"application_name = 'lookupd' AND query LIKE '%{part}%'")[0])


@pytest.fixture
def database(postgres):
    return Database(postgres)


def test_values_keep_their_types(start_daemon, database):
    query = r"""SELECT 9007199254740993 AS id, 1.10 AS price, true AS flag, NULL AS nothing,
                ARRAY[[1, 2], [3, NULL]] AS grid, E'{"a":\n[1]}'::json AS json, E'é"\n' AS text,
                'NaN'::float AS nan, '2024-07-07 12:00+02'::timestamptz AS moment -- the end
                ;  """
    daemon = start_daemon({"t": database.table(query, value=None)})
    assert daemon.get("/v1/lookup/t/9007199254740993").text.strip() == (
        '{"price":1.10,"flag":true,"nothing":null,"grid":[[1,2],[3,null]],"json":{"a":[1]},'
        '"text":"é\\"\\n","nan":"NaN","moment":"2024-07-07T10:00:00+00:00"}')


def test_the_version_covers_the_rows_in_any_order(start_daemon, database):
    daemon = start_daemon({"up": database.table("SELECT * FROM ads ORDER BY id"),
                           "down": database.table("SELECT * FROM ads ORDER BY id DESC")})
    first = daemon.status("up")["version"]
    assert daemon.status("down")["version"] == first
    database.sql("UPDATE ads SET name = 'c' WHERE id = 1")
    daemon.wait_for_value("up", "1", "c")
    assert daemon.status("up")["version"] != first


def test_an_unchanged_change_query_skips_the_reload_also_after_a_restart(start_daemon, database):
    database.sql("CREATE TABLE stamp AS SELECT 1 AS n")
    daemon = start_daemon({"t": database.table(change_query="SELECT n FROM stamp;")})
    database.sql("UPDATE ads SET name = 'c'")
    daemon.reload("t")
    assert daemon.lookup("t", "1") == "a"
    assert daemon.restart().lookup("t", "1") == "a"
    database.sql("UPDATE stamp SET n = 2")
    daemon.wait_for_value("t", "1", "c")


def test_a_change_that_change_query_misses_is_read_in_the_end(start_daemon, database):
    daemon = start_daemon({"t": database.table(change_query="SELECT 1", reread_after="500ms")})
    database.sql("UPDATE ads SET name = 'c'")
    daemon.wait_for_value("t", "1", "c")


def test_a_transaction_that_commits_after_a_later_one_is_not_missed(start_daemon, database):
    database.sql("ALTER TABLE ads ADD updated_at timestamptz DEFAULT now()")
    update = "UPDATE ads SET name = 'c', updated_at = now() WHERE id = "
    daemon = start_daemon({
        "time": database.table(change_query="SELECT max(updated_at), count(*) FROM ads"),
        "xmin": database.table(change_query="SELECT sum(xmin::text::bigint), count(*) FROM ads")})
    with subprocess.Popen(database.server.psql_command(database.name), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as slow:
        print(f"BEGIN; {update} 1 RETURNING 'done';", file=slow.stdin, flush=True)
        assert slow.stdout.readline() == "done\n"
        database.sql(f"{update} 2")
        daemon.wait_for_value("time", "2", "c")
        print("COMMIT;", file=slow.stdin)
    daemon.wait_for_value("time", "1", "c")
    daemon.wait_for_value("xmin", "1", "c")


@pytest.mark.parametrize("query, said", [
    ("DELETE FROM ads RETURNING *", "PostgreSQL says"),
    ("SELECT * FROM ads) x; COMMIT; DELETE FROM ads; SELECT (1", "multiple commands"),
    ("SELECT wipe() AS id", "read-only"),
    ("SELECT * FROM absent", '"absent" does not exist'),
    ("SELECT id, 1 / (2 - id) AS name FROM ads", "division by zero"),
    ("SELECT 1 AS id, name FROM ads", "on_duplicate"),
])
def test_a_bad_query_changes_and_serves_nothing(start_daemon, database, query, said):
    database.sql("CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM ads; SELECT 1' LANGUAGE sql")
    status = start_daemon({"t": database.table(query)}).status("t")
    assert status["state"] == "failed"
    assert said in status["error"]["message"]
    assert database.sql("SELECT count(*) FROM ads") == ["2"]


def test_a_restart_in_mid_load_keeps_the_last_version(start_daemon, database):
    # Rows stream until one waits for the lock, which the restart then takes away.
    query = ("SELECT id, name FROM ads "
             "WHERE id < 90000 OR pg_advisory_xact_lock_shared(7) IS NOT NULL")
    daemon = start_daemon({"t": database.table(query, change_query="SELECT count(*) FROM ads")})
    with subprocess.Popen(database.server.psql_command(database.name), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as holder:
        print("SELECT 'locked', pg_advisory_lock(7);", file=holder.stdin, flush=True)
        assert holder.stdout.readline().startswith("locked")
        database.sql("INSERT INTO ads SELECT n, 'new' FROM generate_series(3, 100000) n")
        daemon.wait_for_status("t", lambda status: (status["progress"] or {}).get("lines"))
        database.server.stop()
    try:
        daemon.wait_for_status("t", lambda status: status["state"] == "stale")
        assert daemon.batch("t", ["1", "3"]) == ["a", None]
    finally:
        database.server.start()
    daemon.wait_for_status("t", lambda status: status["rows"] == 100000 and not status["error"])


def test_a_stalled_query_times_out_and_ends_on_the_server(start_daemon, database):
    table = database.table("SELECT 1 AS id, pg_sleep(600) AS name", stall_timeout="300ms")
    daemon = start_daemon({"t": table})
    assert "stall_timeout" in daemon.status("t")["error"]["message"]
    daemon.stop()
    wait_until(lambda: database.queries_running("pg_sleep(600)") == 0)


def test_a_silent_server_times_out(start_daemon):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        source = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/db"
        daemon = start_daemon({"t": {"source": source, "query": "SELECT 1", "key": "id",
                                     "connect_timeout": "100ms"}})
        assert "connect_timeout" in daemon.status("t")["error"]["message"]


@pytest.mark.parametrize("accepts", [True, False])
def test_a_host_that_does_not_answer_gives_way_to_the_next(start_daemon, database, accepts):
    with socket.create_server(("127.0.0.1", 0), backlog=9 if accepts else 0) as silent, \
            socket.create_connection(silent.getsockname()):  # which fills a backlog of 0
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        source = database.server.url(database.name).replace("@", f"@{host},")
        daemon = start_daemon({
            "setting": database.table(source=source, connect_timeout="500ms"),
            "url": database.table(source=source + "?connect_timeout=1", connect_timeout="1h"),
            "alone": database.table(source=f"postgresql://{host}/db", connect_timeout="100ms")})
        daemon.wait_for_value("setting", "1", "a")
        daemon.wait_for_value("url", "1", "a")
        assert "connect_timeout" in daemon.status("alone")["error"]["message"]


def test_polls_through_pgbouncer_keep_its_server_connection(start_daemon, database):
    backends = ("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND "
                "backend_type = 'client backend' AND application_name <> 'psql'")
    with database.server.pooler() as port:
        source = f"postgresql://admin@127.0.0.1:{port}/{database.name}"
        daemon = start_daemon({
            "same": database.table(source=source, change_query="SELECT 1", poll="1h"),
            "bad": database.table("SELECT * FROM absent", source=source, poll="1h")})
        first = database.sql(backends)
        assert daemon.reload("same")["rows"] == 2
        assert "absent" in daemon.reload("bad")["error"]["message"]
        assert len(first) == 1 and database.sql(backends) == first


def test_passwords_work_and_show_nowhere(start_daemon, database, tmp_path):
    user = database.name
    database.sql(f"CREATE USER {user} PASSWORD '{PASSWORD}'; GRANT SELECT ON ads TO {user}")
    coded = urllib.parse.quote(PASSWORD, safe="")
    replace_file(tmp_path / "password", PASSWORD + "\n")
    url = database.server.url
    daemon = start_daemon({
        "file": database.table(source=url(user, user), password_file="password"),
        "login": database.table(source=url(user, f"{user}:{coded}")),
        "parameter": database.table(source=f"{url(user, user)}?password={coded}"),
        "wrong": database.table(source=url(user, f"{user}:hunter2?#x")),
    })
    assert [daemon.lookup(name, "1") for name in ("file", "login", "parameter")] == ["a"] * 3
    assert daemon.status("wrong")["error"]["code"] == "source_forbidden"
    daemon.assert_keeps_secret("hunter2")


def test_a_table_defined_over_http_sets_no_connection_parameter(start_daemon, database):
    table = database.table()
    daemon = start_daemon({}, allow_sources=[table["source"]])
    daemon.admin("PUT", "/v1/tables/t", table).ok()
    daemon.wait_for_value("t", "1", "a")
    for suffix in ("?dbname=postgres", "0"):
        other = {**table, "source": table["source"] + suffix}
        assert daemon.admin("PUT", "/v1/tables/u", other).status == 403
