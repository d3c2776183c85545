"""A grid: one command under every combination of some settings."""

import itertools
import math
import re
import tempfile
import tomllib
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w

from tigermatch.cli.invocation import Invocation
from tigermatch.config import Config, config_values, merged_values
from tigermatch.errors import InputError, quoted
from tigermatch.runtime.folder import RunFolder
from tigermatch.runtime.progress import say
from tigermatch.slurm.folder import JobFolder, Outcome
from tigermatch.slurm.job import with_options

MOST_CELLS = 1000  # what Slurm allows an array by default
Cell = dict[str, str]  # a value for each setting, as typed


class Grid:
    """A setting is one of the command's options or, failing that, a key of its config."""

    def __init__(self, base: Invocation, varied: Sequence[str]) -> None:
        if not base.out:
            raise InputError("A grid needs a command with --out DIR.")
        self.base, self.out, self.folder = base, base.out, JobFolder.of(base.out)
        axes = [_axis(text) for text in varied]
        names = [name for name, _ in axes]
        for name in names:
            if names.count(name) > 1 or name == "out":
                raise InputError(f"--vary {name}: give each setting once, and never `out`.")
            if not base.option(name) and not base.option("config"):
                raise InputError(f"--vary {name}: the command has no such option, and no config.")
        if (size := math.prod(len(values) for _, values in axes)) > MOST_CELLS:
            raise InputError(f"The grid has {size:,} cells. Split it: the most is {MOST_CELLS:,}.")
        combinations = itertools.product(*(values for _, values in axes))
        self.cells = {
            number: dict(zip(names, map(str, values), strict=True))
            for number, values in enumerate(combinations, 1)
        }
        self.table_format = base.values.get("table_format", "csv")

    def words(self, number: int, configs: JobFolder) -> list[str]:
        """A cell's command line. Its own config, if it needs one, is to be in `configs`."""
        options = [f"--out={cell_folder(self.out, number)}"]
        for name, value in self.cells[number].items():
            if option := self.base.option(name):
                options += self._spelt(option, value)
        if self._changes(number):
            options.append(f"--config={configs.path / _config_name(number)}")
        return with_options(self.base.words, *options)

    def check(self) -> None:
        """Refuse a value that works in no cell. A mere combination that fails is a failed cell."""
        RunFolder(self.out, "grid", self.table_format)
        works: set[tuple[str, str]] = set()
        faults: dict[tuple[str, str], InputError] = {}
        with tempfile.TemporaryDirectory() as scratch:
            configs = JobFolder(Path(scratch))
            self._write_configs(configs)
            for number, cell in self.cells.items():
                invocation = Invocation(self.words(number, configs))
                values = [(name, "" if name == "seed" else text) for name, text in cell.items()]
                if not works.issuperset(values):  # each check reads the inputs
                    try:
                        invocation.check()
                        works.update(values)
                    except InputError as fault:
                        faults = dict.fromkeys(values, fault) | faults
        for value, first_fault in faults.items():
            if value not in works:
                raise first_fault

    def start(self) -> None:
        """Write down the cells, for whichever process gathers their results."""
        self._write_configs(self.folder)
        self.folder.record("grid", cells=list(self.cells.values()), table_format=self.table_format)

    def run_here(self) -> None:
        for number, cell in self.cells.items():
            say(f"Cell {number} of {len(self.cells)}: {_described(cell)}")
            invocation, outcome = Invocation(self.words(number, self.folder)), Outcome(0)
            try:
                invocation.run()
            except InputError as error:
                say(f"error: {error}")
                outcome = Outcome(2, str(error))
            except Exception as error:
                traceback.print_exc()
                outcome = Outcome(1, f"{type(error).__name__}: {error}")
            self.folder.record_outcome(number, outcome)

    def _spelt(self, option: Any, value: str) -> list[str]:
        flag = option.opts[0]
        if not option.is_flag:
            return [flag, value]
        if value not in ("true", "false") or self.base.values[option.name]:
            raise InputError(f"Vary {flag} over true and false, and leave it out of the command.")
        return [flag] if value == "true" else []

    def _changes(self, number: int) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        for name, text in self.cells[number].items():
            if not self.base.option(name):
                value = _typed(text)
                for key in reversed(name.split(".")):
                    value = {key: value}
                changes = merged_values(changes, value)
        return changes

    def _write_configs(self, configs: JobFolder) -> None:
        for number, cell in self.cells.items():
            if changes := self._changes(number):
                given = cell.get("config") or self.base.values["config"]
                values = _changed(config_values(Path(given).absolute()) if given else {}, changes)
                Config.parse(values, f"--vary {_described(cell)}")
                configs.write(_config_name(number), tomli_w.dumps(_plain(values)))


def cell_folder(out: Path, number: int) -> Path:
    return out / "cells" / str(number)


def _config_name(number: int) -> str:
    return f"cell-{number}.toml"


def _described(cell: Cell) -> str:
    return " ".join(f"{name}={value}" for name, value in cell.items())


def _axis(text: str) -> tuple[str, Sequence[object]]:
    name, _, listed = (part.strip() for part in text.partition("="))
    if ends := re.fullmatch(r"([0-9]{1,18})\.\.([0-9]{1,18})", listed):
        values: Sequence[object] = range(int(ends[1]), int(ends[2]) + 1)
    else:
        values = list(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))
    if not name.lstrip("-") or not values:
        raise InputError(f"--vary {quoted(text)}: give NAME=A,B,C or NAME=1..10.")
    return name.lstrip("-"), values


def _typed(text: str) -> Any:
    """A number or a switch as TOML reads it. A file is named so that any config finds it."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return Path(text).absolute() if Path(text).is_file() else text


def _changed(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`prune = true` stays on when one of the keys of [prune] is varied."""
    switches = [name for name in changes if isinstance(values.get(name), bool)]
    tables = {name: {"on": values[name]} for name in switches if isinstance(changes[name], dict)}
    return merged_values(values | tables, changes)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return str(value) if isinstance(value, Path) else value
