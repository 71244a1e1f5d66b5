"""The same results on any number of workers, and on a real Dask cluster."""

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import outlive as ol

COLON = ol.dataset("colon")


def tables(**options):
    comparison = ol.compare("Surv(time, event)", COLON, "weibull,gengamma", by=["arm", "sex"], **options)
    return comparison.table, comparison.check(resamples=20, **options).table


@pytest.fixture(scope="module")
def serial():
    return tables(n_jobs=1)


def test_two_workers(serial):
    for found, expected in zip(tables(n_jobs=2), serial, strict=True):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_a_dask_cluster(serial):
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster) as client, joblib.parallel_config("dask"):
        found = tables()
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) > 0
    for table, expected in zip(found, serial, strict=True):
        pd.testing.assert_frame_equal(table, expected, check_exact=True)


def test_progress_counts_the_groups():
    seen = []
    ol.compare("Surv(time, event)", COLON, "weibull", by="arm", progress=lambda *counts: seen.append(counts))
    assert seen == [(1, 3), (2, 3), (3, 3)]
