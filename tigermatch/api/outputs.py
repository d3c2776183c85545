"""What is made of a finished matching: the mail-merge table and the report."""

from typing import Any

import numpy as np
import pandas as pd

from tigermatch import __version__
from tigermatch.api.options import running, scored_pool
from tigermatch.cohort import Cohort
from tigermatch.config import Scoring
from tigermatch.errors import InputError, quoted
from tigermatch.intake.answers import Answers, column_names
from tigermatch.intake.layout import name_key
from tigermatch.people import Column
from tigermatch.report.figures import ShownAgreement, answer_figures, score_figures
from tigermatch.report.mail import mail_rows
from tigermatch.report.page import page
from tigermatch.report.pairs import matched_pairs
from tigermatch.results import Matching
from tigermatch.rounds.consent import without_consent
from tigermatch.rules.groups import SameSettings, SidesSettings
from tigermatch.rules.seeks import SeeksSettings
from tigermatch.runtime.engine import Engine
from tigermatch.sweep.pool import Pool

_LIMITS = {"wants", "min_column", "max_column", "when"}  # name columns of people's wishes
_SOLVING = {"solver", "preferences", "proposers", "time_limit", "audit", "repair"}


def mails(cohort: Cohort, matching: Matching, **options: Any) -> pd.DataFrame:
    """The mail-merge table of a cohort whose config has `[mail]`. For `options` see `match`."""
    with running(cohort, _scoring(options)) as (engine, settings):
        asked = isinstance(cohort.evidence, Answers)  # then the mails show no score of the model
        pool = cohort.pool(settings) if asked else scored_pool(engine, cohort, settings)
        table = run_mail(engine, cohort, pool, settings, matching)
    if table is None:
        raise InputError('Mails need contact columns. Add [mail] with contact = ["Name", "Email"].')
    return table


def report_html(cohort: Cohort, matching: Matching, **options: Any) -> str:
    """The report on a matching, as one HTML page. Give the `options` that `match` was given."""
    with running(cohort, _scoring(options)) as (engine, settings):
        pool = scored_pool(engine, cohort, settings)
        scores = pool.scorer.pairs(*matched_pairs(cohort.ids, matching))
        if not np.allclose(scores, matching.pairs["score"], atol=1e-5, equal_nan=True):
            raise InputError(
                f"The matching's scores are not those of the model {settings.model} under these "
                "settings. Give the options that `match` was given."
            )
        return run_report(engine, cohort, pool, settings, matching)


def run_mail(
    engine: Engine, cohort: Cohort, pool: Pool, settings: Scoring, matching: Matching
) -> pd.DataFrame | None:
    """The mail-merge table, if the config asks for one. After a repair, only for those affected."""
    if not cohort.config.mail:
        return None
    with engine.stage("mail"):
        out = without_consent(cohort.config.consents, cohort.people, "be contacted")
        out |= cohort.plan.declined  # an audited matching may hold them
        a, b = matched_pairs(cohort.ids, matching)
        mailed = np.append(a, b), np.append(b, a)  # each recipient, and their partner
        if isinstance(evidence := cohort.evidence, Answers):
            rules = cohort.config.rule
            ruled = [cohort.people.attributes[name].name for rule in rules for name in rule.columns]
            figures = answer_figures(ShownAgreement(evidence, settings, ruled), pool, mailed)
        else:
            figures = score_figures(evidence, pool, mailed)
        rows = mail_rows(cohort.ids, contact_columns(cohort), out, mailed, figures)
    if matching.changes is None:
        return rows
    changed = rows["recipient"].isin(matching.changes[["a", "b"]].to_numpy().ravel())
    return rows[changed].reset_index(drop=True)


def run_report(
    engine: Engine, cohort: Cohort, pool: Pool, settings: Scoring, matching: Matching
) -> str:
    """The text of report.html, to be saved as UTF-8."""
    with engine.stage("report"):
        shown = _shown_settings(cohort, settings, matching)
        return page(cohort.people, cohort.evidence, pool, matching, _group_by(cohort), shown)


def _scoring(options: dict[str, Any]) -> dict[str, Any]:
    """Of the options of `match`, those that are not about how to solve."""
    return {name: value for name, value in options.items() if name not in _SOLVING}


def contact_columns(cohort: Cohort) -> dict[str, Column]:
    names = cohort.config.mail.contact if cohort.config.mail else ()
    return {name: _shareable(cohort, cohort.people.attributes[name]) for name in names}


def _shareable(cohort: Cohort, column: Column) -> Column:
    asked = cohort.evidence.questions if isinstance(cohort.evidence, Answers) else ()
    private = column_names([*asked, *cohort.config.question])
    for rule in cohort.config.rule:
        private += rule.model_dump(include=_LIMITS, exclude_none=True).values()
        private += rule.columns if rule.kind == "avoid" else ()
    private += [request.column for request in cohort.config.request]
    if name_key(column.name) in map(name_key, private):
        raise InputError(
            f"[mail] contact: the column {quoted(column.name)} holds answers, limits or "
            "importance, which a partner must not see. Remove it from `contact`."
        )
    return column


def _group_by(cohort: Cohort) -> Column | None:
    if name := cohort.config.group_by:
        return cohort.people.attributes[name]
    for rule in cohort.config.rule:
        if isinstance(rule, SeeksSettings | SidesSettings | SameSettings):
            return rule.column(cohort.people, rule.attribute)
    return None


def _shown_settings(cohort: Cohort, settings: Scoring, matching: Matching) -> dict[str, str]:
    """Settings are picked by name, since others hold ids, paths and people's own words."""
    config, values = cohort.config, settings.spelt_out(cohort.evidence)
    shown = {"tigermatch": __version__, "model": settings.model, "solver": matching.solver}
    shown |= {k: matching.details[k] for k in ("preferences", "status") if k in matching.details}
    if (pruning := matching.details.get("prune", {})).get("approximate"):
        shown["prune"] = f"the matching is approximate, at a recall of {pruning['recall']:.3f}"
    shown |= config.model_dump(include={"capacity", "trios", "repeat_after"}, exclude_defaults=True)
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
