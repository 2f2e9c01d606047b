"""From the user's `client` to an executor."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sapwood._cluster.executor import ClusterExecutor

_CONNECTING_SECONDS = 5


@contextmanager
def connected(client: Any) -> Iterator["ClusterExecutor | None"]:
    """`client` is None, Dask's client, a cluster or a scheduler's address. A client stays open."""
    if client is None:
        yield None
        return
    if find_spec("distributed") is None:
        raise ValueError(
            "A cluster needs Dask. Install sapwood with its extra: pip install '.[dask]'"
        )
    from distributed import Client

    from sapwood._cluster.executor import ClusterExecutor

    with ExitStack() as own:
        if isinstance(address := getattr(client, "scheduler_address", client), str):
            try:
                client = Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise ConnectionError(f"Found no Dask scheduler at {address!r}: {error}") from None
            own.callback(_close, client)
        if not isinstance(client, Client):
            raise ValueError(
                f"client must be Dask's Client or a scheduler's address. Got {client!r}."
            )
        yield ClusterExecutor(client)


def _close(client: Any) -> None:
    """One that has lost its scheduler would log a long traceback for ceasing to look for it."""

    def is_news(record: logging.LogRecord) -> bool:
        return record.exc_info is None

    log = logging.getLogger("distributed.client")
    log.addFilter(is_news)
    try:
        client.close()
    finally:
        log.removeFilter(is_news)
