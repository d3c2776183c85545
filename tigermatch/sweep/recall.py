"""What pruning found and what it missed, for the summary and in words."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.kernels.heaps import TopK
from tigermatch.runtime.progress import note
from tigermatch.settings import Settings


class Recall(NamedTuple):
    """The figures of one sweep for which pruning was asked."""

    people: int
    k: int
    target: float
    recall: float = 1.0  # the share of the sample's true best `k` that is on their lists
    standard_error: float = 0.0
    sample: int = 0
    share_of_pairs: float = 1.0  # of those that an exact sweep scores, with all samples counted
    rescued: int = 0  # people who got exact lists, since theirs were poor or many want them
    declined: str = ""  # why the sweep was exact after all


def share_found(truth: TopK, found: NDArray[np.bool_]) -> tuple[float, float]:
    """The share of entries found, and its standard error with each person as one draw."""
    if not len(found):
        return 1.0, 0.0
    share, hits = found.mean(), np.bincount(truth.entries()[0], found, len(truth.owner))
    return float(share), float(np.linalg.norm(hits - share * truth.length) / len(found))


@dataclass(frozen=True)
class PruningReport:
    """The sweeps that were pruned, and why others scored every pair despite `--prune`."""

    sweeps: tuple[Recall, ...] = ()
    exact_because: tuple[str, ...] = ()

    def __add__(self, later: "PruningReport") -> "PruningReport":
        reasons = dict.fromkeys(self.exact_because + later.exact_because)
        return PruningReport(self.sweeps + later.sweeps, tuple(reasons))

    @property
    def approximate(self) -> bool:
        return bool(self.sweeps)

    @property
    def recall(self) -> float:
        """That of the first pruned sweep, which stands for the run."""
        return round(self.sweeps[0].recall, 5) if self.sweeps else 1.0

    def summary(self) -> dict[str, Any]:
        """The entry `prune` of a summary; nothing if pruning was not asked for."""
        entry: dict[str, Any] = {"approximate": self.approximate, "recall": self.recall}
        if sweeps := list(map(_figures, self.sweeps)):
            entry |= sweeps[0] | {"sweeps": sweeps}
        if self.exact_because:
            entry["exact_because"] = list(self.exact_because)
        return {"prune": entry} if self.sweeps or self.exact_because else {}


NO_PRUNING = PruningReport()


def _figures(recall: Recall) -> dict[str, float]:
    return {name: round(v, 5) for name, v in recall._asdict().items() if not isinstance(v, str)}


def reported(recall: Recall) -> PruningReport:
    """Tell the user how one sweep went."""
    if recall.declined:
        return stay_exact(f"among {recall.people:,} people, {recall.declined}")
    note(
        f"{_saving(recall)} Recall@{recall.k} is {recall.recall:.3f} ± "
        f"{2 * recall.standard_error:.3f} on an exact sample of {recall.sample:,} "
        f"(target {recall.target:g})."
    )
    return PruningReport((recall,))


def _saving(recall: Recall) -> str:
    sweep, share = f"the sweep of {recall.people:,} people", recall.share_of_pairs
    if share < 1:
        return f"Pruned {sweep} to {share:.1%} of its pairs."
    return (
        f"Pruning {sweep} saved nothing: with its samples, it scored {share:.1f} times as many "
        "pairs as an exact one. Raise min_people under [prune]."
    )


def stay_exact(why: str) -> PruningReport:
    """Tell the user that a step scores every pair although pruning was asked for."""
    note(f"Scoring every pair instead of pruning: {why}.")
    return PruningReport(exact_because=(why,))


class PruneSettings(Settings):
    on: bool = False
    recall: float = Field(0.9, gt=0, lt=1)  # the share of the true best candidates to find
    min_people: int = Field(100_000, ge=1000)  # among fewer, every pair is scored
