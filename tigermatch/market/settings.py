"""The settings of `--balance`."""

from typing import Annotated

from pydantic import Field

from tigermatch.settings import Settings

Beta = Annotated[float, Field(ge=1e-6, le=1e6)]
PAPERS_BETA = 1.0
# At β = 1, the few whom most people refuse crowd the others' lists, and exposure grows less even.
BETA_OF_STANDARD_SCORES = 0.25
# At so low a β no sample gives the marginals to 1%. But the lists are even long before that.
ERROR_AT_BETA_OF_CHANCES = 0.3


def beta_of_chances(spread: float) -> float:
    """A fifth of the standard deviation of the pairs' mean chances, to one figure.

    Fitted chances differ so little that at 1 the kernel is flat, and the same few fill the lists.
    The rounding lets one day's equilibrium start the next.
    """
    return max(float(f"{spread / 5:.0e}"), 1e-4) if spread else PAPERS_BETA


class BalanceSettings(Settings):
    on: bool = False
    beta: Beta | None = None  # the temperature; by default that for the kind of score
    tolerance: float = Field(1e-6, ge=1e-12, lt=1)  # of the residual
    max_sweeps: int = Field(1000, ge=1)
    keep_mb: int = Field(1024, ge=0)  # of cached scores, which later sweeps need not compute
    # Under `--prune`:
    max_error: float | None = Field(None, gt=0, lt=1)  # of the marginals, at the 99th percentile
    sample: int = Field(4096, ge=16)  # people from each side, to begin with
    heavy: int = Field(32, ge=0, le=1024)  # largest terms a person, summed and not sampled

    @property
    def allowed_error(self) -> float:
        return self.max_error or 0.01
