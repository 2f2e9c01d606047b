"""A real cluster of two worker processes, on loopback."""

import os
import time
from contextlib import contextmanager
from unittest import mock

import pytest


@contextmanager
def two_workers(**options):
    distributed = pytest.importorskip("distributed")
    settings = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    } | options
    with mock.patch.dict(os.environ):  # Dask sets OMP_NUM_THREADS in this process too
        cluster = distributed.LocalCluster(n_workers=2, **settings)
    with cluster:
        client = distributed.Client(cluster, set_as_default=False)
        try:
            yield client
        finally:
            client.close()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_clean(client):
    """Whether no worker runs a task or holds a table of ours."""

    def leftovers(dask_worker):
        return len(dask_worker.active_keys) + sum("sapwood" in name for name in dask_worker.plugins)

    return not any(client.run(leftovers).values())
