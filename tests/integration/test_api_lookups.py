"""Single, batch and reverse lookups, and their options."""
import concurrent.futures
import json
import random

import pytest
from hypothesis import given, settings, strategies as st

from support.api import SKUS, publish, refused
from support.daemon import json_lines, replace_file


def test_one_key_gives_the_bare_value(shop):
    version = shop.status("sku")["version"]
    for path in ("/v1/lookup/sku/0001", "/v1/lookup/sku?key=0001", "/v1/lookup/%73ku/%30001"):
        response = shop.get(path)
        assert (response.status, response.text) == (200, '"Mug O\'Grog"')
        assert response.version == version
    head = shop.request("HEAD", "/v1/lookup/sku/0001")
    assert (head.status, head.headers["Content-Length"], head.version) == (200, "12", version)


def test_a_miss_is_told_from_every_other_failure(start_daemon):
    daemon = start_daemon({"sku": {"map": SKUS}, "gone": {"source": "gone.csv", "key": "id"}})
    miss = daemon.get("/v1/lookup/sku/1")
    refused(miss, 404, "key_not_found", '"1"')
    assert miss.version == daemon.status("sku")["version"]
    refused(daemon.get("/v1/lookup/other/1"), 404, "table_not_found", "other")
    for response in (daemon.get("/v1/lookup/gone/1", default="x"),
                     daemon.post("/v1/lookup/gone", ["1"]), daemon.get("/v1/tables/gone/rows"),
                     daemon.get("/v1/tables/gone/diff")):
        refused(response, 503, "table_not_ready", "gone")
        assert response.headers["Retry-After"]


def test_the_path_is_decoded_once_after_routing(start_daemon):
    keys = ["+1", "a/b", "50%", "%41", "Zürich", "a b", "a?b&c=d#e", "..", "a\0b"]
    daemon = start_daemon({"a table": {"map": {key: f"of {key}" for key in keys}}})
    for key in keys:
        assert daemon.lookup("a table", key) == f"of {key}"
        assert daemon.get("/v1/lookup/a%20table", key=key).ok() == f"of {key}"
    assert daemon.get("/v1/lookup/a%20table/+1").ok() == "of +1"
    assert daemon.get("/v1/lookup/a%20table/a/b").ok() == "of a/b"
    assert daemon.get("/v1/lookup/a%20table?key=a+b").ok() == "of a b"
    refused(daemon.get("/v1/lookup/a%20table%2Fa%20b"), 404, "table_not_found")
    refused(daemon.get("/v1/lookup/a%20table/50%"), 400, "bad_request", "%25")
    refused(daemon.get("/v1/lookup/a%20table/%FF"), 404, "key_not_found")


def test_columns(shop):
    assert shop.get("/v1/lookup/people/1").text == '{"name":"Ann","tier":1.10,"tags":["a","b"]}'
    assert shop.lookup("people", "b", column="tier") is None
    assert shop.lookup("people", "b", column=" NAME ") == "Bo"
    assert shop.lookup("people", "b", column="id") == "b"
    assert shop.get("/v1/lookup/people/b?columns=tier,name,tier").text == (
        '{"tier":null,"name":"Bo"}')
    assert shop.lookup("people", "b", columns="city, state,name") == {
        "city, state": "Austin, TX", "name": "Bo"}
    assert shop.batch("groups", ["2057-6", "x"], columns="group") == [{"group": "6"}, None]
    for options in ({"column": "nme"}, {"columns": "name,nme"}):
        refused(shop.get("/v1/lookup/people/no", **options), 400, "bad_request", "nme", "tier")


def test_what_a_miss_gives(shop):
    assert shop.lookup("sku", "x", default='a "b"') == 'a "b"'
    assert shop.lookup("sku", "x", default="") == ""
    assert shop.lookup("sku", "x", default="d", keep_missing="false") == "d"
    assert shop.lookup("sku", 'x"', keep_missing=True) == 'x"'
    assert shop.batch("sku", ["0002", ["x"], None], default="d") == ["Red Herring", ["d"], None]
    assert shop.batch("sku", ["é\n", 7], keep_missing="true") == ["é\n", "7"]
    assert shop.lookup("people", "98765432109876543210", column="name", default="d") is None


def test_bad_options_are_named(shop):
    for query, word in [
        ("colum=name", "colum"), ("format=csv", "format"), ("default=a&default=b", "twice"),
        ("default=a&keep_missing=true", "not both"), ("column=name&columns=name", "not both"),
        ("version=a&as_of=2024-01-01T00:00:00Z", "not both"), ("keep_missing=yes", "true"),
        ("as_of=yesterday", "as_of"), ("key=b", "not both"), ("default=5%", "%25"),
        ("columns=", "column"),
    ]:
        refused(shop.get(f"/v1/lookup/people/b?{query}"), 400, "bad_request", word)
    refused(shop.get("/v1/lookup/people"), 400, "bad_request", "key=")


def test_a_batch_keeps_its_shape(shop):
    assert shop.post("/v1/lookup/sku", '[["0001","0001","0002","0004"],"0002","x"]').text == (
        '[["Mug O\'Grog","Mug O\'Grog","Red Herring","Staple Remover"],"Red Herring",null]')
    assert shop.batch("sku", []) == []
    assert shop.batch("sku", '\ufeff [ 0002 ,\r\n\t[ ] , ]\n') == ["Red Herring", []]
    assert shop.post("/v1/lookup/people", "[1,001,98765432109876543210]", column="tier").text == (
        "[1.10,1.10,18446744073709551617]")


def test_composite_keys(shop):
    keys = ["2057-6", {"group": 1, "CAMPAIGN": 2057}, [{"campaign": "x-y", "group": "z"}],
            {"campaign": "x", "group": "y-z"}, {"campaign": "2057", "group": None}, "2057"]
    assert shop.batch("groups", keys) == ["Women", "Men", ["Women"], None, None, None]
    assert shop.batch("groups", keys[3:], keep_missing="true") == ["x-y-z", None, "2057"]
    for key, word in [('{"campaign":1}', "group"), ('{"campaign":1,"name":2}', "name"),
                      ('{"campaign":1,"campaign":2}', "twice"),
                      ('{"campaign":1,"group":[2]}', "part")]:
        refused(shop.post("/v1/lookup/groups", f"[{key}]"), 400, "bad_request", word)


@pytest.mark.parametrize("rules", [
    {}, {"key_separator": "x", "ignore_case": True}, {"key_separator": "::"},
    {"key_type": "integer"}, {"key_type": "integer", "key_separator": "."}])
def test_objects_are_answered_alike_however_they_are_spaced(start_daemon, tmp_path, rules):
    draw = random.Random(1)
    parts = [1, 7, 0, -7, 1.0, "1", "07", "-1", "", "a", "X", "é", "a-", "1-1", ":", "long" * 5]
    separator = rules.get("key_separator", "-")
    keys = [dict(zip("abc", draw.choices(parts[:draw.choice([3, 8, 16])], k=3)))
            for _ in range(1500)]
    stored = keys[:600] if "key_type" not in rules else [
        {name: int(draw.choice(parts[:4])) for name in "abc"} for _ in range(40)]
    rows = {separator.join(str(part).lower() for part in key.values()): key for key in stored
            if float not in map(type, key.values())}
    (tmp_path / "t.jsonl").write_text(json_lines({**key, "v": name} for name, key in rows.items()))
    daemon = start_daemon({"t": {"source": "t.jsonl", "key": list("abc"), "value": "v",
                                 "on_duplicate": "first", **rules}})
    keys = [dict(draw.sample(list(key.items()), 3)) if draw.random() < 0.3 else key for key in keys]
    spacings = [{"indent": 2}, {}, {"separators": (",", ":")}]
    for options in ({}, {"keep_missing": "true"}):
        spread, *compact = (
            daemon.post("/v1/lookup/t", json.dumps(keys, ensure_ascii=False, **spacing)
                        .replace('"07"', "07").encode(), **options).ok() for spacing in spacings)
        assert compact == [spread, spread]
        assert len(set(spread) & set(rows)) > 20


@pytest.mark.parametrize("width", [1, 5, 300])
def test_columns_come_in_the_order_that_is_asked(start_daemon, tmp_path, width):
    draw = random.Random(width)
    names = [f"c{column}" for column in range(width)]
    rows = [{"id": str(row), **{name: f"{name}/{row}" for name in names if draw.random() < share}}
            for row, share in enumerate([1, 0.5, 0.5, 0.1, 0])] + [{"id": "lone", "c0": "text"}]
    (tmp_path / "t.jsonl").write_text(json_lines(rows))
    daemon = start_daemon({"t": {"source": "t.jsonl", "key": "id"}})
    for asked in (names[::-1], draw.sample(["id", *names], width + 1)):
        answers = daemon.batch("t", [row["id"] for row in rows], columns=",".join(asked))
        assert [list(answer.items()) for answer in answers] == [
            [(name, row.get(name)) for name in asked] for row in rows]


def test_a_broken_body_gets_no_partial_answer(shop):
    padding = b'"0001",' * 20_000
    for body in (b"", b'"0001"', b'{"keys":[]}', b'["0001"', b'["0001]', b'["0001" "0002"]',
                 b'["a"]["b"]', b'[,"a"]', b'["a",,"b"]', b"[word]", b'["\xff"]', b'["a\nb"]',
                 b'[["a"]', b'["a"]]', b"[1 2]", b"[1x]", b'[1"a"]', b'[["a"]["b"]]', b"[1,"):
        for variant in (body, body + b" " * 40, body.replace(b"[", b"[" + padding, 1)):
            refused(shop.post("/v1/lookup/sku", variant), 400, "bad_request")


def test_any_batch_agrees_with_a_dict(start_daemon):
    table = {"a": "1", "é": [2], 'q"\\\n': {"x": None}, "😀": 4, "long " * 20: "5", "7": "6"}
    daemon = start_daemon({"t": {"map": table}})
    key = st.sampled_from([*table, 7, 10 ** 15, 10 ** 16, -7, 7.5, None, "", "missing"])
    keys = st.recursive(key | key.map(lambda text: {"key": text}), st.lists, max_leaves=30)

    def expected(asked):
        if isinstance(asked, list):
            return [expected(element) for element in asked]
        if isinstance(asked, dict):
            return expected(asked["key"])
        return None if asked is None else table.get(str(asked), str(asked))

    @settings(max_examples=120)
    @given(st.lists(keys, max_size=5), st.sampled_from([1, 3, 70, 900]), st.booleans(),
           st.sampled_from([{}, {"separators": ",:"}, {"indent": 1}]))
    def check(asked, repeats, escaped, layout):
        body = json.dumps(asked * repeats, ensure_ascii=escaped, **layout)
        assert daemon.batch("t", body, keep_missing="true") == expected(asked) * repeats

    check()


def test_rows_larger_than_a_step(start_daemon):
    table = {"a": "x" * 100_000, "b": "y"}
    keys = ["a", "b", "é"] * 30
    answers = [table.get(key, key) for key in keys]
    daemon = start_daemon({"t": {"map": table}})
    assert daemon.batch("t", [keys, *[["a", {"key": "a"}]] * 5], keep_missing="true") == [
        answers, *[[table["a"]] * 2] * 5]


def test_limits(start_daemon):
    daemon = start_daemon({"t": {"map": {"a": "x" * 100}, "reverse": True}},
                          limits={"keys": 200, "key": 50, "answer": 10_000, "nesting": 4})
    assert daemon.batch("t", ["k" * 50] * 200) == [None] * 200
    assert daemon.batch("t", ["é" * 25]) == [None]
    assert daemon.batch("t", [[[["b"]]]]) == [[[[None]]]]
    assert len(daemon.batch("t", ["a"] * 97)) == 97
    for body, limit in [(["b"] * 201, "keys"), ([[None] * 201], "keys"), (["k" * 51], "key"),
                        (["é" * 26], "key"), ([{"key": "k" * 51}], "key"), (["a"] * 98, "answer"),
                        ([[[[["b"]]]]], "nesting"), ("[" * 1_000_000, "nesting")]:
        refused(daemon.post("/v1/lookup/t", body), 413, "too_large", f"limits.{limit},")
    refused(daemon.get("/v1/lookup/t/" + "k" * 51), 413, "too_large", "limits.key,")
    refused(daemon.post("/v1/reverse/t", ["b"] * 201), 413, "too_large", "limits.keys")
    for body, limit in [("b\n" * 201, "keys"), ("k" * 51, "key"), ("a\n" * 99, "answer")]:
        refused(daemon.post("/v1/tables/t/rows", body, format="tsv"), 413, "too_large",
                f"limits.{limit},")


def test_a_million_keys_are_the_default_limit(shop):
    body = "[" + '"0002",' * 999_999 + '"x"]'
    assert shop.post("/v1/lookup/sku", body).text == "[" + '"Red Herring",' * 999_999 + "null]"
    refused(shop.post("/v1/lookup/sku", '["y",' + body[1:]), 413, "too_large", "limits.keys")


@pytest.mark.threads
def test_a_long_batch_comes_from_one_version(start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.json", '{"a": 0}')
    daemon = start_daemon({"t": {"source": "t.json", "history": "0s"}}, threads=2)
    values = {daemon.status("t")["version"]: 0}
    body = json.dumps(["a"] * 50_000)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        asked = []
        for value in range(1, 9):
            asked += [pool.submit(daemon.post, "/v1/lookup/t", body) for _ in range(2)]
            values[publish(daemon, "t", path, json.dumps({"a": value}))] = value
    for response in (future.result() for future in asked):
        assert response.ok() == [values[response.version]] * 50_000


def test_reverse(shop):
    response = shop.post("/v1/reverse/groups", ["Women", "nobody", None, "Men"])
    assert response.ok() == [["2057-6", "x-y-z"], [], [], ["2057-1"]]
    assert response.version == shop.status("groups")["version"]
    assert shop.post("/v1/reverse/groups", []).ok() == []
    refused(shop.post("/v1/reverse/sku", ["x"]), 400, "bad_request", '"reverse": true')
    for body in ('"Men"', '["Men"', '["Men"]x'):
        refused(shop.post("/v1/reverse/groups", body), 400, "bad_request")


def test_reverse_finds_a_stored_number_by_its_value(start_daemon, tmp_path):
    replace_file(tmp_path / "t.json", '{"a": 5.0, "b": 5, "c": "5.0", "d": [5e0, 5]}')
    daemon = start_daemon({"t": {"source": "t.json", "reverse": True}})
    assert daemon.post("/v1/reverse/t", "[5]").ok() == [["a", "b", "d"]]


def test_reverse_with_many_keys_and_typed_values(start_daemon, tmp_path):
    kinds = [5, 'a"é', {"x": [1]}]
    replace_file(tmp_path / "t.jsonl",
                 json_lines({"id": f"k{i}", "v": kinds[i % 3]} for i in range(15_000)))
    daemon = start_daemon({"t": {"source": "t.jsonl", "key": "id", "value": "v", "reverse": True}})
    assert daemon.post("/v1/reverse/t", kinds).ok() == [
        sorted(f"k{i}" for i in range(first, 15_000, 3)) for first in range(3)]
