"""How one pair comes by its score where there is no questionnaire."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tigermatch.evidence import Evidence
from tigermatch.intake.factors import Factors
from tigermatch.market.rank_product import RankProduct
from tigermatch.models.catalogue import ModelSettings
from tigermatch.report.explanation import Explanation
from tigermatch.report.obstacles import obstacles, too_low
from tigermatch.report.pairs import Ends
from tigermatch.report.standing import score_percentiles
from tigermatch.sweep.pool import Pool

_FUSED = {"product": "their product", "uninorm": "their cross-ratio uninorm"}


def explain_score(
    ids: pd.Index, evidence: Evidence, settings: ModelSettings, pool: Pool, a: int, b: int
) -> Explanation:
    pair = np.array([a], np.int32), np.array([b], np.int32)
    score, nothing = float(pool.scorer.pairs(*pair)[0]), pd.DataFrame()
    (percentile,), sampled = score_percentiles(evidence, pool, pair)
    apart = [*obstacles(pool, pair, nothing), *too_low(pool, score)]
    apart += [f"too little in their {evidence.kind} for a score"] * bool(np.isnan(score))
    if isinstance(evidence, Factors):
        steps = list(_fusion_steps(evidence, settings.factors.fusion, pool, pair, score))
    else:
        steps = [("the distance of the two lists", 1 - score / 100)]
        steps.append(("100 × (1 − distance)", score))
    figures = score, np.nan, float(percentile), sampled
    return Explanation(ids[a], ids[b], settings.model, *figures, apart, steps, nothing, nothing)


def _fusion_steps(
    factors: Factors, fusion: str, pool: Pool, pair: Ends, score: float
) -> Iterator[tuple[str, float]]:
    ways = {"AB": pair, "BA": pair[::-1]}
    for name, (own, other) in ways.items():
        chance = pool.scorer.directional().pairs(own, other)[0]
        yield f"the chance that {name[0]} likes {name[1]}", float(chance)
    if isinstance(pool.scorer, RankProduct):
        for name, (own, other) in ways.items():
            yield f"{name[1]}'s rank for {name[0]}", float(pool.scorer.ranks(own, other)[0])
        yield "1 / the product of the ranks", score
        return
    if fusion == "weighted":
        weights = factors.weight[np.concatenate(pair)]
        yield "the share of A's chance", float(weights[0] / weights.sum())
    yield _FUSED.get(fusion, f"their {fusion} mean"), score
