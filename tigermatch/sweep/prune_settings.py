"""The settings of `--prune`."""

from tigermatch.settings import Settings


class PruneSettings(Settings):
    on: bool = False
