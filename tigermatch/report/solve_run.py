"""The steps of `solve` in their order, which the command, Python and the page share."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from tigermatch.data.results import Ends, Matching
from tigermatch.io.markets.config import SolveConfig
from tigermatch.io.markets.market import SolveInput
from tigermatch.io.markets.plans import read_own_repair, read_solve_input
from tigermatch.io.pairs import PairsSource
from tigermatch.io.plans import read_solve_audit, run_or_pairs
from tigermatch.io.told import read_told
from tigermatch.matching.own_lists import solve_lists
from tigermatch.matching.request import SolverOptions
from tigermatch.matching.rounds.plan import Repair
from tigermatch.report.allocation import allocation_mails, allocation_page
from tigermatch.report.choices import described
from tigermatch.report.mail_status import after_repair
from tigermatch.report.renaming import with_pseudonyms
from tigermatch.runtime.stopwatch import Stopwatch


@dataclass(frozen=True)
class SolveRun:
    """Everything is read and checked when it is made, so that bad input costs no wait."""

    given: SolveInput
    request: SolverOptions
    seed: int
    audited: Ends | None
    repair: Repair | None

    @classmethod
    def of(
        cls,
        given: SolveInput,
        request: SolverOptions,
        seed: int,
        audit: PairsSource | Matching | None = None,
        repair: PairsSource | Matching | None = None,
    ) -> "SolveRun":
        """With both, the pairs to `audit` are the repair of the earlier ones."""
        audited = read_solve_audit(given.market, request, audit)
        earlier = None if repair is None else read_own_repair(repair, given)
        return cls(given, request, seed, audited, earlier)

    @classmethod
    def read(cls, settings: SolveConfig) -> "SolveRun":
        request, given = settings.request(), read_solve_input(settings)
        run = cls.of(given, request, settings.seed, settings.audit, settings.repair)
        if not (run.repair and settings.contact):
            return run
        told = read_told(settings.repair, given.market.listings.names, run.repair.ids)
        return replace(run, repair=run.repair._replace(**told))

    def files(self, settings: SolveConfig) -> list[Path]:
        """All that `read` took its input from."""
        earlier = (run_or_pairs(path) for path in (settings.audit, settings.repair) if path)
        return [*filter(None, (settings.input, settings.people)), *earlier, *self.given.plan.files]

    def solve(self, stopwatch: Stopwatch) -> Matching:
        asked = self.request, self.seed, self.audited, self.given.plan, self.repair
        return described(self.given, solve_lists(stopwatch, self.given.market, *asked))

    def shown(self, matching: Matching) -> Matching:
        """As the tables of a run folder give it: with pseudonyms, if there is a key."""
        market = self.given.market
        return with_pseudonyms(matching, market.listings.names.key, market.proposing is not None)

    def mails(self, matching: Matching, contact: tuple[str, ...]) -> pd.DataFrame:
        """After a repair, only for those to whom it is news."""
        return after_repair(allocation_mails(self.given, matching, contact), matching)

    def report(self, matching: Matching) -> str:
        shown = {"even_loads": self.request.even_loads, "seed": self.seed}
        return allocation_page(self.given, matching, shown)
