"""Jobs that test_spark.py submits: spark_jobs.py NAME FOLDER. Each prints its result as JSON."""
import json
import os
import pathlib
import sys
import time

from pyspark.sql import SparkSession, functions

from impressions import url_host
from lookupd_spark import Lookups

spark = SparkSession.builder.getOrCreate()
folder = pathlib.Path(sys.argv[2])


def wait_for(*names):
    deadline = time.monotonic() + 600
    while not all((folder / name).exists() for name in names):
        assert time.monotonic() < deadline, names
        time.sleep(0.05)


def on_both_executors(stage, hold):
    """Two partitions of keys that wait for each other, so that each has an executor to itself."""
    def keys(index, _):
        (folder / f"{stage}-{index}").touch()
        wait_for(f"{stage}-0", f"{stage}-1", *hold)
        return [(str(n), os.environ["LOOKUP_URL"]) for n in range(12000)]

    rows = spark.sparkContext.parallelize([0, 1], 2).mapPartitionsWithIndex(keys)
    return spark.createDataFrame(rows, "id string, sidecar string")


def values_by_sidecar(lookups, stage, hold=()):
    frame = lookups.with_column(on_both_executors(stage, hold), "v", table="t", key="id")
    return sorted(frame.groupBy("sidecar", "v").count().collect())


def swaps():
    lookups = Lookups()
    result = {"before": values_by_sidecar(lookups, "before"),
              "during": values_by_sidecar(lookups, "during", hold=["swapped"])}
    try:
        values_by_sidecar(Lookups(), "lagging")
    except Exception as error:
        result["lagging"] = str(error)
    return result


def shapes():
    lookups = Lookups()
    sales = spark.read.json(str(folder / "baskets.jsonl"))
    named = lookups.with_column(sales, "items", table="sku", key="basket")
    items = named.select(functions.explode("items").alias("item")).groupBy("item").count()
    odd = spark.createDataFrame([(2**53 + 1, "x"), (None, "x"), (5, "é")], "a long, b string")
    for name, options in {"text": {}, "typed": {"value_type": "double"},
                          "default": {"default": "?"}, "kept": {"keep_missing": True}}.items():
        odd = lookups.with_column(odd, name, table="prices", key=functions.struct("a", "b"),
                                  **options)
    odd = lookups.with_column(odd, "list", table="prices", value_type="array<int>", column="l",
                              key=functions.struct("a", "b"))
    numbers = spark.createDataFrame([(5.0,), (None,), (1e7,)], "double double")
    for kind in "decimal(12,2)", "string":
        numbers = numbers.withColumn(kind[:6], numbers["double"].cast(kind))
    for name in numbers.columns:
        numbers = lookups.with_column(numbers, name, table="numbers", key=name)
    plain = spark.createDataFrame([(5,), (None,), (2**53 + 1,)], "n long")
    plain = lookups.with_column(plain, "text", table="numbers", key="n")
    plain = lookups.with_column(plain, "default", table="numbers", key=plain["n"], default="?")
    plain = lookups.with_column(plain, "typed", table="prices", key="n", value_type="double")
    return {"numbers": numbers.collect(), "plain": plain.drop("n").collect(),
            "baskets": [row["items"] for row in named.orderBy("sale").collect()],
            "counts": items.orderBy(functions.desc("count"), "item").collect(),
            "odd": odd.drop("a", "b").collect(),
            "hosts": {url: url_host(url) for url in json.loads((folder / "urls").read_text())}}


print(json.dumps({"swaps": swaps, "shapes": shapes}[sys.argv[1]]()))
