"""Addresses, domains, prefixes and ranges, as users write and ask them."""
import datetime
import json
import re
import shlex
import subprocess

import pytest

from support.api import refused
from support.client import LOOKUPCTL, ctl
from support.daemon import LOOKUPD, ROOT, json_lines, replace_file

DATED = {"from": "lo", "to": "hi", "type": "time"}
PRICES = (ROOT / "config/tables/prices.csv").read_text()
PRICE_TABLE = {"text": PRICES, "key": "sku", "value": "price",
               "range": {"from": "valid_from", "to": "valid_to", "type": "time"}}
NETWORK_TABLE = {"text": (ROOT / "config/tables/networks.csv").read_text(), "key": "network",
                 "key_type": "ip", "value": "site"}
IP2LOCATION = ('"0","281470681743359","-","-"\r\n'
               '"281470681743360","281470698520575","-","-"\r\n'
               '"281470698520576","281470698520831","AU","Australia"\r\n'
               '"281470698520832","42540528726795050063891204319802818559","-","-"\r\n'
               '"42540528726795050063891204319802818560","42540528806023212578155541913346768895",'
               '"JP","Japan"\r\n')
GEOLITE = ("network,geoname_id,registered_country_geoname_id,is_anonymous_proxy\n"
           "1.0.0.0/24,2077456,2077456,0\n1.0.1.0/24,1814991,,0\n2001:200::/32,1861060,1861060,0\n")


def test_the_examples_of_the_manual(start_daemon, tmp_path):
    manual = (ROOT / "docs/matching.md").read_text()
    examples = re.findall(r"```csv\n(.*?)```\s+```json\n(.*?)```", manual, re.S)
    tables = {}
    for rows, settings in examples:
        (name, tables[name]), = json.loads(f"{{{settings}}}").items()
        replace_file(tmp_path / tables[name]["source"], rows)
    daemon = start_daemon(tables)
    commands = re.findall(r"^\$ (.*)\n(.*)", manual, re.M)
    assert len(tables) == 5 and len(commands) == 8
    for command, shown in commands:
        command = command.replace("localhost:7070", daemon.url).replace(
            "lookupctl", shlex.join([str(LOOKUPCTL), "--url", daemon.url]))
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert done.stdout.strip() == shown


@pytest.mark.parametrize("settings, row, cause", [
    ({"key": "k", "key_type": "ip"}, "10.0.0.1/8,,", 'host bits set; write "10.0.0.0/8"'),
    *(({"key": "k", "key_type": "ip"}, f"{bad},,", "not an IP address")
      for bad in ("10.0.0.256", "10.0.0", "010.0.0.1", "10.0.0.0/33", "::/129", "1234",
                  "1.2.3.4/")),
    *(({"key": "k", "key_type": "domain"}, f"{bad},,", "not a domain")
      for bad in ("http://a.com", "a..com", "a.*.com", "a b.com")),
    ({"key": "k", "range": DATED}, "a,2026-03-02,2026-03-01", "inverted"),
    ({"key": "k", "range": DATED}, "a,2026-02-29,", '`from` is "2026-02-29"'),
    *(({"key": "k", "range": DATED}, f"a,,{bad}", f'`to` is "{bad}", {cause}') for bad, cause in [
        ("46082", "which could be a spreadsheet's"), ("46082.25", "which could be a spreadsheet's"),
        ("01/03/2026", "which could be in a column"), ("12/25/2026", "which could be in a column"),
        ("20260230", "not a date"), ("1.3.26", "not a date"), ("Mar 2026", "not a date"),
        ("2026-3-45", "not a date"), ("2026-03-01 10:00 CET", "not a date"),
        ("2026-03-01 13:00 PM", "not a date"), ("2026-03-01 10:75", "not a date")]),
    ({"range": {**DATED, "type": "number"}}, f"a,1,1{'0' * 37}1", "38 digits"),
    ({"range": {**DATED, "type": "number"}}, 'a,1,"1,250"', "decimals or thousands"),
    ({"range": {**DATED, "type": "ip"}}, "a,1.2.3.4,2001:db8::", "mixes IPv4 and IPv6"),
])
def test_a_malformed_row_is_named_with_its_line(start_daemon, tmp_path, settings, row, cause):
    replace_file(tmp_path / "t.csv", f"k,lo,hi\n1.1.1.1,,\n{row}\n")
    table = {"source": "t.csv", **settings}
    daemon = start_daemon({"t": table, "lenient": {**table, "max_bad_rows": 1}}, wait=False)
    message = daemon.wait_for_status("t", lambda status: status["error"])["error"]["message"]
    assert "t.csv line 3" in message and cause in message
    assert daemon.wait_for_status("lenient", lambda status: status["rows"])["skipped"]["bad"] == 1


@pytest.mark.parametrize("settings, first, second", [
    ({"key": "k", "key_type": "ip"}, "::ffff:1.2.3.0/120,,", "1.2.3.0/24,,"),
    ({"key": "k", "key_type": "domain"}, "Bücher.example.,,", "xn--bcher-kva.example,,"),
    ({"range": {**DATED, "type": "number"}}, "a,-inf,Inf", "a,,"),
    ({"key": "k", "range": DATED}, "a,2026-03-01,2026-03-01", "a,1772323200,1772409599999"),
])
def test_two_spellings_are_duplicates(start_daemon, tmp_path, settings, first, second):
    replace_file(tmp_path / "t.csv", f"k,lo,hi,v\n{first},1\n{second},2\n")
    daemon = start_daemon({"t": {"source": "t.csv", **settings}}, wait=False)
    error = daemon.wait_for_status("t", lambda status: status["error"])["error"]
    assert error["code"] == "duplicate_key" and "line 2" in error["message"]


def test_dates_and_times_as_people_write_them(start_daemon):
    day = ("2026-03-01T00:00:00Z", "2026-03-01T23:59:59.999Z")
    means = {
        **dict.fromkeys(["2026-3-1", "2026/03/01", "2026.03.01", "20260301", "01.03.2026",
                         "1 Mar 2026", "01-MAR-2026", "March 1, 2026", "Mar 1 2026"], day),
        **dict.fromkeys(["2026-03-01 21:30", "2026-03-01T21:30Z", "2026/3/1 9:30 PM",
                         "20260301213000", "2026-03-01 21:30:00 UTC", "1.3.2026, 21:30",
                         "2026-03-01 23:30:00.000 +0200"], ("2026-03-01T21:30:00Z",) * 2),
        "1 Mar 2026 12:05:09 AM": ("2026-03-01T00:05:09Z",) * 2,
        "86400000": ("1972-09-27T00:00:00Z",) * 2}
    rows = [{"k": text, "lo": text, "hi": text, "v": 1} for text in means]
    rows += [{"k": "open", "lo": 20260301, "hi": 99991231, "v": 1}]
    daemon = start_daemon({"t": {"text": json_lines(rows), "key": "k", "range": DATED,
                                 "value": "v"}})
    step = datetime.timedelta(milliseconds=1)
    for text, ends in means.items():
        first, last = map(datetime.datetime.fromisoformat, ends)
        points = [moment.isoformat() for moment in (first - step, first, last, last + step)]
        assert daemon.batch("t", [{"k": text, "at": at} for at in [*points, text]]) == [
            None, 1, 1, None, 1], text
        assert daemon.lookup("t", text, at=text, column="hi") == text.replace("/", "-")
    assert daemon.batch("t", [{"k": "open", "at": at} for at in (20260228, 20500101)]) == [None, 1]


def test_the_layouts_of_geolite_and_ip2location(start_daemon):
    daemon = start_daemon({
        "geolite": {"text": GEOLITE, "key": "network", "key_type": "ip", "value": "geoname_id"},
        "ip2": {"text": IP2LOCATION, "header": ["a", "b", "code", "name"], "value": "code",
                "range": {"from": "a", "to": "b", "type": "ip"}}})
    asked = ["1.0.0.9", "::ffff:1.0.0.9", "2001:200::1", "9.9.9.9", "::1", "fe80::1%eth0"]
    assert daemon.batch("geolite", asked) == ["2077456", "2077456", "1861060", None, None, None]
    assert daemon.batch("ip2", [*asked, 16777217]) == ["AU", "AU", "JP", "-", "-", None, "AU"]


def test_what_cannot_be_read_is_a_miss_that_is_counted_apart(start_daemon):
    daemon = start_daemon({"networks": NETWORK_TABLE, "prices": PRICE_TABLE})
    asked = ["10.1.1.1", ["8.8.8.8", "", "10.1.1"], 7, None, "10.0.0.1/8"]
    assert daemon.batch("networks", asked, default="?") == ["Internal", ["?"] * 3, "?", None, "?"]
    refused(daemon.get("/v1/lookup/networks/x"), 404, "key_not_found", "not an IP address")
    asked = [{"sku": "A1", "at": "soon"}] * 9 + ["A1"]
    assert daemon.batch("prices", asked) == [None] * 9 + ["10.90"]
    assert daemon.batch("prices", ["A1"], at="soon") == [None]
    assert [(status["misses"], status["unreadable_keys"]) for status in daemon.statuses()] == [
        (6, 5), (10, 10)]


def test_the_ways_to_give_a_point(start_daemon):
    rows = json_lines([{"shop": "DE", "id": 7, "lo": 1, "hi": 10, "v": "few"},
                       {"shop": "DE", "id": 7, "lo": 10.5, "v": "many"},
                       {"shop": "DE-7", "id": "", "lo": None, "hi": 0, "v": "other"}])
    daemon = start_daemon({"networks": NETWORK_TABLE, "prices": PRICE_TABLE, "t": {
        "text": rows, "key": ["shop", "id"], "value": "v", "ignore_case": True,
        "range": {**DATED, "type": "number"}}})
    assert daemon.batch("t", [
        {"shop": "de", "id": 7.0, "at": 10}, {"key": "DE-7", "at": "1e9"}, "DE-7",
        {"id": 7, "shop": "DE"},
        {"shop": "DE", "id": 7, "at": None}, {"shop": "DE", "id": "7-", "at": 0},
        {"shop": "DE-7", "id": "", "at": -1},
    ], at=11) == ["few", "many", "many", "many", None, None, "other"]
    assert daemon.lookup("t", "de-7", at=1, columns="lo,hi") == {"lo": 1, "hi": 10}
    assert daemon.get("/v1/lookup/prices/A1?at=2026-03-01T01:00:00+02:00").ok() == "9.90"
    refused(daemon.post("/v1/lookup/t", ["DE-7"]), 400, "bad_request", "needs a point")
    refused(daemon.get("/v1/lookup/networks/10.0.0.1", at=1), 400, "bad_request", "as_of")
    got = ctl("get", "t", "DE-7", "no", "--at", "11", "--default", "?", daemon=daemon)
    assert got.out == "many\n?\n"
    assert "the point last" in ctl("enrich", "t", "--key", "a,b", daemon=daemon, status=2).err
    events = json_lines([{"s": "DE", "i": [7, 8], "n": 3}, {"s": "DE", "i": 7}])
    enriched = ctl("enrich", "t", "--key", "s,i,n", input=events, daemon=daemon).out
    assert [json.loads(line)["t"] for line in enriched.splitlines()] == [["few", None], None]


def test_a_fetch_repeats_the_question(start_daemon):
    daemon = start_daemon({"networks": NETWORK_TABLE, "prices": PRICE_TABLE})

    def fetch(table, body, **options):
        return daemon.post(f"/v1/tables/{table}/rows", body, **options).text

    assert fetch("networks", "10.20.0.1\n9.9.9.9\n", format="tsv") == "10.20.0.1\tBerlin office\n"
    assert fetch("prices", "A1\t2026-01-02\nA1\t2020-01-01\nA1\n", format="tsv") == (
        "A1\t2026-01-02\t9.90\nA1\t\\N\t10.90\n")
    assert fetch("prices", "sku,at\nA1,2026-03-14\n", format="csv") == (
        "sku,at,valid_from,valid_to,price\r\nA1,2026-03-14,2026-03-14,2026-03-15,7.90\r\n")
    assert json.loads(fetch("prices", '{"sku": "A1", "at": 1773489600}', column="price")) == {
        "sku": "A1", "at": 1773489600, "price": "7.90"}
    export = daemon.get("/v1/tables/prices/rows", format="tsv").text
    assert export.splitlines() == PRICES.replace(",", "\t").splitlines()[1:]


def test_diffs_guards_and_histories_go_by_own_keys(start_daemon, tmp_path):
    rows = ["net,v\n", "10.0.0.0/8,wide\n", *(f"10.0.{i}.0/24,narrow\n" for i in range(100))]
    replace_file(tmp_path / "t.csv", "".join(rows))
    daemon = start_daemon({"t": {"source": "t.csv", "key": "net", "key_type": "ip", "value": "v",
                                 "poll": "1h", "reverse": True}})
    first = daemon.status("t")["version"]
    replace_file(tmp_path / "t.csv", "".join(rows[:-1]))
    daemon.reload("t")
    assert daemon.lookup("t", "10.0.99.1") == "wide"
    assert daemon.lookup("t", "10.0.99.1", version=first) == "narrow"
    assert json.loads(daemon.get("/v1/tables/t/diff").text) == {
        "key": "10.0.99.0/24", "change": "removed", "before": "narrow", "after": None}
    history = daemon.get("/v1/history/t", key="10.0.99.0/24").ok()["history"]
    assert [change["found"] for change in history] == [False, True]
    assert daemon.post("/v1/reverse/t", ["wide"]).ok() == [["10.0.0.0/8"]]
    replace_file(tmp_path / "t.csv", "".join(rows[:2]))
    assert daemon.reload("t")["held"]


@pytest.mark.parametrize("deleted, layers", [(10, 2), (40, 1)])
def test_many_deletions_over_one_point_bring_a_new_base(start_daemon, tmp_path, deleted, layers):
    rows = ["lo,v\n", *(f"{i},step {i}\n" for i in range(5000))]
    replace_file(tmp_path / "t.csv", "".join(rows))
    daemon = start_daemon({"t": {"source": "t.csv", "range": {"from": "lo", "type": "number"},
                                 "value": "v", "poll": "1h"}})
    replace_file(tmp_path / "t.csv", "".join(rows[:-deleted]))
    daemon.reload("t")
    assert daemon.lookup("t", "1e9") == f"step {4999 - deleted}"
    daemon.wait_for_status("t", lambda status: status["layers"] == layers)


def test_the_rules_are_part_of_the_version(start_daemon):
    text = "a,b,v\n1,2,x\n"
    ends = {"from": "a", "to": "b", "type": "number"}
    rules = [{"key": "a"}, {"key": "a", "key_type": "prefix"}, {"key": "a", "key_type": "domain"},
             {"range": ends}, {"range": {**ends, "to_exclusive": True}}]
    daemon = start_daemon({f"t{i}": {"text": text, **rule} for i, rule in enumerate(rules)})
    assert len({status["version"] for status in daemon.statuses()}) == len(rules)


def test_two_keys_that_join_alike_are_refused_whatever_their_ranges(start_daemon):
    daemon = start_daemon({"t": {"text": "a,b,lo,hi\nx-y,z,1,2\nx,y-z,3,4\n", "key": ["a", "b"],
                                 "range": {**DATED, "type": "number"}}}, wait=False)
    assert "key_separator" in daemon.wait_for_status("t", lambda s: s["error"])["error"]["message"]


@pytest.mark.parametrize("text, proposed", [
    (GEOLITE, {"key": "network", "key_type": "ip"}),
    (IP2LOCATION, {"header": [f"column{i}" for i in range(1, 5)],
                   "range": {"from": "column1", "to": "column2", "type": "ip"}}),
    ("ip_start,ip_end,cc\n1.0.0.0,1.0.0.255,AU\n::1,::9,ZZ\n",
     {"range": {"from": "ip_start", "to": "ip_end", "type": "ip"}, "value": "cc"}),
    (PRICES, {name: PRICE_TABLE[name] for name in ("key", "range", "value")}),
    ("currency,validFrom,rate\nUSD,2026-01-01,1.1\nUSD,2026-01-02,1.2\n",
     {"key": "currency", "range": {"from": "validFrom", "type": "time"}, "value": "rate"}),
    ("currency,validFrom,rate\nUSD,1 Jan 2026,1.1\nUSD,2 Jan 2026,1.2\n",
     {"key": "currency", "range": {"from": "validFrom", "type": "time"}, "value": "rate"}),
    ("tier,min_spend,max_spend\nlow,0,99.99\nhigh,100,\n",
     {"range": {"from": "min_spend", "to": "max_spend", "type": "number"}, "value": "tier"}),
    ("host,v\n*.a.com,1\nb.com,2\n", {"key": "host", "key_type": "domain", "value": "v"}),
    ("campaign_id,start,end\n1,2026-01-01,2026-02-01\n2,2026-01-01,\n", {"key": "campaign_id"}),
    ("ip,v\n1.1.1.1,a\n2.2.2.2,b\n", {"key": "ip", "value": "v"}),
    ("name,min,max\na,5,1\nb,6,7\n", {"key": "name"}),
])
def test_inspect_proposes_the_settings(tmp_path, text, proposed):
    replace_file(tmp_path / "t.csv", text)
    done = subprocess.run([LOOKUPD, "inspect", "--json", "t.csv"], cwd=tmp_path,
                          capture_output=True)
    findings = json.loads(done.stdout)
    assert findings["error"] is None
    assert {**findings["settings"], "source": None} == {**proposed, "source": None}


@pytest.mark.unsanitized
def test_the_console_shows_what_matched(start_daemon, page):
    daemon = start_daemon({"networks": NETWORK_TABLE, "prices": PRICE_TABLE})
    page.open(daemon, "networks")
    page.try_keys("10.20.1.1, 8.8.8.8")
    page.sees("#answers", "Berlin office", "10.20.0.0/16", "Found 1 of 2")
    page.open(daemon, "prices")
    page.fill("#try input", "2026-03-14")
    page.try_keys("A1")
    page.sees("#answers", "7.90", "A1/2026-03-14/2026-03-15")
    page.press("History of A1/2026-03-14/2026-03-15")
    page.sees("#history", "7.90")


@pytest.mark.parametrize("file", ["1.csv", "2.csv"], ids=["replaced", "added"])
def test_keys_that_join_to_one_text_are_refused_across_layers(start_daemon, tmp_path, file):
    header = "shop,sku,lo,hi,price\n"
    rows = "".join(f"s,k{row},1,5,{row}\n" for row in range(3000)) + "a-b,c,1,5,first\n"
    (tmp_path / "t").mkdir()
    (tmp_path / "t/1.csv").write_text(header + rows)
    daemon = start_daemon({"t": {
        "source": "t", "key": ["shop", "sku"], "key_separator": "-", "value": "price",
        "range": {"from": "lo", "to": "hi", "type": "number"}, "on_duplicate": "last"}})
    replace_file(tmp_path / "t" / file, header + rows * (file == "1.csv") + "a,b-c,6,9,second\n")
    status = daemon.wait_for_status("t", lambda status: status["error"] or status["rows"] > 3001)
    assert "both join to" in status["error"]["message"]
    assert daemon.lookup("t", "a-b-c", at=2) == "first"


def test_a_bare_number_with_ranges_is_also_found_by_its_value(start_daemon, tmp_path):
    def write(*rows):
        replace_file(tmp_path / "t.jsonl", "".join(
            f'{{"id": {key}, "shop": 07, "lo": {start}, "v": "{value}"}}\n'
            for key, start, value in rows))

    def ask(table, body):
        return daemon.request("POST", f"/v1/lookup/{table}", body).ok()

    rows = [("1.0", 0, "a"), ("1", 10, "b"), ("1.0", 20, "c"), ("002", 0, "d"), ('"03"', 0, "e")]
    write(*rows)
    table = {"source": "t.jsonl", "value": "v", "range": {"from": "lo", "type": "number"}}
    daemon = start_daemon({"t": {**table, "key": "id"}, "two": {**table, "key": ["id", "shop"]}})
    for key in ("1", "1.0"):
        assert [daemon.lookup("t", key, at=at) for at in (5, 15, 25)] == ["a", "b", "c"]
    assert ask("t?at=5", '[2, "002", "02", 2.0, 3, "03"]') == ["d", "d", None, "d", None, "e"]
    assert ask("two?at=15", '[{"id": 1, "shop": 7}, {"id": "1.0", "shop": "07"}, "2-07", "3-7"]'
               ) == ["b", "b", "d", None]
    assert daemon.lookup("t", "2", at=0, column="id") == "002"

    write(*rows[:2], *rows[3:])
    assert daemon.reload("t")["rows"] == 4
    assert daemon.restart().lookup("t", "1", at=25) == "b"
