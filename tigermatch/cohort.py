"""A cohort: people, the evidence about them and their rules, read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import pandas as pd

from tigermatch.config import Config, Scoring
from tigermatch.data.answers import Answers
from tigermatch.data.evidence import Evidence, NoEvidence
from tigermatch.data.groupings import GroupRule
from tigermatch.data.people import People
from tigermatch.errors import InputError
from tigermatch.matching.rounds.plan import Plan
from tigermatch.models.own import OwnScorer, is_own
from tigermatch.rules.overlap import shared_by_groups
from tigermatch.rules.own import OwnRule, RuleFunction
from tigermatch.rules.participation import NoConsent
from tigermatch.rules.vetoes import Vetoes
from tigermatch.rules.whole_group import told_apart
from tigermatch.runtime.executor import Executor
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.rule import Rule
from tigermatch.sweep.scorer import Scorer


@dataclass(frozen=True, repr=False)
class Cohort:
    """What `read_cohort` returns. Everywhere else a person is a position in its `ids`."""

    people: People
    evidence: Evidence
    rules: tuple[Rule, ...]
    config: Config
    plan: Plan
    group_rule_tables: tuple[GroupRule, ...] = ()  # one for each `[[group_rule]]`

    def __len__(self) -> int:
        return len(self.people)

    def __repr__(self) -> str:
        if isinstance(self.evidence, Answers):
            return f"Cohort({len(self):,} people, {len(self.evidence.questions)} questions)"
        return f"Cohort({len(self):,} people, {self.evidence.kind})"

    @property
    def ids(self) -> pd.Index:
        """Under the setting `pseudonyms` these are the pseudonyms, as in every result."""
        return self.people.ids

    @property
    def real_ids(self) -> pd.Index:
        """The ids of the input, in the order of `ids`."""
        return self.people.real_ids

    def with_real_ids(self) -> "Cohort":
        return replace(self, people=replace(self.people, ids=self.real_ids, hidden_ids=None))

    @property
    def answers(self) -> Answers:
        if not isinstance(self.evidence, Answers):
            raise InputError(f"This needs a questionnaire, but the input has {self.evidence.kind}.")
        return self.evidence

    @cached_property
    def group_rules(self) -> tuple[GroupRule, ...]:
        """The rules for a whole group: the `[[group_rule]]` tables, and then those of `overlap`."""
        return told_apart([*self.group_rule_tables, *shared_by_groups(self.rules)])

    def with_rules(self, *rules: Rule | RuleFunction) -> "Cohort":
        """The same cohort, under your own rules as well as the config's.

        Parameters
        ----------
        *rules : Rule or function
            A function `allows(a, b)` is given two equally long arrays of positions in `ids`. It
            returns whether each `a[k]` may meet `b[k]`, and must say the same of `b[k]` and `a[k]`.

        Returns
        -------
        Cohort

        Examples
        --------
        >>> import tigermatch as tm
        >>> cohort, _ = tm.make_cohort(20)
        >>> len(tm.match(cohort.with_rules(lambda a, b: (a < 0) & (b < 0))).pairs)
        0
        """
        return replace(self, rules=(*self.rules, *(OwnRule(rule, self.ids) for rule in rules)))

    def scoring(self, changes: Mapping[str, Any]) -> Scoring:
        """The config's scoring settings with `changes`, checked against the evidence."""
        if is_own(model := changes.get("model")):
            changes = {**changes, "model": OwnScorer.checked(cast(Scorer, model), self.ids)}
        settings = self.config.changed(changes)
        settings.check(self.evidence)
        if isinstance(self.evidence, NoEvidence) and model is None:
            settings._assumed = self.evidence.assumed
        for name in ("leave_out", "sides"):
            if getattr(settings.factors, name) != getattr(self.config.factors, name):
                raise InputError(f"factors.{name} makes a rule. Give it to read_cohort's config.")
        return settings

    def pool(self, settings: Scoring, executor: Executor | None = None) -> Pool:
        scorer, rules = settings.scorer(self.evidence), list(self.rules)
        if type(scorer).ceilings is Scorer.ceilings:  # a model that gives no more than `block`
            scorer = OwnScorer.checked(scorer, self.ids)
        if settings.mandatory == "veto" and isinstance(self.evidence, Answers):
            vetoes = Vetoes(self.evidence)
            rules += [vetoes] if vetoes.mandatory.any() else []
        rules += self.plan.rules()
        rules.sort(key=lambda rule: not isinstance(rule, NoConsent))
        keys = self.people.keys(settings.seed, executor)
        return Pool(scorer, rules, keys, settings.least_score(), settings.prune)
