"""Starts a Dask cluster, or joins one."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """A client of one-thread worker processes that nobody else on the machine can use or read.

    Whoever reaches a Dask port runs code as its owner, so the ports are on loopback behind TLS
    with throwaway keys, and the plain HTTP servers have no pages.
    """
    import dask
    from distributed import Client, LocalCluster, Security

    closed: dict[str, Any] = {
        f"distributed.{server}.http.routes": [] for server in ("scheduler", "worker")
    }
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(closed))
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tls://",
            security=Security.temporary(),
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,  # answers are never spilled to disk
            local_directory=stack.enter_context(tempfile.TemporaryDirectory()),
            silence_logs="ERROR",
        )
        stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster, set_as_default=False))


@contextmanager
def joined_cluster(address: str) -> Iterator[Any]:
    """A client of a cluster that is already running."""
    from distributed import Client

    with Client(address, set_as_default=False) as client:
        yield client
