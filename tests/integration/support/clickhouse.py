"""A current ClickHouse, embedded in a process of its own. It listens on nothing.

    with ClickHouse(folder) as clickhouse:
        assert clickhouse.sql("SELECT 1, 'a'") == [[1, "a"]]

Run as a program, this file is that process: a line of JSON in, a line of JSON out.
"""
import ctypes
import functools
import json
import pathlib
import subprocess
import sys

SCRIPT = pathlib.Path(__file__).resolve().parents[3] / "scripts/clickhouse-library"


@functools.lru_cache(maxsize=None)
def clickhouse_library():
    """The library's path, or None where it cannot be installed."""
    found = subprocess.run([SCRIPT], stdout=subprocess.PIPE, text=True)
    return found.stdout.strip() if found.returncode == 0 else None


class ClickHouse:
    """`start` stands in for subprocess.Popen. `seconds` is how long the last statement took."""

    def __init__(self, folder, *options, start=subprocess.Popen):
        self.seconds = None
        self.process = start([sys.executable, "-I", __file__, clickhouse_library(),
                              f"--path={folder}/data", *options],
                             cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def sql(self, statement):
        """The rows, as lists."""
        print(json.dumps(statement), file=self.process.stdin, flush=True)
        error, rows, self.seconds = json.loads(self.process.stdout.readline())
        assert not error, error
        return [json.loads(row) for row in rows.split("\n") if row]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


def serve(path, *options):
    library = ctypes.CDLL(path)

    def call(name, result_type, *arguments):
        function = getattr(library, f"chdb_{name}")
        function.restype = result_type
        return function(*arguments)

    words = [word.encode() for word in ("clickhouse", *options)]
    connection = call("connect", ctypes.POINTER(ctypes.c_void_p), len(words),
                      (ctypes.c_char_p * len(words))(*words))
    for line in sys.stdin:
        result = ctypes.c_void_p(call("query", ctypes.c_void_p, ctypes.c_void_p(connection[0]),
                                      json.loads(line).encode(), b"JSONCompactEachRow"))
        error = call("result_error", ctypes.c_char_p, result) or b""
        rows = ctypes.string_at(call("result_buffer", ctypes.c_void_p, result),
                                call("result_length", ctypes.c_size_t, result))
        print(json.dumps([error.decode(errors="replace"), rows.decode(),
                          call("result_elapsed", ctypes.c_double, result)]), flush=True)
        call("destroy_query_result", None, result)


if __name__ == "__main__":
    serve(*sys.argv[1:])
