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
from tigermatch.runtime.folder import RunFolder, finished_runs
from tigermatch.runtime.progress import note, say
from tigermatch.runtime.slurm.folder import JobFolder, JobOutcome
from tigermatch.runtime.slurm.job import with_options
from tigermatch.version import __version__

MOST_CELLS = 1000  # what Slurm allows an array by default
Cell = dict[str, str]  # a value for each setting, as typed


# What `--vary` says: the cells of a grid, and the config of each.


def combinations(varied: Sequence[str]) -> list[Cell]:
    names, axes = zip(*map(_axis, varied), strict=True)
    for name in names:
        if names.count(name) > 1 or name == "out":
            raise InputError(f"--vary {name}: give each setting once, and never `out`.")
    if (size := math.prod(map(len, axes))) > MOST_CELLS:
        raise InputError(f"The grid has {size:,} cells. Split it: the most is {MOST_CELLS:,}.")
    return [dict(zip(names, map(str, values), strict=True)) for values in itertools.product(*axes)]


def described(cell: Cell) -> str:
    return " ".join(f"{name}={value}" for name, value in cell.items())


def changed_config(config: Path | None, keys: Cell) -> str:
    """The text of a config with some dotted keys changed. It may be saved anywhere."""
    values = config_values(config.absolute()) if config else {}
    for name, text in keys.items():
        change = _typed(text)
        for key in reversed(name.split(".")):
            change = {key: change}
        values = _changed(values, change)
    Config.parse(values, f"--vary {described(keys)}")
    return tomli_w.dumps(_plain(values))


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


class Grid:
    """A setting is one of the command's options or, failing that, a key of its config."""

    def __init__(self, base: Invocation, varied: Sequence[str]) -> None:
        if not base.out:
            raise InputError("A grid needs a command with --out DIR.")
        self.base, self.out, self.folder = base, base.out, JobFolder.of(base.out)
        self.cells = dict(enumerate(combinations(varied), 1))
        for name in self.cells[1]:
            if not base.option(name) and not base.option("config"):
                raise InputError(f"--vary {name}: the command has no such option, and no config.")
        self.to_run = list(self.cells)
        self.table_format = base.values.get("table_format", "csv")

    def words(self, number: int, configs: JobFolder) -> list[str]:
        """A cell's command line. Its own config, if it needs one, is to be in `configs`."""
        options = [f"--out={cell_folder(self.out, number)}"]
        for name, value in self.cells[number].items():
            if option := self.base.option(name):
                options += self._spelt(option, value)
        if self._config_keys(number):
            options.append(f"--config={configs.path / _config_name(number)}")
        return with_options(self.base.words, *options)

    def check(self) -> None:
        """Refuse a value that works in no cell, and spare the cells whose results still hold.

        A mere combination of values that fails is a failed cell.
        """
        RunFolder(self.out, "grid", self.table_format)
        done = self._done_before()
        works: set[tuple[str, str]] = set()
        faults: dict[tuple[str, str], InputError] = {}
        with tempfile.TemporaryDirectory() as scratch:
            configs = JobFolder(Path(scratch))
            self._write_configs(configs)
            for number, cell in self.cells.items():
                invocation = Invocation(self.words(number, configs))
                values = [(name, "" if name == "seed" else text) for name, text in cell.items()]
                if works.issuperset(values) and number not in done:
                    continue  # each check reads the inputs
                try:
                    facts = invocation.check()
                except InputError as fault:
                    faults = dict.fromkeys(values, fault) | faults
                    continue
                works.update(values)
                if number in done and _holds(cell_folder(self.out, number), facts):
                    self.to_run.remove(number)
        for value, first_fault in faults.items():
            if value not in works:
                raise first_fault
        if spared := len(self.cells) - len(self.to_run):
            note(f"Cells already done from the same inputs and settings: {spared:,}.")

    def _done_before(self) -> set[int]:
        earlier = self.folder.recorded("grid")
        if earlier.get("command") != self.base.words:
            return set()
        same = (n for n, cell in enumerate(earlier["cells"], 1) if cell == self.cells.get(n))
        return {number for number in same if self.folder.state(number) == "done"}

    def start(self) -> None:
        """Write down the cells, for whichever process gathers their results."""
        self._write_configs(self.folder)
        plan = {"command": self.base.words, "cells": list(self.cells.values())}
        self.folder.record("grid", **plan, table_format=self.table_format)
        for number in self.cells.keys() - self.to_run:
            self.folder.record_outcome(number, JobOutcome(0))

    def run_here(self) -> None:
        for number in self.to_run:
            say(f"Cell {number} of {len(self.cells)}: {described(self.cells[number])}")
            invocation, outcome = Invocation(self.words(number, self.folder)), JobOutcome(0)
            try:
                invocation.run()
            except InputError as error:
                say(f"error: {error}")
                outcome = JobOutcome(2, str(error))
            except Exception as error:
                traceback.print_exc()
                # Its text might quote an answer, and an outcome goes into the table.
                outcome = JobOutcome(1, f"stopped by {type(error).__name__}")
            self.folder.record_outcome(number, outcome)

    def _spelt(self, option: Any, value: str) -> list[str]:
        flag = option.opts[0]
        if not option.is_flag:
            return [flag, value]
        if value not in ("true", "false") or self.base.values[option.name]:
            raise InputError(f"Vary {flag} over true and false, and leave it out of the command.")
        return [flag] if value == "true" else []

    def _config_keys(self, number: int) -> Cell:
        return {key: text for key, text in self.cells[number].items() if not self.base.option(key)}

    def _write_configs(self, configs: JobFolder) -> None:
        for number, cell in self.cells.items():
            if keys := self._config_keys(number):
                given = cell.get("config") or self.base.values["config"]
                configs.write(_config_name(number), changed_config(given and Path(given), keys))


def cell_folder(out: Path, number: int) -> Path:
    return out / "cells" / str(number)


def _holds(folder: Path, facts: dict[str, Any]) -> bool:
    """Whether a folder has all the results of a run with these inputs and settings."""
    return bool(facts) and any(
        run.items() >= (facts | {"version": __version__}).items()
        and all((folder / name).exists() for name in run["files"])
        for run in finished_runs(folder).values()
    )


def _config_name(number: int) -> str:
    return f"cell-{number}.toml"
