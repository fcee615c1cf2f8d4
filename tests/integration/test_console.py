"""The console, in a real Chromium."""
import http.server
import re
import signal
import threading

import pytest
from selenium.webdriver.common.keys import Keys

from support.api import SKUS, publish
from support.browser import MARKUP
from support.daemon import ADMIN_TOKEN, ROOT, json_lines, replace_file

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def half_sent_file():
    """The URL of a download that stalls midway."""
    half = b"id,v\n" + b"".join(b"%d,x\n" % i for i in range(200_000))
    ended = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", 2 * len(half))
            self.end_headers()
            self.wfile.write(half)
            ended.wait()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/t.csv"
        ended.set()
        server.shutdown()


def test_every_file_is_served_under_a_strict_policy(start_daemon, tmp_path):
    replace_file(tmp_path / "token", "read-token")
    daemon = start_daemon({"sku": {"map": SKUS}}, token_file="token")
    for file in (ROOT / "daemon/console").iterdir():
        response = daemon.get(f"/console/{file.name}", token="")
        assert response.body == file.read_bytes()
        assert not re.search(r"innerHTML|insertAdjacentHTML|https?://(?!www.w3.org)", response.text)
    index = daemon.get("/", token="")
    policy = index.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert daemon.get("/", headers={"If-None-Match": index.headers["ETag"]}).status == 304


def test_browsing_and_trying_keys(page, shop):
    page.open(shop)
    page.sees("#tables", "groups", "people", "sku", "ready", "3 rows")
    page.sees("#health", "healthy")
    page.click('a[href="#people"]')
    page.sees_rows("#sample", [
        ["001", "Ann", "1.10", '["a","b"]', ""],
        ["b", "Bo", "", "", "Austin, TX"],
        ["98765432109876543210", "null", "18446744073709551617", "", ""]])
    page.choose("Column", "tier")
    page.fill("#try textarea", '[98765432109876543210, [001, "b", "x"]]', Keys.ENTER)
    page.sees_rows("#try", [["98765432109876543210", "18446744073709551617"], ["001", "1.10"],
                            ["b", "null"], ["x", "not found"]])

    page.click('a[href="#sku"]')
    page.sees("h1", "sku")
    page.fill("#try textarea", "0002, 0009", Keys.ENTER)
    page.sees_rows("#try", [["0002", "Red Herring"], ["0009", "not found"]])
    page.until(lambda: shop.batch("sku", ["0001", "0002", "0004", "x"] * 100)
               and re.search(r"7[45](\.\d)?% hit rate", page.find("#facts").text))
    assert page.script("return document.querySelector('#facts .line').getAttribute('d')")


def test_markup_stays_text(page, start_daemon, tmp_path):
    path = replace_file(tmp_path / "t.jsonl", json_lines([{"id": MARKUP, MARKUP: "old"}]))
    daemon = start_daemon({MARKUP: {"source": "t.jsonl", "key": "id", "value": MARKUP,
                                    "description": MARKUP}})
    publish(daemon, MARKUP, path, json_lines([{"id": MARKUP, MARKUP: MARKUP}]))
    replace_file(path, json_lines([{"id": MARKUP, MARKUP: value} for value in "ab"]))
    message = daemon.reload(MARKUP)["error"]["message"]
    assert MARKUP in message

    page.open(daemon, MARKUP)
    page.sees("h1", MARKUP)
    page.sees("#description", MARKUP)
    page.sees("#notices", message)
    page.sees("#health", "1 problem")
    page.sees_rows("#sample", [[MARKUP, MARKUP]])
    page.sees_rows("#changes", [["changed", MARKUP, "old", MARKUP]])
    page.fill("#try textarea", MARKUP, Keys.ENTER)
    page.sees_rows("#try", [[MARKUP, MARKUP]])
    assert page.script("return document.querySelectorAll('#panes img, #panes b b').length") == 0
    assert MARKUP in page.driver.title


def test_keys_as_people_type_and_paste_them(page, start_daemon):
    odd = ["[a]", "{b}", '"c"', "d, e", 'f"g', " h", "it's", "Route 66"]
    ids = [str(100_000 + i) for i in range(2000)]
    daemon = start_daemon({"t": {"map": {key: f"<{key}>" for key in odd + ids}}})
    page.open(daemon, "t")
    for text, keys in [
        ("\n".join(odd), odd),
        ('"d, e", "f""g", \'it\'\'s\' ;"f\\"g"', ["d, e", 'f"g', "it's", 'f"g']),
        ("('100001', '100002')", ids[1:3]),
        ("['100003']", ids[3:4]),
        ("100004 100005\t", ids[4:6]),
        ('[\n  "[a]",\n  [100006.0]\n]', None),
        ('  100007\n"100008"', ids[7:9]),
    ]:
        page.try_keys(text)
        page.sees_rows("#answers", [['" h"' if key == " h" else key, f"<{key}>"] for key in keys]
                       if keys else [["[a]", "<[a]>"], ["100006.0", "<100006>"]])
    absent = ["[x]", "{y", "New York", "z]"]
    page.try_keys("\n".join(absent))
    page.sees_rows("#answers", [[key, "not found"] for key in absent])

    for separator in [",", " "]:
        page.try_keys("d, e\n" + separator.join(ids + [str(ord(separator))]))
        page.sees("#answers", "Found 2,001 of 2,002 keys")
        page.until(lambda: page.rows("#answers")[0] == [str(ord(separator)), "not found"])
    page.try_keys('100001\n{"no": "such key"}\n' + "x" * 9000)
    page.sees("#answers", "<100001>", "Found 1 of 3 keys", "limit")
    assert (daemon.status("t")["lookups"], daemon.status("t")["misses"]) == (0, 0)


def test_composite_keys(page, shop):
    page.open(shop, "groups")
    page.try_keys('2057\t6\n{"group": 1, "campaign": "2057"}')
    page.sees_rows("#answers", [["2057-6", "Women"], ['{"group": 1, "campaign": "2057"}', "Men"]])
    page.press("History of 2057-1")
    page.sees("#history", "Men")


def test_audiences_and_downloads(page, start_daemon, tmp_path):
    replace_file(tmp_path / "token", "read-token")
    feed = replace_file(tmp_path / "ids/20240707/part", f"aa\tcars,{MARKUP}\nbb\tcars\ncc\tcars\n")
    daemon = start_daemon({"ids": {"source": "ids", "kind": "segments"},
                           "sums": {"map": {"a": "=1+1"}}}, token_file="token")
    page.open(daemon)
    page.give_token("read-token", "needs a token")
    for segment, role, total in [("cars", "all", "3 ids"), (MARKUP, "none", "2 ids")]:
        page.choose(f"Role of {segment}", role)
        page.sees("#audience .total", total)
    members = page.download("Download ids", tmp_path, "ids-audience.txt")
    assert sorted(members.split()) == [b"bb", b"cc"]

    publish(daemon, "ids", feed, "aa\tcars\nbb\tcars\ncc\tcars\n")
    page.sees("#audience", "cannot be counted", f"lacks {MARKUP}", "gone")
    assert not re.search("Download|3 ids", page.find("#audience").text)
    publish(daemon, "ids", feed, f"aa\tcars\nbb\tcars,{MARKUP}\ncc\tcars,{MARKUP}\n")
    page.sees("#audience .total", "1 id")

    page.click('a[href="#sums"]')
    page.sees("h1", "sums")
    assert b"a,'=1+1" in page.download("Download all rows", tmp_path, "sums.csv")
    page.choose("Format", "jsonl")
    assert page.download("Download all rows", tmp_path, "sums.jsonl") == daemon.get(
        "/v1/tables/sums/rows").body


def test_a_frozen_daemon_is_not_healthy(page, shop):
    page.open(shop, "sku")
    page.sees("#health", "healthy")
    shop.process.send_signal(signal.SIGSTOP)
    try:
        page.try_keys("0002")
        page.sees("#health", "offline")
        page.sees("#trouble", "did not answer", "What is shown is from")
    finally:
        shop.process.send_signal(signal.SIGCONT)
    page.sees("#health", "healthy")
    page.sees_rows("#answers", [["0002", "Red Herring"]])


def test_panels_recover_from_an_outage(page, shop):
    page.open(shop)
    page.sees("#health", "healthy")
    shop.config["listen"] = f"127.0.0.1:{shop.port}"
    shop.write_config()
    shop.stop()
    page.click('a[href="#sku"]')
    page.try_keys("0002")
    page.press("Reload")
    for panel in ["#trouble", "#sample", "#versions", "#answers", "#detail > div"]:
        page.sees(panel, "did not answer")
    shop.start()
    page.sees("#sample", "Staple Remover")
    page.sees("#versions", "3 rows")
    page.sees_rows("#answers", [["0002", "Red Herring"]])
    page.lacks("body", "did not answer")


def test_tokens(page, start_daemon, tmp_path):
    token = replace_file(tmp_path / "token", "read-token")
    daemon = start_daemon({"sku": {"map": SKUS}}, token_file="token")
    daemon.batch("sku", ["a caller's key"])
    page.open(daemon)
    page.give_token("wrong", "needs a token")
    page.give_token("read-token", "not accepted")

    page.press("Reload")
    page.give_token("mistyped", "admin token")
    page.give_token("read-token", "not accepted")
    page.sees("#token-dialog", "only reads")
    page.press("Cancel")
    page.driver.refresh()
    page.sees("#sample", "Red Herring")
    page.press("Show missed keys")
    page.give_token(ADMIN_TOKEN, "admin token")
    page.sees("#misses", "a caller's key")

    page.press("Token")
    page.press("Forget tokens")
    page.sees("#health", "locked")
    assert not re.search("sku|Herring|caller", page.driver.page_source)
    assert "token" not in page.script("return Object.values(sessionStorage).join()")

    page.press("Token")
    page.give_token("read-token", "also reads")
    page.sees("#sample", "Red Herring")
    replace_file(token, "rotated")
    daemon.hang_up()
    page.sees("#token-dialog", "needs a token")
    assert "Herring" not in page.driver.page_source
    page.give_token("rotated", "needs a token")
    page.sees("#sample", "Red Herring")


@pytest.mark.parametrize("width", [390, 1280])
def test_two_hundred_tables(page, start_daemon, width):
    def listed():
        return page.script("return [...document.querySelectorAll('li:not([hidden]) > a strong')]"
                           ".map((name) => name.textContent)")

    def place():
        return page.script("return document.querySelector('[href=\"#t150\"]')"
                           ".getBoundingClientRect().top")

    tables = {f"t{i:03}": {"map": {"a": i}, "poll": "1h"} for i in range(200)}
    tables["t007"]["description"] = "Kept by Finance"
    tables["t170"] = {"source": "absent.csv", "key": "id", "poll": "1h"}
    daemon = start_daemon(tables)
    page.emulate(width)
    page.open(daemon)
    for text, names in [("failed", ["t170"]), ("finance ready", ["t007"]), (" ", list(tables))]:
        page.fill("#filter", text)
        page.until(lambda: listed() == names)

    page.script("document.querySelector('[href=\"#t150\"]').scrollIntoView({block: 'center'})")
    before = place()
    page.click('a[href="#t150"]')
    page.sees_rows("#sample", [["a", "150"]])
    if width < 760:
        page.click(".back")
    page.script("window.added = 0; new MutationObserver((all) => all.forEach((one) =>"
                "added += [...one.addedNodes].filter((node) => node.tagName).length))"
                ".observe(document.querySelector('#tables'), {childList: true, subtree: true})")
    daemon.admin("PUT", "/v1/tables/a", {"map": {"a": 1}}).ok()
    page.until(lambda: listed()[0] == "a")
    assert abs(place() - before) <= 1
    assert page.script("return added") < 10, "a poll redraws only what has changed"

    page.press("1 problem")
    page.sees("#notices", "absent.csv")
    assert listed() == ["t170"]


def test_load_progress(page, start_daemon, half_sent_file):
    page.open(start_daemon({"t": {"source": half_sent_file, "key": "id"}}, wait=False))
    page.sees("#tables", "loading", "lines")
    page.until(lambda: 0 < float(page.find("#facts progress").get_attribute("value")) < 1)


def test_keyboard_dark_mode_and_a_narrow_window(page, shop):
    def background():
        return page.script("return getComputedStyle(document.body).backgroundColor")

    def tab_to(selector):
        for _ in range(20):
            page.driver.switch_to.active_element.send_keys(Keys.TAB)
            if page.script("return document.activeElement.matches(arguments[0])", selector):
                return page.driver.switch_to.active_element
        raise AssertionError(f"Tab never reaches {selector}")

    page.open(shop)
    page.sees("#tables", "people")
    light = background()
    page.emulate(width=360, scheme="dark")
    page.until(lambda: background() != light)

    tab_to('a[href="#people"]').send_keys(Keys.ENTER)
    page.sees("#sample", "Austin")
    tab_to("#try textarea").send_keys("1", Keys.ENTER)
    page.sees("#try", '"tier":1.10')
    assert page.script("return document.documentElement.scrollWidth <= innerWidth")
    assert not page.find("nav").is_displayed()


def test_what_was_read_and_kept_is_told(page, start_daemon, tmp_path):
    replace_file(tmp_path / "feed/20240707/t.csv", "id,v\n--,-\n1,a\n")
    daemon = start_daemon({"t": {"source": "feed", "select": "newest_folder", "key": "id",
                                 "publish": "place"}})
    status = daemon.wait_for_status("t", lambda status: status["published"])
    page.open(daemon)
    page.sees("#facts", "Selected", "20240707", "1 not data", f"Published\n{status['version']}")
    page.until(lambda: re.search(r"take [1-9].*B on disk", page.find("#versions").text))
