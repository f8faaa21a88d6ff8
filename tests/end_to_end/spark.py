"""Run by tests/run.sh --spark alone, since Spark and Java weigh more than all else together."""

import pytest
from pyspark.sql import SparkSession

from clfleet_collector import api
from clfleet_collector.folder import DataFolder
from clfleet_collector.sites import publishing
from tests.support import histories

MEDIANS = "SELECT driver, metric, median(value) AS middle FROM results GROUP BY driver, metric"


# Spark leaves its sockets and its Java process to the end of the interpreter.
@pytest.mark.filterwarnings("ignore")
def test_spark_reads_the_sites_folder_as_it_is_and_gets_the_same_medians(tmp_path):
    (shared := tmp_path / "shared").mkdir()
    expected = {}
    for site, devices in (("oslo", 8), ("pune", 20)):
        histories.make(tmp_path / site, devices, weeks=20)
        publishing.publish(DataFolder(tmp_path / site), shared, site)
        expected |= {
            (site, r["driver"], r["metric"]): r["middle"]
            for r in api.connect(tmp_path / site).sql(MEDIANS)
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
    assert len(expected) == 960
