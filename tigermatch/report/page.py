"""report.html: one offline file of aggregates. No id reaches the template."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.data.answers import Answers
from tigermatch.data.evidence import Evidence
from tigermatch.data.groupings import Grouping
from tigermatch.data.people import Column
from tigermatch.data.results import Matching, matched_pairs
from tigermatch.report.groups import FEWEST, Apart, GroupTable, outcomes, reasons
from tigermatch.report.mail import reference_pairs, two_sided
from tigermatch.report.standing import Reference, Standing
from tigermatch.report.supply import Supply
from tigermatch.report.verdicts import plain_verdict
from tigermatch.report.wording import top
from tigermatch.rules.attributes import AttributeRule
from tigermatch.rules.groups import MinorsSettings, SameSettings, SidesSettings
from tigermatch.rules.seeks import SeeksSettings
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.listed import of_pairs, scores_of
from tigermatch.sweep.pool import Pool
from tigermatch.version import __version__

_TICKS = 6
_LEVELS = (2, 4, 10, 20, 100)  # the matched pairs are held against the best one in so many
_TAIL = 0.002  # of each distribution, at either end, is drawn in the outermost bars


def report_page(
    executor: Executor, cohort: Cohort, pool: Pool, settings: Scoring, matching: Matching
) -> str:
    """The text of report.html, to be saved as UTF-8."""
    pairs, supply, by_group = matched_pairs(cohort.ids, matching), Supply(pool), {}
    if (group_by := _group_by(cohort)) and len((groups := GroupTable.by(group_by)).shown) > 1:
        rows, width = outcomes(groups, pairs, _apart(cohort, pool, group_by, groups))
        by_group = {"rows": rows, "width": width, "demand": supply.by_group(groups, width)}
    return template("report.html").render(
        **common_parts(executor, cohort.evidence, pool, supply, matching),
        pairs=len(matching.pairs),
        match_rate=matching.match_rate,
        blocking_pairs=matching.blocking_pairs,
        checked=matching.checked,
        group_by=group_by.name if group_by else None,
        groups=by_group,
        settings=shown_settings(cohort, settings, _how_solved(cohort, matching)),
    )


def common_parts(
    executor: Executor, evidence: Evidence, pool: Pool, supply: Supply, result: Matching | Grouping
) -> dict[str, Any]:
    """What the sections show that the reports on pairs and on groups share."""
    others, sampled = reference_pairs(evidence, pool)
    scores = result.pairs["score"].to_numpy(float), of_pairs(executor, pool, scores_of, *others)
    return {
        "sentences": opening(result),
        "comparison": compared(scores[0], Reference(scores[1], sampled)),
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


def opening(result: Matching | Grouping) -> list[str]:
    """The plain verdict, without the few whom a repair concerns."""
    if isinstance(result, Matching) and result.timetable:
        result = result.timetable
    return plain_verdict(replace(result, changes=None))


def template(name: str) -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tigermatch.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, percent=_percent, top=top)
    return environment.get_template(name)


def _percent(share: float) -> str:
    """Rounding never turns some into none, or most into all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _how_solved(cohort: Cohort, matching: Matching) -> dict[str, Any]:
    details, solved = matching.details, {"solver": matching.solver}
    solved |= {name: details[name] for name in ("preferences", "status") if name in details}
    if (pruning := details.get("prune", {})).get("approximate"):
        solved["prune"] = f"the matching is approximate, at a recall of {pruning['recall']:.3f}"
    of_round = {"capacity", "trios", "repeat_after"}
    return solved | cohort.config.model_dump(include=of_round, exclude_defaults=True)


def _group_by(cohort: Cohort) -> Column | None:
    if name := cohort.config.group_by:
        return cohort.people.attributes[name]
    for rule in cohort.config.rule:
        if isinstance(rule, SeeksSettings | SidesSettings | SameSettings):
            return rule.column(cohort.people, rule.attribute)
    return None


def _apart(cohort: Cohort, pool: Pool, group_by: Column, groups: GroupTable) -> Apart:
    on_labels = [
        rule.bind(cohort.people)
        for rule in cohort.config.rule
        if isinstance(rule, SameSettings | SidesSettings | MinorsSettings)
        and cohort.people.attributes[rule.attribute].name == group_by.name
    ]
    on_answers = [rule for rule in pool.rules if isinstance(rule, AttributeRule)]
    return Apart.of(groups, pool.with_rules(on_labels), pool.with_rules(on_answers))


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


# The scores of the matched pairs against those of random pairs, as percentiles and as shapes.


class Comparison(NamedTuple):
    typical: Standing  # of the median matched pair
    levels: list[tuple[str, float]]  # such as `9 in 10`, and the share that beat so many pairs


def compared(matched: NDArray[np.floating], reference: Reference) -> Comparison | None:
    """None where there are so few pairs that a figure would be one of them."""
    matched, others = np.sort(matched[~np.isnan(matched)]), reference.scores
    if min(len(matched), len(others)) < FEWEST:
        return None
    beaten = others.searchsorted(matched.astype(others.dtype))
    levels = [
        (f"{k - 1} in {k}", float((k * beaten >= (k - 1) * len(others)).mean())) for k in _LEVELS
    ]
    return Comparison(reference.standing(matched[(len(matched) - 1) // 2]), levels)


class Histogram(NamedTuple):
    """Places are percentages of the plot's width and height."""

    matched: list[float]  # the height of each bar
    random: list[float]
    ticks: list[tuple[float, str]]
    tallest: float  # the share of its pairs in the tallest bar
    matched_median: float
    random_median: float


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
    medians = float(np.median(matched)), float(np.median(random))
    return Histogram(heights[0], heights[1], ticks, shares.max(), *medians)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
