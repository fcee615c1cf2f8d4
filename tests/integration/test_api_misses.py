"""The sample of each table's missed keys."""
import pytest

from support.api import SKUS, refused
from support.client import ctl
from support.daemon import ADMIN_TOKEN


def misses(daemon, table="sku", **options):
    listed = daemon.admin("GET", f"/v1/tables/{table}/misses", **options).ok()["misses"]
    return [(miss["key"], miss["count"]) for miss in listed]


def test_a_quiet_tables_counts_are_exact(shop):
    assert misses(shop) == []
    shop.get("/v1/lookup/sku/single")
    shop.batch("sku", [["0001", "0001 ", None], "0001 ", 7, "0001 "], default="?")
    shop.post("/v1/tables/sku/rows", "7\n0002\n")
    shop.batch("sku", ["tried"], counted="false")
    assert misses(shop) == [("0001 ", 3), ("7", 2), ("single", 1)]
    assert misses(shop, limit=1) == [("0001 ", 3)]
    assert (shop.status("sku")["lookups"], shop.status("sku")["misses"]) == (8, 6)

    shop.batch("groups", [{"campaign": 1, "group": 2}])
    shop.post("/v1/reverse/groups", ["a value"])
    assert misses(shop, "groups") == [("1-2", 1)]

    printed = ctl("misses", "sku", "--limit", "2", daemon=shop, env={"LOOKUP_TOKEN": ADMIN_TOKEN})
    assert printed.stdout == b'COUNT  KEY\n3      "0001 "\n2      "7"\n'
    refused(shop.get("/v1/tables/sku/misses"), 401, "unauthorized")
    shop.admin("DELETE", "/v1/tables/sku/versions").ok()
    assert misses(shop) == []


def test_any_key_is_listed_as_text(shop):
    shop.get("/v1/lookup/sku/%ff%00")
    shop.batch("sku", ["", "x" * 5000])
    assert shop.admin("GET", "/v1/tables/sku/misses").ok()["misses"] == [
        {"key": "", "count": 1}, {"key": "x" * 224, "count": 1, "truncated": True},
        {"key": "\ufffd\0", "count": 1}]


def test_frequent_keys_stand_out_of_a_flood(start_daemon):
    daemon = start_daemon({"sku": {"map": SKUS}})
    for start in range(0, 400_000, 8000):
        daemon.batch("sku", ["often" if n % 4 == 1 else "less" if n % 16 == 2 else n
                             for n in range(start, start + 8000)])
    first, second, *others = misses(daemon)
    assert first == ("often", pytest.approx(100_000, rel=0.25))
    assert second == ("less", pytest.approx(25_000, rel=0.5))
    assert len(others) <= 254 and {count for _, count in others} == {1}
