"""A cohort: people, the evidence about them and their rules, read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tigermatch.config import Config, Scoring
from tigermatch.data.answers import Answers
from tigermatch.data.evidence import Evidence
from tigermatch.data.people import People
from tigermatch.errors import InputError
from tigermatch.matching.rounds.plan import Plan
from tigermatch.rules.participation import NoConsent
from tigermatch.rules.vetoes import Vetoes
from tigermatch.sweep.pool import Pool
from tigermatch.sweep.rule import Rule


@dataclass(frozen=True, repr=False)
class Cohort:
    people: People
    evidence: Evidence
    rules: tuple[Rule, ...]
    config: Config
    plan: Plan

    def __len__(self) -> int:
        return len(self.people)

    def __repr__(self) -> str:
        if isinstance(self.evidence, Answers):
            return f"Cohort({len(self):,} people, {len(self.evidence.questions)} questions)"
        return f"Cohort({len(self):,} people, {self.evidence.kind})"

    @property
    def ids(self) -> pd.Index:
        return self.people.ids

    @property
    def answers(self) -> Answers:
        if not isinstance(self.evidence, Answers):
            raise InputError(f"This needs a questionnaire, but the input has {self.evidence.kind}.")
        return self.evidence

    def scoring(self, changes: Mapping[str, Any]) -> Scoring:
        """The config's scoring settings with `changes`, checked against the evidence."""
        settings = self.config.changed(changes)
        settings.check(self.evidence)
        for name in ("leave_out", "sides"):
            if getattr(settings.factors, name) != getattr(self.config.factors, name):
                raise InputError(f"factors.{name} makes a rule. Give it to read_cohort's config.")
        return settings

    def pool(self, settings: Scoring) -> Pool:
        scorer, rules = settings.scorer(self.evidence), list(self.rules)
        if settings.mandatory == "veto" and isinstance(self.evidence, Answers):
            vetoes = Vetoes(self.evidence)
            rules += [vetoes] if vetoes.mandatory.any() else []
        rules += self.plan.rules()
        rules.sort(key=lambda rule: not isinstance(rule, NoConsent))
        keys = self.people.keys(settings.seed)
        return Pool(scorer, rules, keys, settings.least_score(), settings.prune)
