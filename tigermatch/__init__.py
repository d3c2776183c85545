"""tigermatch decides who should meet whom."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tigermatch.version import __version__ as __version__

if TYPE_CHECKING:
    from tigermatch.api.cohorts import check as check
    from tigermatch.api.cohorts import explain as explain
    from tigermatch.api.cohorts import mails as mails
    from tigermatch.api.cohorts import make_cohort as make_cohort
    from tigermatch.api.cohorts import match as match
    from tigermatch.api.cohorts import read_cohort as read_cohort
    from tigermatch.api.cohorts import recommend as recommend
    from tigermatch.api.cohorts import report_html as report_html
    from tigermatch.api.cohorts import score_matrix as score_matrix
    from tigermatch.api.groups import group as group
    from tigermatch.api.learning import evaluate as evaluate
    from tigermatch.api.learning import factorize as factorize
    from tigermatch.api.learning import pair_tensors as pair_tensors
    from tigermatch.api.learning import tensors as tensors
    from tigermatch.api.learning import train as train
    from tigermatch.api.markets import equilibrium as equilibrium
    from tigermatch.api.markets import simulate as simulate
    from tigermatch.api.markets import solve as solve
    from tigermatch.api.privacy import forget as forget
    from tigermatch.api.ranks import RankIndex as RankIndex
    from tigermatch.cohort import Cohort as Cohort
    from tigermatch.data.factors import Factors as Factors
    from tigermatch.data.groupings import Grouping as Grouping
    from tigermatch.data.results import Matching as Matching
    from tigermatch.errors import InputError as InputError
    from tigermatch.io.likes.own_factors import own_factors as own_factors
    from tigermatch.report.evaluation import evaluation_html as evaluation_html
    from tigermatch.sweep.rule import Rule as Rule
    from tigermatch.sweep.scorer import Scorer as Scorer

# Loaded on first use, so that `tigermatch --help` need not wait for pandas and Numba.
_HOMES = {
    "Cohort": "cohort",
    "Factors": "data.factors",
    "Grouping": "data.groupings",
    "InputError": "errors",
    "Matching": "data.results",
    "RankIndex": "api.ranks",
    "Rule": "sweep.rule",
    "Scorer": "sweep.scorer",
    "check": "api.cohorts",
    "equilibrium": "api.markets",
    "evaluate": "api.learning",
    "evaluation_html": "report.evaluation",
    "explain": "api.cohorts",
    "factorize": "api.learning",
    "forget": "api.privacy",
    "group": "api.groups",
    "mails": "api.cohorts",
    "make_cohort": "api.cohorts",
    "match": "api.cohorts",
    "own_factors": "io.likes.own_factors",
    "pair_tensors": "api.learning",
    "read_cohort": "api.cohorts",
    "recommend": "api.cohorts",
    "report_html": "api.cohorts",
    "score_matrix": "api.cohorts",
    "simulate": "api.markets",
    "solve": "api.markets",
    "tensors": "api.learning",
    "train": "api.learning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tigermatch' has no attribute {name!r}")
    return getattr(import_module(f"tigermatch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
