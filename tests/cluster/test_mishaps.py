"""The executor on workers inside this process, where a test can choose the moment of a mishap."""

import asyncio
import logging
import signal
import threading
import time

import compare_tables
import pytest
from clusters import eventually, is_clean, two_workers

from sapwood._auto.fitting.contest import Contest
from sapwood._cluster.connection import connected


@pytest.fixture
def client():
    with two_workers(processes=False, protocol="tcp://", threads_per_worker=2) as client:
        yield client


def test_units_that_each_want_a_whole_worker_take_turns(client):
    def work(running, unit):
        running.append(unit)
        time.sleep(0.2)
        company = len(running)
        running.remove(unit)
        return company

    with connected(client) as cluster:
        client.cluster.scale(1)  # unknown to the executor, which sends two units at once
        eventually(lambda: len(client.nthreads()) == 1)
        assert cluster.map(work, [], iter([1, 2])) == [1, 1]


def test_an_answer_lost_with_the_last_worker_is_not_awaited_for_ever(client, monkeypatch):
    def desert(*_):
        eventually(lambda: not any(client.processing().values()))
        client.cluster.scale(0)
        eventually(lambda: any(state.status == "lost" for state in list(client.futures.values())))
        eventually(lambda: not client.nthreads())

    monkeypatch.setattr("sapwood._cluster.executor._DESERTED_SECONDS", 0.2)
    with connected(client) as cluster, pytest.raises(ConnectionError, match="has had no worker"):
        cluster.map(lambda _, unit: unit, None, range(2), desert)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="only a signal ends the wait")
def test_ctrl_c_while_the_table_travels_leaves_it_nowhere(client, monkeypatch):
    scheduler, arrived = client.cluster.scheduler, []
    broadcast = scheduler.broadcast

    async def slowly(*, msg, **options):
        if msg["op"] != "plugin-add":
            return await broadcast(msg=msg, **options)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        await asyncio.sleep(1)
        arrived.append(await broadcast(msg=msg, **options))
        return arrived[0]

    monkeypatch.setattr(scheduler, "broadcast", slowly)
    with connected(client) as cluster, pytest.raises(KeyboardInterrupt):
        cluster.map(lambda *_: time.sleep(3), None, range(2))
    eventually(lambda: arrived)
    eventually(lambda: is_clean(client))


@pytest.mark.parametrize("is_running", [False, True], ids=["before the units", "between them"])
def test_a_lost_scheduler_is_one_plain_error(client, caplog, monkeypatch, is_running):
    async def crash():
        door.stop()
        if stream := scheduler.client_comms.get(cluster._client.id):
            stream.abort()

    def lose(*_):
        client.sync(crash)
        eventually(lambda: cluster._client.status != "running")

    # Only a second address goes dead, so that the cluster can still close by its first.
    scheduler = client.cluster.scheduler
    client.sync(scheduler.listen, "tcp://127.0.0.1:0")
    door = scheduler.listeners[-1]
    monkeypatch.setattr(logging.getLogger("distributed.client"), "handlers", [caplog.handler])
    with connected(door.contact_address) as cluster:
        if not is_running:
            lose()
        with pytest.raises(ConnectionError, match="Lost the Dask scheduler"):
            cluster.map(lambda _, unit: unit, None, iter(range(5)), lose)
    assert "Traceback" not in caplog.text


def test_compare_keeps_what_had_finished_when_the_cluster_is_lost(client, monkeypatch):
    def record_and_desert(contest, *finished):
        record(contest, *finished)
        if len(contest.entries) == 2:
            client.cluster.scale(0)
            eventually(lambda: not client.nthreads())

    record, table = Contest._record, compare_tables.signal()
    alone = compare_tables.compare(table, models="quick boosting")
    monkeypatch.setattr(Contest, "_record", record_and_desert)
    monkeypatch.setattr("sapwood._cluster.executor._DESERTED_SECONDS", 0.2)
    with pytest.warns(UserWarning, match="has had no worker"):
        result = compare_tables.compare(table, models="boosting", client=client)
    assert compare_tables.found(result) == {("cluster_failure", None)}
    assert (result.model.predict(table) == alone.model.predict(table)).all()
