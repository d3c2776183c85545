"""The settings that say where a table holds its rank lists."""

from tigermatch.settings import Settings


class RankListSettings(Settings):
    pass
