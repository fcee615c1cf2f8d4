import json
import os
import subprocess

import pytest

from support.daemon import LOOKUPCTL, replace_file


def container(factory):
    return {"version": "v1", "lookupExtractorFactory": factory}


def cached(**namespace):
    return container({"type": "cachedNamespace", "extractionNamespace": namespace})


def inline(pairs):
    return container({"type": "map", "map": pairs})


@pytest.fixture
def convert(tmp_path):
    def run(spec, *options, status=0):
        path = replace_file(tmp_path / "ads.json", json.dumps(spec))
        done = subprocess.run([LOOKUPCTL, "import-druid", *options, path], capture_output=True,
                              text=True)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)["tables"], done.stderr

    return run


def served(daemon, table="ads"):
    return daemon.get(f"/v1/tables/{table}/rows", format="map").ok()


@pytest.mark.parametrize("parse_spec, contents, expected", [
    ({"format": "csv", "columns": ["k", "v"]}, '1,a\n1,"b,c"\n1,\n2\n3,d,extra\n',
     {"1": "b,c", "3": "d"}),
    ({"format": "csv", "columns": ["v", "x", "k"], "keyColumn": "k", "valueColumn": "v",
      "hasHeaderRow": True, "skipHeaderRows": 1}, "title\nk,x,v\n007,,a;b\n", {"007": "a;b"}),
    ({"format": "csv", "columns": ["id", "name"], "hasHeaderRow": True},
     "id,country,name\n1,DE,Ada\n", {"1": "Ada"}),
    ({"format": "tsv", "columns": ["id", "name"], "hasHeaderRow": True, "skipHeaderRows": 1},
     "title\nname\tid\n1\tAda\n", {"1": "Ada"}),
    ({"format": "csv", "hasHeaderRow": True}, "id,name,other\n1,a,x\n", {"1": "a"}),
    ({"format": "csv", "hasHeaderRow": True, "keyColumn": "id", "valueColumn": "name"},
     "name,id\na,1\n", {"1": "a"}),
    ({"format": "tsv", "columns": ["k", "v"]}, '1\t"a\n2\t"b"\n', {"1": '"a', "2": '"b"'}),
    ({"format": "tsv", "columns": ["k", "v"], "delimiter": "||"}, "1||a|b\n", {"1": "a|b"}),
    ({"format": "customJson", "keyFieldName": "k", "valueFieldName": "v"},
     '{"k":1,"v":5}\n{"k":"2","v":"a"}\n{"k":"2"}\n{"k":"3","v":null}\n{"k":"4","v":""}\n',
     {"1": "5", "2": "a", "4": ""}),
    ({"format": "simpleJson"}, '{"a":"1","b":true}\n{"a":2}\n', {"a": "2", "b": "true"}),
])
def test_files_give_druids_answers(convert, start_daemon, tmp_path, parse_spec, contents, expected):
    file = replace_file(tmp_path / "the data.txt", contents)
    tables, _ = convert(cached(type="uri", uri=file.as_uri(), namespaceParseSpec=parse_spec))
    assert tables["ads"]["poll"] == "never"
    assert served(start_daemon(tables)) == expected


def test_a_prefix_loads_its_newest_match(convert, start_daemon, tmp_path):
    for age, name in enumerate(["ads-1.json.bak", "ads-1.json", "ads-2.json"]):
        os.utime(replace_file(tmp_path / "in" / name, json.dumps({"k": name})), (0, 1000 - age))
    spec = cached(type="uri", uriPrefix=f"file:{tmp_path}/in", fileRegex=r"ads-\d+\.json",
                  pollPeriod="PT5M", namespaceParseSpec={"format": "simpleJson"})
    spec["lookupExtractorFactory"]["injective"] = True
    tables, _ = convert(spec)
    assert tables["ads"]["poll"] == "PT5M"
    assert start_daemon(tables).post("/v1/reverse/ads", ["ads-1.json"]).ok() == [["k"]]


@pytest.mark.parametrize("pattern", [None, r".*\.json", r"^x|(?i).*OWN\.json$"])
def test_a_local_prefix_leaves_subfolders_alone(convert, start_daemon, tmp_path, pattern):
    for age, name in enumerate(["archive/own.json", "own.json"]):
        os.utime(replace_file(tmp_path / "in" / name, json.dumps({"k": name})), (0, 1000 - age))
    spec = cached(type="uri", uriPrefix=f"file:{tmp_path}/in/", fileRegex=pattern,
                  namespaceParseSpec={"format": "simpleJson"})
    assert served(start_daemon(convert(spec)[0])) == {"k": "own.json"}
    spec["lookupExtractorFactory"]["extractionNamespace"]["uriPrefix"] = "s3://bucket/in/"
    assert convert(spec)[0]["ads"].get("match") == pattern


def test_jdbc_fields_are_sql(convert, start_daemon, postgres):
    name = postgres.new_database()
    postgres.sql("""CREATE TABLE people (id int, first text, last text, tier int);
        INSERT INTO people VALUES (1, 'Ada', 'L', 1), (2, 'Bo', NULL, 1), (3, 'Cy', 'M', 2),
                                  (NULL, 'Di', 'N', 3)""", name)
    connector = {"connectURI": f"jdbc:postgresql://127.0.0.1:{postgres.port}/{name}",
                 "user": "admin"}
    cases = {
        "folded": ({"table": "People", "keyColumn": "ID", "valueColumn": "Last",
                    "tsColumn": "Tier"}, {"1": "L", "3": "M"}),
        "computed": ({"table": "people", "keyColumn": "id * 10 AS tens", "filter": "id < 3",
                      "valueColumn": "first || ' ' || last"}, {"10": "Ada L"}),
        "nested": ({"table": "(SELECT * FROM public.people WHERE tier = 2) p", "keyColumn": "p.id",
                    "valueColumn": "upper(p.first)"}, {"3": "CY"}),
    }
    daemon = start_daemon(convert({table: cached(type="jdbc", connectorConfig=connector, **fields)
                                   for table, (fields, _) in cases.items()})[0])
    for table, (_, expected) in cases.items():
        assert served(daemon, table) == expected


def test_jdbc_on_postgresql(convert, start_daemon, postgres):
    name = postgres.new_database()
    postgres.sql(f"""CREATE USER {name} PASSWORD 'p@ss/word'; CREATE SCHEMA dim;
        CREATE TABLE dim."order" ("user" int, "is ""live\""" bool, tier int, at timestamp);
        INSERT INTO dim."order" VALUES (1, true, 1), (2, NULL, 1), (3, false, 2), (4, true, 3);
        GRANT USAGE ON SCHEMA dim TO {name}; GRANT SELECT ON dim."order" TO {name}""", name)
    uri = f"jdbc:postgresql://127.0.0.1:{postgres.port}/{name}?ssl=false&ApplicationName=a+b"
    tables, _ = convert(cached(
        type="jdbc", connectorConfig={"connectURI": uri, "user": name, "password": "p@ss/word"},
        table='dim."order"', keyColumn='"user"', valueColumn='"is ""live"""',
        filter="tier = 2 OR tier = 1", tsColumn="at", pollPeriod=100))
    daemon = start_daemon(tables)
    assert served(daemon) == {"1": "t", "3": "f"}
    postgres.sql('INSERT INTO dim."order" VALUES (5, true, 1, now())', name)
    daemon.wait_for_value("ads", "5", "t")


def test_kafka(convert, start_daemon, kafka):
    kafka.new_topic("names")
    kafka.produce("names", [("1", '{"a": 1}'), ("2", "b"), ("2", None)])
    properties = {"bootstrap.servers": f"PLAINTEXT://{kafka.broker}", "group.id": "druid",
                  "sasl.jaas.config": "PlainLoginModule required username='u' password=\"p\";"}
    tables, _ = convert({"type": "kafka", "kafkaTopic": "names", "kafkaProperties": properties})
    assert tables["ads"]["properties"] == {"sasl.username": "u", "sasl.password": "p"}
    assert served(start_daemon(tables)) == {"1": '{"a": 1}'}


def test_a_dump_keeps_what_it_can_and_names_the_rest(convert, start_daemon):
    mysql = {"connectURI": "jdbc:mysql://db/x?password=hunter2"}
    dump = {
        "hot": {"both": inline({"a": "hot"}), "same": inline({})},
        "__default": {
            "both": inline({"a": 1, "b": None}), "same": inline({}),
            "on mysql": cached(type="jdbc", connectorConfig=mysql),
            "on hdfs": cached(type="uri", uri="hdfs://nn/x"),
            "custom": container({"type": "loadingLookup"}),
        },
    }
    tables, said = convert(dump, status=1)
    for part in ('"both"', "--tier", '"on mysql"', '"mysql"', '"hdfs"', '"loadingLookup"'):
        assert part in said
    assert "hunter2" not in said and '"same"' not in said
    daemon = start_daemon(tables)
    assert {name: served(daemon, name) for name in tables} == {"both": {"a": "1"}, "same": {}}
    assert convert(dump, "--tier", "hot")[0]["both"] == {"map": {"a": "hot"}}
    assert list(convert(inline({}), "--name", "given")[0]) == ["given"]


def test_a_dollar_and_a_brace_stay_text(convert, start_daemon, tmp_path):
    path = replace_file(tmp_path / "ads.csv", "1,${a}\n")
    tables, _ = convert(cached(type="uri", uri=f"file://{path}", namespaceParseSpec={
        "format": "csv", "columns": ["${k}", "v"]}))
    assert served(start_daemon(tables)) == {"1": "${a}"}
    assert served(start_daemon(convert(inline({"1": "${a}"}))[0])) == {"1": "${a}"}
