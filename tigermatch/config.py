"""The config file: every setting in one place."""

import codecs
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from tigermatch.data.answers import Answers
from tigermatch.data.evidence import Evidence
from tigermatch.data.identity import Identity
from tigermatch.data.pseudonyms import Key
from tigermatch.data.questions import Question
from tigermatch.data.rank_lists import RankListSettings
from tigermatch.data.sides import SideSettings
from tigermatch.errors import InputError, quoted
from tigermatch.learning.settings import EvaluateSettings, TrainSettings
from tigermatch.market.settings import BalanceSettings
from tigermatch.matching.rounds.settings import PATHS, RoundSettings
from tigermatch.models.catalogue import ModelSettings
from tigermatch.models.trained import TrainedModel, names_file, read_model
from tigermatch.rules.catalogue import AnyGroupRule, AnyRule
from tigermatch.runtime.folder import as_path
from tigermatch.runtime.progress import note
from tigermatch.settings import Settings, Titles
from tigermatch.sweep.recall import PruneSettings
from tigermatch.sweep.scorer import Scorer
from tigermatch.text.files import read_toml

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None
_PATHS = ("questions", "people", "exclude", "pseudonyms", *PATHS)
_USUAL_KEY = "pseudonyms.key"
_NOT_FOR_FILES = ("punycode", "idna", "unicode-escape", "raw-unicode-escape")


class Scoring(ModelSettings):
    """The settings that can change after a cohort has been read."""

    seed: int = Field(0, ge=0, lt=2**63)
    mandatory: Literal["veto", "weight"] = "veto"
    min_score: float | None = Field(None, ge=-1e30, le=1e30)
    prune: PruneSettings = Field(default_factory=PruneSettings)
    balance: BalanceSettings = Field(default_factory=BalanceSettings)

    @field_validator("prune", "balance", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return {"on": value} if isinstance(value, bool) else value

    def changed(self, changes: Mapping[str, Any]) -> "Scoring":
        """With the `changes` that are not None. A table of settings is changed key by key.

        The settings of a model file replace these, and `changes` apply on top of them.
        """
        values = self.model_dump(include=set(Scoring.model_fields))
        model: Any = changes.get("model")
        own = model if isinstance(model, Scorer) else None
        if own:
            model, changes = "own", {**changes, "model": "own"}
        if model is None or model == self.model:
            model, own = self.model, own or self._own
        else:
            values["trained"] = None
        model = read_model(model) if names_file(model) else model
        if isinstance(model, TrainedModel):
            ModelSettings.parse(model.settings, model.source)
            values, changes = values | model.settings, {**changes, "model": None}
        changed = Scoring.parse(merged_values(values, changes), "settings")
        changed._own = own
        return changed

    def least_score(self) -> float | None:
        return self.model_class().min_score if self.min_score is None else self.min_score

    def least_score_in_groups(self) -> float | None:
        """Only what the user set. A built-in model's default would make a rule of a score of 0."""
        return self.least_score() if self._own else self.min_score

    def spelt_out(self, answers: Evidence) -> dict[str, Any]:
        """The settings with the value that each default takes for these answers."""
        settings = self.resolved()
        values = settings.model_dump(mode="json", exclude={"trained": {"fingerprints"}})
        if not isinstance(answers, Answers):
            return values | {"min_score": self.least_score()}
        weights = self.weights_in_use(answers)
        return values | {
            "domains": dict(zip(answers.domains, weights.tolist(), strict=True)),
            "min_overlap": settings.least_overlap(
                int(np.count_nonzero(weights[answers.domain_of]))
            ),
            "min_score": self.least_score(),
        }


class Undecided(Settings):
    """What `init` was not sure of. No round runs while a config holds one.

    It is a `column` and what that `may_be`, or else a `problem` that the trial of the draft showed.
    """

    column: str = ""
    may_be: str = "something else"
    problem: str = ""


class PseudonymSettings(Settings):
    pseudonyms: Path | None = None  # the file of their key

    @field_validator("pseudonyms", mode="before")
    @classmethod
    def _switch_pseudonyms(cls, value: Any) -> Any:
        return (_USUAL_KEY if value else None) if isinstance(value, bool) else value

    @property
    def key(self) -> Key | None:
        return Key(self.pseudonyms) if self.pseudonyms else None

    def note_ids_kept(self, where: str) -> None:
        if self.pseudonyms:
            note(f"`pseudonyms` does not apply to {where}. The real ids stand there.")


class Config(Scoring, RoundSettings, Identity, SideSettings, RankListSettings, PseudonymSettings):
    format: Literal[1] = 1
    encoding: str | None = None
    questions: Path | None = None
    question: tuple[Question, ...] = ()
    people: Path | None = None
    ignore: Titles = ()  # columns of `people` or of a log that are meant to go unread
    exclude: Path | None = None
    rule: tuple[AnyRule, ...] = ()
    group_rule: tuple[AnyGroupRule, ...] = ()
    undecided: tuple[Undecided, ...] = ()
    train: TrainSettings = Field(default_factory=TrainSettings)
    evaluate: EvaluateSettings = Field(default_factory=EvaluateSettings)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            b"a".decode(name, "ignore")
            if codecs.lookup(name).name in _NOT_FOR_FILES:
                raise LookupError
        except LookupError:
            raise ValueError(f"unknown encoding {quoted(name)}. Try 'utf-8' or 'cp1250'.") from None
        return codecs.lookup(name).name

    @model_validator(mode="after")
    def _one_questionnaire(self) -> Self:
        if self.questions and self.question:
            raise ValueError("give `questions` or [[question]] tables, not both.")
        return self

    @property
    def rule_columns(self) -> list[str]:
        """The columns of the export that the rules read, for pairs or for whole groups."""
        return [name for rule in (*self.rule, *self.group_rule) for name in rule.columns]

    def refuse_undecided(self, source: str) -> None:
        if self.undecided:
            doubts = [
                f"  {table.problem}"
                if table.problem
                else f"  {table.column!r} may be {table.may_be}"
                for table in self.undecided
            ]
            mend = (
                "To settle one, find it in the config and take the # off the lines of one choice "
                "under it (or of none, to leave the column unused). Then delete its [[undecided]] "
                "table."
            )
            opening = f"{source}: nobody is paired until these are settled."
            raise InputError("\n".join([opening, *doubts, mend]))


def merged_values(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(values)
    for name, new in changes.items():
        if isinstance(new, bool) and isinstance(merged.get(name), Mapping):
            new = {"on": new}
        if isinstance(new, Mapping) and isinstance(merged.get(name), Mapping):
            merged[name] = merged_values(merged[name], new)
        elif new is not None:
            merged[name] = new
    return merged


def read_config(source: ConfigSource) -> Config:
    """Read a TOML file, whose paths are relative to it, or the same settings as a mapping."""
    if source is None or isinstance(source, Mapping):
        return Config.parse(source or {}, "config")
    return Config.parse(config_values(path := as_path(source)), str(path))


def key_of(source: ConfigSource) -> Key | None:
    """The key that a config's `pseudonyms` names. The other settings need not be valid."""
    if source is None:
        return None
    values = source if isinstance(source, Mapping) else config_values(as_path(source))
    own = {name: value for name, value in values.items() if name == "pseudonyms"}
    return PseudonymSettings.parse(own, "config").key


def config_values(path: Path) -> dict[str, Any]:
    """What a config file says, unchecked, with its paths made independent of where it lies."""
    values = read_toml(path)
    if names_file(values.get("model")):
        values["model"] = _beside(path, values["model"])
    if values.get("pseudonyms") is True:  # so that the key lies beside the config
        values["pseudonyms"] = _USUAL_KEY
    if isinstance(values.get("rooms"), str):  # a list holds sizes, not paths
        values["rooms"] = _beside(path, values["rooms"])
    for name in _PATHS:
        if name in values:
            values[name] = _beside(path, values[name])
    return values


def _beside(config: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_beside(config, item) for item in value]
    if value == "":
        raise InputError(f"{config}: a path is empty. Name the file, or remove the setting.")
    return config.parent / os.path.expanduser(value) if isinstance(value, str) else value  # noqa: PTH111
