"""None of these runs under TSan, which cannot follow the C11 threads that librdkafka starts."""
import json
import re
import socketserver
import subprocess
import threading

import pytest

from support.daemon import replace_file
from support.kafka import LoginRefuser, framed


def test_the_first_version_has_caught_up(start_daemon, kafka):
    source = kafka.new_topic("ads", partitions=3)
    kafka.produce("ads", [(n % 5000, f"name {n}") for n in range(20000)] + [(7, None)])
    daemon = start_daemon({"t": {"source": source}})
    assert daemon.batch("t", [0, 7, 4999]) == ["name 15000", None, "name 19999"]
    assert [each["rows"] for each in daemon.get("/v1/tables/t/versions").ok()["versions"]] == [4999]


def test_more_records_than_librdkafka_queues_come_once_each(start_daemon, kafka):
    source = kafka.new_topic("ads")
    kafka.produce("ads", [(n, "v") for n in range(250_000)])
    status = start_daemon({"t": {"source": source}}).status("t")
    assert (status["rows"], status["skipped"]["duplicates"]) == (250_000, 0)


@pytest.mark.unsanitized
def test_prefetching_keeps_to_the_memory_limit(start_daemon, kafka):
    source = kafka.new_topic("ads", partitions=8)
    for first in range(0, 600_000, 75_000):
        kafka.produce("ads", [(n % 1000, n) for n in range(first, first + 75_000)],
                      partition=first // 75_000, batch=1000)
    empty = start_daemon({"t": {"source": kafka.new_topic("none"), "min_rows": 0}})
    daemon = start_daemon({"t": {"source": source}}, limits={"memory": "32MiB"})
    assert daemon.lookup("t", "999") == "599999"
    assert daemon.memory("VmHWM") - empty.memory("VmHWM") < 32 << 20


def test_changes_fold_in_and_daemons_agree(start_daemon, kafka):
    table = {"source": kafka.new_topic("ads", partitions=2)}
    kafka.produce("ads", [("a", "1"), ("b", "2")])
    daemon = start_daemon({"t": table})
    kafka.produce("ads", [("a", None), ("b", "changed"), ("c", "3"), ("never there", None)])
    status = daemon.reload("t")
    assert daemon.batch("t", ["a", "b", "c"]) == [None, "changed", "3"]
    assert start_daemon({"t": table}).status("t")["version"] == status["version"]


def test_a_restart_goes_on_from_the_snapshots_offsets(start_daemon, kafka):
    table = {"source": kafka.new_topic("ads")}
    kafka.produce("ads", [("old", "1"), ("", "no key")])
    daemon = start_daemon({"t": table})
    assert daemon.status("t")["skipped"]["without_key"] == 1
    daemon.stop()
    kafka.produce("ads", [("new", "2")])
    assert daemon.start().batch("t", ["old", "new"]) == ["1", "2"]
    # Reading the topic again would have met the record without a key again.
    assert daemon.status("t")["skipped"]["without_key"] == 0


def test_payloads_as_rows_updates_or_text(start_daemon, kafka):
    source = kafka.new_topic("ads")
    kafka.produce("ads", [("1", json.dumps({"name": "a", "tier": 1}))])
    daemon = start_daemon({"rows": {"source": source}, "text": {"source": source, "format": "text"},
                           "merged": {"source": source, "on_duplicate": "merge", "value": "name"}})
    assert daemon.lookup("rows", "1") == {"name": "a", "tier": 1}
    kafka.produce("ads", [("1", '{"tier": 2}')])
    daemon.wait_for_value("rows", "1", {"tier": 2})
    daemon.wait_for_value("text", "1", '{"tier": 2}')
    daemon.reload("merged")
    assert daemon.lookup("merged", "1", columns="name,tier") == {"name": "a", "tier": 2}


def test_a_key_that_moved_to_another_partition_keeps_its_newest_value(start_daemon, kafka):
    source = kafka.new_topic("ads", partitions=2)
    kafka.produce("ads", [("down", "old")], partition=1)
    kafka.produce("ads", [("down", "new"), ("up", "old")], partition=0)
    kafka.produce("ads", [("up", "new")], partition=1)
    assert start_daemon({"t": {"source": source}}).batch("t", ["up", "down"]) == ["new", "new"]


def test_an_outage_keeps_the_last_version_and_heals(start_daemon, kafka):
    table = {"source": kafka.new_topic("ads"), "connect_timeout": "1s"}
    kafka.produce("ads", [("a", "1")])
    daemon = start_daemon({"t": table})
    daemon.wait_for_value("t", "a", "1")
    kafka.command("down")
    status = daemon.wait_for_status("t", lambda status: status["state"] == "stale")
    assert "ads" in status["error"]["message"]
    assert daemon.restart(wait=False).lookup("t", "a") == "1"
    kafka.command("up")
    kafka.produce("ads", [("a", "2")])
    daemon.wait_for_value("t", "a", "2")
    daemon.wait_for_status("t", lambda status: status["state"] == "ready")


def test_a_broker_that_goes_away_in_mid_poll_hangs_no_table(start_daemon, kafka):
    table = {"source": kafka.new_topic("ads", partitions=3), "poll": "1ms", "connect_timeout": "1s",
             "stall_timeout": "2s"}
    kafka.produce("ads", [("a", "1")])
    daemon = start_daemon({f"t{n}": table for n in range(8)})
    kafka.command("down")
    for name in daemon.config["tables"]:
        daemon.wait_for_status(name, lambda status: status["error"])


def test_a_slow_broker_loads(start_daemon, kafka):
    source = kafka.new_topic("ads")
    kafka.produce("ads", [("a", "1")])
    kafka.command("delay 1100")
    daemon = start_daemon({"t": {"source": source}})
    assert daemon.status("t")["error"] is None
    assert daemon.lookup("t", "a") == "1"


def test_another_topic_with_as_many_records_is_read_afresh(start_daemon, kafka):
    sources = [kafka.new_topic(name) for name in ("old", "new")]
    kafka.produce("old", [("a", "old")])
    kafka.produce("new", [("a", "new")])
    daemon = start_daemon({"t": {"source": sources[0]}})
    daemon.config["tables"]["t"]["source"] = sources[1]
    daemon.write_config()
    daemon.restart().wait_for_value("t", "a", "new")


@pytest.mark.parametrize("keys", ["b", "bc", "bcde"])
def test_a_topic_that_is_made_anew_is_noticed(start_daemon, kafka, keys):
    def make_topic(records):
        kafka.command("nameless")
        source = kafka.new_topic("ads")
        kafka.produce("ads", records)
        return source

    daemon = start_daemon({"t": {"source": make_topic([("a", "old"), ("b", "old")])}})
    daemon.stop()
    kafka.command("anew")
    make_topic([(key, "new") for key in keys])
    daemon.start().reload("t")
    assert daemon.batch("t", list("abcde")) == [key in keys and "new" or None for key in "abcde"]


def test_old_and_new_daemons_agree_after_retention(start_daemon, kafka):
    table = {"source": kafka.new_topic("ads"), "poll": "100ms", "max_shrink": 1}
    kafka.produce("ads", [("first", "1")])
    old = start_daemon({"t": table})
    # The mock keeps 5 MiB of a partition.
    for batch in range(12):
        kafka.produce("ads", [(batch, "x" * 500_000)])
        old.wait_for_value("t", str(batch), "x" * 500_000)
    new = start_daemon({"t": table})
    assert new.batch("t", ["first"]) == [None]
    version = new.status("t")["version"]
    old.wait_for_status("t", lambda status: status["version"] == version and not status["waiting"])
    assert old.batch("t", ["first"]) == [None]


def test_framed_json_and_object_keys(start_daemon, kafka):
    source = kafka.new_topic("ads")
    kafka.produce("ads", [
        (framed({"id": 1}), framed({"name": "a"})), (framed('"t\\u00e9"'), framed('"b"')),
        (framed(3), framed(4.5)), ({"schema": {}, "payload": 4}, {"schema": None, "payload": "d"}),
        ({"country": "US", "id": 5}, "e"), ({"id": 6}, "gone"), (framed({"id": 6}), None),
        (7, {"op": "c", "source": "web", "after": "noon"}), (8, {"payload": {"a": 1}}),
    ])
    daemon = start_daemon({"t": {"source": source}})
    assert daemon.status("t")["state"] == "ready"
    assert daemon.batch("t", ["té", 3, 4, "US-5", 6]) == ["b", 4.5, "d", "e", None]
    assert daemon.lookup("t", "1", column="name") == "a"
    assert daemon.lookup("t", "7", column="after") == "noon"
    assert daemon.lookup("t", "8", column="payload") == {"a": 1}


def test_a_composite_key_goes_by_name(start_daemon, kafka):
    source = kafka.new_topic("ads")
    kafka.produce("ads", [({"id": n, "country": "US"}, {"name": f"n{n}"}) for n in (1, 2)] +
                  [({"country": "US", "id": 2}, None)])
    daemon = start_daemon({
        "both": {"source": source, "key": ["country", "id"], "key_separator": "/", "value": "name"},
        "part": {"source": source, "key": "id"}, "text": {"source": source, "format": "text"}})
    assert daemon.batch("both", ["US/1", {"id": 1, "country": "US"}, "US/2"]) == ["n1", "n1", None]
    assert "name all of the key's members" in daemon.status("part")["error"]["message"]
    assert daemon.lookup("text", '{"id": 1, "country": "US"}') == '{"name": "n1"}'


def change(op, key, **after):
    event = {"before": None, "after": {"id": key, **after} if after else None, "op": op,
             "source": {"connector": "postgresql"}, "ts_ms": 1}
    return {"id": key}, event


@pytest.mark.parametrize("wrap", [dict, framed, lambda part: {"payload": part},
                                  lambda part: {"schema": {"type": "struct"}, "payload": part}])
def test_debezium_events(start_daemon, kafka, wrap):
    def send(*records):
        kafka.produce("ads", [[part and wrap(part) for part in record] for record in records])

    table = {"source": kafka.new_topic("ads"), "key": "id", "value": "name"}
    send(*[change("r", n, name="read") for n in range(1, 5)])
    daemon = start_daemon({"t": table})
    send(change("u", 1, name="new"), change("d", 2), ({"id": 3}, None), change("c", 5, name="5"))
    assert daemon.reload("t")["state"] == "ready"
    assert daemon.batch("t", [1, 2, 3, 4, 5]) == ["new", None, None, "read", "5"]
    send(change("c", 6, name="6"), (None, {"source": {}, "op": "t"}), change("c", 7, name="7"))
    assert daemon.reload("t")["rows"] == 1
    assert daemon.lookup("t", "7") == "7"
    assert start_daemon({"t": table}).status("t")["version"] == daemon.status("t")["version"]


def test_debeziums_placeholders_are_not_served(start_daemon, kafka):
    source = kafka.new_topic("ads")
    kafka.produce("ads", [change("c", 1, name="a", text="long"), change("c", 2, name="b"),
                          change("u", 1, name="c", text="__debezium_unavailable_value"),
                          ({"id": 2}, {"id": 2, "name": "b", "__deleted": "true"})])
    daemon = start_daemon({"merge": {"source": source, "key": "id", "on_duplicate": "merge"},
                           "last": {"source": source, "min_rows": 0}})
    assert daemon.batch("merge", [1, 2]) == [{"name": "c", "text": "long"}, None]
    assert "on_duplicate" in daemon.status("last")["error"]["message"]
    assert daemon.batch("last", [1, 2]) == [None, None]


@pytest.mark.parametrize("key, payload", [
    ("a", framed(b"\2\6abc")), ("a", framed(b"\0\n\3abc")), (framed(b"\2"), "text"),
    ("a", b"\x08\1\x12\3abc"), ("a", b"\n\3abc"), (bytes(7) + b"1", "text"),
])
def test_avro_and_protobuf_are_refused_by_name(start_daemon, kafka, key, payload):
    source = kafka.new_topic("ads")
    kafka.produce("ads", [(key, payload)])
    status = start_daemon({"t": {"source": source, "min_rows": 0}}).status("t")
    assert status["state"] == "failed"
    assert "Avro or Protobuf" in status["error"]["message"]


@pytest.mark.parametrize("payload, said", [
    (b"caf\xe9", "not UTF-8"), ('{"value": "cu', "broken JSON"), ("x" * 101, "limits.row"),
    ('{"a": [[[1]]]}', "limits.nesting"), ('{"a": 1, "a": 2}', "the object has"),
])
def test_a_malformed_record_costs_its_key_until_that_is_written_again(start_daemon, kafka, payload,
                                                                      said):
    source = kafka.new_topic("ads")
    kafka.produce("ads", [("a", "1"), ("b", "old")])
    daemon = start_daemon({"t": {"source": source}}, limits={"row": 100, "nesting": 2})
    kafka.produce("ads", [("b", payload), ("c", "3")])
    daemon.reload("t")
    kafka.produce("ads", [("a", "2")])
    for status in daemon.reload("t"), daemon.reload("t"), daemon.restart().reload("t"):
        assert status["error"]["message"].startswith('the key "b" at partition 0, offset 2: the')
        assert said in status["error"]["message"]
    assert daemon.batch("t", ["a", "b", "c"]) == ["2", None, "3"]
    assert daemon.get("/v1/health").json["status"] == "degraded"
    kafka.produce("ads", [("b", "new")])
    assert daemon.reload("t")["state"] == "ready"
    assert daemon.lookup("t", "b") == "new"


def test_max_bad_rows_is_how_many_keys_may_be_left_out(start_daemon, kafka):
    source = kafka.new_topic("ads")
    kafka.produce("ads", [("a", "1"), ("b", b"\xff"), ("b", b"\xff")])
    daemon = start_daemon({"t": {"source": source, "max_bad_rows": 1}})
    assert daemon.status("t")["state"] == "ready"
    kafka.produce("ads", [(b"\xff", "2")])
    assert daemon.reload("t")["state"] == "stale"
    kafka.produce("ads", [(b"\xff", None)])
    assert daemon.reload("t")["state"] == "ready"


def test_more_bad_keys_than_a_mark_holds_all_count(start_daemon, kafka):
    source = kafka.new_topic("ads")
    kafka.produce("ads", [("a", "1")] + [(n, b"\xff") for n in range(1000)])
    daemon = start_daemon({"t": {"source": source}})
    kafka.produce("ads", [(n, "good") for n in range(1, 1000)])
    daemon.wait_for_status("t", lambda status: 'the key "0"' in status["error"]["message"])
    kafka.produce("ads", [(0, "good")])
    daemon.wait_for_status("t", lambda status: status["state"] == "ready")


def test_a_refused_scram_login_names_the_fault_of_old_librdkafka(start_daemon, kafka):
    version = re.search(r"librdkafka (\d+)\.(\d+)\.(\d+)",
                        subprocess.check_output(["kcat", "-V"], text=True))
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), LoginRefuser) as broker:
        threading.Thread(target=broker.serve_forever, daemon=True).start()
        daemon = start_daemon({"t": {
            "source": f"kafka://127.0.0.1:{broker.server_address[1]}/ads",
            "properties": {"security.protocol": "SASL_PLAINTEXT", "sasl.username": "u",
                           "sasl.mechanism": "SCRAM-SHA-512", "sasl.password": "hunter2"}}})
        error = daemon.status("t")["error"]
        daemon.stop()
        broker.shutdown()
    assert error["code"] == "source_forbidden"
    assert "invalid credentials" in error["message"]
    assert ("2.6.1" in error["message"]) == (tuple(map(int, version.groups())) < (2, 6, 1))


def test_properties_pass_through_and_secrets_show_nowhere(start_daemon, kafka, tmp_path):
    source = kafka.new_topic("ads")
    kafka.produce("ads", [("a", "1")])
    replace_file(tmp_path / "password", "hunter2\n")
    login = {"source": source, "property_files": {"sasl.password": "password"}}
    sasl = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "u"}
    daemon = start_daemon({
        "plain": {**login, "properties": {"ssl.key.password": "hunter2"}},
        "sasl": {**login, "properties": sasl, "connect_timeout": "1s"},
    })
    assert daemon.lookup("plain", "a") == "1"
    daemon.wait_for_status("sasl", lambda status: "SASL" in status["error"]["message"])
    daemon.assert_keeps_secret("hunter2")
