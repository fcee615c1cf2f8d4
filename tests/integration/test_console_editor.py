"""Adding, editing and dropping tables in the console."""
import json

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from support.browser import MARKUP
from support.daemon import ADMIN_TOKEN, replace_file, wait_until

pytestmark = pytest.mark.unsanitized

HAS_HEADER = '[aria-label="The first row names the columns"]'


@pytest.fixture
def daemon(start_daemon, tmp_path):
    (tmp_path / "allowed").mkdir()
    return start_daemon({}, allow_sources=[f"{tmp_path}/allowed/"])


@pytest.fixture
def admin(page, daemon):
    page.open(daemon)
    page.press("Token")
    page.give_token(ADMIN_TOKEN, "admin token")
    return page


def preview(page, name, text=None, source=None):
    page.press("Add table")
    page.fill("[name=table]", name)
    if source:
        page.click("[value=source]")
    page.paste("[name=source]" if source else "[name=text]", str(source or text))
    page.press("Preview")


def await_good_preview(page):
    page.until(lambda: "It loads" in page.find("#preview:not([aria-busy])").text)


def finish(page, label="Add"):
    await_good_preview(page)
    page.press(label)
    page.until(lambda: not page.find("#editor").is_displayed())


def definition(daemon, table):
    return daemon.admin("GET", f"/v1/tables/{table}/definition")


def test_pasted_rows_go_through_the_reader(page, daemon):
    page.open(daemon)
    page.sees("#detail", "no tables")
    preview(page, "menu", f'sku\t{MARKUP}\n001\t"12"" pizza"\n002\t"two\nlines"\n')
    page.give_token(ADMIN_TOKEN, "admin token")
    page.sees_rows("#preview", [["001", '12" pizza'], ["002", "two\nlines"]])
    assert page.script("return document.querySelectorAll('#editor img').length") == 0
    finish(page)
    page.sees("h1", "menu")
    assert daemon.batch("menu", ["001", "sku"]) == ['12" pizza', None]

    for name, text in [("cells", "0001\t1.10\n0002\t2\n"), ("object", '{"0001": 1.10}')]:
        preview(page, name, text)
        finish(page)
        page.until(lambda: page.rows("#sample")[:1] == [["0001", "1.10"]]
                   and page.find("h1").text == name)

    page.press("Drop")
    page.question().accept()
    wait_until(lambda: [status["name"] for status in daemon.statuses()] == ["cells", "menu"])


def test_the_guess_about_a_header_can_be_overruled(admin, daemon):
    preview(admin, "words", "cat, a\tKatze, die\ndog, a\tHund, der\n")
    admin.click(HAS_HEADER)
    admin.sees_rows("#preview", [["cat, a", "Katze, die"], ["dog, a", "Hund, der"]])
    finish(admin)
    assert daemon.lookup("words", "cat, a") == "Katze, die"

    preview(admin, "list", "a\nb\n")
    admin.click(HAS_HEADER)
    admin.sees_rows("#preview", [["a"], ["b"]])
    admin.press("Cancel")

    preview(admin, "years", "2024\t2025\n1\t2\n")
    admin.press("Remove header")
    admin.sees_rows("#preview", [["1", "2"]])
    finish(admin)
    assert daemon.batch("years", ["1", "2024"]) == ["2", None]


@pytest.mark.parametrize("rows", ["a\tx\nb\ty\na\tz\n", "a\tx\nb\tx\na\tz\n"])
def test_a_repeated_key_is_for_the_user_to_settle(admin, daemon, rows):
    preview(admin, "t", "id\tname\n" + rows)
    admin.sees("#preview", "does not load", "line 2", "line 4")
    Select(admin.find("[data-name=on_duplicate] select")).select_by_value("last")
    finish(admin)
    assert daemon.lookup("t", "a") == "z"


def test_a_source_is_mended_in_the_dialog_and_added_once_it_loads(admin, daemon, tmp_path):
    path = replace_file(tmp_path / "allowed/t.csv",
                        "id,land,city,note\n1,DE,Köln,x\n2,DE,Ulm,y\n".encode("cp1252"))
    preview(admin, "t", source=tmp_path / "t.csv")
    admin.sees("#preview", "allow_sources")
    admin.sees("#allowed", str(path.parent))
    admin.fill("[name=source]", str(path), Keys.ENTER)
    admin.fill("[data-name=encoding] input", "windows-1252", Keys.TAB)
    admin.sees("#preview", "Köln")
    admin.choose("Key column", "land")
    admin.sees("#preview", "does not load")
    admin.choose("Key column 2", "id")
    admin.sees("#preview", "It loads", '"DE-1"')
    admin.click('[aria-label="note"]')
    await_good_preview(admin)

    moved = path.rename(tmp_path / "moved")
    admin.press("Add")
    admin.sees("#saving", "load_failed")
    assert daemon.statuses() == [] and daemon.get("/v1/health").status == 200
    moved.rename(path)
    finish(admin)
    assert daemon.lookup("t", "DE-1") == {"city": "Köln"}


def test_a_failed_table_is_edited(admin, daemon, tmp_path):
    path = replace_file(tmp_path / "allowed/t.csv", "id,name\n1,Ann\n")
    settings = {"source": str(path), "key": "wrong", "poll": "5m", "max_shrink": 0.25}
    daemon.admin("PUT", "/v1/tables/t", settings).ok()
    admin.press("Edit")
    admin.sees("#preview", "wrong (not found)", "does not load")
    admin.choose("Key column", "id")
    admin.fill("[name=description]", "People")
    finish(admin, "Save")
    admin.sees("#description", "People")
    assert definition(daemon, "t").json == {**settings, "key": "id", "description": "People"}


def test_nobody_is_overwritten_unasked(admin, daemon):
    preview(admin, "t", '{"a": "mine"}')
    admin.sees("#preview", "It loads")
    daemon.admin("PUT", "/v1/tables/t", '{"map": {"a": 1.10}}', load="true").ok()
    admin.press("Add")
    admin.sees("#saving", "exists already")
    admin.press("Cancel")

    admin.press("Edit")
    admin.sees("#preview", "1.10")
    daemon.admin("PUT", "/v1/tables/t", {"map": {"a": "theirs"}}, load="true").ok()
    admin.press("Save")
    admin.question().dismiss()
    admin.sees("#saving", "Not saved")
    assert daemon.lookup("t", "a") == "theirs"
    admin.press("Save")
    admin.question().accept()
    wait_until(lambda: json.loads(definition(daemon, "t").text, parse_float=str)
               == {"map": {"a": "1.10"}})
    admin.sees_rows("#sample", [["a", "1.10"]])


def test_a_token_for_some_tables(page, start_daemon, tmp_path):
    tokens = [{"name": name, "file": str(replace_file(tmp_path / name, f"{name}-token")),
               "tables": ["ads_*"], "admin": name == "editor"} for name in ("reader", "editor")]
    daemon = start_daemon({"ads_sku": {"map": {"a": "Mug"}}, "a_secret": {"source": "absent.json"}},
                          tokens=tokens, wait=False)
    page.open(daemon)
    page.give_token("reader-token", "needs a token")
    page.sees("#sample", "Mug")
    page.sees("#health", "healthy")
    preview(page, "other", "id,v\n1,x\n")
    page.give_token("editor-token", "ads_*")
    page.press("Add")
    page.sees("#saving", "forbidden")
    page.fill("[name=table]", "ads_new")
    finish(page)
    page.sees_rows("#sample", [["1", "x"]])
    page.sees("#misses", "No key has missed")
    assert "secret" not in page.driver.page_source
