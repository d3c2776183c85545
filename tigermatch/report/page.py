"""report.html: one offline file of aggregates. No id reaches the template."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.data.answers import Answers
from tigermatch.data.evidence import Evidence
from tigermatch.data.groupings import Grouping
from tigermatch.data.people import Column, People
from tigermatch.data.results import Matching, matched_pairs
from tigermatch.report.groups import FEWEST, GroupTable, outcomes, reasons
from tigermatch.report.mail import reference_pairs, two_sided
from tigermatch.report.supply import Supply
from tigermatch.rules.groups import SameSettings, SidesSettings
from tigermatch.rules.seeks import SeeksSettings
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.listed import of_pairs, scores_of
from tigermatch.sweep.pool import Pool
from tigermatch.version import __version__

_TICKS = 6
_TAIL = 0.002  # of each distribution, at either end, is drawn in the outermost bars


def page(
    executor: Executor,
    people: People,
    evidence: Evidence,
    pool: Pool,
    matching: Matching,
    group_by: Column | None,
    settings: Mapping[str, str],
) -> str:
    pairs, supply, by_group = matched_pairs(people.ids, matching), Supply(pool), {}
    if group_by and len((groups := GroupTable.by(group_by)).shown) > 1:
        rows, width = outcomes(groups, pairs)
        by_group = {"rows": rows, "width": width, "demand": supply.by_group(groups, width)}
    return template("report.html").render(
        **common_parts(executor, evidence, pool, supply, matching),
        pairs=len(matching.pairs),
        match_rate=matching.match_rate,
        blocking_pairs=matching.blocking_pairs,
        checked=matching.checked,
        group_by=group_by.name if group_by else None,
        groups=by_group,
        settings=settings,
    )


def common_parts(
    executor: Executor, evidence: Evidence, pool: Pool, supply: Supply, result: Matching | Grouping
) -> dict[str, Any]:
    """What the sections show that the reports on pairs and on groups share."""
    others, sampled = reference_pairs(evidence, pool)
    scores = result.pairs["score"].to_numpy(float), of_pairs(executor, pool, scores_of, *others)
    return {
        "fewest": FEWEST,
        "people": result.people,
        "unmatched": len(result.unmatched),
        "scores": histogram(*scores),
        "sampled_pairs": len(others[0]) if sampled else None,
        "sampled_people": len(supply.people) if len(supply.people) < len(pool) else None,
        "steps": supply.steps,
        "reasons": reasons(result.unmatched),
        "vetoes": supply.vetoing_questions(evidence) if isinstance(evidence, Answers) else None,
        "across_sides": two_sided(evidence),
    }


def template(name: str) -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tigermatch.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, percent=_percent)
    return environment.get_template(name)


def _percent(share: float) -> str:
    """Rounding never turns some into none, or most into all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def report_page(
    executor: Executor, cohort: Cohort, pool: Pool, settings: Scoring, matching: Matching
) -> str:
    """The text of report.html, to be saved as UTF-8."""
    details, solved = matching.details, {"solver": matching.solver}
    solved |= {name: details[name] for name in ("preferences", "status") if name in details}
    if (pruning := details.get("prune", {})).get("approximate"):
        solved["prune"] = f"the matching is approximate, at a recall of {pruning['recall']:.3f}"
    of_round = {"capacity", "trios", "repeat_after"}
    solved |= cohort.config.model_dump(include=of_round, exclude_defaults=True)
    shown = shown_settings(cohort, settings, solved)
    return page(executor, cohort.people, cohort.evidence, pool, matching, _group_by(cohort), shown)


def _group_by(cohort: Cohort) -> Column | None:
    if name := cohort.config.group_by:
        return cohort.people.attributes[name]
    for rule in cohort.config.rule:
        if isinstance(rule, SeeksSettings | SidesSettings | SameSettings):
            return rule.column(cohort.people, rule.attribute)
    return None


def shown_settings(cohort: Cohort, settings: Scoring, solved: dict[str, Any]) -> dict[str, str]:
    """Settings are picked by name, since others hold ids, paths and people's own words."""
    config, values = cohort.config, settings.spelt_out(cohort.evidence)
    shown = {"tigermatch": __version__, "model": settings.model, **solved}
    asked = isinstance(cohort.evidence, Answers)
    general = ("mandatory", "min_score", "seed", "min_overlap") if asked else ("min_score", "seed")
    shown |= {name: values[name] for name in general}
    for k, rule in enumerate(config.rule, 1):
        limits = rule.model_dump(include={"gap", "least", "adult_age"}, exclude_none=True)
        shown[f"rule {k}"] = f"{rule.kind}: {_words([*rule.columns, limits])}"
    shown |= {name: values[name] for name in ("domains", "priority_boost") if asked}
    if settings.trained:
        shown["trained"] = f"{settings.trained.learner}, on {settings.trained.couples:,} couples"
    for table in settings.tables():
        shown |= {f"{table}.{name}": value for name, value in values.get(table, {}).items()}
    return {name: _words(value) or "none" for name, value in shown.items()}


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_words(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(filter(None, map(_words, value)))
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


# The scores of the matched pairs against those of random pairs, as shapes to draw.


class Histogram(NamedTuple):
    """Places are percentages of the plot's width and height."""

    matched: list[float]  # the height of each bar
    random: list[float]
    ticks: list[tuple[float, str]]
    tallest: float  # the share of its pairs in the tallest bar
    matched_median: float
    random_median: float
    beaten: float  # the share of random pairs below the median matched pair


def histogram(matched: NDArray[np.floating], random: NDArray[np.floating]) -> Histogram | None:
    """None where there are so few pairs that a bar would be one of them."""
    both = matched, random = matched[~np.isnan(matched)], random[~np.isnan(random)]
    if min(map(len, both)) < FEWEST:
        return None
    ends = np.array([np.quantile(scores, [_TAIL, 1 - _TAIL]) for scores in both], float)
    step = _round_step(max(float(np.ptp(ends)), 1e-3) / _TICKS)
    first = math.floor(ends.min() / step)
    steps = max(math.ceil(ends.max() / step) - first, 1)
    bars = steps * (5 if len(matched) >= 100 else 2)
    edges = np.linspace(first * step, (first + steps) * step, bars + 1)
    shares = np.array([np.histogram(s.clip(*edges[[0, -1]]), edges)[0] / len(s) for s in both])
    heights = (100 * shares / shares.max()).round(1).tolist()
    ticks = [(round(100 * k / steps, 2), f"{(first + k) * step:g}") for k in range(steps + 1)]
    middle = float(np.median(matched))
    beaten = float((random < middle).mean())
    return Histogram(
        heights[0], heights[1], ticks, shares.max(), middle, float(np.median(random)), beaten
    )


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
