"""Maximum weight for a score that has no natural zero, such as the log-odds of `pam`.

A pair that weighs less than nothing is never taken, so the zero of such a score would decide who
stays single. Every score is therefore raised by an offset, large enough that more pairs count for
more than better pairs. Among matchings with equally many pairs, the offset changes nothing.
"""

import numpy as np

from tigermatch.errors import InputError

# The worst pair's weight, as a multiple of the range of the scores. Five of the worst pairs then
# outweigh four of the best. A wider margin would cost the scores more of their single precision.
MARGIN = 4.25
_WIDEST_RANGE = 1e4  # times the best score; a wider one is no spread but a code for "never"


def offset_for(worst: float, best: float, margin: float = MARGIN) -> float:
    """What to add to scores in this range. It does not depend on where their 0 lies."""
    offset = (margin * (best - worst) or max(abs(best), 1)) - worst
    return float(np.nextafter(np.float32(offset), np.float32(np.inf)))


def check_range(worst: float, best: float) -> None:
    """For the scores of a sweep."""
    if best - worst > _WIDEST_RANGE * max(abs(best), 1):
        raise InputError(
            f"The scores reach from {worst:g} to {best:g}, too far for single precision to tell "
            "the good ones apart. Give a pair that must not form NaN, or set `min_score`."
        )
