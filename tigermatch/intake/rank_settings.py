from tigermatch.intake.rankings.settings import RankListSettings as RankListSettings
