"""Where work runs and where it is written: schedulers, progress and the run folder."""
