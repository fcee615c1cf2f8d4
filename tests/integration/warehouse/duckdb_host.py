"""One DuckDB database with the extension, driven by lines of JSON.

A request is [connection, SQL] and its answer {"rows": ...} or {"error": ...}. The SQL function
pause(x) gives x. The first time that a query calls it, it answers {"paused": true} and serves other
requests until the line `null`. The request [connection, null] interrupts a query, and
["environment", {NAME: VALUE}] sets variables.
"""
import json
import os
import sys
import threading

import duckdb

database = duckdb.connect(config={"allow_unsigned_extensions": True, "threads": 4,
                                  "autoinstall_known_extensions": False})
connections = {}
pausing = threading.Lock()
may_pause = False


def say(**answer):
    print(json.dumps(answer, default=str), flush=True)


def pause(value):
    global may_pause
    with pausing:
        if may_pause:
            say(paused=True)
            serve()
            may_pause = False
    return value


def serve():
    global may_pause
    while request := json.loads(sys.stdin.readline() or "null"):
        name, sql = request
        if name == "environment":
            os.environ.update(sql)
            say(rows=[])
            continue
        connection = connections.get(name) or connections.setdefault(name, database.cursor())
        may_pause = True
        try:
            say(rows=connection.execute(sql).fetchall() if sql else connection.interrupt())
        except duckdb.Error as error:
            say(error=str(error))


database.load_extension(sys.argv[1])
database.execute("SET enable_progress_bar = false")
database.create_function("pause", pause, ["VARCHAR"], "VARCHAR", side_effects=True)
serve()
