"""From start to first answer for an Excel workbook, beside openpyxl's read-only mode."""
import datetime
import sys

import openpyxl

from kit import workload
from kit.servers import Lookupd

COLUMNS = ["id", "name", "tier", "seats", "price", "since"]
TIERS = ["bronze", "silver", "gold", "platinum"]

# It times itself, so that starting Python and importing the library are left out.
READ_WITH_OPENPYXL = """
import sys, time, openpyxl
started = time.monotonic()
sheet = openpyxl.load_workbook(sys.argv[1], read_only=True, data_only=True).active
print(sum(1 for _ in sheet.iter_rows(values_only=True)), time.monotonic() - started)
"""


def account(row):
    return [f"ac-{row:09}", f"Account {row * 7919 % 1000003} Ltd", TIERS[row % 4], row % 997,
            row % 99991 / 100, datetime.date(2010, 1, 1) + datetime.timedelta(days=row % 5003)]


def write_accounts(path, rows):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(COLUMNS)
    for row in range(rows):
        sheet.append(account(row))
    book.save(path)


def measure(bench):
    rows = bench.scaled(500_000)
    path = workload.warm(bench.cached(f"accounts-{rows}.xlsx",
                                      lambda path: write_accounts(path, rows)))
    sample = [account(row) for row in range(0, rows, 997)]
    bench.peers["openpyxl"] = openpyxl.__version__

    def ours():
        with Lookupd(bench, {"t": {"source": str(path), "key": "id"}}) as daemon:
            seconds = daemon.seconds_until(f"/v1/lookup/t/{sample[0][0]}")
            assert daemon.call("POST", "/v1/lookup/t", [row[0] for row in sample]) == [
                dict(zip(COLUMNS[1:], [*row[1:-1], row[-1].isoformat()])) for row in sample]
            return seconds

    def theirs():
        read, seconds = bench.output([sys.executable, "-c", READ_WITH_OPENPYXL, path]).split()
        assert int(read) == rows + 1
        return float(seconds)

    from_workbook, with_openpyxl = bench.alternate(ours, theirs, rounds=3)
    bench.report(f"start to first answer, a workbook of {rows:,} rows", "seconds", from_workbook,
                 peer=("openpyxl, read-only", with_openpyxl), at_most=0.1)
