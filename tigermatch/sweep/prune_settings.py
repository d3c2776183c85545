"""The settings of `--prune`."""

from pydantic import Field

from tigermatch.settings import Settings


class PruneSettings(Settings):
    on: bool = False
    recall: float = Field(0.9, gt=0, lt=1)  # the share of the true best candidates to find
    min_people: int = Field(100_000, ge=1000)  # among fewer, every pair is scored
