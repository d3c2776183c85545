"""What to tell an organiser whose settings leave most people no candidate."""

import numpy as np
import pandas as pd

from tigermatch.evidence import Evidence
from tigermatch.intake.answers import Answers
from tigermatch.models.catalogue import ModelSettings
from tigermatch.runtime.progress import note
from tigermatch.solvers.reasons import TOO_LOW


def advise_on_low_scores(
    reasons: pd.Series, people: int, settings: ModelSettings, evidence: Evidence
) -> None:
    if 2 * (count := int((reasons == TOO_LOW).sum())) <= people:
        return
    mend = "Lower min_score: `explain` shows how a pair's score is made."
    bounded = settings.model_class().has_radius and settings.pam.bound == "bernstein"
    by_domain = settings.model != "pam"  # whose one bound spans all the questions
    if bounded and by_domain and isinstance(evidence, Answers):
        mend = (
            f"A Bernstein bound is 0 on up to {int(settings.pam.constants().linear)} questions and "
            "seldom more on twice as many, and the longest domain here has "
            f'{np.bincount(evidence.domain_of).max()}. Set bound = "normal" under [pam].'
        )
    note(f"{count:,} of {people:,} people have no candidate who scores above min_score. {mend}")
