"""A real cluster of two workers, on loopback."""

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
    # Dask sets variables such as OMP_NUM_THREADS in this process too, whenever it starts a worker.
    with (
        mock.patch.dict(os.environ),
        pytest.importorskip("dask").config.set({"distributed.nanny.pre-spawn-environ": {}}),
        distributed.LocalCluster(n_workers=2, **settings) as cluster,
    ):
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
    """Whether no worker runs a task, and no machine holds anything of ours."""

    def plugins(dask_scheduler):
        return [*dask_scheduler.plugins, *dask_scheduler.worker_plugins]

    def leftovers(dask_worker):
        return len(dask_worker.active_keys) + sum("sapwood" in name for name in dask_worker.plugins)

    held = [name for name in client.run_on_scheduler(plugins) if "sapwood" in name]
    return not held and not any(client.run(leftovers).values())
