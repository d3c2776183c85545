"""The model `kendall`: how alike two people rank."""

from tigermatch.evidence import Evidence
from tigermatch.models.scorer import Scorer
from tigermatch.settings import Settings


class KendallSettings(Settings):
    pass


class Kendall(Scorer):
    """Made as `Kendall(evidence, settings)`."""

    evidence = Evidence
