"""The batch process. It holds the scheduler, runs the command and answers Slurm's signals.

The command is a child process, so that a long solver step can delay neither a heartbeat nor the
answer to a signal.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from threading import Thread
from time import monotonic, sleep
from typing import TYPE_CHECKING

from tigermatch.errors import InputError
from tigermatch.runtime.clusters import pool_sizes
from tigermatch.runtime.progress import say
from tigermatch.runtime.slurm import queue
from tigermatch.runtime.slurm.folder import JobFolder, JobOutcome
from tigermatch.runtime.slurm.profile import Profile

if TYPE_CHECKING:
    from tigermatch.runtime.slurm.workers import Workers

_TICK = 0.1
_CARRY_ON = "Submit the same command again to carry on."


class _Signalled(Exception):
    pass


def with_options(command: Sequence[str], *options: str) -> list[str]:
    """The command with more options, which override its own."""
    end = command.index("--") if "--" in command else len(command)
    return [*command[:end], *options, *command[end:]]


class Job:
    def __init__(self, profile: Profile, folder: JobFolder) -> None:
        self._profile, self._folder = profile, folder
        self._id, self._cell = os.environ["SLURM_JOB_ID"], 1
        if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
            self._cell = int(os.environ["SLURM_ARRAY_TASK_ID"])
            self._id = f"{array}_{self._cell}"  # one task's plain id would name the whole array
        self._signals: list[int] = []
        self._last_not_waiting = monotonic()

    def run(self, command: Sequence[str], parallel: bool) -> int:
        for number in (signal.SIGUSR1, signal.SIGTERM):
            signal.signal(number, lambda got, _: self._signals.append(got))
        try:
            return self._on_workers(command) if parallel else self._alone(command)
        except InputError as error:
            return self._fail(str(error))
        except _Signalled:
            if signal.SIGTERM in self._signals:
                return self._fail(f"Slurm stopped the job. {_CARRY_ON}")
            return self._requeue()

    def _alone(self, command: Sequence[str]) -> int:
        return self._end(self._drive(command, {}, watch=lambda: None))

    def _on_workers(self, command: Sequence[str]) -> int:
        from tigermatch.runtime.slurm.workers import started_workers

        with started_workers(self._profile, self._folder, self._id) as workers:
            self._gather(workers)
            command = with_options(command, "--scheduler", workers.cluster.scheduler_address)
            watch = partial(self._watch, workers)
            outcome = self._drive(command, workers.dask_environment, watch)
            say(f"Tasks given to the workers: {workers.cluster.scheduler.n_tasks:,}.")
            return self._end(outcome)

    def _gather(self, workers: "Workers") -> None:
        """Wait for a first worker, and then a little for the rest, who may also join later."""
        first = None
        while len(threads := workers.threads()) < workers.expected:
            first = (first or monotonic()) if threads else None
            if first and monotonic() - first >= self._profile.gather:
                break
            self._watch(workers, starting=True)
            self._pause()
        say(f"Starting with {len(threads)} of {workers.expected} workers, {sum(threads)} threads.")

    def _watch(self, workers: "Workers", starting: bool = False) -> None:
        workers.tend()
        if workers.threads() or not (starting or workers.needed()):
            self._last_not_waiting = monotonic()
        elif monotonic() - self._last_not_waiting > self._profile.patience:
            raise InputError(
                f"No worker came for {self._profile.patience:g} seconds. If they were still "
                "queued, raise `patience` in the profile; if they ran, read their logs and check "
                f"`interface`. {_CARRY_ON}"
            )

    def _pause(self) -> None:
        sleep(_TICK)
        if self._signals:
            raise _Signalled

    def _drive(
        self, command: Sequence[str], variables: dict[str, str], watch: Callable[[], None]
    ) -> JobOutcome:
        pools = pool_sizes(int(os.environ["SLURM_CPUS_ON_NODE"]))
        driver = subprocess.Popen(
            [sys.executable, "-m", "tigermatch", *command],
            env=os.environ | pools | variables,
            stderr=subprocess.PIPE,
            errors="replace",
        )
        error_lines: list[str] = []
        relay = Thread(target=_relay, args=(driver, error_lines), daemon=True)
        relay.start()
        try:
            while driver.poll() is None:
                watch()
                self._pause()
            if driver.returncode:
                self._pause()  # Slurm's signal may have reached the command first
        except (_Signalled, InputError):
            if driver.poll() != 0:
                raise
        finally:
            driver.kill()  # the checkpoints survive this
            status = driver.wait()
            relay.join(5)
        if status < 0:
            cause = ", as happens when memory runs out" if status == -signal.SIGKILL else ""
            raise InputError(f"The command was ended by signal {-status}{cause}. {_CARRY_ON}")
        return JobOutcome(status, (" ".join(error_lines) or "See the job's log.") if status else "")

    def _requeue(self) -> int:
        if int(os.environ.get("SLURM_RESTART_COUNT", 0)) >= self._profile.requeues:
            return self._fail(f"The time is up, and no requeue is left. {_CARRY_ON}")
        say("The time is nearly up. The job goes back in the queue, and will carry on from here.")
        try:
            queue.requeue(self._id)
        except InputError as error:
            if signal.SIGTERM not in self._signals:  # a requeue may end scontrol itself
                return self._fail(f"{error} {_CARRY_ON}")
        return 0

    def _fail(self, error: str) -> int:
        say(f"error: {error}")
        return self._end(JobOutcome(1, error))

    def _end(self, outcome: JobOutcome) -> int:
        self._folder.record_outcome(self._cell, outcome)
        return outcome.status


def _relay(driver: subprocess.Popen[str], error_lines: list[str]) -> None:
    """Copy the command's messages to the log, and collect the lines of its error message.

    A traceback is not kept: it might quote an answer, and an outcome goes into a grid's table.
    """
    for line in map(str.rstrip, driver.stderr or ()):
        say(line)
        if error_lines or line.startswith("error: "):
            error_lines.append(line.removeprefix("error: "))
