"""The model file: learned settings, and a record of how they were learned."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field

from tigermatch.data.answers import Answers
from tigermatch.data.questions import domain_key
from tigermatch.errors import InputError, listed, quoted, writing_to
from tigermatch.runtime.atomic import replacing
from tigermatch.runtime.folder import as_path, earlier_file
from tigermatch.settings import Settings
from tigermatch.text.files import read_toml

FORMAT = 2  # in format 1, a fingerprint was a hash of the id alone
_HEADING = "# A tigermatch model. Give this file as --model, or as `model` in a config.\n"


class Trained(Settings):
    learner: str
    couples: int
    seed: int
    domains: tuple[str, ...]
    mixed: tuple[str, ...] = ()  # the questions that asked for a mix
    modes: dict[str, str] = Field(default_factory=dict)
    fit: dict[str, bool | int | float] = Field(default_factory=dict)
    seal: str | None = None  # identifies the key that the fingerprints were made with
    roster: str | None = None  # a hash of all the ids of the training export
    fingerprints: tuple[str, ...] = ()  # of the partners, so that `evaluate` knows them again

    def check(self, answers: Answers) -> None:
        if set(map(domain_key, self.domains)) != set(map(domain_key, answers.domains)):
            raise InputError(
                f"The model was trained on the domains {listed(self.domains)}, but the questions "
                f"have {listed(answers.domains)}. Use the same questions, or train it again."
            )
        if changed := sorted(set(self.mixed).symmetric_difference(answers.mixed)):
            raise InputError(
                f"The model was trained with another `mix` on {listed(changed)}. Set it as it was, "
                "or train the model again."
            )


@dataclass(frozen=True, repr=False)
class TrainedModel:
    """What `train` gives. It is accepted as `model=`, and so is the file that it saves."""

    settings: dict[str, Any]  # as in a config, with the table `trained`
    source: str = "the trained model"

    def __repr__(self) -> str:
        return f"TrainedModel({self.trained.learner}, {self.trained.couples:,} couples)"

    @property
    def trained(self) -> Trained:
        return Trained.parse(self.settings["trained"], f"{self.source}: [trained]")

    @property
    def domains(self) -> pd.DataFrame:
        """Each domain's learned parameters and, under a model with kernels, its mode."""
        own = self.settings.get(self.settings["model"].replace("-", "_"), {}).get("domains")
        rows = own or {name: {"weight": w} for name, w in self.settings["domains"].items()}
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("domain")
        modes = self.trained.modes
        return table.assign(mode=pd.Series(modes)) if modes else table

    def save(self, path: str | os.PathLike[str]) -> None:
        import tomli_w

        text = _HEADING + tomli_w.dumps({"format": FORMAT, **self.settings})
        path = model_path(as_path(path))
        with writing_to(path.parent), replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")


def names_file(model: object) -> bool:
    """Whether a `model` setting is a path. No model's name holds a dot or a slash."""
    return isinstance(model, os.PathLike) or (
        isinstance(model, str) and any(mark in model for mark in "./\\")
    )


def model_path(source: str | os.PathLike[str]) -> Path:
    """A model file, given as itself or as the folder in which `train` wrote it."""
    return earlier_file(Path(source), "model.toml")


def read_model(source: str | os.PathLike[str]) -> TrainedModel:
    settings = read_toml(path := model_path(source))
    version = settings.pop("format", None)
    if version not in (None, 1, FORMAT):
        raise InputError(
            f"{path}: its format is {quoted(version)}, and this tigermatch reads up to {FORMAT}. "
            "Upgrade tigermatch, or train the model again."
        )
    named = isinstance(settings.get("model"), str) and not names_file(settings["model"])
    if version is None or not named or "trained" not in settings:
        raise InputError(
            f"{path} is not a model file: it needs `format`, `model` and [trained]. "
            "Give the model.toml that `train` wrote. A config goes under --config."
        )
    return TrainedModel(settings, str(path))
