"""Starts a Dask cluster, or joins one."""

import gc
import json
import pkgutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tigermatch.errors import InputError, quoted, reading

HTTP_ADDRESS = "127.0.0.1:0"
PATIENCE = "tigermatch.patience"  # in Dask's config: the seconds for which a run waits for a worker
_NANNY = "distributed.nanny.pre-spawn-environ"
# Under Dask's own threshold, glibc maps and zeroes the arrays of every tile anew.
_MALLOC = {"MALLOC_TRIM_THRESHOLD_": 128 << 20, "MALLOC_MMAP_THRESHOLD_": 32 << 20}
_VERSION = "tigermatch:__version__"


def pool_sizes(threads: int) -> dict[str, str]:
    """The environment that caps the thread pools of BLAS, OpenMP, Arrow and Numba."""
    return {f"{pool}_NUM_THREADS": str(threads) for pool in ("OMP", "MKL", "OPENBLAS", "NUMBA")}


def cluster_config() -> dict[str, Any]:
    """Dask's settings for every cluster that we start."""
    import dask
    import distributed  # noqa: F401  (which gives Dask its defaults)

    return {
        # Dask always starts plain HTTP servers. They stay on loopback, with no pages.
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        # A long task queued behind another would leave a worker idle as a sweep ends.
        "distributed.scheduler.worker-saturation": 1.0,
        # With no dashboard to show them, these samples only take time from the workers.
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "500ms",
        "distributed.admin.system-monitor.interval": "5s",
        PATIENCE: None,  # a Slurm job goes by its profile
        _NANNY: dask.config.get(_NANNY) | _MALLOC,
    }


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """A client of one-thread worker processes that nobody else on the machine can use or read.

    Whoever reaches a Dask port runs code as its owner, so the ports are on loopback behind TLS
    with throwaway keys, and the plain HTTP servers have no pages.
    """
    import dask
    from distributed import Client, LocalCluster, Security

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(cluster_config()))
        _clear_failed_clients()
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            env=pool_sizes(1),
            host="127.0.0.1",
            protocol="tls://",
            security=Security.temporary(),
            dashboard_address=HTTP_ADDRESS,
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,  # answers are never spilled to disk
            local_directory=stack.enter_context(tempfile.TemporaryDirectory()),
            silence_logs="ERROR",
        )
        stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster, set_as_default=False))


@contextmanager
def joined_cluster(scheduler: str) -> Iterator[Any]:
    """A client of a running cluster, by address or scheduler file. Dask's config gives the keys."""
    from distributed import Client

    address = _address_in(Path(scheduler)) if _is_file(scheduler) else scheduler
    _clear_failed_clients()
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as fault:
        raise InputError(
            f"Cannot join the Dask scheduler at {quoted(address)} ({str(fault).rstrip('.')}). "
            "Check that it is running. For tls://, give the keys under distributed.comm.tls in "
            "Dask's config."
        ) from None
    with client:
        _check_workers(client)
        yield client


def _clear_failed_clients() -> None:
    """A failed client that is garbage-collected as Dask starts an event loop blocks that loop."""
    gc.collect()


def _is_file(scheduler: str) -> bool:
    return ":" not in scheduler or Path(scheduler).is_file()


def _address_in(file: Path) -> str:
    """The address in a scheduler file. Dask's own reader would wait for ever for a missing one."""
    with reading(file):
        content = file.read_bytes()
    try:
        return str(json.loads(content)["address"])
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{file} is not a Dask scheduler file. Give one, or an address such as tls://HOST:8786."
        ) from None


def _check_workers(client: Any) -> None:
    ours = pkgutil.resolve_name(_VERSION)
    versions = client.run(pkgutil.resolve_name, _VERSION, on_error="return")
    for worker, version in versions.items():
        # Any other fault is that of a worker which is leaving.
        if isinstance(version, str | ImportError) and version != ours:
            has = f"tigermatch {version}" if isinstance(version, str) else "no tigermatch"
            raise InputError(f"The worker {worker} has {has}. Install {ours} on every one.")
