"""What is known about people, apart from who they are."""

from typing import ClassVar


class Evidence:
    """Answers, factors or rank lists, in the order of a cohort's people."""

    kind: ClassVar[str]  # as a message names it
    default_model: ClassVar[str]
