"""The table `[evaluate]`."""

from pydantic import Field

from tigermatch.settings import Settings, Titles


class EvaluateSettings(Settings):
    folds: int = Field(5, ge=2, le=1000)
    solvers: Titles = ("greedy", "max-weight")  # each perhaps with preferences: da:directional
    analyses: bool = True  # ablations, contributions, failures and calibration
    sample: int | None = Field(None, ge=2)  # the couples ranked; by default as the size allows
    most_people: int = Field(3000, ge=8)  # in the matchings and ablations
    non_partners: int = Field(50, ge=1, le=1000)  # for each person, in AUC and lift
    resamples: int = Field(2000, ge=100, le=100_000)  # of the bootstrap and the permutation test
