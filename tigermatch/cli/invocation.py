"""A command line that another command is to run: parsed, checked and varied."""

import copy
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_type_hints

from typer.main import get_command

from tigermatch.cli.app import app
from tigermatch.errors import InputError, quoted, reading, suggestion

_RUN_OTHERS = ("submit", "grid")


class Invocation:
    """Wrong options are refused here as they would be on the command line itself."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words[1:] if words[0] == "tigermatch" else words)
        self._command: Any = get_command(app)
        rest, names = list(self.words), ["tigermatch"]
        while known := getattr(self._command, "commands", None):
            name = rest.pop(0) if rest else ""
            if name not in known:
                raise InputError(f"There is no command {quoted(name)}. {suggestion(name, known)}")
            if name in _RUN_OTHERS:
                raise InputError(f"Give the command itself after --, not `{name}`.")
            self._command = known[name]
            names.append(name)
        self._context = self._command.make_context(" ".join(names), rest)
        self.values: dict[str, Any] = self._context.params

    def option(self, name: str) -> Any:
        """The command's option of this name, if it has one."""
        spellings = {f"--{name.replace('_', '-')}", f"-{name}"}
        return next((p for p in self._command.params if spellings & set(p.opts)), None)

    @property
    def out(self) -> Path | None:
        """The run folder, if the command writes one."""
        option = self.option("out")
        given = option and option.metavar == "DIR" and self.values["out"]
        return Path(given) if given else None

    @property
    def parallel(self) -> bool:
        """Whether it can use workers, and has not been told where to run."""
        chosen = any(self.values.get(name) for name in ("workers", "threads", "scheduler"))
        return "scheduler" in self.values and not chosen

    @property
    def home(self) -> Path:
        """Where its job keeps a script and a log."""
        digest = hashlib.sha256(os.fsencode("\0".join(self.words))).hexdigest()
        return self.out or Path(f"tigermatch-job-{digest[:8]}")

    def run(self) -> None:
        self._command.invoke(self._context)

    def check(self) -> dict[str, Any]:
        """Read the inputs and settings as the run will, but do no work and write nothing.

        Gives what its summary would say of them.
        """
        if getattr(self._command.callback, "has_dry_run", False):
            dry = copy.copy(self._context)
            dry.params = self.values | {"dry_run": True}
            facts = self._command.invoke(dry)
            return json.loads(json.dumps(facts))
        for name, kind in get_type_hints(self._command.callback).items():
            if kind in (Path, Path | None, list[Path]) and name != "out" and self.values[name]:
                given = self.values[name]
                for path in map(Path, given if kind == list[Path] else [given]):
                    with reading(path):
                        path.stat()
        return {}
