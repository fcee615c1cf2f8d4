"""Parquet files and Delta tables: committed samples, and the tools that write others."""
import decimal
import json
import subprocess

import pytest

from support.daemon import ROOT, conda_program, need

SAMPLES = ROOT / "tests/integration/warehouse/samples"


def warehouse_python():
    return conda_program("warehouse", "python", "python", "pyarrow", "polars", "deltalake",
                         "python-duckdb", "pandas", "pytest")


@pytest.fixture
def warehouse(tmp_path):
    """warehouse(job, *arguments) runs a job of warehouse/write.py, and gives its folder."""
    python = need(warehouse_python(), "install micromamba to get conda-forge's pyarrow and others")

    def run(job, *arguments):
        folder = tmp_path / job
        subprocess.run([python, SAMPLES.with_name("write.py"), job, folder, *map(str, arguments)],
                       check=True)
        return folder

    return run


def exact_rows(lines):
    """JSON lines, with no number rounded."""
    return [json.loads(line, parse_float=decimal.Decimal) for line in lines.split("\n") if line]


def served_rows(daemon, name):
    response = daemon.get(f"/v1/tables/{name}/rows")
    assert response.status == 200, daemon.status(name)["error"]
    return exact_rows(response.text)


def by_key(rows, key="id"):
    keyed = {row[key]: row for row in rows}
    assert len(keyed) == len(rows)
    return keyed
