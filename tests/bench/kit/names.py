"""Tables of real names, from Debian's unicode-data, ieee-data and iso-codes."""
import csv
import json
import pathlib
import random

from kit.bench import Unavailable

ROWS = 3_000_000


def read(path):
    if not pathlib.Path(path).exists():
        raise Unavailable(f"{path} is not installed")
    return pathlib.Path(path).read_text().splitlines()


def characters():
    fields = (line.split(";") for line in read("/usr/share/unicode/UnicodeData.txt"))
    return {code: name for code, name, *_ in fields}


def vendors():
    return {row["Assignment"]: row["Organization Name"].strip()
            for row in csv.DictReader(read("/usr/share/ieee-data/oui.csv"))}


def places():
    found = json.loads("".join(read("/usr/share/iso-codes/json/iso_3166-2.json")))
    return {place["code"]: place["name"] for place in found["3166-2"]}


def write(path, rows):
    with open(path, "w", newline="") as out:
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(("id", "name"))
        writer.writerows(rows)


def file(bench, table):
    """`table` is one of the functions above."""
    return bench.cached(f"{table.__name__}.csv", lambda path: write(path, table().items()))


def large_file(bench, rows):
    """Each row names a vendor in a place, so that hardly any value comes twice."""
    def rows_of():
        draw = random.Random(1)
        pairs = zip(draw.choices(sorted(set(vendors().values())), k=rows),
                    draw.choices(list(places().values()), k=rows))
        return zip(draw.sample(range(10 * rows), rows), map(" ".join, pairs))

    return bench.cached(f"names-{rows}.csv", lambda path: write(path, rows_of()))
