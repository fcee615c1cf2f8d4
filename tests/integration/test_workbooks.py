"""Excel workbooks: as openpyxl writes them, as other writers spell their XML, and public ones."""
import datetime
import io
import random
import zipfile

import openpyxl

from support.daemon import replace_file
from support.web_mock import Reply
from test_tables import ID_V, check, loads, refused

OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
HEADER = ('<row><c t="inlineStr"><is><t>id</t></is></c>'
          '<c t="inlineStr"><is><t>v</t></is></c></row>')


def workbook(sheets, hidden=(), epoch=None):
    """Sheets by name, or the rows of one. A pair is a value and its number format."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, rows in (sheets if isinstance(sheets, dict) else {"Sheet1": sheets}).items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for line, row in enumerate(rows, 1):
            for place, value in enumerate(row, 1):
                cell = sheet.cell(line, place, value[0] if isinstance(value, tuple) else value)
                if isinstance(value, tuple):
                    cell.number_format = value[1]
    book.save(saved := io.BytesIO())
    return {"t.xlsx": saved.getvalue()}


def spelled(rows, strings="", prologue=""):
    """A workbook with this XML for its rows and shared strings."""
    def relationships(**targets):
        return "<Relationships>" + "".join(
            f'<Relationship Id="{kind}" Type="{OFFICE}/{kind}" Target="{target}"/>'
            for kind, target in targets.items()) + "</Relationships>"

    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
        for name, text in {
            "[Content_Types].xml": "<Types/>",
            "_rels/.rels": relationships(officeDocument="/a/book.xml"),
            "a/book.xml":
                '<workbook><sheets><sheet name="s" r:id="worksheet"/></sheets></workbook>',
            "a/_rels/book.xml.rels": relationships(worksheet="../b/s.xml", sharedStrings="./T.xml"),
            "b/s.xml": f"{prologue}<worksheet><sheetData>{rows}</sheetData></worksheet>",
            "a/t.xml": f"<sst>{strings}</sst>",
        }.items():
            archive.writestr(name, text)
    return {"t.xlsx": saved.getvalue()}


def column_of(pairs, **options):
    """A case from pairs of what a cell holds and what its lookup gives."""
    rows = [["id", "v"], *([number, cell] for number, (cell, _) in enumerate(pairs))]
    return loads(workbook(rows, **options), ID_V,
                 {str(number): answer for number, (_, answer) in enumerate(pairs)})


def cells_of(pairs, strings="", **status):
    rows = "".join(f"<row><c><v>{number}</v></c>{cell}</row>"
                   for number, (cell, _) in enumerate(pairs))
    return loads(spelled(HEADER + rows, strings), ID_V,
                 {str(number): answer for number, (_, answer) in enumerate(pairs)}, **status)


def not_data(count, without_key=0):
    return {"without_key": without_key, "bad": 0, "duplicates": 0, "not_data": count}


def test_cells(start_daemon, tmp_path):
    moments = [
        (datetime.date(2024, 2, 29), "2024-02-29"),
        (datetime.datetime(2024, 7, 7), "2024-07-07T00:00:00"),
        (datetime.datetime(2024, 7, 7, 23, 59, 59, 250000), "2024-07-07T23:59:59.250"),
        ((datetime.datetime(2024, 7, 7, 12), "dd/mm/yy"), "2024-07-07T12:00:00"),
        ((datetime.date(2024, 7, 1), '[$-409]mmmm;@'), "2024-07-01"),
        (datetime.time(7, 30), "07:30:00"),
        (datetime.timedelta(hours=255, seconds=610), "255:10:10"),
    ]
    check(start_daemon, tmp_path, {
        "plain": column_of([(" a\nb ", " a\nb "), ('é"<&', 'é"<&'), ("007", "007"), (-5, -5),
                            (0.1, 0.1), (1e-7, 1e-7), (True, True), (False, False), (None, None)]),
        "1900": column_of([*moments, ((59, "mm-dd-yy"), "1900-02-28"),
                           ((61, "mm-dd-yy"), "1900-03-01"), ((1e9, "mm-dd-yy"), 10**9)]),
        "1904": column_of(moments, epoch=datetime.datetime(1904, 1, 1)),
        "padded": column_of([((1067, "00000"), "01067"), ((123456, "00000"), "123456"),
                             ((0, "00"), "00"), ((-7, "000"), "-007"),
                             ((21340001, "00000\\-0000"), "02134-0001"),
                             ((42, '"SKU-"0000;@'), "SKU-0042")]),
        "formats that change nothing": column_of(
            [((1.5, code), 1.5) for code in ["0", "0.00", "00.0", "0%", "#,##0", "0.00E+00", "@",
                                             '0 "days"', "[Red]0.0", "0\\h", "# ?/?",
                                             "[$$-409]00"]]),
        "stored numbers": cells_of([("<c><v>1.1000000000000001</v></c>", 1.1),
                                    ("<c><v>1E+2</v></c>", 100), ("<c><v>007</v></c>", 7),
                                    ("<c><v>12345678901234567891</v></c>", 12345678901234567891),
                                    ("<c><v>NaN</v></c>", "NaN")]),
        "strings": cells_of(
            [('<c t="s"><v>0</v></c>', "東京 tower"), ('<c t="s"><v>1</v></c>', None),
             ('<c t="s"><v>2</v></c>', "a\r_x0041_😀_xD83D__x1"),
             ('<x:c t="inlineStr"><x:is><x:r><x:t>a</x:t></x:r> '
              '<x:r><x:t>b</x:t></x:r></x:is></x:c>', "ab"),
             ('<c t="d"><v>2024-07-07</v></c>', "2024-07-07")],
            "<si><r><t>東京</t></r><r><rPr><b/></rPr><t> tower</t></r><rPh><t>トウ</t></rPh></si><si/>"
            "<si><t>a_x000D__x005F_x0041__xD83D__xDE00__xD83D__x1</t></si>"),
        "formulas": cells_of([("<c><f>1+1</f><v>2</v></c>", 2),
                              ('<c t="str"><f>A1</f><v>id</v></c>', "id"),
                              ('<c t="str"><f>""</f><v></v></c>', None),
                              ("<c><f>1+1</f><v/></c>", None),
                              ('<c t="e"><f>1/0</f><v>#DIV/0!</v></c>', None)],
                             skipped=not_data(2)),
        "an error is no key": loads(workbook([["id", "v"], ["#N/A", "a"], [1, "b"]]), ID_V,
                                    {"1": "b"}, ["#N/A"], skipped=not_data(1, without_key=1)),
    })


def test_headers_and_sheets(start_daemon, tmp_path):
    table = [["id", "v"], [1, "a"], [2, "b"]]
    both = {"1": "a", "2": "b"}
    notes = [["About this file"], ["Ask", "sales"]]
    twice = workbook({"2025": [["id", "v"], [1, "old"]], "Notes": notes, "2026": table})
    check(start_daemon, tmp_path, {
        "titles and margins": loads(
            workbook([[], [None, "Prices, by id"], [], *([None, *row, None] for row in table),
                      [], [None, 3, "c", None, "a note"]]), {"key": "id"},
            {"1": {"v": "a"}, "3": {"v": "c"}}, rows=3),
        "no header": loads(workbook(table[1:]), {**ID_V, "header": ["id", "v"]}, both),
        "a total": loads(workbook([*table, ["Total", 2]]), {**ID_V, "skip_footer": 1}, both,
                         rows=2),
        "an empty part of a key": loads(workbook([["a", "b", "v"], ["US", None, 1]]),
                                        {"key": ["a", "b"], "value": "v"}, {"US-": 1}),
        "by content": loads({"t.csv": workbook(table)["t.xlsx"]}, ID_V, both),
        "text that is named xlsx": loads({"t.xlsx": "id,v\n1,a\n2,b\n"}, ID_V, both),
        "the sheet with the key": loads(
            workbook({"Notes": notes, "Old": table[:2], "Empty": [], "Now": table}, ["Old"]),
            ID_V, both),
        "two with the key": refused(twice, ID_V, "`sheet`", '"2025", "2026"'),
        "named": loads(twice, {**ID_V, "sheet": "2026", "format": "xlsx"}, both),
        "named and hidden": loads(workbook({"A": notes, "B": table}, ["B"]),
                                  {**ID_V, "sheet": "b"}, both),
        "misnamed": refused(twice, {**ID_V, "sheet": "2027"}, '"2027"', '"2025", "Notes", "2026"'),
        "none with the key": refused(twice, {"key": "sku"}, '"sku"', '"id", "v"', '"Notes"'),
        "an error in a part of a key": loads(
            workbook([["a", "v", "b"], ["US", 1, "#N/A"], ["US", 2, "CA"]]),
            {"key": ["a", "b"], "value": "v"}, {"US-CA": 2}, ["US-"]),
        "a duplicate names its row": refused(workbook([[], *table, [1, "c"]]),
                                             {**ID_V, "on_duplicate": "reject"}, "t.xlsx line 5"),
        "beside its lock file": loads({**workbook(table), "~$t.xlsx": b"\5ann"}, ID_V, both,
                                      skipped=not_data(1)),
    })


def test_what_is_no_whole_workbook_is_refused(start_daemon, tmp_path):
    whole = workbook([["id", "v"], [1, "a"]])["t.xlsx"]
    check(start_daemon, tmp_path, {
        "cut short": refused({"t.xlsx": whole[:-30]}, ID_V, "t.xlsx", "cut short"),
        "old": refused({"t.xls": b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1" + bytes(2000)}, ID_V, "(xls)"),
        "text": refused({"t": "id,v\n"}, {**ID_V, "format": "xlsx"}, "xlsx", "`format`"),
        **{what: refused(files, ID_V, "t.xlsx", what) for what, files in {
            "mismatched tag": spelled(HEADER + "<row><c></row>"),
            "DOCTYPE": spelled(HEADER, prologue='<!DOCTYPE a [<!ENTITY b "c">]>'),
            "text that it lacks": spelled(HEADER + '<row><c t="s"><v>0</v></c></row>'),
            "number is malformed": spelled(HEADER + "<row><c><v>1,5</v></c></row>"),
            "rows are out of order": spelled(HEADER + '<row r="1"/>'),
            "cells are out of order": spelled(HEADER + '<row><c r="XFE2"/></row>'),
            "nests": spelled("<a>" * 1000),
            "tag is longer": spelled(f'<row a="{"x" * 3_000_000}"/>'),
            "limits.row": spelled(HEADER, f"<si><t>{'x' * 17_000_000}</t></si>"),
        }.items()},
    })


def test_shared_strings_may_be_larger_than_the_memory(start_daemon, tmp_path):
    strings = "".join(f"<si><t>{number:01000}</t></si>" for number in range(40_000))
    numbers = [*range(0, 40_000, 97), 39_999]
    rows = "".join(f'<row><c><v>{n}</v></c><c t="s"><v>{n}</v></c></row>' for n in numbers)
    files = spelled(HEADER + rows, strings)
    source = replace_file(tmp_path / "t.xlsx", files["t.xlsx"])
    daemon = start_daemon({"t": {"source": str(source), **ID_V}}, limits={"memory": "24MiB"})
    assert daemon.batch("t", list(map(str, numbers))) == [f"{n:01000}" for n in numbers]


def test_a_download_is_spooled(start_daemon, start_web):
    files = workbook([["id", "v"], [1, "a"]])
    web = start_web(lambda request: Reply(body=files["t.xlsx"], framed=False))
    daemon = start_daemon({"t": {"source": f"{web.url}/export", **ID_V}})
    assert daemon.lookup("t", "1") == "a"


def test_random_sheets_read_as_openpyxl_wrote_them(start_daemon, tmp_path):
    draw = random.Random(1)

    def pair():
        moment = datetime.datetime(1901, 1, 1) + datetime.timedelta(seconds=draw.randrange(2**33))
        value = draw.choice([
            None, draw.randrange(-10**15, 10**15), round(draw.uniform(-9, 9), draw.randrange(9)),
            float(f"{draw.random():.14f}e{draw.randrange(-30, 30)}"), moment, moment.date(),
            "".join(draw.choices('ab ,"\n\t<&é😀\\', k=draw.randrange(1, 30)))])
        return value, value.isoformat() if isinstance(value, datetime.date) else value

    names = [f"c{number}" for number in range(30)]
    rows = [[pair() for _ in names] for _ in range(200)]
    files = workbook([["id", *names],
                      *([n, *(cell for cell, _ in row)] for n, row in enumerate(rows))])
    check(start_daemon, tmp_path, {"t": loads(files, {"key": "id"}, {
        str(n): dict(zip(names, (answer for _, answer in row))) for n, row in enumerate(rows)})})


def test_public_workbooks(start_daemon, tmp_path, shared_data):
    def public(name):
        return {"t.xlsx": (shared_data / "xlsx" / f"{name}.xlsx").read_bytes()}

    by_number = {"header": ["v", "id"], **ID_V}
    dates = {"15": "2021-01-01", "16": "2021-01-02", "17": "255:10:10"}
    lines = " string\nLine 2\nLine 3"
    check(start_daemon, tmp_path, {
        "sheets": loads(public("any_sheets"), by_number, {"2": 1, "6": 5}),
        "1900": loads(public("date"), by_number, dates),
        "1904": loads(public("date_1904"), by_number, dates),
        "errors": loads(public("errors"), {"key": "id", "header": ["id"], "min_rows": 0}, {},
                        ["#N/A"], rows=0),
        "escapes": loads(public("has_x000D_"), {"key": "id", "header": ["id"]}, {"ABC\r\nDEF": {}}),
        "titles": loads(public("header-row"), {"key": "Columns"}, {}, ["Note 1"]),
        "table": loads(public("inventory-table"), {"key": "Item"},
                       {"2": {"Type": "Banana", "Quantity": 200}}, rows=4),
        "prefixes": loads(public("nonstandard-xml-ns-prefix"), {"key": "a"}, {"2": {"b": 4}}),
        "rich": loads(public("richtext-namespaced"), {"header": ["id", *"bcdefg", "v"], **ID_V},
                      {"inline" + lines: "shared" + lines}),
        "encrypted": refused(public("pass_protected"), ID_V, "encrypted"),
    })
