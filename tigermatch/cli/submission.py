"""A command or a grid on its way through Slurm's queue."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from tigermatch.cli.grid import Grid
from tigermatch.cli.invocation import Invocation
from tigermatch.errors import InputError
from tigermatch.runtime.progress import note, say
from tigermatch.runtime.slurm import queue
from tigermatch.runtime.slurm.folder import JobFolder
from tigermatch.runtime.slurm.profile import Profile
from tigermatch.runtime.slurm.script import Script, following_script, job_script, worker_directives
from tigermatch.runtime.slurm.waiting import claimed, follow
from tigermatch.text.files import read_toml


def read_profile(path: Path, changes: Sequence[str] = ()) -> Profile:
    """`changes` are to its directives: NAME=VALUE, NAME to add a flag, NAME=false to drop one."""
    values = read_toml(path)
    directives = dict(Profile.parse(values, str(path)).sbatch)
    for name, _, value in (change.partition("=") for change in changes):
        directives[name.lstrip("-")] = {"": True, "true": True, "false": False}.get(value, value)
    return Profile.parse(values | {"sbatch": directives}, "--sbatch")


class Submission:
    def __init__(self, profile: Profile, invocation: Invocation, grid: Grid | None) -> None:
        self.profile, self.grid, self._home = profile, grid, invocation.home
        self.folder = JobFolder.of(self._home)
        commands = {1: invocation.words}
        if grid:
            commands = {number: grid.words(number, self.folder) for number in grid.to_run}
        self._parallel = Invocation(commands[min(commands)]).parallel
        if not self._parallel:
            note("This command takes no workers from the job, so the job asks for one node.")
        self.script = job_script(profile, self.folder.path, commands, self._parallel, bool(grid))

    def queue(self) -> None:
        """Print the job's id, for scripts."""
        if self.profile.elastic and self._parallel:
            queue.try_out(worker_directives(self.profile, self.folder.path))
        with claimed(self._home):
            if self.grid:
                self.grid.start()
            job = self._submit("job.sh", self.script)
        print(job, flush=True)
        say(f"Queued as job {job}. To follow it: tigermatch status {shlex.quote(str(self._home))}")
        if self.grid:
            self._queue_table(job, ["collect", str(self._home.absolute())])

    def _submit(self, name: str, script: Script) -> str:
        job, cluster = queue.submit(self.folder.write(name, script.text), script.directives)
        self.folder.record("jobs", ids=[*self.folder.jobs(), job], cluster=cluster)
        return job

    def _queue_table(self, array: str, command: list[str]) -> None:
        try:
            cluster = queue.elsewhere(self.folder.cluster())
            script = following_script(self.profile, self.folder.path, command, array, cluster)
            self._submit("collect.sh", script)
        except InputError as error:
            note(f"{error}\nThe cells run. For their table: tigermatch {shlex.join(command)}")

    def wait(self) -> int:
        """The status with which the command ended."""
        job = self.folder.jobs()[0]
        try:
            follow(self.folder, job)
        except KeyboardInterrupt:
            stop = queue.cancel_command(self.folder.jobs(), self.folder.cluster())
            say(f"The job goes on. To stop it: {stop}")
            raise
        if self.grid:
            from tigermatch.cli.grid_table import collect_grid

            return 0 if collect_grid(self.grid.out) else 1
        if outcome := self.folder.outcome():
            return outcome.status
        say(f"error: Job {job} ended before its command did. Its log is in {self.folder.path}")
        return 1
