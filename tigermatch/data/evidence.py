"""What is known about people, apart from who they are."""

from dataclasses import dataclass
from typing import ClassVar

WHICH_COLUMNS = (
    "Which columns are questions? Give --questions FILE, or a --config with `questions` or "
    "[[question]] tables. A log of likes goes through `factorize` first, a table of factors takes "
    "--model factors, and rank lists take --model kendall. To go by the rules alone, give "
    "--model equal."
)


class Evidence:
    """Answers, factors or rank lists, in the order of a cohort's people."""

    kind: ClassVar[str]  # its name in messages
    default_model: ClassVar[str]


@dataclass(frozen=True)
class NoEvidence(Evidence):
    """For a plain roster, or a cohort that the user's own scorer scores."""

    kind = "people alone"
    default_model = "equal"

    assumed: bool = False  # whether no model was named, so the questions may only be forgotten
