"""A job's Dask scheduler and its workers: tasks of the allocation, or jobs of their own."""

import asyncio
import logging
import os
import re
import shlex
import subprocess
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from time import monotonic
from typing import Any

import dask
from distributed import Scheduler, SpecCluster
from distributed.comm import unparse_host_port
from distributed.utils import ensure_ip, get_ip

from tigermatch.errors import InputError
from tigermatch.runtime.clusters import HTTP_ADDRESS, cluster_config, pool_sizes
from tigermatch.runtime.progress import say
from tigermatch.runtime.slurm import environment, queue
from tigermatch.runtime.slurm.folder import JobFolder
from tigermatch.runtime.slurm.profile import Options, Profile, flags
from tigermatch.runtime.slurm.script import directive_lines, prologue, worker_directives

# With no memory limit, answers are never spilled to disk. Slurm enforces the real one.
_WORKER_FLAGS = ["--memory-limit", "0", "--no-dashboard", "--dashboard-address", HTTP_ADDRESS]
_DEATH_TIMEOUT = 120  # seconds for which a worker looks for its scheduler
_SRUN_STARTS = 3
_SECONDS_BETWEEN_POLLS = 30


class Workers:
    cluster: Any
    expected: int

    def __init__(self, profile: Profile, config: Mapping[str, Any]) -> None:
        self.profile = profile
        self.dask_environment = {
            "DASK_" + name.upper().replace(".", "__").replace("-", "_"): repr(value)
            for name, value in config.items()
        }
        self._environment = self.dask_environment | pool_sizes(1)
        self._scheduler = {"protocol": "tls://", "port": 0, **self._listening()}
        self._scheduler |= {"dashboard": False, "dashboard_address": HTTP_ADDRESS}

    def _listening(self) -> dict[str, Any]:
        if self.profile.interface:
            return {"interface": self.profile.interface}
        return {"host": unparse_host_port(reachable_address())}

    def threads(self) -> list[int]:
        """The number of threads of each worker that is connected now."""
        return [worker.nthreads for worker in list(self.cluster.scheduler.workers.values())]

    def needed(self) -> bool:
        return bool(self.cluster.scheduler.tasks)

    def tend(self) -> None:
        """Start whichever workers are missing."""
        raise NotImplementedError

    def close(self) -> None:
        # The results are written by now, and Dask can fail to close over workers that were killed.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        with suppress(Exception):
            retire = self.cluster.scheduler.retire_workers
            everyone = list(self.cluster.scheduler.workers)
            self.cluster.sync(retire, everyone, close_workers=True, callback_timeout=5)
        self._stop()
        with suppress(Exception):
            self.cluster.close(timeout=20)

    def _stop(self) -> None:
        raise NotImplementedError


class Allocated(Workers):
    """A worker for each task of this job. Its nanny starts it again if it is killed."""

    def __init__(self, profile: Profile, config: Mapping[str, Any], log: Path) -> None:
        super().__init__(profile, config)
        self.expected, self._threads = worker_layout(os.environ)
        self.cluster = SpecCluster(
            scheduler={"cls": Scheduler, "options": self._scheduler}, silence_logs="WARNING"
        )
        self._log = log
        self._starts: list[subprocess.Popen[bytes]] = []

    def tend(self) -> None:
        if self._starts and self._starts[-1].poll() is None:
            return
        if len(self._starts) == _SRUN_STARTS:
            ending = "\n".join(self._log.read_text(errors="replace").splitlines()[-5:])
            raise InputError(f"The workers ended {_SRUN_STARTS} times. From {self._log}:\n{ending}")
        with self._log.open("ab") as log:
            variables = environment.for_srun() | self._environment
            self._starts += [
                subprocess.Popen(self._command(), env=variables, stdout=log, stderr=log)
            ]

    def _command(self) -> list[str]:
        step: Options = {"ntasks": str(self.expected), "cpus-per-task": str(self._threads)}
        step |= {"export": "ALL", "kill-on-bad-exit": "0", "wait": "0", "no-kill": True}
        worker = [self.profile.python, "-m", "distributed.cli.dask_worker"]
        worker += [self.cluster.scheduler_address, "--nthreads", str(self._threads)]
        worker += ["--death-timeout", str(_DEATH_TIMEOUT), *_WORKER_FLAGS]
        worker += ["--interface", self.profile.interface] if self.profile.interface else []
        return ["srun", *flags(step | self.profile.srun), *worker]

    def _stop(self) -> None:
        for srun in self._starts[-1:]:
            with suppress(subprocess.TimeoutExpired):
                srun.wait(5)
            srun.terminate()


class Queued(Workers):
    """Elastic workers: a job for each, and a new job for each that ends."""

    def __init__(self, profile: Profile, config: Mapping[str, Any], logs: Path) -> None:
        from dask_jobqueue import SLURMCluster

        assert profile.elastic
        super().__init__(profile, config)
        self.expected, self._next_poll = profile.elastic.jobs, 0.0
        directives = worker_directives(profile, logs) | {"clusters": False}  # so, this job's
        exports = [f"export {name}={shlex.quote(text)}" for name, text in self._environment.items()]
        self.cluster = SLURMCluster(
            job_cls=_worker_job(directives),
            cores=int(directives.get("cpus-per-task", 1)) or 1,
            processes=1,
            memory="1GB",  # required, but neither its directive nor its limit is used
            job_directives_skip=["#SBATCH"],
            job_extra_directives=directive_lines(directives),
            job_script_prologue=[*prologue(profile), *exports],
            shebang="#!/bin/bash",
            python=shlex.quote(profile.python),
            worker_extra_args=_WORKER_FLAGS,
            death_timeout=_DEATH_TIMEOUT,
            interface=profile.interface,
            protocol="tls",  # given "tls://", a worker finds its address by the route to 8.8.8.8
            scheduler_options=self._scheduler,
            silence_logs="WARNING",
        )

    def tend(self) -> None:
        if monotonic() < self._next_poll or len(self.threads()) == self.expected:
            return
        self._next_poll = monotonic() + min(_SECONDS_BETWEEN_POLLS, self.profile.patience / 4)
        submitted = dict(self.cluster.workers)
        with suppress(InputError):  # a busy Slurm may not answer
            live = queue.live_jobs()
            for name, job in submitted.items():
                if job.job_id not in live:
                    self.cluster.workers.pop(name, None)
        self.cluster.scale(jobs=self.expected)

    def _stop(self) -> None:
        jobs = [job.job_id for job in list(self.cluster.workers.values()) if job.job_id]
        with suppress(InputError):
            queue.cancel(jobs)


def _worker_job(directives: Options) -> type:
    """dask-jobqueue's job, which calls Slurm as we do. Its own calls pass on every variable."""
    from dask_jobqueue.slurm import SLURMJob

    class WorkerJob(SLURMJob):
        async def _submit_job(self, script: str) -> str:
            job, _ = await asyncio.to_thread(queue.submit, Path(script), directives)
            return job

        async def close(self) -> None:
            if self.job_id:
                with suppress(InputError):  # it may have ended
                    await asyncio.to_thread(queue.cancel, [self.job_id])

    return WorkerJob


def reachable_address() -> str:
    """The IP address at which other nodes reach this one.

    It is Slurm's address for the node, unless that means loopback here, as a host's own name does
    on Debian. Then it is this end of the route to another node, by preference one of the job's.
    """
    (own, *_) = queue.node_addresses(os.environ["SLURMD_NODENAME"])
    if not ip_address(address := ensure_ip(own)).is_loopback:
        return address
    for nodes in (os.environ["SLURM_JOB_NODELIST"], None):
        for other in queue.node_addresses(nodes):
            # A node that is switched off may have no address, and another network no route.
            with suppress(OSError, RuntimeWarning), warnings.catch_warnings(action="error"):
                if not ip_address(source := get_ip(ensure_ip(other))).is_loopback:
                    return source
    return address  # the cluster is this one machine


def worker_layout(environment: Mapping[str, str]) -> tuple[int, int]:
    """How many workers an allocation holds, and how many threads each may have."""
    tasks = _by_node(environment["SLURM_TASKS_PER_NODE"])
    cpus = _by_node(environment["SLURM_JOB_CPUS_PER_NODE"])
    share = min(cores // max(1, workers) for cores, workers in zip(cpus, tasks, strict=True))
    return sum(tasks), int(environment.get("SLURM_CPUS_PER_TASK", max(1, share)))


def _by_node(counts: str) -> list[int]:
    """Slurm writes 4, 4, 4, 2 as 4(x3),2."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", counts)
    return [int(count) for count, nodes in runs for _ in range(int(nodes or 1))]


def dask_config(certificate: Path, key: Path) -> dict[str, Any]:
    config = cluster_config() | {
        "distributed.comm.require-encryption": True,
        "distributed.comm.tls.ca-file": str(certificate),
        "distributed.scheduler.allowed-failures": 10,  # a wall time is not the task's fault
        "logging.distributed": "warning",
    }
    for role in ("scheduler", "worker", "client"):
        config[f"distributed.comm.tls.{role}.cert"] = str(certificate)
        config[f"distributed.comm.tls.{role}.key"] = str(key)
    return config


@contextmanager
def started_workers(profile: Profile, folder: JobFolder, job: str) -> Iterator[Workers]:
    with folder.keys(job) as keys:
        config = dask_config(*keys)
        if profile.scratch:
            config["temporary-directory"] = _expanded(profile.scratch)
        with dask.config.set(config):
            try:
                workers = (
                    Queued(profile, config, folder.path)
                    if profile.elastic
                    else Allocated(profile, config, folder.path / f"workers-{job}.log")
                )
            except (RuntimeError, ValueError, OSError) as fault:
                raise InputError(f"The scheduler did not start: {fault}") from None
            with closing(workers):
                say(f"The scheduler is at {workers.cluster.scheduler_address}")
                yield workers


def _expanded(scratch: str) -> str:
    path = os.path.expandvars(scratch)
    if "$" in path:
        raise InputError(f"scratch is {scratch}, but the job has no such variable.")
    return path
