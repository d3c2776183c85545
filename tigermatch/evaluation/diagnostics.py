"""Per-domain contributions, failure analysis and calibration (Alam, 6.4). All are aggregates."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.evaluation.metrics import Metric, hit, rank
from tigermatch.evaluation.ranks import Standing, Trial
from tigermatch.evaluation.resampling import Resampler, interval
from tigermatch.intake.answers import Answers
from tigermatch.kernels.formulas import pair_parts
from tigermatch.kernels.moments import Tables, pair_moments
from tigermatch.models.catalogue import ModelSettings
from tigermatch.models.table_scorer import TableScorer
from tigermatch.models.tensors import FEATURES, Features
from tigermatch.rules.vetoes import Vetoes

_OUTCOMES = ("people", "median_rank", "error", "hit@10")
CONTRIBUTIONS = ("model", "domain", "couples", "non_partners", "difference", "low", "high")
FAILURES = ("model", "factor", "band", *_OUTCOMES)
CALIBRATION = ("model", "by", "band", *_OUTCOMES, "correlation")
_DRAWS = 8  # non-partners a person, for the contributions
_FEWEST = 10  # people in a band that is shown: five couples
_BANDS = 4
Bands: TypeAlias = "pd.Categorical[str]"


class Anatomy(NamedTuple):
    """What a model's scores are made of. The first axis is the couple."""

    own: NDArray[np.float64]  # [couple, domain]: the domain's contribution
    others: NDArray[np.float64]  # the same, on average over the non-partners
    radius: NDArray[np.float32]


def anatomy(answers: Answers, settings: ModelSettings, scorer: Any, trial: Trial) -> Anatomy:
    couple = (trial.non_partners[..., :_DRAWS] >= 0).nonzero()[0]
    size = len(trial.couples)
    others = _contributions(answers, settings, scorer, *trial.other_pairs(_DRAWS))
    totals = np.array([np.bincount(couple, domain, size) for domain in others])
    means = totals / np.bincount(couple, minlength=size).clip(1)
    own = _contributions(answers, settings, scorer, *trial.ends())
    return Anatomy(own.T, means.T, scorer.radii(*trial.ends()))


def _contributions(
    answers: Answers,
    settings: ModelSettings,
    scorer: TableScorer,
    a: NDArray[np.int32],
    b: NDArray[np.int32],
) -> NDArray[np.float64]:
    """[domain, pair]: its term or, where a model has none, its part of the mean satisfaction."""
    if settings.resolved().model not in ("baseline", "pam"):
        terms = np.zeros((len(answers.domains), len(a)))
        terms[settings.weights_in_use(answers) > 0] = pair_parts(scorer.model, a, b).term
        return terms
    tables = Tables.of(*scorer.model.tables[:3], answers.domain_of, 2)
    sums = np.array([pair_moments(tables, *pair) for pair in ((a, b), (b, a))], float)
    return (sums[:, :, 0] / sums[:, :, 1].sum(axis=1, keepdims=True).clip(1e-30)).mean(axis=0)


def contributions(
    domains: list[str], parts: Anatomy, resampler: Resampler
) -> Iterator[tuple[Any, ...]]:
    for domain, own, others in zip(domains, parts.own.T, parts.others.T, strict=True):
        gain = Metric("mean", own - others)
        yield domain, own.mean(), others.mean(), gain.value, *interval(resampler.replicates(gain))


def factors(answers: Answers, settings: ModelSettings, trial: Trial) -> dict[str, Bands]:
    """For each partner of each couple, their band under each thing that may explain a failure."""
    people, sheet, ends = trial.couples.ravel(), answers.sheet, trial.ends()
    entry = sheet.entry[people]
    answered = entry != sheet.first_entry[:-1]
    shared = answered[::2] & answered[1::2]
    refused = answers.by_entry(
        np.broadcast_to(1 - s.accepted().mean(axis=1, keepdims=True), s.centre.shape)
        for s in answers.stances
    )
    strictness = refused[sheet.stance[people] + entry].sum(axis=1) / answered.sum(axis=1).clip(1)
    radii = Features(answers, settings, settings.pam).pairs(*ends)[..., FEATURES["radius"]]
    radii = radii.transpose(0, 2, 1).reshape(len(people), -1)
    vetoed = ~Vetoes(answers).allows(*ends).repeat(2)
    return {
        "missingness": _bands(1 - shared.mean(axis=1).repeat(2)),
        "strictness": _bands(strictness),
        "uncertainty": _bands(radii.mean(axis=1)),
        "least certain domain": pd.Categorical.from_codes(
            radii.argmax(axis=1), pd.Index(answers.domains)
        ),
        "breaks a veto": pd.Categorical.from_codes(vetoed.astype(int), pd.Index(["no", "yes"])),
    }


def failures(
    bands: dict[str, Bands], standing: Standing, trial: Trial
) -> Iterator[tuple[Any, ...]]:
    for factor, band in bands.items():
        for row in _by_band(band, standing, trial):
            yield factor, *row


def calibration(parts: Anatomy, standing: Standing, trial: Trial) -> Iterator[tuple[Any, ...]]:
    """Whether a low bound, or a wide radius, goes with a worse rank."""
    error = pd.Series(_error(standing, trial))
    for name, values in (("score", standing.score), ("radius", parts.radius)):
        values = np.where(np.isfinite(standing.score), values, np.nan).repeat(2)
        both = pd.DataFrame({"by": values, "error": error})
        spearman = both.corr("spearman").iloc[0, 1]
        for row in _by_band(_bands(values), standing, trial):
            yield name, *row, spearman


def _error(standing: Standing, trial: Trial) -> NDArray[np.float64]:
    """The share of the other candidates ranked above one's partner: ½ by chance."""
    return ((rank(standing.above, standing.level) - 1) / (trial.counts - 1).clip(1)).ravel()


def _by_band(bands: Bands, standing: Standing, trial: Trial) -> Iterator[tuple[Any, ...]]:
    places = standing.above.ravel(), standing.level.ravel()
    ranks, errors, hits = rank(*places), _error(standing, trial), hit(*places, 10)
    for code, name in enumerate(bands.categories):
        if (people := np.count_nonzero(inside := bands.codes == code)) >= _FEWEST:
            yield name, people, np.median(ranks[inside]), errors[inside].mean(), hits[inside].mean()


def _bands(values: NDArray[np.floating]) -> Bands:
    """Quarters, as far as equal values allow. No band is named by one person's extreme."""
    known = values[~np.isnan(values)]
    quantiles = np.quantile(known, np.arange(1, _BANDS) / _BANDS) if len(known) else []
    cuts = sorted({float(f"{cut:.3g}") for cut in quantiles})
    names = [f"up to {cut:g}" for cut in cuts] + [f"over {cut:g}" for cut in cuts[-1:]]
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=str))
