"""tigermatch decides who should meet whom."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tigermatch.api.check import check as check
    from tigermatch.api.equilibrium import equilibrium as equilibrium
    from tigermatch.api.evaluate import evaluate as evaluate
    from tigermatch.api.explain import explain as explain
    from tigermatch.api.factorize import factorize as factorize
    from tigermatch.api.match import match as match
    from tigermatch.api.outputs import mails as mails
    from tigermatch.api.outputs import report_html as report_html
    from tigermatch.api.ranks import RankIndex as RankIndex
    from tigermatch.api.scores import recommend as recommend
    from tigermatch.api.scores import score_matrix as score_matrix
    from tigermatch.api.simulate import simulate as simulate
    from tigermatch.api.solve import solve as solve
    from tigermatch.api.tensors import pair_tensors as pair_tensors
    from tigermatch.api.tensors import tensors as tensors
    from tigermatch.api.train import train as train
    from tigermatch.cohort import Cohort as Cohort
    from tigermatch.errors import InputError as InputError
    from tigermatch.intake.factors import Factors as Factors
    from tigermatch.intake.own_factors import own_factors as own_factors
    from tigermatch.readers import read_cohort as read_cohort
    from tigermatch.report.evaluation import evaluation_html as evaluation_html
    from tigermatch.results import Matching as Matching

__version__ = "0.3.0"

# Loaded on first use, so that `tigermatch --help` need not wait for pandas and Numba.
_HOMES = {
    "Cohort": "cohort",
    "Factors": "intake.factors",
    "InputError": "errors",
    "Matching": "results",
    "RankIndex": "api.ranks",
    "check": "api.check",
    "equilibrium": "api.equilibrium",
    "evaluate": "api.evaluate",
    "evaluation_html": "report.evaluation",
    "explain": "api.explain",
    "factorize": "api.factorize",
    "mails": "api.outputs",
    "match": "api.match",
    "own_factors": "intake.own_factors",
    "pair_tensors": "api.tensors",
    "read_cohort": "readers",
    "recommend": "api.scores",
    "report_html": "api.outputs",
    "score_matrix": "api.scores",
    "simulate": "api.simulate",
    "solve": "api.solve",
    "tensors": "api.tensors",
    "train": "api.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tigermatch' has no attribute {name!r}")
    return getattr(import_module(f"tigermatch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
