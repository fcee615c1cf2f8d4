"""Tables of real names in the shapes that users give them, with questions and the right answers."""
import csv
import dataclasses
import datetime
import json
import random
import typing

from kit import names

QUESTIONS = 500_000


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def make_rows(count):
    """Each row names a vendor in a place. No id comes twice, nor does a name in any letter case."""
    draw = random.Random(2)
    vendors = sorted({name.casefold(): name for name in names.vendors().values()}.values())
    places = sorted({name.casefold(): (name, code[:2])
                     for code, name in names.places().items()}.values())
    days = [str(datetime.date(2015, 1, 1) + datetime.timedelta(day)) for day in range(3650)]
    for row_id, pair in zip(draw.sample(range(10 * count), count),
                            draw.sample(range(len(vendors) * len(places)), count)):
        place, country = places[pair % len(places)]
        yield {"id": row_id, "name": f"{vendors[pair // len(places)]}: {place}", "country": country,
               "staff": int(10 * draw.paretovariate(0.7)), "since": draw.choice(days),
               "latitude": round(draw.uniform(-60, 70), 5)}


def details(row):
    return {"name": row["name"], "place": {"country": row["country"], "latitude": row["latitude"]},
            "history": [row["since"], row["staff"]]}


def in_text(row, *columns):
    return {column: str(row[column]) for column in columns}


def two_parts(row):
    return {"account": row["id"] // 1000, "item": row["id"] % 1000}


@dataclasses.dataclass
class Shape:
    """`stored` turns a row into lines of the file, and `asked` into a question and its answer."""

    name: str
    title: str
    settings: dict
    stored: typing.Callable
    asked: typing.Callable
    form: str = "csv"
    route: str = "lookup"
    lines_a_row: int = 1
    # For DuckDB, where its sample of the first lines does not show every column.
    sql_types: typing.Optional[dict] = None

    def rows(self, bench, lines):
        return bench.shared(f"shape-rows-{lines}",
                            lambda: list(make_rows(lines)))[:lines // self.lines_a_row]

    def file(self, bench, lines):
        def write(path):
            rows = self.rows(bench, lines)
            stored = (self.stored(row)[turn] for turn in range(self.lines_a_row) for row in rows)
            with open(path, "w", newline="") as out:
                if self.form == "jsonl":
                    out.writelines(compact(line) + "\n" for line in stored)
                    return
                writer = csv.writer(out, lineterminator="\n")
                writer.writerow(self.stored(rows[0])[0])
                writer.writerows(line.values() for line in stored)

        return bench.cached(f"shape-{self.name}-{lines}.{self.form}", write)

    def questions(self, bench, lines):
        """As tools/load.c reads them."""
        def write(path):
            rows = random.Random(3).choices(self.rows(bench, lines), k=bench.scaled(QUESTIONS))
            with open(path, "w") as out:
                out.write(f"/v1/{self.route}/t\n")
                out.writelines("\t".join(map(compact, self.asked(row))) + "\n" for row in rows)

        return bench.cached(f"shape-{self.name}-{lines}.questions", write)

    def tables(self, bench, lines):
        return {"t": {"source": str(self.file(bench, lines)), **self.settings}}


def id_and_name(row):
    return [in_text(row, "id", "name")]


NAME_BY_ID = {"key": "id", "value": "name"}
OTHER_COLUMNS = ["name", "country", "staff", "since", "latitude"]

PLAIN = Shape("plain", "a name by an integer id", NAME_BY_ID, id_and_name,
              lambda row: (row["id"], row["name"]))
SHAPES = [
    PLAIN,
    Shape("reverse", "reverse lookups", {**NAME_BY_ID, "reverse": True}, id_and_name,
          lambda row: (row["name"], [str(row["id"])]), route="reverse"),
    Shape("composite", "composite keys as objects", {"key": ["account", "item"], "value": "name"},
          lambda row: [{**two_parts(row), "name": row["name"]}],
          lambda row: (two_parts(row), row["name"])),
    Shape("case", "names as keys, with ignore_case",
          {"key": "name", "value": "id", "ignore_case": True}, id_and_name,
          lambda row: (row["name"].lower(), str(row["id"]))),
    Shape("columns", "whole rows of six columns", {"key": "id"},
          lambda row: [in_text(row, "id", *OTHER_COLUMNS)],
          lambda row: (row["id"], in_text(row, *OTHER_COLUMNS))),
    Shape("nested", "nested JSON values", {"key": "id", "value": "details"},
          lambda row: [{"id": row["id"], "details": details(row)}],
          lambda row: (row["id"], details(row)), form="jsonl"),
    Shape("merge", "merge, three rows a key", {"key": "id", "on_duplicate": "merge"},
          lambda row: [{"id": row["id"], "name": row["name"], "staff": 1},
                       {"id": row["id"], "country": row["country"]},
                       {"id": row["id"], "staff": row["staff"]}],
          lambda row: (row["id"], {column: row[column] for column in ("name", "staff", "country")}),
          form="jsonl", lines_a_row=3,
          sql_types={"id": "BIGINT", "name": "TEXT", "staff": "BIGINT", "country": "TEXT"}),
]
