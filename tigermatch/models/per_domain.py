"""Settings that hold for every domain of a model, with what differs in some."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tigermatch.intake.answers import Answers
from tigermatch.intake.questions import domain_key
from tigermatch.models.questionnaire import Weighting, by_domain
from tigermatch.settings import Settings


class PerDomain(Settings):
    table: ClassVar[str]  # its name in a config
    one: ClassVar[type[Settings]]  # the settings of one domain, among them a `weight`

    domains: dict[str, dict[str, Any]] = Field(default_factory=dict)

    def for_each_domain(self, answers: Answers) -> list[Any]:
        shared, name = self.model_dump(exclude={"domains"}), f"{self.table}.domains"
        own = by_domain(self.domains, answers, name)
        return [
            self.one.parse(shared | own.get(domain_key(domain), {}), f"[{name}] {domain}")
            for domain in answers.domains
        ]

    def weights(self, answers: Answers, weighting: Weighting) -> NDArray[np.float64]:
        both = zip(self.for_each_domain(answers), weighting.domain_weights(answers), strict=True)
        return np.array([usual if own.weight is None else own.weight for own, usual in both])
