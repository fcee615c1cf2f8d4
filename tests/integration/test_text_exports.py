"""Delimited text as databases and spreadsheets write it, and the ordinary files that look alike."""
import csv
import io
import json
import random

from support.daemon import replace_file
from test_tables import ID_V, check, loads, refused, skipped

HEADLESS = {**ID_V, "header": ["id", "v"]}
ESCAPED = {**ID_V, "escape": "backslash"}
PLANTS = {"1": "Fern", "2": "Moss"}


def text(contents, name="t.csv"):
    return {name: contents}


def tsv(contents):
    return text(contents, "t.tsv")


def passes_over(contents, lines, settings=ID_V):
    return loads(text(contents), settings, PLANTS, rows=2, skipped=skipped(not_data=lines))


def keeps(contents, gives, settings=ID_V):
    return loads(text(contents), settings, gives, rows=len(gives), skipped=skipped())


def test_what_is_no_data_is_passed_over_and_counted(start_daemon, tmp_path):
    check(start_daemon, tmp_path, {
        "comments": passes_over('id\tv\n1\tFern\n# woodland\n#\n#a\tb\tc\n# 5\t"\n2\tMoss\n', 4),
        "a note that names the columns": passes_over(
            "# One row per plant: genus, id, v\nid,genus,v\n1,Pteris,Fern\n2,Bryum,Moss\n", 1),
        "comments and no header": passes_over("# a, b\n# c, d\n# e, f\n1;Fern\n2;Moss\n", 3,
                                              HEADLESS),
        "a ruler": passes_over("id,v\r\n--,----\r\n1,Fern\r\n2,Moss\r\n", 1),
        "psql": passes_over("id|v\n1|Fern\n2|Moss\n(2 rows)\n", 1),
        "psql, aligned": passes_over(" id |  v\n----+------\n  1 | Fern\n  2 | Moss\n(2 rows)\n\n",
                                     2),
        "psql, twice": passes_over("id|v\n1|Fern\n(1 row)\nid|v\n2|Moss\n(1 row)\n", 2),
        "a count padded by a spreadsheet": passes_over("id,v\n1,Fern\n2,Moss\n(2 rows),\n", 1),
        "SQL Server": passes_over(
            "id,v\n--,-\n1,Fern\n2,Moss\n\n(2 rows affected)\n\nCompletion time: 10:00\n", 3),
        "mysql": passes_over(
            "+----+------+\n| id | v    |\n+----+------+\n|  1 | Fern |\n|  2 | Moss |\n"
            "+----+------+\n2 rows in set (0.00 sec)\n", 3),
        "Markdown": passes_over("| id | v |\n|:---|---:|\n| 1 | Fern |\n| 2 | Moss |\n", 1),
        "ClickHouse's types": passes_over(
            '"id","v"\n"UInt32","Nullable(String)"\n1,"Fern"\n2,"Moss"\n', 1),
        "SQL types": passes_over("id,v\ninteger,character varying(20)\n1,Fern\n2,Moss\n", 1),
        "declared comments": passes_over(
            "#id,v\nid,v\n1,Fern\n# retired, ask first\n#3,Reed\n2,Moss\n", 3,
            {**ID_V, "comment": "#"}),
        "another mark": passes_over("-- id,v\nid,v\n1,Fern\n--3,Reed\n2,Moss", 2,
                                    {**ID_V, "comment": "--"}),
        "skip_footer": passes_over('id,v\n1,Fern\n2,Moss\n\nTotal,2\n"Acme\n\n', 0,
                                   {**ID_V, "skip_footer": 3}),
        "skip_footer in each file": loads(
            {"a.csv": "id,v\n1,Fern\nT,1", "b.csv": "id,v\r\n2,Moss\r\nT,1\r\n"},
            {**ID_V, "skip_footer": 1}, PLANTS, rows=2),
    })


def test_what_could_be_either_names_its_setting(start_daemon, tmp_path):
    remark = "id,v\n1,Fern\n# retired, ask first\n2,Moss\n"
    swallowed = 'id,v\n1,"Big Co\n2,Moss\n3,Reed\n4,Monitor 27"\n5,Ash\n'
    rivals = "Sorted by,id,v\nid,v,family\n1,Fern,x\n"
    copy = "id\tv\n1\tAC\\\\DC\n2\t\\N\n"
    row_names = tsv('"id"\t"v"\n"1"\t"a7"\t"Fern"\n"2"\t"b9"\t"Moss"\n')
    check(start_daemon, tmp_path, {
        "a comment of full width": refused(text(remark), ID_V, "line 3", "`comment`"),
        "comment is false": keeps(remark, {**PLANTS, "# retired": "ask first"},
                                  {**ID_V, "comment": False}),
        "false passes none over": refused(text("id,v\n# a\n1,b\n"), {**ID_V, "comment": False},
                                          "line 2"),
        "two stray quotes": refused(text(swallowed), {**ID_V, "max_bad_rows": 9}, "`quoting`"),
        "on two lines": refused(text('id,v\n1,"Big Co\n2,Monitor 27"\n'), ID_V, "`quoting`"),
        "between tabs": refused(tsv('id\tv\na\t"Heroes\nb\tMoss\nc\tSingle 12"\n'), ID_V,
                                "`quoting`"),
        "quoting is false": loads(text(swallowed), {**ID_V, "quoting": False},
                                  {"1": '"Big Co', "4": 'Monitor 27"'}, rows=5),
        "quoting is true": keeps(swallowed,
                                 {"1": "Big Co\n2,Moss\n3,Reed\n4,Monitor 27", "5": "Ash"},
                                 {**ID_V, "quoting": True}),
        "two headers": refused(text(rivals), ID_V, "line 2", "`skip_lines`"),
        "the second header": keeps(rivals, {"1": "Fern"}, {**ID_V, "skip_lines": 1}),
        "the first header": keeps(rivals, {"v": "family", "Fern": "x"}, {**ID_V, "skip_lines": 0}),
        "escapes": refused(tsv(copy), ID_V, "line 2", "`escape`"),
        "no escapes": keeps(copy, {"1": "AC\\\\DC", "2": "\\N"}, {**ID_V, "escape": "none"}),
        "an escaped delimiter": refused(text("1|Salt \\| Pepper\n2|Moss\n"), HEADLESS, "`escape`"),
        "one that hides in an empty cell": refused(text("1|Zed\\|\n"), HEADLESS, "`escape`"),
        "an escaped line break": refused(text("1|two\\\nlines\n"), HEADLESS, "`escape`"),
        "an escaped quote": refused(text('id,v\n1,"a \\"b\\" c"\n'), ID_V, "`escape`"),
        "row names": refused(row_names, ID_V, "row names", "`header`"),
        "row names, named": loads(row_names, {**ID_V, "skip_lines": 1, "header": ["", "id", "v"]},
                                  {"a7": "Fern"}, ["1"]),
        "a count among the rows": refused(text("id,v\n1,a\n(1 row)\n2,b\n"), ID_V, "line 3"),
        "a footer": refused(text("id,v\n1,a\nEnd of report\n"), ID_V, "`skip_footer`"),
        "a tail of NUL": refused(text("id,v\n1,Fern\n2,Mo" + "\0" * 8), {**ID_V, "max_bad_rows": 9},
                                 "NUL"),
    })


def test_ordinary_files_are_left_alone(start_daemon, tmp_path):
    check(start_daemon, tmp_path, {
        "colours": keeps("id,v\n#ff0000,red\n#00ff00,green\n",
                         {"#ff0000": "red", "#00ff00": "green"}),
        "a broken row among them": refused(text("id,v\n#f00,red\n#0f0,green, bright\n"), ID_V,
                                           "line 3"),
        "hashtags in one column": loads(text("id\n#a\n#b\n"), {"key": "id"}, {"#a": {}}, rows=2),
        "a header that starts with #": keeps("#,id,v\n1,a,b\n", {"a": "b"}),
        "or with # and a space": keeps("# of seats,id,v\n1,a,b\n", {"a": "b"}),
        "a quoted remark": keeps('id,v\n"# 1",a\n', {"# 1": "a"}),
        "a ragged hashtag": loads(text("id,v\n#a\n1,b\n"), {**ID_V, "ragged_rows": True},
                                  {"#a": None}),
        "Windows paths": keeps("id\tv\n1\tC:\\data\\new\n2\t\\\\server\\share\n3\tD:\\\n",
                               {"1": "C:\\data\\new", "2": "\\\\server\\share", "3": "D:\\"}),
        "paths that look like escapes": keeps("id\tv\n1\tC:\\temp\\new\n", {"1": "C:\\temp\\new"}),
        "a folder before a comma": keeps("v,id\nC:\\dir\\,1\n\\N,2\n",
                                         {"1": "C:\\dir\\", "2": "\\N"}),
        "JSON between tabs": keeps('id\tv\n1\t{"a":"\\\\ \\"b\\""}\n',
                                   {"1": '{"a":"\\\\ \\"b\\""}'}),
        "null_values explains it": keeps("id\tv\n1\t\\N\n", {"1": None},
                                         {**ID_V, "null_values": ["\\N"]}),
        "addresses": keeps(
            'id,v\n1,"12 Main St\nSpringfield, IL"\n2,"Acme\n4 Elm St, Suite 2\n10115, Berlin"\n'
            '3,"Rue X\nParis,FR"\nann,"Flat 2\nLeeds,UK"\n',
            {"1": "12 Main St\nSpringfield, IL", "2": "Acme\n4 Elm St, Suite 2\n10115, Berlin",
             "3": "Rue X\nParis,FR", "ann": "Flat 2\nLeeds,UK"}),
        "lines within Excel's cell": keeps('id,v\r\n1,"a\n2,b\n3,c"\r\n', {"1": "a\n2,b\n3,c"}),
        "dashes for nothing": keeps("id,v\n-,-\n1,---\n---,---\n",
                                    {"-": "-", "1": "---", "---": "---"}),
        "a map of types": keeps("id,v\nint4,integer\ntext,string\n",
                                {"int4": "integer", "text": "string"}),
        "words": keeps("id,v\ndate,text\nfig,fruit\n", {"date": "text", "fig": "fruit"}),
        "a key like a count": keeps("id,v\n(3 rows),\n2 rows,\n", {"(3 rows)": "", "2 rows": ""}),
        "the key's name as a key": keeps("id,v\nID,Indonesia\n", {"ID": "Indonesia"}),
        "formulas": keeps('id,v\n1,"=""01"""\n2,="a"&"b"\n3,=A1\n',
                          {"1": '="01"', "2": '="a"&"b"', "3": "=A1"}),
    })


def test_any_valid_csv_is_read_as_python_reads_it_or_refused_with_a_setting(start_daemon, tmp_path):
    chance = random.Random(4180)
    pieces = ["a", "7", "#", "# ", "\\", "\\N", ",", '"', "\n", "\r\n", "=", "\t", "|", "é", "(",
              "-"]
    tables, expected = {}, {}
    for number in range(150):
        cells = ["".join(chance.choices(pieces, k=chance.randint(1, 5))).strip() for _ in range(24)]
        rows = {f"{key}k{place}": value for place,
                (key, value) in enumerate(zip(cells, cells[12:]))}
        out = io.StringIO()
        csv.writer(out,
                   lineterminator=chance.choice(["\n", "\r\n"])).writerows([("id", "v"),
                                                                            *rows.items()])
        replace_file(tmp_path / f"{number}.csv", out.getvalue())
        for name, decided in ((f"auto{number}", {}),
                              (f"told{number}", {"comment": False, "quoting": True})):
            tables[name] = {"source": f"{number}.csv", "poll": "never", **ID_V, **decided}
            expected[name] = rows
    daemon = start_daemon(tables)
    for name, rows in expected.items():
        error = daemon.status(name)["error"]
        if error and name.startswith("auto"):
            assert "`comment`" in error["message"] or "`quoting`" in error["message"]
        else:
            assert daemon.get(f"/v1/tables/{name}/rows", format="map").ok() == rows


def test_dialects(start_daemon, tmp_path):
    headless = {**HEADLESS, **ESCAPED}
    check(start_daemon, tmp_path, {
        "PostgreSQL": loads(
            tsv('CORP\\\\ann\ttwo\\nlines\n2\t\\N\n3\t\\\\N\n4\t"a" \n5\t"b\n\\N\tx\n# 6\t\n\\.\n'),
            headless,
            {"CORP\\ann": "two\nlines", "2": None, "3": "\\N", "4": '"a" ', "5": '"b', "# 6": ""},
            rows=6, skipped=skipped(without_key=1)),
        "with a header": keeps("id\tv\n1\tAC\\\\DC\n2\t\\N\n", {"1": "AC\\DC", "2": None}, ESCAPED),
        "MySQL": keeps("1\ta\\\tb\\\nc\\0\n2\tit\\'s\n", {"1": "a\tb\nc\0", "2": "it's"}, headless),
        "MySQL, enclosed": keeps('1,"a \\"b\\", c\\\\"\n2,\\N\n', {"1": 'a "b", c\\', "2": None},
                                 headless),
        "Redshift": keeps("1|Salt \\| Pepper\n2|Zed\\|\n", {"1": "Salt | Pepper", "2": "Zed|"},
                          headless),
        "Spark with tabs": keeps('id\tv\n1\t"say \\"hi\\""\n2\t"a\tb"\n',
                                 {"1": 'say "hi"', "2": "a\tb"}, ESCAPED),
        "an escape that is no UTF-8": refused(tsv("1\tcaf\\xE9\n"), headless, "UTF-8"),
        "Hive": loads({"000000_0": "1\1Fern, tall\n2\1\"Moss\" x\ty\n"}, HEADLESS,
                      {"1": "Fern, tall", "2": '"Moss" x\ty'}),
        "Hive's null": refused({"000000_0": "1\1\\N\n"}, HEADLESS, "`escape`"),
        "text formulas": keeps('id,v\n="01067",Dresden\n="04109",=""\n',
                               {"01067": "Dresden", "04109": ""}),
    })


def test_what_postgresql_copies_out(start_daemon, tmp_path, postgres):
    rows = {"a\\b": "two\nlines\r\t", '"q': ' \\N "', "# x": None, "|": "é\b\f,"}
    query = f"SELECT * FROM json_each_text($${json.dumps(rows)}$$)"
    tables = {}
    for name, delimiter in (("tabs", "E'\\t'"), ("bars", "'|'")):
        copied = postgres.sql(f"COPY ({query}) TO STDOUT (DELIMITER {delimiter})")
        replace_file(tmp_path / name, "\n".join(copied))
        tables[name] = {"source": name, **HEADLESS, **ESCAPED}
    tables["bars"]["quoting"] = False
    daemon = start_daemon(tables)
    for name in tables:
        assert daemon.get(f"/v1/tables/{name}/rows", format="map").ok() == rows


def test_types(start_daemon, tmp_path):
    typed = {"key": "id", "types": {"N": "number", "b": "boolean", "j": "json"}}
    check(start_daemon, tmp_path, {
        "each type": loads(
            text('id,n,b,j,t\n1,1.50,true,"{""a"": [1]}",\n2,,F,,7\n'
                 '3,+007,1,"""x""",\n4,-.5e3,NA,2,\n5,nan,no,null,\n'),
            {**typed, "null_values": ["NA"]},
            {"1": {"n": 1.5, "b": True, "j": {"a": [1]}, "t": ""},
             "2": {"n": None, "b": False, "j": None, "t": "7"},
             "3": {"n": 7, "b": True, "j": "x", "t": ""},
             "4": {"n": -500, "b": None, "j": 2, "t": ""},
             "5": {"n": "NaN", "b": False, "j": None, "t": ""}}),
        "strings in JSON": loads(text('{"id":1,"n":"2","b":true,"j":"[]"}', "t.json"), typed,
                                 {"1": {"n": 2, "b": True, "j": []}}),
        "no number": refused(text('id,n,b,j\n1,"1,5",t,1\n'), typed, "line 2", '"1,5"', "`types`"),
        "no JSON": refused(text("id,n,b,j\n1,1,t,{a}\n"), typed, "line 2", '"j"'),
        "a misspelled name": refused(text("id,n,b,k\n1,1,t,1\n"), typed, '"j"', "`types`"),
        "a path into a cell": loads(text('id,j\n1,"{""a"":2}"\n'),
                                    {"key": "id", "value": "j.a", "types": {"j": "json"}},
                                    {"1": 2}),
        "text": loads(text('a,b,v,w\nx,,,\ny,z,"",""\n'),
                      {"key": ["a", "b"], "types": {"b": "text", "v": "text"}},
                      {"x-": {"v": None, "w": ""}, "y-z": {"v": "", "w": ""}}),
        "merging": loads(text("id,n\n1,2\n1,\n"),
                         {"key": "id", "on_duplicate": "merge", "types": {"n": "number"}},
                         {"1": {"n": 2}}),
    })


def test_exports_load_back(start_daemon, tmp_path):
    texts = ["# a", "#b", "(0 rows)", "---", '="01"', '"q"', '"', " pad ", "a\\tb", "\\N",
             "a\tb\r\nc", "x\n2,y\n3,z",
             "\0\0", "=1+1", "\ufeffa", "é;|,", "sep=;", "\\", "\1"]
    rows = {key: texts[(place + 7) % len(texts)] for place,
            key in enumerate(texts)} | {"---": "---", "empty": "", "null": None}
    replace_file(tmp_path / "t.json",
                 json.dumps([{"id": key, "v": value} for key, value in rows.items()]))
    first = start_daemon({"t": {"source": "t.json", **ID_V}})
    for name in ("tsv", "csv_exact"):
        replace_file(tmp_path / name, first.get("/v1/tables/t/rows", format=name).body)
    first.stop()
    second = start_daemon({"tsv": {"source": "tsv", **HEADLESS, **ESCAPED},
                           "csv": {"source": "csv_exact", **ID_V, "types": {"v": "text"}}})
    for name in ("tsv", "csv"):
        assert second.get(f"/v1/tables/{name}/rows", format="map").ok() == rows


def test_doubled_quotes_in_many_rows(start_daemon, tmp_path):
    texts = ['"', '""', '"a', 'a"', 'a","b', '",', "", 'x"' * 300]
    rows = {f'{i}"': texts[i % len(texts)] for i in range(2000)}
    replace_file(tmp_path / "t.csv", "id,v\n" + "".join(
        ",".join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n"
        for row in rows.items()))
    daemon = start_daemon({"t": {"source": "t.csv", **ID_V}})
    assert daemon.get("/v1/tables/t/rows", format="map").ok() == rows


def test_folders(start_daemon, tmp_path):
    one = "id,v\n1,Fern\n"
    segments = {"kind": "segments"}
    check(start_daemon, tmp_path, {
        "an unfinished copy": loads({"a.csv": one, "b.csv._COPYING_": "id,v\n2,Mo"}, ID_V,
                                    {"1": "Fern"}, ["2"]),
        "Athena's side file": loads({"q.csv": one, "q.csv.metadata": b"\n\4hive\xff\7"}, ID_V,
                                    {"1": "Fern"}, rows=1),
        "a partition column": loads(
            {"country=DE/p.csv": one, "country=FR/p.csv": "id,v\n2,Mousse\n"},
            {"key": "id", "columns": ["v", "country"]},
            {"1": {"v": "Fern", "country": "DE"}, "2": {"v": "Mousse", "country": "FR"}}),
        "a folder beside dated ones": loads(
            {"2026-12-31/a.csv": one, "backup/a.csv": "id,v\n1,stale\n"},
            {**ID_V, "select": "newest_folder"}, {"1": "Fern"}),
        "levels of dated folders": loads(
            {"year=2026/month=12/day=30/a.csv": "id,v\n1,old\n2,deleted\n",
             "year=2026/month=12/day=31/a.csv": one},
            {**ID_V, "select": "newest_folder"}, {"1": "Fern"}, ["2"]),
        "segments joined by bars": refused(
            {"20240707/p": "9f86d081\tautos|travel\n60303ae2\ttravel\n", "20240707/_SUCCESS": ""},
            segments, "segment_separator"),
        "names with bars": loads(
            {"20240707/p": "9f86d081\tautos|used\n", "20240707/_SUCCESS": ""},
            {**segments, "segment_separator": ","}, {}, rows=1),
        "a title above segments": refused(
            {"20240707/p": "Audience export\t\n9f86d081\t12,40\n", "20240707/_SUCCESS": ""},
            segments, "line 1"),
        "null among segment ids": loads(
            {"20240707/p": "9f86d081\t12,40\nNULL\t7\n\\N\t7\n", "20240707/_SUCCESS": ""}, segments,
            {}, ["NULL"],
            rows=1, skipped=skipped(without_key=2)),
    })
