"""Several tables in one request, and in one pass of `enrich`."""
import json

import pytest

from support.client import ctl
from support.daemon import json_lines, replace_file


@pytest.fixture
def daemon(start_daemon, tmp_path):
    replace_file(tmp_path / "campaigns.csv", "id,name,advertiser\n1,Spring,a\n2,Fall,b\n3,Odd,x\n")
    replace_file(tmp_path / "advertisers.csv", "id,name,owner\na,Acme,7\nb,Bolt,8\n")
    return start_daemon({
        "campaigns": {"source": "campaigns.csv", "key": "id", "value": "name"},
        "advertisers": {"source": "advertisers.csv", "key": "id", "value": "name",
                        "serve_from": "disk"},
        'ow"ners': {"map": {"7": "Ada", "8": "Bo"}},
    }, limits={"keys": 50_000})


def values(daemon, body):
    answer = daemon.post("/v1/lookup", body).ok()
    assert list(answer) == list(body)
    return [answer[table]["values"] for table in body]


def test_each_table_answers_as_a_batch_would(daemon):
    answer = daemon.post("/v1/lookup", {"campaigns": [1, ["2", "9"], None], 'ow"ners': []}).ok()
    assert answer == {
        "campaigns": {"version": daemon.status("campaigns")["version"],
                      "values": ["Spring", ["Fall", None], None]},
        'ow"ners': {"version": daemon.status('ow"ners')["version"], "values": []}}
    assert values(daemon, {}) == []
    assert values(daemon, {
        "campaigns": {"default": "a&b=100%+", "keys": [9, 1], "column": "advertiser"},
        "advertisers": {"keys": ["a"], "columns": ["owner", "name"], "default": None},
        'ow"ners': {"keys": [7, 1], "keep_missing": True},
    }) == [["a&b=100%+", "a"], [{"owner": "7", "name": "Acme"}], ["Ada", "1"]]
    assert [daemon.status("campaigns")[count] for count in ("lookups", "misses")] == [5, 2]


@pytest.mark.threads
@pytest.mark.parametrize("other", ['ow"ners', "advertisers"])
@pytest.mark.parametrize("count", [1, 3000, 20_000])
def test_long_requests_and_old_versions(daemon, tmp_path, other, count):
    old = daemon.status("campaigns")["version"]
    replace_file(tmp_path / "campaigns.csv", "id,name\n1,Renamed\n")
    daemon.wait_for_value("campaigns", "1", "Renamed")
    expected = daemon.batch(other, [7, "a"] * (count // 2))
    for version, name in ((None, "Renamed"), (old, "Spring")):
        assert values(daemon, {other: [7, "a"] * (count // 2),
                               "campaigns": {"keys": [1] * count, "version": version}}) == [
            expected, [name] * count]


@pytest.mark.parametrize("body, status, says", [
    ('["1"]', 400, "the body must be"),
    ('{"campaigns": "1"}', 400, '"campaigns" has no array of keys'),
    ('{"campaigns": {"column": "name"}}', 400, "no array of keys"),
    ('{"campaigns": {"keys": [], "keys": []}}', 400, "twice"),
    ('{"campaigns": [1], "campaigns": [2]}', 400, "asked twice"),
    ('{"campaigns": [1]} x', 400, "not valid JSON"),
    ('{"": [], "campaigns": [1', 400, "not valid JSON"),
    ('{"campaigns": [1], "nope": []}', 404, '"nope"'),
    ('{"campaigns": {"keys": [], "colum": "x"}}', 400, 'table "campaigns": unknown option'),
    ('{"campaigns": [1], "advertisers": {"keys": [], "column": "x"}}', 400, 'table "advertisers"'),
    ('{"campaigns": {"keys": [], "as_of": "2001-01-01T00:00:00Z"}}', 410, 'table "campaigns"'),
    (json.dumps({"campaigns": [1] * 30_000, "advertisers": [1] * 30_000}), 413, "limits.keys"),
    (json.dumps({str(number): [] for number in range(257)}), 413, "256 tables"),
], ids=lambda part: str(part)[:40])
def test_refusals_name_the_table(daemon, body, status, says):
    response = daemon.post("/v1/lookup", body)
    assert response.status == status and says in response.error["message"], response
    assert values(daemon, {"campaigns": [1]}) == [["Spring"]]


def test_a_token_reaches_only_its_tables(start_daemon, tmp_path):
    replace_file(tmp_path / "ads", "ads-token")
    daemon = start_daemon({"ads": {"map": {"1": "a"}}, "pay": {"map": {"1": "b"}}}, wait=False,
                          tokens=[{"name": "ads", "file": "ads", "tables": ["ads"]}])
    daemon.token = "ads-token"
    daemon.wait_for_value("ads", "1", "a")
    hidden, absent = (daemon.post("/v1/lookup", {"ads": [1], name: [1]}) for name in ("pay", "pax"))
    assert hidden.status == 404 and hidden.text == absent.text.replace("pax", "pay")


CHAIN = ["enrich", "campaigns", "--key", "c", "--column", "advertiser", "--as", "a",
         "--then", "advertisers", "--key", "a", "--column", "owner", "--as", "o",
         "--then", 'ow"ners', "--key", "o", "--as", "owner", "--default", "nobody"]


def test_a_later_lookup_is_keyed_on_an_earlier_result(daemon):
    events = [{"c": 1}, {"c": [2, 1]}, {"c": 3}] * 30_000
    done = ctl(*CHAIN, input=json_lines(events) + "no JSON\n", daemon=daemon)
    *lines, last = done.out.splitlines()
    assert last == "no JSON" and list(map(json.loads, lines)) == [
        {"c": 1, "a": "a", "o": "7", "owner": "Ada"},
        {"c": [2, 1], "a": ["b", "a"], "o": ["8", "7"], "owner": ["Bo", "Ada"]},
        {"c": 3, "a": "x", "o": None, "owner": None}] * 30_000


def test_each_lookup_has_options_of_its_own(daemon):
    done = ctl("enrich", "campaigns", "--key", "c", "--explode", "--then", "campaigns", "--key",
               "c", "--column", "advertiser", "--as", "a", input='{"c":[1,2]}', daemon=daemon)
    assert done.out == ('{"c":1,"campaigns":"Spring","a":"a"}\n'
                        '{"c":2,"campaigns":"Fall","a":"b"}\n')
    for more, status, says in ((["--as", "x"], 2, "needs --key"),
                               (["--key", "c", "--as", "x", "--as", "y"], 2, "only once"),
                               (["--key", "typo"], 1, 'no event had the key "typo"')):
        assert says in ctl("enrich", "campaigns", "--key", "c", "--then", "advertisers", *more,
                           input='{"c":1}', daemon=daemon, status=status).err
