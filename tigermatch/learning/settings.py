"""The config's tables `[train]` and `[evaluate]`."""

from pydantic import Field

from tigermatch.settings import Settings, Titles


class TrainSettings(Settings):
    most_couples: int = Field(5000, ge=8, le=10**6)  # beyond this, a learner takes a sample
    negatives: int = Field(20, ge=1, le=1000)  # non-partners for each person, in the BPR loss
    iterations: int = Field(200, ge=1, le=10**6)  # of L-BFGS-B, at most
    l1: float | None = Field(None, ge=0, le=100)  # by default chosen on the validation fold
    exclusivity: float = Field(0.01, ge=0, le=100)
    narrowness: float = Field(0.1, ge=0, le=100)  # the penalty on a small sigma
    ridge: float | None = Field(None, ge=0, le=100)  # by default chosen on the validation fold
    acceptability: bool | None = None  # whether it multiplies a kernel; by default learned
    population: int = Field(80, ge=4, le=2000)
    generations: int = Field(120, ge=1, le=100_000)
    top: int = Field(3, ge=1, le=1000)  # the K of the search's objective


class EvaluateSettings(Settings):
    folds: int = Field(5, ge=2, le=1000)
    solvers: Titles = ("greedy", "max-weight")  # or with preferences, as in da:directional
    analyses: bool = True  # ablations, contributions, failures and calibration
    sample: int | None = Field(None, ge=2)  # the couples ranked; by default as the size allows
    most_people: int = Field(3000, ge=8)  # in the matchings and ablations
    non_partners: int = Field(50, ge=1, le=1000)  # for each person, in AUC and lift
    resamples: int = Field(2000, ge=100, le=100_000)  # of the bootstrap and the permutation test
