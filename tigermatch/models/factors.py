"""The model `factors`: a fusion of the two chances of a like."""

from tigermatch.evidence import Evidence
from tigermatch.models.scorer import Scorer
from tigermatch.settings import Settings


class FactorSettings(Settings):
    pass


class Factored(Scorer):
    """Made as `Factored(evidence, settings)`."""

    evidence = Evidence
