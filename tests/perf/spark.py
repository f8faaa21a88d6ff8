"""Apache Spark reads what sites publish: python -m tests.perf.spark

It needs Java and `pip install pyspark`, which is no dependency of clfleet's.
"""

import tempfile
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

from clfleet_collector import api, sites
from clfleet_collector.folder import DataFolder
from tests.support import histories

MEDIANS = "SELECT driver, metric, median(value) AS middle FROM results GROUP BY driver, metric"


def main(folder):
    (shared := folder / "shared").mkdir()
    expected = {}
    for site, devices in (("oslo", 8), ("pune", 20)):
        histories.make(folder / site, devices, weeks=20)
        sites.publish(DataFolder(folder / site), shared, site)
        expected |= {
            (site, r["driver"], r["metric"]): r["middle"]
            for r in api.connect(folder / site).sql(MEDIANS)
        }
    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    spark = (
        builder.config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.host", "127.0.0.1")
        .getOrCreate()
    )
    spark.read.parquet(str(shared)).createOrReplaceTempView("results")
    rows = spark.sql(MEDIANS.replace("driver, metric", "site, driver, metric")).collect()
    spark.stop()
    assert {tuple(row[:3]): row[3] for row in rows} == pytest.approx(expected, rel=1e-12)
    print(f"Spark {spark.version} agrees on all {len(expected):,} medians")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
