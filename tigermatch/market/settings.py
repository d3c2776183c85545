"""The settings of `--balance`."""

from tigermatch.settings import Settings


class BalanceSettings(Settings):
    on: bool = False
