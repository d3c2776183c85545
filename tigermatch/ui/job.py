"""Runs a few commands, one after another, each in a process of its own."""

import os
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from tigermatch.errors import InputError
from tigermatch.runtime.atomic import replacing
from tigermatch.runtime.folder import Scratch
from tigermatch.runtime.status import Status

LOG, COMMANDS = "log.txt", "commands.txt"


class Job:
    """Each command ends in its `--out`. If one fails or is stopped, the whole folder goes."""

    def __init__(
        self, folder: Path, commands: Sequence[Sequence[str]], succeeded: Callable[[], None]
    ) -> None:
        self.folder, self._commands, self._succeeded = folder, commands, succeeded
        self.error: str | None = None
        self._out, self._stopped = folder, threading.Event()
        with replacing(folder / COMMANDS) as draft:
            lines = (shlex.join(["tigermatch", *command]) + "\n" for command in commands)
            draft.write_text("".join(lines), encoding="utf-8")
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def wait(self, seconds: float | None = None) -> bool:
        """Whether it has ended."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def stop(self) -> None:
        self._stopped.set()
        self.wait()

    def status(self) -> Status | None:
        return Status.read(Scratch(self._out).status)

    def said(self) -> str:
        try:
            return (self.folder / LOG).read_text(encoding="utf-8", errors="replace")
        except OSError:
            return ""

    def _run(self) -> None:
        try:
            for command in self._commands:
                self._call(command)
            self._succeeded()
        except (InputError, OSError) as error:
            self.error = str(error)
            shutil.rmtree(self.folder, ignore_errors=True)

    def _call(self, command: Sequence[str]) -> None:
        self._out = self.folder / command[-1]
        (self.folder / LOG).touch(mode=0o600)
        with (self.folder / LOG).open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tigermatch", *command],
                cwd=self.folder,
                env=os.environ | {"PYTHONUTF8": "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        while process.poll() is None:
            if self._stopped.wait(0.02):
                process.kill()
                process.wait()
                raise InputError("The run was stopped. Nothing was changed.")
        if process.returncode:
            _, found, message = f"\n{self.said()}".rpartition("\nerror: ")
            raise InputError(message.strip() if found else f"The run failed.\n{self.said()}")
