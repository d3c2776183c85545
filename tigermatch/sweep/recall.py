"""What pruning found and what it missed, for the summary and in words."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.kernels.heaps import Lists
from tigermatch.runtime.engine import Engine
from tigermatch.runtime.progress import note


class Recall(NamedTuple):
    """The account of one sweep that was to be pruned."""

    people: int
    k: int
    target: float
    recall: float = 1.0  # the share of the sample's true best `k` that is on their lists
    standard_error: float = 0.0
    sample: int = 0
    share_of_pairs: float = 1.0  # of those that an exact sweep scores, with all samples counted
    rescued: int = 0  # people who got exact lists, since theirs were poor or many want them
    declined: str = ""  # why the sweep was exact after all


def share_found(truth: Lists, found: NDArray[np.bool_]) -> tuple[float, float]:
    """The share of entries found, and its standard error with each person as one draw."""
    if not len(found):
        return 1.0, 0.0
    share, hits = found.mean(), np.bincount(truth.entries()[0], found, len(truth.owner))
    return float(share), float(np.linalg.norm(hits - share * truth.length) / len(found))


def record(engine: Engine, recall: Recall) -> None:
    """Add a sweep to the findings. The figures of the first pruned one stand for the run."""
    if recall.declined:
        return stay_exact(engine, f"among {recall.people:,} people, {recall.declined}")
    note(
        f"{_saving(recall)} Recall@{recall.k} is {recall.recall:.3f} ± "
        f"{2 * recall.standard_error:.3f} on an exact sample of {recall.sample:,} "
        f"(target {recall.target:g})."
    )
    figures = {name: round(v, 5) for name, v in recall._asdict().items() if not isinstance(v, str)}
    known = _findings(engine)
    head = {} if known["approximate"] else {"approximate": True, **figures}
    engine.findings["prune"] = known | head | {"sweeps": [*known.get("sweeps", []), figures]}
    return None


def _saving(recall: Recall) -> str:
    sweep, share = f"the sweep of {recall.people:,} people", recall.share_of_pairs
    if share < 1:
        return f"Pruned {sweep} to {share:.1%} of its pairs."
    return (
        f"Pruning {sweep} saved nothing: with its samples, it scored {share:.1f} times as many "
        "pairs as an exact one. Raise min_people under [prune]."
    )


def stay_exact(engine: Engine, why: str) -> None:
    """Say that a step scores every pair although pruning was asked for."""
    known = _findings(engine)
    if why not in (reasons := known.get("exact_because", [])):
        note(f"Scoring every pair instead of pruning: {why}.")
        engine.findings["prune"] = known | {"exact_because": [*reasons, why]}


def is_approximate(engine: Engine) -> bool:
    return _findings(engine)["approximate"]


def _findings(engine: Engine) -> dict[str, Any]:
    return engine.findings.get("prune", {"approximate": False, "recall": 1.0})
