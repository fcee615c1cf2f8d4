"""The Python package, in this process. python/check_frames.py has pandas, Polars and pyarrow."""
import collections
import concurrent.futures
import datetime
import decimal
import importlib
import json
import multiprocessing
import os
import pathlib
import pickle
import random
import signal
import subprocess
import sys
import threading
import uuid

import pytest

from support.client import EXAMPLES, ITEM_COUNTS, NAMED_BASKETS, SKUS, upload
from support.daemon import DEADLINE, free_port, json_lines, need, replace_file
from support.python_package import PACKAGE_PATH, python_environment
from support.warehouse import warehouse_python

pytestmark = pytest.mark.unsanitized

ID = "123e4567-e89b-12d3-a456-426614174000"
GOODS = [{"id": "1", "name": "Mug", "stock": 3, "price": 2.5, "new": True, "tags": ["a"],
          "code": 10**20},
         {"id": "2", "name": "Ünï \"x\"", "stock": -2**63, "price": 4, "new": False, "tags": "b",
          "code": 7},
         {"id": "3", "name": None}]
ODD_KEYS = ["5", "-5", "0.1", "1.50", "true", str(2**64 - 1), str(10**20), ID, "2026-03-01", "",
            "2026-03-01T10:00:00.25Z", "1969-12-31T23:59:59.5", "longer than a short view"]


@pytest.fixture(params=["local", "http"])
def transport(request, monkeypatch):
    if request.param == "http":
        monkeypatch.setenv("LOOKUP_TRANSPORT", "http")
    return request.param


@pytest.fixture
def lookupd(monkeypatch):
    monkeypatch.syspath_prepend(PACKAGE_PATH)
    yield importlib.import_module("lookupd")
    sys.modules["lookupd.pool"]._idle.clear()  # a later daemon may get the same port


@pytest.fixture
def daemon(start_daemon, tmp_path):
    goods = {"source": str(replace_file(tmp_path / "goods.json", json_lines(GOODS))), "key": "id"}
    pairs = replace_file(tmp_path / "pairs.csv", "a,b,v\nUS,5,five\nDE,7,seven\n")
    rates = replace_file(tmp_path / "rates.csv", "n,since,v\n1,2026-01-01,old\n1,2026-03-01,new\n")
    spans = {"source": str(rates), "value": "v", "range": {"from": "since", "type": "time"}}
    return start_daemon({
        "rates": spans | {"key": "n"}, "eras": spans,
        "sku": {"map": SKUS}, "goods": goods | {"value": "name"}, "whole": goods,
        "odd": {"map": {key: f"<{key}>" for key in ODD_KEYS if key}},
        "pairs": {"source": str(pairs), "key": ["a", "b"], "value": "v"},
        "colours": {"map": {"1": "red", "2": "red", "3": "5"}, "reverse": True},
        "many": upload(tmp_path, {str(n): f"v{n}" for n in range(5000)}, "many"),
    }, limits={"keys": 1500})


@pytest.fixture
def client(lookupd, daemon, transport):
    return lookupd.Client(daemon.url)


def test_baskets(client):
    lines = (EXAMPLES / "baskets.jsonl").read_text().splitlines()
    named = client.table("sku").lookup([json.loads(line)["basket"] for line in lines])
    assert named == NAMED_BASKETS
    assert collections.Counter(sum(named, [])) == dict(ITEM_COUNTS)


def test_one_key(client, transport):
    goods = client.table("goods")
    assert goods.is_local == (transport == "local")
    assert (goods["1"], goods[2], goods["3"]) == ("Mug", GOODS[1]["name"], None)
    assert [key in goods for key in ("3", "4", 1.0, None)] == [True, False, True, False]
    assert (goods.get("4"), goods.get(4, 0), goods.get("3", 0)) == (None, 0, None)
    assert goods.get(1, column="stock") == 3
    assert client.table("whole")["1"] == {n: v for n, v in GOODS[0].items() if n != "id"}
    with pytest.raises(KeyError, match="4"):
        goods["4"]


def test_lists(client):
    goods = client.table("goods")
    assert goods.lookup([]) == []
    assert goods.lookup(("1", None, "x", 3), default="?") == ["Mug", None, "?", None]
    assert goods.lookup([[1, [None, 9]], [], 1.0], default=0) == [["Mug", [None, 0]], [], "Mug"]
    for keys in ([1, 9, None, 3], [1.0, 9.0, float("nan"), 3.0]):
        assert goods.lookup(keys, columns=["Stock", "new"], default="?") == [
            {"Stock": 3, "new": True}, "?", None, {"Stock": None, "new": None}]
    assert [goods.lookup([1, 2], column=name) for name in ("stock", "price", "tags", "code")] == [
        [3, -2**63], [2.5, 4], [["a"], "b"], [10**20, 7]]
    assert goods.lookup([1], column="price", as_text=True) == ["2.5"]
    assert client.table("many").lookup(range(4999, -2, -1)) == [
        *(f"v{n}" for n in range(4999, -1, -1)), None]


def test_kinds_of_keys(client):
    moment = datetime.datetime.fromisoformat("2026-03-01T11:00:00.250+01:00")
    keys = {5.0: "5", -5: "-5", 0.1: "0.1", decimal.Decimal("1.50"): "1.50", True: "true",
            10**20: str(10**20), 1e20: str(10**20), uuid.UUID(ID): ID, b"5": "5",
            moment.date(): "2026-03-01", moment: "2026-03-01T10:00:00.25Z"}
    assert client.table("odd").lookup(list(keys)) == [f"<{text}>" for text in keys.values()]
    pairs = client.table("pairs")
    assert pairs.lookup([("US", 5), {"b": 7.0, "a": "DE"}, "US-5", ("US", None), ("x", 1)],
                        default="?") == ["five", "seven", "five", None, "?"]
    assert pairs["DE", 7] == "seven" and ("DE", None) not in pairs


def test_points(client):
    rates, days = client.table("rates"), [datetime.date(2026, 2, 28), "2026-03-01", None, 0]
    for key in ("1", 1.0, (1,)):
        assert rates.lookup([key] * 4, at=days, default="?") == ["old", "new", None, "?"]
    assert rates.lookup([[1, 2], 1], at=days[:2]) == [["old", None], "new"]
    assert rates.get(1, at=datetime.datetime(2026, 2, 1)) == "old"
    assert client.table("eras").lookup(days) == ["old", "new", None, None]
    with pytest.raises(ValueError, match="one for each key"):
        rates.lookup([1], at=days)


def test_numbers_stay_exact(lookupd, start_daemon, tmp_path):
    replace_file(tmp_path / "t.json", '{"id":"a","v":0.12345678901234567890123}')
    daemon = start_daemon({"t": {"source": "t.json", "key": "id", "value": "v"}})
    found = lookupd.Client(daemon.url).table("t")["a"]
    assert found == decimal.Decimal("0.12345678901234567890123")


def test_json_becomes_what_pythons_own_reader_gives(lookupd):
    draw = random.Random(1)

    def value(depth):
        kind = draw.randrange(6 if depth else 4)
        if kind == 0:
            digits = str(draw.randrange(10**draw.randrange(1, 22)))
            return draw.choice(["", "-"]) + digits + draw.choice(
                ["", ".0", f".{draw.randrange(10**7):07}", f".{draw.randrange(99)}", "e-7", "E400"])
        if kind < 4:
            return json.dumps(draw.choice([None, True, False, "", "é\n😀", 'a"b', f"n{depth}"]),
                              ensure_ascii=kind == 1)
        values = [value(depth - 1) for _ in range(draw.randrange(5))]
        names = (json.dumps(draw.choice("nñ\t") + str(draw.randrange(99)),
                            ensure_ascii=False) for _ in values)
        return (f"[{', '.join(values)}]" if kind == 4
                else "{" + ",".join(map(":".join, zip(names, values))) + "}")

    texts = [*(value(4) for _ in range(5000)), "[" * 99 + "-0.0" + "]" * 99, "[Infinity]"]
    decode = lookupd.spelling.decode
    assert repr(lookupd._native.objects_of_json([None, texts], decode)) == repr(
        [None, list(map(decode, texts))])


def test_reverse_and_rows(client):
    colours, many = client.table("colours"), client.table("many")
    assert colours.reverse("red") == ["1", "2"]
    assert colours.reverse(["x", None, 5.0, ["red"]]) == [[], None, ["3"], [["1", "2"]]]
    assert (len(many), many.columns, many.key_columns) == (5000, ["id", "v"], ["id"])
    assert {row["id"]: many[row["id"]] for row in many.rows()} == {
        row["id"]: row["v"] for row in many.rows(["v", "id"])}
    assert sorted(many, key=int) == [str(n) for n in range(5000)]
    assert sorted(client.table("pairs")) == [("DE", "7"), ("US", "5")]


def test_errors(lookupd, client):
    goods = client.table("goods")
    for error, message, call in [
            (lookupd.NoTable, "nothing", lambda: client.table("nothing").lookup([])),
            (lookupd.BadRequest, "colour", lambda: goods.lookup(["1"], column="colour")),
            (lookupd.BadRequest, "colour", lambda: goods.rows(["colour"])),
            (lookupd.VersionGone, "", lambda: client.table("goods", version="0" * 16)["1"]),
            (lookupd.TooLarge, "limits.key", lambda: goods["x" * 100000]),
            (lookupd.Unreachable, "127.0.0.1", lambda: lookupd.Client(
                f"http://127.0.0.1:{free_port()}", retry=0).table("t")["1"]),
            (TypeError, "not one str", lambda: goods.lookup("12")),
            (TypeError, "not one str", lambda: goods.lookup(["1"], columns="name")),
            (TypeError, "cannot be a key", lambda: goods.lookup([object()])),
            (ValueError, "not both", lambda: goods.lookup([], column="a", columns=["a"])),
            (ValueError, "a part for each", lambda: goods["1", "2"])]:
        with pytest.raises(error, match=message or None):
            call()
    assert goods["1"] == "Mug"


def test_tokens(lookupd, start_daemon, tmp_path, monkeypatch):
    token_file = replace_file(tmp_path / "token", "the-first-secret-token")
    daemon = start_daemon({"sku": {"map": SKUS}}, token_file=str(token_file))
    with pytest.raises(lookupd.Denied):
        lookupd.Client(daemon.url).table("sku")["0002"]
    monkeypatch.setenv("LOOKUP_URL", daemon.url)
    monkeypatch.setenv("LOOKUP_TOKEN", daemon.token)
    assert lookupd.Client().table("sku")["0002"] == SKUS["0002"]
    assert daemon.token.encode() not in pickle.dumps(lookupd.Client().table("sku"))

    skus = lookupd.Client(token_file=token_file).table("sku")
    assert skus["0002"] == SKUS["0002"]
    daemon.config["listen"] = f"127.0.0.1:{daemon.port}"
    daemon.write_config()
    daemon.token = replace_file(token_file, "the-second-secret-token").read_text()
    daemon.restart()
    assert skus["0002"] == SKUS["0002"]


def test_tls(lookupd, start_daemon, certificate):
    port = free_port()
    start_daemon({"sku": {"map": SKUS}}, listen=["127.0.0.1:0", f"tls:127.0.0.1:{port}"],
                 tls={"certificate_file": str(certificate.path),
                      "key_file": str(certificate.key_path)})
    url = f"https://127.0.0.1:{port}"
    assert lookupd.Client(url, ca_file=certificate.path).table("sku")["0002"] == SKUS["0002"]
    with pytest.raises(lookupd.Error, match="certificate"):
        lookupd.Client(url, retry=0).table("sku")["0002"]


def values_of(table):
    return set(table.lookup(range(5000)))


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_a_pin_reaches_workers(lookupd, start_daemon, tmp_path, transport, start_method):
    daemon = start_daemon({"t": upload(tmp_path, dict.fromkeys(range(5000), "old"))})
    table = lookupd.Client(daemon.url).table("t")
    pinned = table.pinned()
    assert pinned.version == daemon.status("t")["version"]
    upload(tmp_path, dict.fromkeys(range(5000), "new"))
    daemon.wait_for_value("t", "0", "new")
    with multiprocessing.get_context(start_method).Pool(2) as workers:
        assert workers.map(values_of, [pinned, table] * 2) == [{"old"}, {"new"}] * 2
    assert (pinned[0], table[0]) == ("old", "new")


def test_threads_forks_and_swaps(lookupd, start_daemon, tmp_path, transport):
    daemon = start_daemon({"t": upload(tmp_path, dict.fromkeys(range(5000), 0))})
    table = lookupd.Client(daemon.url).table("t")
    done = threading.Event()

    def read():
        seen = []
        while not (done.is_set() and seen):
            (value,) = values_of(table)
            seen.append(value)
        return seen

    with concurrent.futures.ThreadPoolExecutor(3) as threads:
        readers = [threads.submit(read) for _ in range(3)]
        try:
            for number in range(1, 4):
                upload(tmp_path, dict.fromkeys(range(5000), number))
                daemon.wait_for_value("t", "0", number)
                child = multiprocessing.get_context("fork").Process(
                    target=lambda: sys.exit(values_of(table) != {number}), daemon=True)
                child.start()
                child.join(DEADLINE)
                assert child.exitcode == 0
        finally:
            done.set()
        assert all(reader.result() == sorted(reader.result()) for reader in readers)


def test_a_waiting_call_lets_threads_run_and_is_interrupted(daemon):
    """The daemon is stopped, so only another thread's signal can end the call."""
    script = """if True:
        import lookupd, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        table = lookupd.Client(timeout=None).table("sku")
        try:
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
            table["0002"]
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        print(table["0002"])"""
    os.kill(daemon.process.pid, signal.SIGSTOP)
    with subprocess.Popen([sys.executable, "-c", script], env=python_environment(daemon.url),
                          stdout=subprocess.PIPE, text=True) as user:
        try:
            assert user.stdout.readline() == "interrupted\n"
        finally:
            os.kill(daemon.process.pid, signal.SIGCONT)
        assert user.stdout.read() == "Red Herring\n"


def test_frames(daemon, transport):
    python = need(warehouse_python(), "install micromamba to get conda-forge's pandas and others")
    checks = pathlib.Path(__file__).with_name("python") / "check_frames.py"
    done = subprocess.run([python, "-m", "pytest", "--noconftest", "--tb=short", "-W", "error",
                           checks], env=python_environment(daemon.url), text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0, done.stdout
