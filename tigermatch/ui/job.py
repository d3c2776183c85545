"""Runs a few commands in another process, so that they can be watched and stopped."""

import json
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


class Standby:
    """Keeps a process waiting that has loaded the engine. It ends when this one does."""

    def __init__(self) -> None:
        self._waiting: subprocess.Popen[bytes] | None = None

    def prepare(self) -> None:
        if self._waiting is None or self._waiting.poll() is not None:
            self._waiting = subprocess.Popen(
                [sys.executable, "-P", "-m", "tigermatch.cli.standby"],
                env=os.environ | {"PYTHONUTF8": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def run(self, folder: Path, commands: Sequence[Sequence[str]]) -> "subprocess.Popen[bytes]":
        self.prepare()
        process, self._waiting = self._waiting, None
        assert process and process.stdin
        with process.stdin as pipe:
            pipe.write(
                json.dumps({"folder": str(folder), "log": LOG, "commands": commands}).encode()
            )
        self.prepare()
        return process

    def stop(self) -> None:
        if self._waiting:
            self._waiting.kill()
            self._waiting.communicate()


class Job:
    """Each command ends in its `--out`. If one fails or is stopped, the whole folder goes."""

    def __init__(
        self,
        standby: Standby,
        folder: Path,
        commands: Sequence[Sequence[str]],
        succeeded: Callable[[], None],
    ) -> None:
        self.folder, self._commands, self._succeeded = folder, commands, succeeded
        self.error: str | None = None
        self._stopped = False
        with replacing(folder / COMMANDS) as draft:
            lines = (shlex.join(["tigermatch", *command]) + "\n" for command in commands)
            draft.write_text("".join(lines), encoding="utf-8")
        self._process = standby.run(folder, commands)
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def wait(self, seconds: float | None = None) -> bool:
        """Whether it has ended."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def stop(self) -> None:
        self._stopped = True
        self._process.kill()
        self.wait()

    def status(self) -> Status | None:
        found = (Status.read(Scratch(self.folder / own[-1]).status) for own in self._commands)
        return next(filter(None, found), None)

    def said(self) -> str:
        try:
            return (self.folder / LOG).read_text(encoding="utf-8", errors="replace")
        except OSError:
            return ""

    def _run(self) -> None:
        try:
            if self._process.wait():
                raise InputError(self._why_it_failed())
            self._succeeded()
        except (InputError, OSError) as error:
            self.error = str(error)
            shutil.rmtree(self.folder, ignore_errors=True)

    def _why_it_failed(self) -> str:
        if self._stopped:
            return "The run was stopped. Nothing was changed."
        _, found, message = f"\n{self.said()}".rpartition("\nerror: ")
        return message.strip() if found else f"The run failed.\n{self.said()}"
