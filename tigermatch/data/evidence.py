"""What is known about people, apart from who they are."""

from typing import ClassVar


class Evidence:
    """Answers, factors or rank lists, in the order of a cohort's people."""

    kind: ClassVar[str]  # its name in messages
    default_model: ClassVar[str]


class NoEvidence(Evidence):
    """For a cohort that the user's own scorer scores."""

    kind, default_model = "people alone", "own"
