"""The settings of the command `solve`, from its options and its config file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from tigermatch.config import PseudonymSettings, Scoring
from tigermatch.io.markets.options import TableOptions
from tigermatch.matching.request import SolverOptions
from tigermatch.runtime.fingerprints import fingerprint
from tigermatch.settings import OneOrMore, Titles
from tigermatch.text.files import read_toml

_PATHS = ("input", "people", "audit", "repair", "exclude", "forced", "pseudonyms")


class SolveConfig(TableOptions, PseudonymSettings):
    format: Literal[1] = 1
    input: Path | None = None
    people: Path | None = None
    audit: Path | None = None
    repair: Path | None = None
    withdrawn: Titles = ()
    exclude: Path | None = None
    history: Annotated[tuple[Path, ...], OneOrMore] = ()  # oldest first
    forced: Path | None = None
    solver: str | None = None
    even_loads: bool = False
    time_limit: float | None = None
    proposers: str | tuple[str, ...] | None = None
    receivers_propose: bool = False
    seed: int = 0

    def request(self, source: str = "settings") -> SolverOptions:
        Scoring.parse({"seed": self.seed}, source)
        asked = self.model_dump(include=set(SolverOptions.model_fields), exclude_none=True)
        return SolverOptions.parse(asked, source)

    def recorded(self, withdrawn: list[int]) -> dict[str, Any]:
        """As summary.json gives them. `withdrawn` are the positions of those people."""
        always = {"seed", "proposers", "receivers_propose"}
        columns = set(TableOptions.model_fields)
        settings = self.request().model_dump(exclude={"preferences"})
        settings |= self.model_dump(mode="json", include=always)
        if self.key and self.proposers:  # they may be ids, so only a hash shows a change
            self.key.make_if_missing()
            settings["proposers"] = self.key.digests([repr(self.proposers)], 8)[0]
        if withdrawn:  # not of their ids, which could be found by trying those that are known
            settings["withdrawn_hash"] = fingerprint(withdrawn)
        if_given = columns | {"exclude", "history", "forced", "repair"}
        return settings | self.model_dump(mode="json", include=if_given, exclude_defaults=True)


def read_solve_config(path: Path | None, options: Mapping[str, Any]) -> SolveConfig:
    """The `options` that are not None override the file, whose paths are relative to it."""
    values: dict[str, Any] = {}
    if path:
        own = SolveConfig.parse(values := read_toml(path), str(path))
        own.request(str(path))
        values |= {n: path.parent / file.expanduser() for n in _PATHS if (file := getattr(own, n))}
        values["history"] = [path.parent / file.expanduser() for file in own.history]
    given = {name: value for name, value in options.items() if value is not None}
    return SolveConfig.parse(values | given, "settings")
